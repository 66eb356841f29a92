"""A schema for values that came without one, such as plain JSON."""

import datetime
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from kafkalite.connect._data import logical
from kafkalite.connect._data.mapping import Convert
from kafkalite.connect._data.schema import DataError, Schema

_PLAIN = {
    bool: Schema("boolean", optional=True),
    int: Schema("int64", optional=True),
    float: Schema("double", optional=True),
    str: Schema("string", optional=True),
    bytes: Schema("bytes", optional=True),
    datetime.date: Schema.date(optional=True),
    datetime.time: Schema.time(optional=True),
    datetime.datetime: Schema.timestamp(optional=True),
}
_ZEROS = {"boolean": False, "float": 0.0, "double": 0.0, "string": "", "bytes": b""}
_NUMBERS = {int, float, Decimal}
# A double holds every whole number up to this one.
_EXACT_IN_DOUBLE = 2**53


def infer_schema(values: Iterable[Any], *, empty_items: Schema | None = None) -> Schema | None:
    """The narrowest schema that holds all of `values`, with every part optional.

    A dict is a struct. Null says nothing of a type: the result is None if all the values are null,
    and a struct leaves out a field that held only nulls and empty lists. Raises `DataError` if the
    values disagree, as a number and a string do. With `empty_items`, lists that were all empty
    are arrays of that.
    """
    return _infer(list(values), "", empty_items)


def _infer(values: list[Any], path: str, empty_items: Schema | None) -> Schema | None:
    kinds = set(map(type, values))
    if type(None) in kinds:
        kinds.remove(type(None))
        values = [value for value in values if value is not None]
    if not kinds:
        return None
    if kinds <= _NUMBERS:
        return _number(values, kinds)
    where = f"the field {path.removeprefix('.')}" if path else "the value"
    if len(kinds) > 1:
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise DataError(f"{where} has no one type: it holds {names}")
    (kind,) = kinds
    if kind is list:
        items = _infer([item for value in values for item in value], path + "[]", empty_items)
        items = items or empty_items
        return items and Schema.array(items, optional=True)
    if kind is dict:
        return _struct(values, path, empty_items)
    if kind not in _PLAIN:
        raise DataError(f"{where} is a {kind.__name__}, which Connect has no type for")
    return _PLAIN[kind]


def _struct(values: list[dict[Any, Any]], path: str, empty_items: Schema | None) -> Schema:
    names: dict[Any, list[Any]] = defaultdict(list)
    for value in values:
        for name, item in value.items():
            names[name].append(item)
    if not all(isinstance(name, str) for name in names):
        keys = _infer(list(names), path + "{}", empty_items) or _PLAIN[str]
        items = _infer(
            [item for value in values for item in value.values()], path + "{}", empty_items
        )
        return Schema.map(keys, items or _PLAIN[str], optional=True)
    found = {name: _infer(held, f"{path}.{name}", empty_items) for name, held in names.items()}
    return Schema.struct({name: one for name, one in found.items() if one}, optional=True)


def _number(values: list[Any], kinds: set[type]) -> Schema:
    if kinds == {int}:
        fits = min(values) >= -(2**63) and max(values) < 2**63
        return _PLAIN[int] if fits else Schema.decimal(0, optional=True)
    if not any(map(_is_rounded_by_double, values)):
        return _PLAIN[float]
    exponents = [Decimal(str(value)).as_tuple().exponent for value in values]
    scale = max((-one for one in exponents if isinstance(one, int)), default=0)
    return Schema.decimal(max(scale, 0), optional=True)


def _is_rounded_by_double(value: Any) -> bool:
    return type(value) is Decimal or (type(value) is int and abs(value) > _EXACT_IN_DOUBLE)


def refuse_rounding(schema: Schema, inner: Convert | None) -> Convert | None:
    """The rule that keeps a later number out of an inferred double, if that would change it."""

    def exact(value: Any) -> Any:
        if _is_rounded_by_double(value):
            raise DataError("a double would round the number")
        return value

    return exact if schema.type == "double" else inner


def zero_of(schema: Schema) -> Any:
    """The emptiest value that is not null."""
    if schema.logical == "Decimal":
        return Decimal(0).scaleb(-schema.scale)
    if schema.logical:
        return logical.from_stored(schema)(0)
    if schema.type == "struct":
        return {name: None if part.optional else zero_of(part) for name, part in schema.fields}
    if schema.values:
        return {} if schema.keys else []
    return _ZEROS.get(schema.type, 0)


def example_of(schema: Schema) -> Any:
    """A value that has every part of the schema, so that inference finds them all."""
    if schema.type == "struct":
        return {name: example_of(part) for name, part in schema.fields}
    if schema.keys and schema.values:
        return (
            {}
            if schema.keys.type == "string"
            else {zero_of(schema.keys): example_of(schema.values)}
        )
    return [example_of(schema.values)] if schema.values else zero_of(schema)
