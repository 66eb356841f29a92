"""SQL's types, and the Python values that stand for them.

| Type | Value |
|---|---|
| BOOLEAN, DOUBLE, STRING, BYTES, DECIMAL | bool, float, str, bytes, Decimal |
| INTEGER, BIGINT | int |
| TIMESTAMP, TIME, DATE | int: milliseconds since 1970 or since midnight, and days since 1970 |
| ARRAY, MAP | list, dict |
| STRUCT | A dict that has every field, in order |

NULL is None, and a row is a tuple. Rows share their values, so nothing ever changes one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._syntax.expressions import Node, TypeName

MAX_PRECISION = 1000


@dataclass(frozen=True)
class SqlType:
    name: str

    def __str__(self) -> str:
        return self.name


Columns = Sequence[tuple[str, SqlType]]


@dataclass(frozen=True)
class DecimalType(SqlType):
    name: str = field(default="DECIMAL", init=False, repr=False)
    precision: int
    scale: int

    def __str__(self) -> str:
        return f"DECIMAL({self.precision}, {self.scale})"


@dataclass(frozen=True)
class ArrayType(SqlType):
    name: str = field(default="ARRAY", init=False, repr=False)
    item: SqlType

    def __str__(self) -> str:
        return f"ARRAY<{self.item}>"


@dataclass(frozen=True)
class MapType(SqlType):
    name: str = field(default="MAP", init=False, repr=False)
    key: SqlType
    value: SqlType

    def __str__(self) -> str:
        return f"MAP<{self.key}, {self.value}>"


@dataclass(frozen=True)
class StructType(SqlType):
    name: str = field(default="STRUCT", init=False, repr=False)
    fields: tuple[tuple[str, SqlType], ...]

    def __str__(self) -> str:
        fields = (f"`{name.replace('`', '``')}` {type}" for name, type in self.fields)
        return f"STRUCT<{', '.join(fields)}>"


BOOLEAN = SqlType("BOOLEAN")
INTEGER = SqlType("INTEGER")
BIGINT = SqlType("BIGINT")
DOUBLE = SqlType("DOUBLE")
STRING = SqlType("STRING")
BYTES = SqlType("BYTES")
TIME = SqlType("TIME")
DATE = SqlType("DATE")
TIMESTAMP = SqlType("TIMESTAMP")
NULL = SqlType("NULL")
"""The type of a bare NULL, which fits wherever another type is wanted. No column has it."""

TIMES = (TIME, DATE, TIMESTAMP)
SIMPLE_TYPES = {
    **{type.name: type for type in (BOOLEAN, INTEGER, BIGINT, DOUBLE, STRING, BYTES, *TIMES)},
    "INT": INTEGER,
    "VARCHAR": STRING,
}


def is_number(type: SqlType) -> bool:
    return type.name in ("INTEGER", "BIGINT", "DECIMAL", "DOUBLE")


def is_simple(type: SqlType) -> bool:
    return not isinstance(type, ArrayType | MapType | StructType)


def as_decimal_type(type: SqlType) -> DecimalType:
    """The decimal type that holds every value of an INTEGER, a BIGINT or a DECIMAL."""
    return type if isinstance(type, DecimalType) else DecimalType(10 if type == INTEGER else 19, 0)


def wider(a: SqlType, b: SqlType) -> SqlType | None:
    """The narrowest type that values of both become without a CAST, if there is one."""
    if a == b or NULL in (a, b):
        return b if a == NULL else a
    for narrow, wide in ((INTEGER, BIGINT), (DATE, TIMESTAMP)):
        if {a, b} == {narrow, wide}:
            return wide
    if is_number(a) and is_number(b):
        if DOUBLE in (a, b):
            return DOUBLE
        x, y = as_decimal_type(a), as_decimal_type(b)
        scale = max(x.scale, y.scale)
        return DecimalType(max(x.precision - x.scale, y.precision - y.scale) + scale, scale)
    match a, b:
        case ArrayType(), ArrayType():
            item = wider(a.item, b.item)
            return item and ArrayType(item)
        case MapType(), MapType():
            key, value = wider(a.key, b.key), wider(a.value, b.value)
            return key and value and MapType(key, value)
        case StructType(), StructType():
            fields = dict(a.fields)
            for name, part in b.fields:
                if not (both := wider(fields.get(name, NULL), part)):
                    return None
                fields[name] = both
            return StructType(tuple(fields.items()))
    return None


def parts(type: SqlType) -> list[SqlType]:
    """The types directly inside an array, a map or a struct."""
    match type:
        case ArrayType():
            return [type.item]
        case MapType():
            return [type.key, type.value]
        case StructType():
            return [part for _, part in type.fields]
    return []


def contains(type: SqlType, name: str) -> bool:
    """Whether the type, or one at any depth inside it, has this name, such as "MAP"."""
    return type.name == name or any(contains(part, name) for part in parts(type))


def resolve_type(written: TypeName, custom: Mapping[str, SqlType]) -> SqlType:
    """The type that a statement names. `custom` has those from CREATE TYPE."""
    inner = [resolve_type(argument, custom) for argument in written.arguments]
    match written.name, written.numbers, inner:
        case "ARRAY", (), [item]:
            return ArrayType(item)
        case "MAP", (), [key, value]:
            return MapType(key, value)
        case "STRUCT", (), _:
            check_field_names(written.fields, written)
            return StructType(tuple(zip(written.fields, inner, strict=True)))
        case "DECIMAL", (precision, scale), []:
            if not 1 <= precision <= MAX_PRECISION:
                message = f"A DECIMAL's precision must be from 1 to {MAX_PRECISION}"
                raise SqlError(f"{message}, not {precision}.", written.at)
            if not 0 <= scale <= precision:
                message = f"A DECIMAL's scale must be from 0 to its precision, {precision}"
                raise SqlError(f"{message}, not {scale}.", written.at)
            return DecimalType(precision, scale)
        case "DECIMAL", _, _:
            raise SqlError("DECIMAL needs a precision and a scale: DECIMAL(10, 2).", written.at)
    known = {**custom, **SIMPLE_TYPES}
    if written.name not in known:
        hint = did_you_mean(written.name, [*known, "DECIMAL"])
        raise SqlError(f"There is no type {written.name}.{hint}", written.at)
    if written.numbers or inner:
        raise SqlError(f"The type {written.name} takes no parameters.", written.at)
    return known[written.name]


def check_field_names(names: Sequence[str], struct: Node) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise SqlError(f"The struct has two fields named {name}.", struct.at)
        seen.add(name)
