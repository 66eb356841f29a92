"""What the keywords of one JSON Schema allow. Each `$ref` here holds its target."""

from collections.abc import Iterator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any

from kafkalite.registry._format import encode_json

Node = Any  # an object, true or false

_TYPES = frozenset(["null", "boolean", "integer", "number", "string", "array", "object"])
_TYPE_OF = {type(None): "null", bool: "boolean", int: "integer", Decimal: "number", str: "string"}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
# Each of these groups means something only as a whole.
_TOGETHER = (
    frozenset(["if", "then", "else"]),
    frozenset(["contains", "minContains", "maxContains"]),
    frozenset(["items", "prefixItems", "additionalItems"]),
    frozenset(["minimum", "exclusiveMinimum"]),
    frozenset(["maximum", "exclusiveMaximum"]),
)
_REMARKS = frozenset(["title", "description", "default", "examples", "$comment", "$schema", "$id"])
UNEVALUATED = "unevaluatedProperties", "unevaluatedItems"
# Two notes that `flatten` and `alternatives` leave among the keywords. One has all the branches of
# a "oneOf", and a case's place in them. The other, with a keyword of UNEVALUATED, has its schema.
BRANCH_OF, HOLDER_OF = "\0branch of", "\0holder of "
_EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


def parts(node: Node) -> list[Node]:
    """The schemas that a value must fit too."""
    if not isinstance(node, dict):
        return []
    return [*([node["$ref"]] if "$ref" in node else []), *node.get("allOf", ())]


def flatten(node: Node) -> dict[str, Any] | None:
    """One object for `node` with its `$ref` and `allOf`, or None if it allows nothing.

    Where two parts have one keyword, only one may be kept. So it allows at least what `node` does.
    """
    if isinstance(node, dict) and node.keys().isdisjoint(("$ref", "allOf", *UNEVALUATED)):
        return node
    flat: dict[str, Any] = {}
    waiting, seen = [node], set()
    for part in waiting:
        if part is False:
            return None
        if part is True or id(part) in seen:
            continue
        seen.add(id(part))
        waiting += parts(part)
        taken = {key for group in _TOGETHER if not group.isdisjoint(flat) for key in group}
        merged = {key: value for key, value in part.items() if key not in taken} | flat
        for keyword in filter(part.__contains__, UNEVALUATED):
            merged.setdefault(HOLDER_OF + keyword, part)
        if "properties" in part:
            merged["properties"] = part["properties"] | flat.get("properties", {})
        if "patternProperties" in part:
            merged["patternProperties"] = part["patternProperties"] | merged["patternProperties"]
        if "required" in part:
            merged["required"] = [*part["required"], *flat.get("required", ())]
        flat = merged
    return {key: value for key, value in flat.items() if key not in ("$ref", "allOf")}


def is_same(one: Any, other: Any) -> bool:
    """Like `==`, for JSON that may hold itself, and in which true is not 1."""
    waiting, seen = [(one, other)], set()
    for first, second in waiting:
        if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
            inner = [(first[key], second[key]) for key in first]
        elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
            inner = list(zip(first, second, strict=True))
        elif isinstance(first, dict | list) or isinstance(first, bool) != isinstance(second, bool):
            return False
        elif first == second:
            continue
        else:
            return False
        if (pair := (id(first), id(second))) not in seen:
            seen.add(pair)
            waiting += inner
    return True


def without_remarks(node: Node) -> Node:
    return {k: v for k, v in node.items() if k not in _REMARKS} if isinstance(node, dict) else node


def evaluated(node: dict[str, Any], keyword: str, *, surely: bool) -> dict[str, None]:
    """What a node keeps from a keyword of UNEVALUATED: for every value, or at least for some."""
    found: list[str] = []
    waiting, seen = [node], {id(node)}
    for part in waiting:
        if keyword == "unevaluatedItems":
            found += [f"[{at}]" for at in range(len(positions(part)[0]))]
            rests = ["items"] if isinstance(part.get("items"), dict | bool) else []
            rests += [] if surely else ["additionalItems", "contains"]
        else:
            found += part.get("properties", ())
            found += (f"/{each}/" for each in part.get("patternProperties", ()))
            rests = ["additionalProperties"]
        rests += [] if part is node else [keyword]
        found += [each for each in rests if part.get(each, False) is not False]
        inner = parts(part)
        if not surely:
            inner += [*part.get("anyOf", ()), *part.get("oneOf", ())]
            inner += map(part.get, ("if", "then", "else"))
            inner += part.get("dependentSchemas", {}).values()
        for each in inner:
            if isinstance(each, dict) and id(each) not in seen:
                seen.add(id(each))
                waiting.append(each)
    return dict.fromkeys(found)


def positions(node: dict[str, Any]) -> tuple[list[Node], Node]:
    """The schemas of an array's first items, and of the rest."""
    if isinstance(items := node.get("items", True), list):
        return items, node.get("additionalItems", True)
    return node.get("prefixItems", []), items


def alternatives(flat: dict[str, Any]) -> list[Node] | None:
    """The cases of a schema that is a choice."""
    for keyword in "anyOf", "oneOf":
        if keyword in flat:
            rest = {key: value for key, value in flat.items() if key != keyword}
            is_bare = rest.keys() <= _REMARKS
            cases = [each if is_bare else {"allOf": [each, rest]} for each in flat[keyword]]
            if keyword == "oneOf":
                return [
                    {"$ref": case, BRANCH_OF: (flat[keyword], at)} for at, case in enumerate(cases)
                ]
            return cases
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
    if isinstance(value, Decimal) and value == value.to_integral():
        return "integer"
    return _TYPE_OF.get(type(value)) or ("array" if isinstance(value, list) else "object")


def _listed_values(node: dict[str, Any]) -> list[Any] | None:
    if "const" in node and "enum" in node:
        return [each for each in node["enum"] if is_same(each, node["const"])][:1]
    return [node["const"]] if "const" in node else node.get("enum")


def values_of(node: dict[str, Any]) -> dict[str, None] | None:
    """As JSON, and in order. None if it does not list them."""
    if (values := _listed_values(node)) is None:
        return {"null": None} if node.get("type") == "null" else None
    types = types_of(node)
    return dict.fromkeys(_spelled(each) for each in values if _type_of(each) in types)


def _spelled(value: Any) -> str:
    """Equal values are spelled alike, such as 1 and 1.0."""
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_spelled(k)}:{_spelled(value[k])}' for k in sorted(value))}}}"
    if type(value) in (int, Decimal):
        plain = Decimal(value).normalize(_EXACT) if value else Decimal(0)
        return f"{plain:f}" if abs(plain.adjusted()) < 30 else str(plain)
    return encode_json(value).decode()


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
            ours, theirs = bound(reader, side, sign), bound(writer, side, sign)
            if ours and (not theirs or ours[:2] > theirs[:2]):
                yield ours[2]
        step = writer.get("multipleOf", None if "number" in types else 1)
        if "multipleOf" in reader and (not step or step % reader["multipleOf"]):
            yield "multipleOf"


def bound(node: dict[str, Any], side: str, sign: int) -> tuple[Any, bool, str] | None:
    """The tightest one: its value, whether it is exclusive, and its keyword. More is tighter."""
    keyword = f"exclusive{side.title()}"
    exclusive = node.get(keyword, False)  # In draft 4 it is true or false, and later a number.
    bounds = [(sign * node[side], exclusive is True, side)] if side in node else []
    if not isinstance(exclusive, bool):
        bounds.append((sign * exclusive, True, keyword))
    return max(bounds, default=None)
