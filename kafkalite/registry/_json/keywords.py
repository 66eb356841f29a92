"""What the keywords of one JSON Schema allow. Each `$ref` here holds its target."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec

Node = Any  # an object, true or false

_TYPES = frozenset(["null", "boolean", "integer", "number", "string", "array", "object"])
_TYPE_OF = {type(None): "null", bool: "boolean", int: "integer", Decimal: "number", str: "string"}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_sorted_json = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def flatten(node: Node) -> dict[str, Any] | None:
    """One object for `node` with its `$ref` and `allOf`, or None if it allows nothing.

    Where two parts have one keyword, only one may be kept. So it allows at least what `node` does.
    """
    flat: dict[str, Any] = {}
    parts, seen = [node], set()
    for part in parts:
        if part is False:
            return None
        if part is True or id(part) in seen:
            continue
        seen.add(id(part))
        parts += [part.get("$ref", True), *part.get("allOf", ())]
        merged = part | flat
        if "properties" in part:
            merged["properties"] = part["properties"] | flat.get("properties", {})
        if "patternProperties" in part:
            merged["patternProperties"] = part["patternProperties"] | merged["patternProperties"]
        if "required" in part:
            merged["required"] = [*part["required"], *flat.get("required", ())]
        flat = merged
    return {key: value for key, value in flat.items() if key not in ("$ref", "allOf")}


def evaluated(node: dict[str, Any], keyword: str) -> list[str]:
    """What the node declares, and so keeps from "unevaluatedProperties" or "unevaluatedItems"."""
    if keyword == "unevaluatedItems":
        names, rest = [f"[{at}]" for at in range(len(node.get("prefixItems", ())))], "items"
    else:
        patterns = (f"/{each}/" for each in node.get("patternProperties", ()))
        names, rest = [*node.get("properties", ()), *patterns], "additionalProperties"
    return names if node.get(rest, False) is False else [*names, rest]


def alternatives(flat: dict[str, Any]) -> list[Node] | None:
    """The cases of a schema that is a choice."""
    for keyword in "anyOf", "oneOf":
        if keyword in flat:
            rest = {key: value for key, value in flat.items() if key != keyword}
            is_bare = rest.keys() <= {"title", "description", "default", "$schema", "$id"}
            return [each if is_bare else {"allOf": [each, rest]} for each in flat[keyword]]
    if isinstance(flat.get("type"), list):
        return [flat | {"type": each} for each in flat["type"]]
    return None


def types_of(node: dict[str, Any]) -> frozenset[str]:
    """Every integer is a number, so "integer" comes with "number"."""
    named = node.get("type", _TYPES)
    types = {named} if isinstance(named, str) else set(named)
    if "number" in types:
        types.add("integer")
    if (values := _listed_values(node)) is not None:
        types &= {_type_of(value) for value in values}
    return frozenset(types)


def _type_of(value: Any) -> str:
    return _TYPE_OF.get(type(value)) or ("array" if isinstance(value, list) else "object")


def _listed_values(node: dict[str, Any]) -> list[Any] | None:
    return [node["const"]] if "const" in node else node.get("enum")


def values_of(node: dict[str, Any]) -> dict[str, None] | None:
    """As JSON, and in order. None if it does not list them."""
    if (values := _listed_values(node)) is None:
        return {"null": None} if node.get("type") == "null" else None
    types = types_of(node)
    return dict.fromkeys(_sorted_json(each).decode() for each in values if _type_of(each) in types)


def tighter_bounds(
    reader: dict[str, Any], writer: dict[str, Any], types: frozenset[str]
) -> Iterator[str]:
    """The reader's keywords that refuse some value of these types which the writer allows."""
    for kind in sorted(types & _SIZES.keys()):
        least, most = f"min{_SIZES[kind]}", f"max{_SIZES[kind]}"
        if reader.get(least, 0) > writer.get(least, 0):
            yield least
        if most in reader and not (most in writer and writer[most] <= reader[most]):
            yield most
    if "string" in types and reader.get("pattern") not in (None, writer.get("pattern")):
        yield "pattern"
    if "array" in types and reader.get("uniqueItems") and not writer.get("uniqueItems"):
        yield "uniqueItems"
    if types & {"integer", "number"}:
        for side, sign in ("minimum", 1), ("maximum", -1):
            ours, theirs = _bound(reader, side, sign), _bound(writer, side, sign)
            if ours and (not theirs or ours[:2] > theirs[:2]):
                yield ours[2]
        step = writer.get("multipleOf", None if "number" in types else 1)
        if "multipleOf" in reader and (not step or step % reader["multipleOf"]):
            yield "multipleOf"


def _bound(node: dict[str, Any], side: str, sign: int) -> tuple[Any, bool, str] | None:
    """The tightest one: its value, whether it is exclusive, and its keyword. More is tighter."""
    keyword = f"exclusive{side.title()}"
    exclusive = node.get(keyword, False)  # In draft 4 it is true or false, and later a number.
    bounds = [(sign * node[side], exclusive is True, side)] if side in node else []
    if not isinstance(exclusive, bool):
        bounds.append((sign * exclusive, True, keyword))
    return max(bounds, default=None)
