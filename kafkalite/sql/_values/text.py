"""Values as text, and text as values."""

import base64
import binascii
import functools
from collections.abc import Callable
from typing import Any

from kafkalite.sql._types import ArrayType, DecimalType, MapType, SqlType, StructType
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import Convert, map_entries
from kafkalite.system.java import times
from kafkalite.system.java.numbers import double_text, parse_decimal, parse_double, quoted


def base64_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def parse_base64(text: str) -> bytes:
    """The padding may be missing, and the text may be in lines."""
    compact = "".join(text.split())
    try:
        return base64.b64decode(compact + "=" * (-len(compact) % 4), validate=True)
    except (binascii.Error, ValueError):
        raise ValueError(f"{quoted(text)} is not base64") from None


def parse_boolean(text: str) -> bool:
    """`true`, `false`, `yes` or `no`, or the beginning of one."""
    if word := text.strip().lower():
        for truth, spellings in ((True, ("true", "yes")), (False, ("false", "no"))):
            if any(spelling.startswith(word) for spelling in spellings):
                return truth
    raise ValueError(f"{quoted(text)} is not true or false")


_PRINTERS: dict[str, Callable[[Any], str]] = {
    "BOOLEAN": lambda truth: "true" if truth else "false",
    "DOUBLE": double_text,
    "DECIMAL": "{:f}".format,
    "BYTES": base64_text,
    "TIMESTAMP": times.timestamp_text,
    "DATE": times.date_text,
    "TIME": times.time_text,
}
_PARSERS: dict[str, Convert] = {
    "STRING": str,
    "BOOLEAN": parse_boolean,
    "DOUBLE": parse_double,
    "BYTES": parse_base64,
    "TIMESTAMP": times.parse_timestamp,
    "DATE": times.parse_date,
    "TIME": times.parse_time,
}


def to_text(type: SqlType) -> Callable[[Any], str]:
    """Make the function that prints a value as CAST does. The value must not be NULL."""
    match type:
        case ArrayType():
            item = to_text_or_null(type.item)
            return lambda array: f"[{', '.join(map(item, array))}]"
        case MapType():
            key, value = to_text_or_null(type.key), to_text_or_null(type.value)
            return lambda map: "{{{}}}".format(
                ", ".join(f"{key(k)}={value(v)}" for k, v in map_entries(map))
            )
        case StructType():
            fields = {name: to_text(part) for name, part in type.fields}
            return lambda struct: "Struct{{{}}}".format(
                ",".join(f"{k}={fields[k](v)}" for k, v in struct.items() if v is not None)
            )
    return _PRINTERS.get(type.name, str)


def to_text_or_null(type: SqlType) -> Callable[[Any], str]:
    printer = to_text(type)
    return lambda value: "null" if value is None else printer(value)


def from_text(type: SqlType, *, rounds: bool = False) -> Convert:
    """Make the function that reads a value of a simple type."""
    if isinstance(type, DecimalType):
        fit = numbers.decimal_fitter(type, rounds=rounds)
        return lambda text: fit(parse_decimal(text))
    if type in numbers.LIMITS:
        return functools.partial(numbers.parse_integer, type=type)
    return _PARSERS[type.name]
