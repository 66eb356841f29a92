"""Functions of timestamps, dates and times of day."""

import time
from collections.abc import Callable

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._types import BIGINT, INTEGER
from kafkalite.sql._values.numbers import check_range
from kafkalite.system.java.date_parsing import timestamp_parser
from kafkalite.system.java.date_patterns import DATE_LETTERS, TIME_LETTERS, ZONE_LETTERS, formatter
from kafkalite.system.java.date_patterns import tokens as pattern_tokens
from kafkalite.system.java.numbers import quoted
from kafkalite.system.java.times import DAY_MS, from_datetime, to_datetime
from kafkalite.system.java.zones import zone

section = Section("Dates and times")


@section("UNIX_TIMESTAMP([timestamp TIMESTAMP]) -> BIGINT")
def unix_timestamp(timestamp: int | None = None) -> int:
    """The milliseconds from 1970 to a timestamp, or to now.

    UNIX_TIMESTAMP('1970-01-01T00:01:00') gives 60000
    """
    return time.time_ns() // 1_000_000 if timestamp is None else timestamp


@section("UNIX_DATE([date DATE]) -> INTEGER")
def unix_date(date: int | None = None) -> int:
    """The days from 1970 to a date, or to today in UTC.

    UNIX_DATE('1970-02-01') gives 31
    """
    return unix_timestamp() // DAY_MS if date is None else date


section(
    "FROM_UNIXTIME(milliseconds BIGINT) -> TIMESTAMP",
    doc='The reverse of UNIX_TIMESTAMP.\nFROM_UNIXTIME(60000) gives "1970-01-01T00:01:00.000"',
)(int)
section(
    "FROM_DAYS(days INTEGER) -> DATE",
    doc='The reverse of UNIX_DATE.\nFROM_DAYS(31) gives "1970-02-01"',
)(int)


@section(
    "FORMAT_TIMESTAMP(timestamp TIMESTAMP, pattern STRING, [zone STRING]) -> STRING", fails=True
)
def format_timestamp(timestamp: int, pattern: str, where: str = "UTC") -> str:
    """A timestamp as text, by a [pattern](types.md#date-patterns), in UTC or another zone.

    FORMAT_TIMESTAMP('2024-07-01T12:00', 'd MMM, h a z', 'Europe/Paris') gives "1 Jul, 2 PM CEST"
    """
    return formatter(pattern)(to_datetime(timestamp, zone(where)))


@section("PARSE_TIMESTAMP(text STRING, pattern STRING, [zone STRING]) -> TIMESTAMP", fails=True)
def parse_timestamp(text: str, pattern: str, where: str = "UTC") -> int:
    """Reads a timestamp by a pattern. The zone is for a text that names none.

    PARSE_TIMESTAMP('1/7/24 14:00', 'd/M/yy HH:mm', '+02:00') gives "2024-07-01T12:00:00.000"
    """
    return timestamp_parser(pattern)(text, zone(where))


@section("FORMAT_DATE(date DATE, pattern STRING) -> STRING", fails=True)
def format_date(date: int, pattern: str) -> str:
    """A date as text, by a pattern.

    FORMAT_DATE('2024-02-29', 'EEEE d MMMM') gives "Thursday 29 February"
    """
    return formatter(pattern, TIME_LETTERS + ZONE_LETTERS)(to_datetime(date * DAY_MS))


@section("PARSE_DATE(text STRING, pattern STRING) -> DATE", fails=True)
def parse_date(text: str, pattern: str) -> int:
    """Reads a date by a pattern. Text after the date is ignored.

    PARSE_DATE('29.02.2024', 'dd.MM.yyyy') gives "2024-02-29"
    """
    date, rest = divmod(timestamp_parser(pattern, loose=True)(text), DAY_MS)
    if rest:
        raise ValueError(f"{quoted(text)} has a time of day, which a DATE cannot hold")
    return date


