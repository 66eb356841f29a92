"""Between the Python values of the logical types and the numbers that are stored for them."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.system.java.numbers import UNROUNDED, decimal_of_bytes

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_EPOCH_DAY = EPOCH.toordinal()
_MILLISECOND = datetime.timedelta(milliseconds=1)
_DAY_MS = 86_400_000
# PostgreSQL's numeric, the widest source, has up to 147,455 digits.
MAX_DIGITS = 150_000


def decimal_to_bytes(value: Decimal | int, scale: int) -> bytes:
    """The digits as one big-endian, signed number: 12.34 at scale 2 is 1234."""
    if type(value) is not Decimal:
        if type(value) not in (int, float):
            raise DataError(f"expected a Decimal, got {type(value).__name__}")
        value = Decimal(str(value))
    if not value.is_finite() or abs(value.adjusted()) + abs(scale) > MAX_DIGITS:
        raise DataError(f"a Decimal must be finite, with at most {MAX_DIGITS} digits")
    scaled = value.scaleb(scale, UNROUNDED)
    whole = int(scaled)
    if whole != scaled:
        raise DataError(f"a Decimal has more digits after the point than its scale of {scale}")
    return whole.to_bytes((~whole if whole < 0 else whole).bit_length() // 8 + 1, signed=True)


def decimal_from_bytes(data: bytes, scale: int) -> Decimal:
    if not data or len(data) > MAX_DIGITS // 2 or abs(scale) > MAX_DIGITS:
        raise DataError(f"a Decimal has from 1 to {MAX_DIGITS} digits")
    return decimal_of_bytes(data, scale)


def date_to_days(value: datetime.date) -> int:
    if type(value) is not datetime.date:
        return _already_stored(value, "date")
    return value.toordinal() - _EPOCH_DAY


def date_from_days(days: int) -> datetime.date:
    try:
        return datetime.date.fromordinal(days + _EPOCH_DAY)
    except (ValueError, OverflowError):
        raise DataError(f"the Date {days} is outside the years 1 to 9999") from None


def time_to_ms(value: datetime.time) -> int:
    if not isinstance(value, datetime.time):
        return _already_stored(value, "time")
    return ((value.hour * 60 + value.minute) * 60 + value.second) * 1000 + value.microsecond // 1000


def time_from_ms(ms: int) -> datetime.time:
    if not 0 <= ms < _DAY_MS:
        raise DataError(f"the Time {ms} is not within a day")
    return (EPOCH + ms * _MILLISECOND).time()


def timestamp_to_ms(value: datetime.datetime) -> int:
    """A datetime with no zone is taken to be in UTC."""
    if not isinstance(value, datetime.datetime):
        return _already_stored(value, "datetime")
    if value.tzinfo is None:
        value = value.replace(tzinfo=datetime.UTC)
    return (value - EPOCH) // _MILLISECOND


def timestamp_from_ms(ms: int) -> datetime.datetime:
    try:
        return EPOCH + ms * _MILLISECOND
    except OverflowError:
        raise DataError(f"the Timestamp {ms} is outside the years 1 to 9999") from None


def _already_stored(value: object, expected: str) -> int:
    """A source gives the number itself for what Python cannot hold, such as the year 10000."""
    if type(value) is not int:
        raise DataError(f"expected a {expected}, got {type(value).__name__}")
    return value


def to_stored(schema: Schema) -> Callable[[Any], Any]:
    """The function from a logical type's Python value to its bytes or its number."""
    if schema.logical == "Decimal":
        scale = schema.scale
        return lambda value: decimal_to_bytes(value, scale)
    return _TO_STORED[schema.logical]


def from_stored(schema: Schema) -> Callable[[Any], Any]:
    if schema.logical == "Decimal":
        scale = schema.scale
        return lambda data: decimal_from_bytes(data, scale)
    return _FROM_STORED[schema.logical]


_TO_STORED: dict[str | None, Callable[[Any], Any]] = {
    "Date": date_to_days,
    "Time": time_to_ms,
    "Timestamp": timestamp_to_ms,
}
_FROM_STORED: dict[str | None, Callable[[Any], Any]] = {
    "Date": date_from_days,
    "Time": time_from_ms,
    "Timestamp": timestamp_from_ms,
}
