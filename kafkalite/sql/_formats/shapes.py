"""A registered schema as SQL sees it, and moving values between that and a source's own columns."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from kafkalite.sql._types import (
    MAX_PRECISION,
    ArrayType,
    DecimalType,
    MapType,
    SqlType,
    StructType,
    contains,
    wider,
)
from kafkalite.sql._values.compounds import Convert, or_null, unchanged
from kafkalite.sql._values.documents import from_document, match_names

RECURSIVE = SqlType("RECURSIVE")
"""Where a type holds itself. No column can be inferred for it, but a declared one can read it."""
MAX_PARTS = 100_000
MAX_DEPTH = 100


class Shape(NamedTuple):
    """A type, with the schema's own names, and its values from and to those of the codec.

    Neither function is given NULL.
    """

    type: SqlType
    read: Convert = unchanged
    write: Convert = unchanged


class Path:
    """The way down to a part of a schema. Reusing types, a short schema can have billions."""

    def __init__(self) -> None:
        self._above: list[Hashable] = []
        self._count = 0

    def __contains__(self, part: Hashable) -> bool:
        return part in self._above

    @contextmanager
    def into(self, part: Hashable) -> Iterator[None]:
        self._count += 1
        if self._count > MAX_PARTS or len(self._above) > MAX_DEPTH:
            raise ValueError(f"its schema has over {MAX_PARTS:,} parts or {MAX_DEPTH} levels")
        self._above.append(part)
        yield
        self._above.pop()


def _each_item(convert: Convert) -> Convert:
    convert = or_null(convert)
    return unchanged if convert is unchanged else lambda array: [convert(item) for item in array]


def _each_value(convert: Convert) -> Convert:
    convert = or_null(convert)
    return unchanged if convert is unchanged else lambda map: {k: convert(map[k]) for k in map}


def array_shape(item: Shape) -> Shape:
    return Shape(ArrayType(item.type), _each_item(item.read), _each_item(item.write))


def map_shape(key: SqlType, value: Shape) -> Shape:
    write = _each_value(value.write)

    def write_map(map: dict[Any, Any]) -> Any:
        if None in map:
            raise ValueError("a map's key cannot be NULL")
        return write(map)

    return Shape(MapType(key, value.type), _each_value(value.read), write_map)


def struct_shape(fields: dict[str, Shape], omits_null: Callable[[str], bool]) -> Shape:
    """A NULL is left out where the schema has no null, so that any default takes its place."""
    readers = {n: or_null(f.read) for n, f in fields.items() if f.read is not unchanged}
    writers = {n: or_null(f.write) for n, f in fields.items() if f.write is not unchanged}
    omitted = set(filter(omits_null, fields))

    def read(struct: dict[str, Any]) -> dict[str, Any]:
        return struct | {name: each(struct[name]) for name, each in readers.items()}

    def write(struct: dict[str, Any]) -> dict[str, Any]:
        return {
            name: writers[name](value) if name in writers else value
            for name, value in struct.items()
            if value is not None or name not in omitted
        }

    type = StructType(tuple((name, field.type) for name, field in fields.items()))
    return Shape(type, read if readers else unchanged, write if writers or omitted else unchanged)


def _matched(old: StructType, new: StructType) -> list[tuple[str, str | None, SqlType]]:
    found = match_names([name for name, _ in new.fields], dict(old.fields))
    return [(name, other, type) for (name, type), other in zip(new.fields, found, strict=True)]


def adapter(old: SqlType, new: SqlType, *, fills: bool) -> Convert:
    """Make a function from one type to another. If it `fills`, a field that is missing is NULL."""
    if old == new and not contains(new, "DECIMAL"):
        return unchanged
    match old, new:
        case ArrayType(), ArrayType():
            return or_null(_each_item(adapter(old.item, new.item, fills=fills)))
        case MapType(), MapType() if old.key == new.key:
            return or_null(_each_value(adapter(old.value, new.value, fills=fills)))
        case StructType(), StructType():
            types = dict(old.fields)
            steps = [
                (name, other, unchanged if other is None else adapter(types[other], t, fills=fills))
                for name, other, t in _matched(old, new)
                if fills or other is not None
            ]
            return or_null(lambda struct: {n: each(struct.get(o)) for n, o, each in steps})
    return unchanged if new == RECURSIVE else from_document(new)


def holds(schema: SqlType, own: SqlType) -> bool:
    """Whether there is a place in the schema's type for all of a value of our own."""
    match schema, own:
        case ArrayType(), ArrayType():
            return holds(schema.item, own.item)
        case MapType(), MapType():
            return schema.key == own.key and holds(schema.value, own.value)
        case StructType(), StructType():
            types = dict(schema.fields)
            return all(o is not None and holds(types[o], t) for _, o, t in _matched(schema, own))
    return schema == RECURSIVE or wider(schema, own) == schema


def upper_case(type: SqlType) -> SqlType:
    match type:
        case ArrayType():
            return ArrayType(upper_case(type.item))
        case MapType():
            return MapType(type.key, upper_case(type.value))
        case StructType():
            fields = {name.upper(): upper_case(part) for name, part in type.fields}
            if len(fields) < len(type.fields):
                raise ValueError("it has fields whose names differ only in case")
            return StructType(tuple(fields.items()))
    return type


def declared_decimal(parameters: Mapping[str, Any], precision_key: str) -> DecimalType:
    """From the parameters that Kafka Connect's converters write. They assume 64 digits too."""
    precision, scale = (
        int(str(parameters.get(precision_key, 64))),
        int(str(parameters.get("scale", 0))),
    )
    if not (0 <= scale <= precision and 0 < precision <= MAX_PRECISION):
        raise ValueError(f"there is no DECIMAL({precision}, {scale})")
    return DecimalType(precision, scale)