@section("FORMAT_TIME(time TIME, pattern STRING) -> STRING", fails=True)
def format_time(time: int, pattern: str) -> str:
    """A time of day as text, by a pattern.

    FORMAT_TIME('21:05:00', 'h.mm a') gives "9.05 PM"
    """
    return formatter(pattern, DATE_LETTERS + ZONE_LETTERS)(to_datetime(time))


@section("PARSE_TIME(text STRING, pattern STRING) -> TIME", fails=True)
def parse_time(text: str, pattern: str) -> int:
    """Reads a time of day by a pattern.

    PARSE_TIME('9.05 PM', 'h.mm a') gives "21:05"
    """
    if any(token.letter and token.letter in DATE_LETTERS for token in pattern_tokens(pattern)):
        raise ValueError(f"{quoted(pattern)} has a date, which a TIME cannot hold")
    return timestamp_parser(pattern)(text) % DAY_MS


@section("CONVERT_TZ(timestamp TIMESTAMP, from STRING, to STRING) -> TIMESTAMP", fails=True)
def convert_tz(timestamp: int, old: str, new: str) -> int:
    """What clocks show in one zone when those in another show this timestamp.

    CONVERT_TZ('2024-07-01T12:00', 'Europe/London', 'Asia/Tokyo') gives "2024-07-01T20:00:00.000"
    """
    moment = to_datetime(timestamp).replace(tzinfo=zone(old))
    return from_datetime(moment.astimezone(zone(new)).replace(tzinfo=None))


_MOVES: dict[str, Callable[[int, int], int]] = {
    "TIMESTAMP": lambda timestamp, by: check_range(timestamp + by, BIGINT),
    "DATE": lambda date, by: check_range(date + by // DAY_MS, INTEGER),
    "TIME": lambda time, by: (time + by) % DAY_MS,
}


def _mover(type: str, direction: int) -> Callable[[int, int, int], int]:
    move = _MOVES[type]
    return lambda unit, count, value: move(value, direction * unit * count)


for _type, _arguments, _later, _earlier in (
    ("TIMESTAMP", "HOURS, 1, '2024-03-01'", "2024-03-01T01:00:00.000", "2024-02-29T23:00:00.000"),
    ("DATE", "DAYS, 1, '2024-03-01'", "2024-03-02", "2024-02-29"),
    ("TIME", "MINUTES, 30, '23:45'", "00:15", "23:15"),
):
    for _name, _direction, _verb, _result in (
        (f"{_type}ADD", 1, "Adds", _later),
        (f"{_type}SUB", -1, "Subtracts", _earlier),
    ):
        section(
            f"{_name}(unit UNIT, count BIGINT, {_type.lower()} {_type}) -> {_type}",
            doc=f'{_verb} an interval.\n{_name}({_arguments}) gives "{_result}"',
            fails=True,
        )(_mover(_type, _direction))

section(
    "TIMESTAMPTOSTRING(milliseconds BIGINT, pattern STRING, [zone STRING]) -> STRING",
    doc="FORMAT_TIMESTAMP for a BIGINT.\nTIMESTAMPTOSTRING(60000, 'HH:mm') gives \"00:01\"",
    fails=True,
)(format_timestamp)
section(
    "STRINGTOTIMESTAMP(text STRING, pattern STRING, [zone STRING]) -> BIGINT",
    doc="PARSE_TIMESTAMP, giving milliseconds.\nSTRINGTOTIMESTAMP('00:01', 'HH:mm') gives 60000",
    fails=True,
)(parse_timestamp)
section(
    "DATETOSTRING(days INTEGER, pattern STRING) -> STRING",
    doc="FORMAT_DATE for days since 1970.\nDATETOSTRING(31, 'MMM d') gives \"Feb 1\"",
    fails=True,
)(format_date)


@section("STRINGTODATE(text STRING, pattern STRING) -> INTEGER", fails=True)
def string_to_date(text: str, pattern: str) -> int:
    """Reads a date by a pattern, as days since 1970.

    STRINGTODATE('1970-02-01', 'yyyy-MM-dd') gives 31
    """
    return timestamp_parser(pattern)(text) // DAY_MS
