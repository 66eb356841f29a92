"""Python's type hints as SQL's types, and values between the two."""

import dataclasses
import datetime
import types
import typing
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

from kafkalite.sql import _types as sql
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import Convert, or_null, unchanged
from kafkalite.system.java import times
from kafkalite.system.java.numbers import quoted


class Hint(NamedTuple):
    """Both conversions copy, so a user's code cannot change a value that rows share."""

    type: sql.SqlType
    to_python: Convert
    to_sql: Convert
    takes_null: bool = False


def _checked(wanted: Any, type: sql.SqlType, convert: Convert) -> Convert:
    def check(value: Any) -> Any:
        if not isinstance(value, wanted) or (isinstance(value, bool) and type != sql.BOOLEAN):
            raise TypeError(f"{quoted(value)} was returned in place of {type}")
        return convert(value)

    return check


def _hint(type: sql.SqlType, wanted: Any, to_python: Convert, to_sql: Convert) -> Hint:
    return Hint(type, or_null(to_python), or_null(_checked(wanted, type, to_sql)))


def _number(type: sql.SqlType, wanted: Any) -> Hint:
    return _hint(type, wanted, unchanged, numbers.fitter(type))


_SIMPLE = {
    bool: _hint(sql.BOOLEAN, bool, unchanged, unchanged),
    int: _number(sql.BIGINT, int),
    float: _number(sql.DOUBLE, int | float),
    # Through UTF-8, since a lone surrogate could not be written later.
    str: _hint(sql.STRING, str, unchanged, lambda text: text.encode().decode()),
    bytes: _hint(sql.BYTES, bytes | bytearray, unchanged, bytes),
    datetime.datetime: _hint(
        sql.TIMESTAMP, datetime.datetime, times.to_datetime, times.from_datetime
    ),
    datetime.date: _hint(sql.DATE, datetime.date, times.to_date, times.from_date),
    datetime.time: _hint(sql.TIME, datetime.time, times.to_time, times.from_time),
}


def read_hint(hint: Any, inside: tuple[Any, ...] = ()) -> Hint:
    """ValueError if SQL has no such type."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if (
        origin in (typing.Union, types.UnionType)
        and arguments[2:] == ()
        and type(None) in arguments
    ):
        (other,) = (each for each in arguments if each is not type(None))
        return read_hint(other, inside)._replace(takes_null=True)
    if origin is Annotated:
        if arguments == (int, "INTEGER"):
            return _number(sql.INTEGER, int)
        match arguments:
            case (kind, int(precision), int(scale)) if kind is Decimal and 0 <= scale <= precision:
                return _number(sql.DecimalType(precision, scale), Decimal | int)
        return read_hint(arguments[0], inside)
    if origin is list:
        return _array(read_hint(arguments[0], inside))
    if origin is dict:
        return _map(read_hint(arguments[0], inside), read_hint(arguments[1], inside))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint not in inside:
        return _struct(hint, (*inside, hint))
    if hint is Decimal:
        raise ValueError("a Decimal needs a precision and a scale: Annotated[Decimal, 10, 2]")
    if hint not in _SIMPLE:
        raise ValueError(f"SQL has no type for {getattr(hint, '__name__', hint)}")
    return _SIMPLE[hint]


def _array(item: Hint) -> Hint:
    return _hint(
        sql.ArrayType(item.type),
        list | tuple,
        lambda array: [*map(item.to_python, array)],
        lambda array: [*map(item.to_sql, array)],
    )


def _map(key: Hint, value: Hint) -> Hint:
    if not sql.is_simple(key.type):
        raise ValueError(f"a map's keys cannot be {key.type}")
    return _hint(
        sql.MapType(key.type, value.type),
        dict,
        lambda map: {key.to_python(k): value.to_python(v) for k, v in map.items()},
        lambda map: {key.to_sql(k): value.to_sql(v) for k, v in map.items()},
    )


def _struct(kind: Any, inside: tuple[Any, ...]) -> Hint:
    """Its fields' names are in upper case, as those in a statement are unless they are quoted."""
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = [
        (field.name, field.name.upper(), read_hint(hints[field.name], inside))
        for field in dataclasses.fields(kind)
    ]
    return _hint(
        sql.StructType(tuple((upper, hint.type) for _, upper, hint in fields)),
        kind,
        lambda struct: kind(**{name: h.to_python(struct[upper]) for name, upper, h in fields}),
        lambda value: {upper: h.to_sql(getattr(value, name)) for name, upper, h in fields},
    )
