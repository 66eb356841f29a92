"""Logical types: the dates, times, decimals and UUIDs that Avro stores as plainer values."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, Inexact
from typing import Any
from uuid import UUID

from kafkalite.registry._avro.types import MAX_PRECISION, AvroType
from kafkalite.registry._format import Misfit, misfit
from kafkalite.system.java.numbers import decimal_of_bytes

Convert = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH = datetime(1970, 1, 1)
_UNITS = {"millis": timedelta(milliseconds=1), "micros": timedelta(microseconds=1)}
# Avro's JSON has a decimal's bytes as text, one to a character. So "12.34" would be 2112952860.68.
_TYPED_NUMBER = re.compile(r"[-+]?([0-9][0-9,]*+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def _clock(node: AvroType) -> tuple[Any, timedelta]:
    """What a date or time counts from, and in which unit."""
    if node.logical == "date":
        return _LOCAL_EPOCH.date(), timedelta(days=1)
    start = _EPOCH if node.logical.startswith("timestamp") else _LOCAL_EPOCH
    return start, _UNITS[node.logical.rpartition("-")[2]]


def from_stored(node: AvroType) -> Convert:
    """Raises OverflowError for a time that Python cannot hold."""
    if node.logical == "decimal":
        return lambda data: read_decimal(data, node.scale)
    if node.logical == "uuid":
        return _read_uuid
    start, unit = _clock(node)
    if not node.logical.startswith("time-"):
        return lambda count: start + count * unit

    def read_time(count: int) -> time:
        moment: datetime = start + count * unit
        if moment.date() != start.date():
            raise OverflowError
        return moment.time()

    return read_time


def read_decimal(data: bytes, scale: int) -> Decimal:
    if len(data) > MAX_PRECISION:  # The time to convert grows with the square of the length.
        raise Misfit(f"a decimal of {len(data):,} bytes is too long")
    return decimal_of_bytes(data, scale)


def spell_decimal(data: bytes, node: AvroType) -> str | Decimal:
    """For Avro's JSON. Bytes that happen to spell a number are given as the one they stand for."""
    text = data.decode("latin-1")
    return read_decimal(data, node.scale) if _TYPED_NUMBER.fullmatch(text) else text


def _read_uuid(text: str) -> UUID | str:
    try:
        return UUID(text)
    except ValueError:
        return text  # Java writes any text here, and "" is a common default.


def to_stored(node: AvroType, is_json: bool) -> Convert:
    """What is in the stored form already passes by. JSON has its times as ISO 8601 text."""
    if node.logical == "decimal":
        return lambda value: _write_decimal(value, node)
    if node.logical == "uuid":
        return lambda value: str(value) if isinstance(value, UUID) else value
    start, unit = _clock(node)
    kind: Any = time if node.logical.startswith("time-") else type(start)
    has_zone = start is _EPOCH
    expected = f"a {kind.__name__}"
    if kind is not date:
        expected += f" {'with' if has_zone else 'without'} a time zone"

    def convert(given: Any) -> Any:
        if isinstance(given, int):
            return given
        try:
            value = kind.fromisoformat(given) if is_json and isinstance(given, str) else given
            if not isinstance(value, kind) or (kind is date and isinstance(value, datetime)):
                raise TypeError
            return ((datetime.combine(start, value) if kind is time else value) - start) // unit
        except (TypeError, ValueError):  # also from subtracting, if only one has a time zone
            raise misfit(given, expected) from None

    return convert


def _write_decimal(value: Any, node: AvroType) -> Any:
    if isinstance(value, str) and _TYPED_NUMBER.fullmatch(value):
        raise misfit(value, "a decimal number, which has no quotes")
    if isinstance(value, bool) or not isinstance(value, Decimal | int | float):
        return value
    number = Decimal(repr(value)) if isinstance(value, float) else Decimal(value)
    exact = Context(prec=node.precision, traps=[Inexact])
    try:
        unscaled = int(number.scaleb(node.scale, exact).quantize(1, context=exact))
        size = node.size if node.kind == "fixed" else (unscaled.bit_length() + 8) // 8
        return unscaled.to_bytes(size, signed=True)
    except (ArithmeticError, ValueError):  # Too many digits give NaN, which is no int.
        expected = f"a decimal of {node.precision} digits, {node.scale} of them after the point"
        raise misfit(number, expected) from None
