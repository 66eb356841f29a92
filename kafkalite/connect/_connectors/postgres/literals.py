"""Reads values as PostgreSQL prints them, under the session settings in `connection.py`.

Each function raises ValueError for text that it cannot read. Dates are in the Gregorian calendar
at all times, as PostgreSQL has them, and 1 BC is the year 0.
"""

import re
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Final, NamedTuple

DAY_US: Final = 86_400_000_000
_EPOCH: Final = datetime(1970, 1, 1)
_EPOCH_DAY: Final = _EPOCH.toordinal()
_MICROSECOND: Final = timedelta(microseconds=1)
_CYCLE_DAYS: Final = 146_097  # The calendar repeats every 400 years.

_DATE: Final = re.compile(r"(\d{4,7})-(\d\d)-(\d\d)( BC)?")
_CLOCK: Final = re.compile(r"(\d{2,10}):(\d\d):(\d\d)(?:\.(\d{1,6}))?")
_ZONED_CLOCK: Final = re.compile(r"([\d:.]+)([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?")
_INTERVAL: Final = re.compile(
    r"(?:([+-]?\d{1,10}) years? ?)?(?:([+-]?\d{1,10}) mons? ?)?(?:([+-]?\d{1,10}) days? ?)?"
    r"(?:([+-]?)([\d:.]+))?"
)
_QUOTED: Final = r'"((?:[^"\\]++|\\.)*+)"'
_ELEMENT: Final = re.compile(rf'(?:{_QUOTED}|([^",{{}}]++))(?:,|\Z)', re.DOTALL)
_PAIR: Final = re.compile(rf"{_QUOTED}=>(?:{_QUOTED}|NULL)(?:, |\Z)", re.DOTALL)
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_COPY_ESCAPES: Final = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Interval(NamedTuple):
    years: int
    months: int
    days: int
    micros: int


def copy_row(line: str) -> list[Any]:
    """The values in one line of COPY's text format, without its line break."""
    values = line.split("\t")
    if "\\" not in line:
        return values
    return [
        text if "\\" not in text else None if text == "\\N" else _ESCAPE.sub(_copy_escape, text)
        for text in values
    ]


def _copy_escape(match: re.Match[str]) -> str:
    return _COPY_ESCAPES.get(match[1], match[1])


def days(text: str) -> int:
    """A date, as days since 1970."""
    if len(text) == 10:
        return date.fromisoformat(text).toordinal() - _EPOCH_DAY
    year, month, day, before_christ = _parts(_DATE, text, "a date")
    cycles, in_cycle = divmod(1 - int(year) if before_christ else int(year), 400)
    ordinal = date(400 + in_cycle, int(month), int(day)).toordinal()
    return ordinal + (cycles - 1) * _CYCLE_DAYS - _EPOCH_DAY


def clock_micros(text: str) -> int:
    hours, minutes, seconds, fraction = _parts(_CLOCK, text, "a time")
    whole = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
    return whole * 1_000_000 + int((fraction or "").ljust(6, "0"))


def zoned_clock_micros(text: str) -> int:
    """A time with a zone, as the time of day in UTC."""
    clock, sign, hours, minutes, seconds = _parts(_ZONED_CLOCK, text, "a time with a zone")
    east = int(hours) * 3600 + int(minutes or 0) * 60 + int(seconds or 0)
    return (clock_micros(clock) - (-east if sign == "-" else east) * 1_000_000) % DAY_US


def timestamp_micros(text: str) -> int:
    """A timestamp without a zone, as microseconds since 1970."""
    if text[4:5] == "-" and text[-1] != "C":
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None:
            return (moment - _EPOCH) // _MICROSECOND
    day, clock, *era = text.split(" ")
    return days(" ".join([day, *era])) * DAY_US + clock_micros(clock)


def iso_date(day: int) -> str:
    """As ISO 8601 has it, with a sign for a year that has no four digits."""
    cycles, in_cycle = divmod(day + _EPOCH_DAY - 1, _CYCLE_DAYS)
    alike = date.fromordinal(in_cycle + 1)
    year = alike.year + cycles * 400
    return f"{year:{'04' if 0 <= year <= 9999 else '+05'}}-{alike.month:02}-{alike.day:02}"


def iso_clock(micros: int, digits: int = 0) -> str:
    """With at least so many digits after the point, and more if the time has them."""
    seconds, fraction = divmod(micros, 1_000_000)
    decimals = f"{fraction:06}".rstrip("0").ljust(digits, "0")
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{decimals}" if decimals else clock


