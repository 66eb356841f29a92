"""Values to and from documents: parsed JSON, or whatever else is made of dicts and lists."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from kafkalite.sql._types import (
    BIGINT,
    DOUBLE,
    INTEGER,
    TIME,
    TIMES,
    TIMESTAMP,
    ArrayType,
    Columns,
    DecimalType,
    MapType,
    SqlType,
    StructType,
)
from kafkalite.sql._values.compounds import Convert, deep, or_null, unchanged
from kafkalite.sql._values.numbers import check_range, decimal_fitter
from kafkalite.sql._values.text import base64_text, from_text, to_text
from kafkalite.system.java.numbers import double_text, quoted
from kafkalite.system.java.times import DAY_MS


def exact_decoder(type: Any) -> "msgspec.json.Decoder[Any]":
    """Where the type leaves it open, a fraction is a Decimal, so that no digit is lost."""
    return msgspec.json.Decoder(type, float_hook=Decimal)


_DECODER = exact_decoder(Any)
encode_json = msgspec.json.Encoder(decimal_format="number").encode


def parse_json(text: str | bytes) -> Any:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"this is not JSON: {error}") from None


def json_text(document: Any) -> str:
    return encode_json(document).decode()


def json_double(number: float) -> float | str:
    """JSON has no NaN or Infinity, so those are written as text."""
    return number if math.isfinite(number) else double_text(number)


def text_keys(document: Any) -> Any:
    """JSON's keys can only be text. A NULL one becomes "null"."""
    if isinstance(document, dict):
        return {as_string(key): text_keys(value) for key, value in document.items()}
    return [text_keys(item) for item in document] if isinstance(document, list) else document


def to_document(type: SqlType) -> Convert:
    """Make the function that gives a value as people see it in JSON, with its times as text."""

    def simple(type: SqlType) -> Convert:
        if type in TIMES or type.name == "BYTES":
            return to_text(type)
        return json_double if type == DOUBLE else unchanged

    convert = deep(type, simple)
    return lambda value: text_keys(convert(value))


def as_string(document: Any) -> str:
    if isinstance(document, str):
        return document
    if isinstance(document, float):
        return double_text(document)
    return base64_text(document) if isinstance(document, bytes) else json_text(document)


def match_names(wanted: Sequence[str], present: Iterable[str]) -> list[str | None]:
    """For each wanted name, the same one if it is present, or else the first in another case."""
    exact = set(wanted).intersection(present)
    spellings: dict[str, str] = {}
    for name in present:
        if name not in exact:
            spellings.setdefault(name.upper(), name)
    return [name if name in exact else spellings.get(name.upper()) for name in wanted]


def _refuse(document: Any, type: SqlType | str) -> ValueError:
    shown = document if isinstance(document, str | bytes) else as_string(document)
    return ValueError(f"{quoted(shown)} cannot be read as {type}")


def row_reader(columns: Columns) -> Callable[[Any], tuple[Any, ...]]:
    """Make the function that takes a row out of an object. A missing field is NULL."""
    names = [name for name, _ in columns]
    readers = [from_document(type) for _, type in columns]
    spellings = functools.lru_cache(maxsize=64)(functools.partial(match_names, names))

    def read(document: Any) -> tuple[Any, ...]:
        if not isinstance(document, dict):
            raise _refuse(document, "an object with named fields")
        row = []
        for name, reader in zip(spellings(tuple(document)), readers, strict=True):
            try:
                row.append(reader(document.get(name)))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return tuple(row)

    return read


def from_document(type: SqlType) -> Convert:
    """Make the function that gives a document the type, as far as that is possible.

    A number may come as text, and anything may be read as a STRING. Times are numbers, as they
    are in topics, or ISO 8601 text.
    """
    if type.name == "STRING":
        return or_null(as_string)
    readers = _readers(type)

    def read(document: Any) -> Any:
        if reader := readers.get(document.__class__):
            return reader(document)
        if document is None:
            return None
        raise _refuse(document, type)

    return read


def _readers(type: SqlType) -> dict[Any, Convert]:
    """For each class of document that can have the type, what converts it."""
    match type:
        case ArrayType():
            item = from_document(type.item)
            return {list: lambda array: [item(each) for each in array]}
        case MapType():
            key, value = from_document(type.key), from_document(type.value)
            return {dict: lambda map: {key(k): value(v) for k, v in map.items()}}
        case StructType():
            names, row = [name for name, _ in type.fields], row_reader(type.fields)
            return {dict: lambda struct: dict(zip(names, row(struct), strict=True))}
        case DecimalType():
            fit, parse = decimal_fitter(type, rounds=False), from_text(type)
            return {int: fit, Decimal: fit, str: parse, float: lambda number: parse(repr(number))}
    parse = from_text(type)
    if type.name == "BOOLEAN":
        return {bool: unchanged}
    if type.name == "BYTES":
        return {bytes: unchanged, str: parse}
    if type == DOUBLE:
        return {float: unchanged, Decimal: float, int: lambda n: float(Decimal(n)), str: parse}
    storage = BIGINT if type in (BIGINT, TIMESTAMP) else INTEGER

    def whole(number: Any) -> int:
        if type is TIME and not 0 <= number < DAY_MS:
            raise ValueError(f"{quoted(number)} is out of range for TIME")
        return check_range(number, storage)

    def fractional(number: float | Decimal) -> int:
        """A time loses what is finer than its unit, as it does in text. A number loses nothing."""
        if (kept := whole(number)) != number and type not in TIMES:
            raise ValueError(f"{quoted(number)} has a fraction, which {type} cannot hold")
        return kept

    def text(text: str) -> Any:
        return whole(int(text)) if text.removeprefix("-").isdecimal() else parse(text)

    return {int: whole, float: fractional, Decimal: fractional, str: text}
