"""Connect's schemas to and from JSON Schema, with the marks of Confluent's converter."""

import contextlib
from typing import Any

import msgspec

from kafkalite.connect._converters.foreign import Inexpressible, Walk, marked, marks
from kafkalite.connect._converters.json_values import Style, encode, reader, writer
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema, Type

STYLE = Style(numeric_decimals=True, entry_structs=True)

# Each of Connect's simple types: JSON's type, and the `connect.type` that tells it from others.
_SIMPLE: dict[Type, tuple[str, str | None]] = {
    "boolean": ("boolean", None),
    "string": ("string", None),
    "bytes": ("string", "bytes"),
    "float": ("number", "float32"),
    "double": ("number", "float64"),
    **{kind: ("integer", kind) for kind in INTEGER_BITS},
}
_TYPES: dict[tuple[str, str | None], Type] = {pair: kind for kind, pair in _SIMPLE.items()}
_TYPES |= {("integer", None): "int64", ("number", None): "double", ("number", "bytes"): "bytes"}


def to_json_schema(schema: Schema, is_open: bool) -> dict[str, Any]:
    node: dict[str, Any]
    if schema.type == "struct":
        properties = {
            name: to_json_schema(part, is_open) | {"connect.index": index}
            for index, (name, part) in enumerate(schema.fields)
        }
        node = {"type": "object", "properties": properties}
        node |= {} if is_open else {"additionalProperties": False}
    elif schema.keys and schema.values and schema.keys.type == "string":
        values = to_json_schema(schema.values, is_open)
        node = {"type": "object", "connect.type": "map", "additionalProperties": values}
    elif schema.keys and schema.values:
        entry = to_json_schema(Schema.struct({"key": schema.keys, "value": schema.values}), is_open)
        node = {"type": "array", "connect.type": "map", "items": entry}
    elif schema.values:
        node = {"type": "array", "items": to_json_schema(schema.values, is_open)}
    else:
        kind, mark = _SIMPLE[schema.type]
        node = {"type": "number" if schema.logical == "Decimal" else kind, "connect.type": mark}
    node |= {"title": schema.name, "description": schema.doc} | marks(schema)
    if schema.default is not None:
        node["default"] = msgspec.Raw(writer(schema, STYLE)(schema.default))
    node = {key: each for key, each in node.items() if each is not None}
    return {"oneOf": [{"type": "null"}, node]} if schema.optional else node


def from_json_schema(node: Any, walk: Walk) -> Schema:
    """Of a linked schema, in which a `$ref` holds its target."""
    if not isinstance(node, dict):
        raise Inexpressible
    with walk.into(id(node)):
        if "$ref" in node:
            return from_json_schema(node["$ref"], walk)
        if "allOf" in node or "patternProperties" in node:
            raise Inexpressible
        if choices := node.get("oneOf") or node.get("anyOf"):
            others = [c for c in choices if not (isinstance(c, dict) and c.get("type") == "null")]
            if len(others) != 1 or "properties" in node:
                raise Inexpressible
            schema = from_json_schema(others[0], walk)
            return schema.replace(optional=schema.optional or len(choices) > 1)
        kinds = _kinds(node)
        if len(kinds - {"null"}) != 1:
            raise Inexpressible
        schema = _of_kind(node, min(kinds - {"null"}), walk).replace(optional="null" in kinds)
    schema = marked(schema, node, node.get("title"), node.get("description"))
    if node.get("default") is not None:
        with contextlib.suppress(DataError):  # JSON Schema does not require a default to fit.
            return schema.replace(default=reader(schema, STYLE)(encode(node["default"])))
    return schema


def _kinds(node: dict[str, Any]) -> set[str]:
    if "type" in node:
        return set(node["type"]) if isinstance(node["type"], list) else {node["type"]}
    if "enum" in node and all(isinstance(each, str | None) for each in node["enum"]):
        return {"null" if each is None else "string" for each in node["enum"]}
    return {"object"} if "properties" in node else set()


def _of_kind(node: dict[str, Any], kind: str, walk: Walk) -> Schema:
    mark = str(node["connect.type"]) if "connect.type" in node else None
    if kind == "array":
        item = from_json_schema(node.get("items"), walk)
        if mark == "map" and item.by_name.keys() == {"key", "value"}:
            return Schema.map(item.by_name["key"], item.by_name["value"])
        return Schema.array(item)
    if kind != "object":
        return Schema(_TYPES.get((kind, mark)) or _TYPES[kind, None])
    if "properties" not in node:
        return Schema.map(
            Schema("string"), from_json_schema(node.get("additionalProperties"), walk)
        )
    if isinstance(node.get("additionalProperties"), dict):
        raise Inexpressible
    fields = []
    for name, each in node["properties"].items():
        part, index = from_json_schema(each, walk), each.get("connect.index")
        if type(index) is not int:  # Connect lists no required fields. It marks the others.
            index = len(node["properties"])
            part = part.replace(optional=part.optional or name not in node.get("required", ()))
        fields.append((index, name, part))
    return Schema.struct(field[1:] for field in sorted(fields, key=lambda field: field[0]))