def iso_timestamp(text: str, digits: int = 0) -> str:
    """A timestamp that has no zone or is in UTC. The infinities keep their names."""
    if digits and text[4:5] == "-" and text.endswith("+00"):
        return f"{text[:10]}T{text[11:19]}.{text[20:-3].ljust(digits, '0')}Z"
    if text in ("infinity", "-infinity"):
        return text
    day, micros = divmod(timestamp_micros(text.replace("+00", "")), DAY_US)
    return f"{iso_date(day)}T{iso_clock(micros, digits)}Z"


def interval(text: str) -> Interval:
    years, months, whole_days, sign, clock = _parts(_INTERVAL, text, "a finite interval")
    micros = clock_micros(clock) * (-1 if sign == "-" else 1) if clock else 0
    return Interval(int(years or 0), int(months or 0), int(whole_days or 0), micros)


def interval_micros(text: str) -> int:
    """A month counts as a twelfth of 365.25 days."""
    span = interval(text)
    return (span.years * 12 + span.months) * 2_629_800_000_000 + span.days * DAY_US + span.micros


def iso_interval(text: str) -> str:
    span = interval(text)
    sign = -1 if span.micros < 0 else 1
    minutes, micros = divmod(abs(span.micros), 60_000_000)
    seconds = Decimal(sign * micros).scaleb(-6).normalize()
    clock = f"{sign * (minutes // 60)}H{sign * (minutes % 60)}M{seconds:f}S"
    return f"P{span.years}Y{span.months}M{span.days}DT{clock}"


def decimal(text: str) -> Decimal:
    if not text[-1:].isdigit():
        raise ValueError(
            "a Decimal cannot hold NaN or infinity. "
            "Set decimal.handling.mode to string or double, which can"
        )
    try:
        return Decimal(text)
    except ArithmeticError:
        raise ValueError("expected a number") from None


def variable_decimal(text: str) -> dict[str, Any]:
    """The digits without zeros at the end, as a signed number, and how many follow the point."""
    decimal(text)
    whole, _, fraction = text.partition(".")
    fraction = fraction.rstrip("0")
    unscaled = int(decimal(whole + fraction))  # `int` refuses text of thousands of digits.
    size = (~unscaled if unscaled < 0 else unscaled).bit_length() // 8 + 1
    return {"scale": len(fraction), "value": unscaled.to_bytes(size, signed=True)}


def money(text: str, scale: int) -> Decimal:
    """Whatever symbol and separators the server's locale puts among the digits."""
    units = int(re.sub("[^0-9]", "", text))
    return Decimal(-units if "-" in text or "(" in text else units).scaleb(-scale)


def bytea(text: str) -> bytes:
    return bytes.fromhex(text[2:])


def bits(text: str) -> bytes:
    """The last bit is the lowest of the first byte. Zero bytes at the end are left out."""
    number = int("0" + text, 2)
    return number.to_bytes((number.bit_length() + 7) // 8, "little")


def point(text: str) -> dict[str, Any]:
    x, y = map(float, text[1:-1].split(","))
    return {"x": x, "y": y, "wkb": struct.pack("<BIdd", 1, 1, x, y), "srid": None}


def array(text: str) -> list[str | None]:
    """The elements of an array of one dimension. Bounds, as in `[0:1]={7,8}`, are dropped."""
    body = text[text.index("{") + 1 : -1]
    if body.startswith("{"):
        raise ValueError(
            "the array has several dimensions. Declare the column with as many, "
            "as in int[][], to capture it as text"
        )
    return [
        _unescape(quoted) if bare is None else None if bare == "NULL" else bare
        for quoted, bare in _series(_ELEMENT, body, "an array")
    ]


def hstore(text: str) -> dict[str, str | None]:
    pairs = _series(_PAIR, text, "an hstore")
    return {_unescape(key): None if value is None else _unescape(value) for key, value in pairs}


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _series(form: re.Pattern[str], text: str, wanted: str) -> list[tuple[Any, ...]]:
    found, at = [], 0
    while at < len(text):
        if not (match := form.match(text, at)):
            raise ValueError(f"expected {wanted}")
        found.append(match.groups())
        at = match.end()
    return found


def _parts(form: re.Pattern[str], text: str, wanted: str) -> tuple[Any, ...]:
    if not (match := form.fullmatch(text)):
        raise ValueError(f"expected {wanted}")
    return match.groups()
