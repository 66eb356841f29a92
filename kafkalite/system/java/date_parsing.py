"""Reading text by one of Java's date patterns. What a pattern leaves out is that of 1970-01-01."""

import calendar
import functools
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from kafkalite.system.java.date_patterns import ZONE_LETTERS, Token, tokens, weekday, words
from kafkalite.system.java.numbers import quoted
from kafkalite.system.java.times import from_datetime
from kafkalite.system.java.zones import LONG_NAMES, zone

_SAME_FIELD = {"u": "y", "L": "M", "q": "Q", "e": "E", "c": "E"}
_MOST_DIGITS = {"y": 4, "Y": 4, "D": 3, "A": 8, "n": 9, "N": 14}
_RANGES = {"H": (0, 24), "k": (1, 24), "K": (0, 11), "h": (0, 12), "m": (0, 59), "s": (0, 59)}
_RANGES |= {"M": (1, 12), "d": (1, 31), "D": (1, 366), "w": (1, 53), "E": (1, 7)}
_OFFSET = r"[+-]\d\d(?::?\d\d){0,2}"
_LOCAL_OFFSET = r"(?:GMT|UTC)(?:[+-]\d\d?(?::\d\d){0,2})?"
_ZONE = "|".join([*LONG_NAMES, _OFFSET, _LOCAL_OFFSET, r"[A-Z]+(?:/[\w+-]+)*"])


# A regular expression for a field, and what turns its text into its value.
Reader = tuple[str, Callable[[str], Any]]


def field_reader(token: Token, loose: bool) -> Reader:
    letter, width = _SAME_FIELD.get(token.letter, token.letter), token.width
    if letter in ZONE_LETTERS:
        if letter == "O" or (letter, width) == ("Z", 4):
            return _LOCAL_OFFSET, zone
        return (f"Z|{_OFFSET}" if letter in "XxZ" else _ZONE), zone
    if names := words(token):
        values = {name.upper(): value for value, name in enumerate(names, 1)}
        return "|".join(names), lambda text: values[text.upper()]
    if letter == "S":
        return rf"\d{{{width}}}", lambda text: int(text.ljust(9, "0"))
    if letter in "yY" and width == 2:
        return r"\d\d", lambda text: 2000 + int(text)
    return rf"\d{{{1 if loose else width},{max(width, _MOST_DIGITS.get(letter, 2))}}}", int


@functools.lru_cache(maxsize=256)
def timestamp_parser(pattern: str, loose: bool = False) -> Callable[..., int]:
    """Make a function from text, and the zone of text that names none, to a timestamp.

    A `loose` one lets numbers lack their leading zeros, and ignores what follows the match.
    """
    return token_parser(tokens(pattern), pattern, loose, field_reader)


def token_parser(
    parts: list[Token], pattern: str, loose: bool, reader: Callable[[Token, bool], Reader]
) -> Callable[..., int]:
    expression = ""
    fields = []
    for token in parts:
        if not token.letter:
            expression += re.escape(token.text)
        elif token.letter in "[]":
            expression += "(?:" if token.letter == "[" else ")?+"
        else:
            form, read = reader(token, loose)
            expression += f"({form})"
            letter = "z" if token.letter in ZONE_LETTERS else token.letter
            fields.append((_SAME_FIELD.get(letter, letter), read))
    compiled = re.compile(expression + (r"(?!\d)" if loose else r"\Z"), re.ASCII | re.IGNORECASE)

    def parse(text: str, where: tzinfo = UTC) -> int:
        try:
            if not (match := compiled.match(text)):
                raise ValueError("it has another form")
            found = {
                letter: read(part)
                for (letter, read), part in zip(fields, match.groups(), strict=True)
                if part is not None
            }
            for letter, (low, high) in _RANGES.items():
                if not low <= found.get(letter, low) <= high:
                    raise ValueError(f"{letter} must be from {low} to {high}")
            midnight = datetime.combine(_day(found, loose), time(), found.get("z", where))
            return from_datetime(midnight + _time_of_day(found))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{quoted(text)} does not fit {quoted(pattern)}: {error}") from None

    return parse


def _day(found: dict[str, int], loose: bool) -> date:
    year = found.get("y", found.get("Y", 1970))
    if "D" in found:
        if found["D"] > 365 + calendar.isleap(year):
            raise ValueError(f"{year} is not a leap year")
        return date(year, 1, 1) + timedelta(found["D"] - 1)
    if "w" in found and "d" not in found:
        first = date(year, 1, 1)
        return first + timedelta(7 * (found["w"] - 1) + found.get("E", 1) - weekday(first))
    month, day = found.get("M", 1), found.get("d", 1)
    if day > 28 and not loose:
        day = min(day, calendar.monthrange(year, month)[1])  # Java reads 31 June as 30 June.
    result = date(year, month, day)
    if {"y", "M", "d", "E"} <= found.keys() and found["E"] != weekday(result):
        raise ValueError("that date is on another day of the week")
    return result


def _time_of_day(found: dict[str, int]) -> timedelta:
    if "A" in found or "N" in found:
        return timedelta(milliseconds=found.get("A", found.get("N", 0) // 1_000_000))
    hour = found.get("h", found.get("K", 0)) % 12 + 12 * (found.get("a", 1) - 1)
    hour = found.get("H", found.get("k", hour) % 24)
    seconds = hour * 3600 + found.get("m", 0) * 60 + found.get("s", 0)
    elapsed = timedelta(0, seconds, found.get("S", found.get("n", 0)) // 1000)
    if elapsed > timedelta(1):
        raise ValueError("the time is after 24:00")
    return elapsed
