"""Values as text, in the two ways that Java's Connect has: for headers, and `toString`."""

import contextlib
import datetime
import re
from base64 import b64encode
from decimal import Decimal
from typing import Any

import msgspec

from kafkalite.connect._data.logical import from_stored, timestamp_from_ms, timestamp_to_ms
from kafkalite.connect._data.mapping import expected
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema
from kafkalite.system.java.numbers import double_text, shortest_single

_STRING, _BOOLEAN = Schema("string"), Schema("boolean")
_FLOAT, _DOUBLE = Schema("float"), Schema("double")
_INTEGERS = [(2 ** (bits - 1), Schema(kind)) for kind, bits in INTEGER_BITS.items()]
_DATE, _TIME, _TIMESTAMP = Schema.date(), Schema.time(), Schema.timestamp()
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100}(E-?[0-9]{1,3})?)?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)?T?(\d\d:\d\d:\d\d\.\d{3}Z)?", re.ASCII)


def simple_text(value: Any, schema: Schema | None) -> str:
    """Anything but a struct, a map or an array. Bytes are base64, and times are ISO 8601."""
    if schema and schema.logical not in (None, "Decimal") and type(value) is int:
        value = from_stored(schema)(value)
    match value:
        case str():
            return value
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int() | Decimal():
            return str(Decimal(value))  # `str` refuses an int of over 4,300 digits.
        case float():
            is_single = schema and schema.type == "float"
            return double_text(as_single(value) if is_single else value)
        case bytes() | bytearray():
            return b64encode(value).decode()
        case datetime.datetime():
            moment = timestamp_from_ms(timestamp_to_ms(value))
            return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        case datetime.date():
            return value.isoformat()
        case datetime.time():
            return value.replace(tzinfo=None).isoformat("milliseconds") + "Z"
    raise expected("one of Connect's types", value)


def as_single(value: float) -> float:
    try:
        return shortest_single(value)
    except OverflowError:
        raise DataError(f"{value} is too large for a float of 32 bits") from None


def _members(value: dict[Any, Any], schema: Schema | None) -> list[tuple[Any, Any, Schema | None]]:
    if schema and schema.type == "struct":
        return [(name, value.get(name), part) for name, part in schema.fields]
    return [(key, item, schema and schema.values) for key, item in value.items()]


def java_text(value: Any, schema: Schema | None) -> str:
    """`Struct{id=1,tags=[a, b]}`, which is what Java's StringConverter and file sink write."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(java_text(item, schema and schema.values) for item in value)}]"
    if not isinstance(value, dict):
        return simple_text(value, schema)
    is_struct = schema and schema.type == "struct"
    members = [
        f"{java_text(key, schema and schema.keys)}={java_text(item, part)}"
        for key, item, part in _members(value, schema)
        if item is not None or not is_struct
    ]
    return f"Struct{{{','.join(members)}}}" if is_struct else f"{{{', '.join(members)}}}"


def header_text(value: Any, schema: Schema | None, is_inside: bool = False) -> str:
    """Much like JSON, but text has quotes only inside an array, a map or a struct."""
    if isinstance(value, list | tuple):
        return f"[{','.join(header_text(item, schema and schema.values, True) for item in value)}]"
    if isinstance(value, dict):
        members = (
            f"{header_text(key, schema and schema.keys, True)}:{header_text(item, part, True)}"
            for key, item, part in _members(value, schema)
        )
        return f"{{{','.join(members)}}}"
    text = simple_text(value, schema)
    if is_inside and isinstance(value, str | bytes | bytearray):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text


def parse_header_text(text: str) -> tuple[Schema | None, Any]:
    """Guesses a type, but only one that prints as the same text. So `007` stays a string."""
    with contextlib.suppress(ValueError, RecursionError, DataError):
        for schema, value in _guesses(text):
            if header_text(value, schema) == text:
                return schema, value
    return _STRING, text


def _guesses(text: str) -> list[tuple[Schema | None, Any]]:
    if text in ("true", "false"):
        return [(_BOOLEAN, text == "true")]
    if text.startswith(("[", "{")):
        return [(None, msgspec.json.decode(text))]
    if number := _NUMBER.fullmatch(text):
        if not number[1]:
            whole = int(text)
            fits = [(schema, whole) for limit, schema in _INTEGERS if -limit <= whole < limit]
            return [*fits, (Schema.decimal(0), Decimal(text))]
        real = float(text)
        return [(_FLOAT, real), (_DOUBLE, real)] if abs(real) < 3.4e38 else [(_DOUBLE, real)]
    if not (moment := _MOMENT.fullmatch(text)):
        return []
    if moment[1] and moment[2]:
        return [(_TIMESTAMP, datetime.datetime.fromisoformat(text))]
    if moment[1]:
        return [(_DATE, datetime.date.fromisoformat(text))]
    return [(_TIME, datetime.time.fromisoformat(text[:-1]))]
