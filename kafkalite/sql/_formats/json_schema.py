"""JSON Schema to and from SQL's types, with the annotations that Kafka Connect's converter uses."""

from typing import Any
from urllib.parse import unquote

from kafkalite.registry import Registry, Schema
from kafkalite.sql import _types as sql
from kafkalite.sql._formats.format import Format
from kafkalite.sql._formats.shapes import (
    RECURSIVE,
    Path,
    Shape,
    array_shape,
    declared_decimal,
    map_shape,
    struct_shape,
)
from kafkalite.sql._values.documents import json_double, json_text, parse_json

_CONNECT = "org.apache.kafka.connect.data."
_PRECISION = "connect.decimal.precision"
_SCHEMAS: dict[sql.SqlType, dict[str, str]] = {
    sql.BOOLEAN: {"type": "boolean"},
    sql.INTEGER: {"type": "integer", "connect.type": "int32"},
    sql.BIGINT: {"type": "integer", "connect.type": "int64"},
    sql.DOUBLE: {"type": "number", "connect.type": "float64"},
    sql.STRING: {"type": "string"},
    sql.BYTES: {"type": "string", "connect.type": "bytes"},
    sql.DATE: {"type": "integer", "connect.type": "int32", "title": _CONNECT + "Date"},
    sql.TIME: {"type": "integer", "connect.type": "int32", "title": _CONNECT + "Time"},
    sql.TIMESTAMP: {"type": "integer", "connect.type": "int64", "title": _CONNECT + "Timestamp"},
}
_TYPES = {
    **{_SCHEMAS[type]["title"]: type for type in sql.TIMES},
    **dict.fromkeys(("int8", "int16", "int32"), sql.INTEGER),
    "bytes": sql.BYTES,
    "boolean": sql.BOOLEAN,
    "integer": sql.BIGINT,
    "number": sql.DOUBLE,
    "string": sql.STRING,
}


def _document_or_text(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        return text


_ANYTHING = Shape(sql.STRING, write=_document_or_text)
"""What has no one type is read as its JSON text."""


def schema_of(whole: sql.SqlType, format: Format) -> Schema:
    title = {"title": format.full_name} if format.full_name else {}
    root = _write(whole) | title if isinstance(whole, sql.StructType) else _nullable(whole)
    return Schema(json_text(root), "JSON")


def _nullable(type: sql.SqlType) -> dict[str, Any]:
    return {"oneOf": [{"type": "null"}, _write(type)]}


def _write(type: sql.SqlType) -> dict[str, Any]:
    match type:
        case sql.DecimalType():
            size = {"scale": str(type.scale), _PRECISION: str(type.precision)}
            marks = {"connect.type": "bytes", "connect.version": 1, "connect.parameters": size}
            return {"type": "number", "title": _CONNECT + "Decimal", **marks}
        case sql.ArrayType():
            return {"type": "array", "items": _nullable(type.item)}
        case sql.MapType():
            values = _nullable(type.value)
            return {"type": "object", "connect.type": "map", "additionalProperties": values}
        case sql.StructType():
            fields = enumerate(type.fields)
            properties = {name: {"connect.index": n, **_nullable(t)} for n, (name, t) in fields}
            # Closed, since a registry lets no property be added to an object that is open.
            return {"type": "object", "properties": properties, "additionalProperties": False}
    return _SCHEMAS[type]


class Document:
    """One schema's JSON, in which its own `$ref`s are looked up."""

    def __init__(self, schema: Schema, registry: Registry, loaded: dict[Any, "Document"]) -> None:
        self._root = parse_json(schema.text.removeprefix("\ufeff"))
        self._references = {reference.name: reference for reference in schema.references}
        self._registry, self._loaded = registry, loaded

    def shape(self, path: Path) -> Shape:
        return self._shape(self._root, path)

    def _follow(self, address: str, path: Path) -> Shape:
        name, _, pointer = address.partition("#")
        document = self
        if reference := self._references.get(name):
            if reference not in self._loaded:
                schema = self._registry.version(*reference[1:], deleted=True).schema
                self._loaded[reference] = Document(schema, self._registry, self._loaded)
            document = self._loaded[reference]
        elif name:
            return _ANYTHING
        node = document._root
        for step in unquote(pointer).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            node = node.get(step) if isinstance(node, dict) else None
        return document._shape(node, path) if pointer[:1] in ("", "/") else _ANYTHING

    def _shape(self, node: Any, path: Path) -> Shape:
        if not isinstance(node, dict):
            return _ANYTHING
        if id(node) in path:
            return Shape(RECURSIVE)
        with path.into(id(node)):
            if isinstance(node.get("$ref"), str):
                return self._follow(node["$ref"], path)
            kinds = [kind for kind in _kinds(node) if kind != "null"]
            if not kinds:
                return self._combination(node, path)
            if kinds == ["array"]:
                return array_shape(self._shape(node.get("items"), path))
            if kinds == ["object"]:
                return self._object(node, path)
        return _simple(node, kinds[0]) if len(kinds) == 1 else _ANYTHING

    def _combination(self, node: dict[str, Any], path: Path) -> Shape:
        choices = [*node.get("oneOf", ()), *node.get("anyOf", ()), *node.get("allOf", ())]
        shapes = [self._shape(each, path) for each in choices if _kinds(each) != ["null"]]
        if len({shape.type for shape in shapes}) == 1:
            return shapes[0]
        structs = [shape.type for shape in shapes if isinstance(shape.type, sql.StructType)]
        if "allOf" in node and structs:
            fields = {name: Shape(type) for struct in structs for name, type in struct.fields}
            return struct_shape(fields, lambda name: True)
        return _ANYTHING

    def _object(self, node: dict[str, Any], path: Path) -> Shape:
        if "properties" not in node:
            return map_shape(sql.STRING, self._shape(node.get("additionalProperties"), path))
        properties = node["properties"]

        def index(name: str) -> int:
            given = isinstance(properties[name], dict) and properties[name].get("connect.index")
            return given if type(given) is int else len(properties)

        fields = {
            name: self._shape(properties[name], path) for name in sorted(properties, key=index)
        }
        return struct_shape(fields, lambda name: not _has_null(properties[name]))


def _kinds(node: Any) -> list[str]:
    if not isinstance(node, dict):
        return []
    if "type" in node:
        return node["type"] if isinstance(node["type"], list) else [node["type"]]
    if "enum" in node and all(isinstance(each, str | None) for each in node["enum"]):
        return ["string"]
    return ["object"] if "properties" in node else []


def _has_null(node: Any) -> bool:
    choices = [*node.get("oneOf", ()), *node.get("anyOf", ())] if isinstance(node, dict) else []
    return any("null" in _kinds(each) for each in (node, *choices))


def _simple(node: dict[str, Any], kind: str) -> Shape:
    if node.get("title") == _CONNECT + "Decimal":
        size = node.get("connect.parameters")
        return Shape(declared_decimal(size if isinstance(size, dict) else {}, _PRECISION))
    marks = (node.get("title") if "connect.type" in node else None, node.get("connect.type"), kind)
    type = next((_TYPES[mark] for mark in map(str, marks) if mark in _TYPES), sql.STRING)
    return Shape(type, write=json_double) if type == sql.DOUBLE else Shape(type)
