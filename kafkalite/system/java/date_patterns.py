"""The patterns of Java's DateTimeFormatter, such as `yyyy-MM-dd'T'HH:mm`, in US English.

A pattern is a list of tokens. A run of one letter is a field, whose length chooses its form.
This module prints by a pattern, and `date_parsing` reads by one.
"""

import functools
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from kafkalite.system.java.numbers import quoted
from kafkalite.system.java.times import from_time
from kafkalite.system.java.zones import offset_text, zone_id, zone_name

MAX_PATTERN = 1000
DATE_LETTERS = "GuyYDMLdQqwWEecF"
TIME_LETTERS = "ahKkHmsSAnN"
ZONE_LETTERS = "VvzOXxZ"

_TOKEN = re.compile(r"'((?:[^']|'')*+)'|([A-Za-z])\2*|.", re.DOTALL)
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"


class Token(NamedTuple):
    letter: str
    """A field's letter, a bracket around an optional part, or "" for plain text."""
    text: str

    @property
    def width(self) -> int:
        return len(self.text)


def tokens(pattern: str) -> list[Token]:
    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"a date pattern may have at most {MAX_PATTERN} characters")
    found = []
    depth = 0
    for match in _TOKEN.finditer(pattern):
        text, first = match[0], match[0][0]
        depth += {"[": 1, "]": -1}.get(text, 0)
        if match[1] is not None:
            found.append(Token("", match[1].replace("''", "'") or "'"))
        elif first in DATE_LETTERS + TIME_LETTERS + ZONE_LETTERS + "[]" and depth >= 0:
            found.append(Token(first, text))
        elif match[2] or text in "'{}#]":
            raise ValueError(f"the date pattern {quoted(pattern)} cannot have {first} there")
        else:
            found.append(Token("", text))
    return found + [Token("]", "]")] * depth


def words(token: Token) -> list[str] | None:
    """The words for a field's values from 1 up, if it is written in words."""
    letter, width = token.letter, token.width
    if letter == "a":
        return ["AM", "PM"]
    if letter == "G":
        return [{4: "Anno Domini", 5: "A"}.get(width, "AD")]
    if letter in "Qq" and width in (3, 4):
        ordinals = ("1st", "2nd", "3rd", "4th")
        return [f"Q{nth[0]}" if width == 3 else f"{nth} quarter" for nth in ordinals]
    if letter == "E" or (letter in "MLec" and width >= 3):
        names = (_MONTHS if letter in "ML" else _WEEKDAYS).split()
        return [name[: {4: None, 5: 1}.get(width, 3)] for name in names]
    return None


def weekday(day: date) -> int:
    """In the US a week begins on Sunday, which is 1."""
    return day.isoweekday() % 7 + 1


def _saturday(day: date) -> date:
    """A week belongs to the year that it ends in."""
    return day + timedelta(7 - weekday(day))


def _nanosecond_of_day(moment: datetime) -> int:
    return from_time(moment.time()) * 1_000_000


_FIELDS: dict[str, Callable[[datetime], int]] = {
    letter: read
    for letters, read in {
        "G": lambda t: 1,
        "uy": lambda t: t.year,
        "Y": lambda t: _saturday(t).year,
        "Qq": lambda t: (t.month + 2) // 3,
        "ML": lambda t: t.month,
        "w": lambda t: (_saturday(t).timetuple().tm_yday + 6) // 7,
        "W": lambda t: (t.day + 13 - weekday(t)) // 7,
        "F": lambda t: (t.day + 6) // 7,
        "D": lambda t: t.timetuple().tm_yday,
        "d": lambda t: t.day,
        "Eec": weekday,
        "a": lambda t: t.hour // 12 + 1,
        "H": lambda t: t.hour,
        "k": lambda t: t.hour or 24,
        "K": lambda t: t.hour % 12,
        "h": lambda t: t.hour % 12 or 12,
        "m": lambda t: t.minute,
        "s": lambda t: t.second,
        "n": lambda t: t.microsecond * 1000,
        "A": lambda t: from_time(t.time()),
        "N": _nanosecond_of_day,
    }.items()
    for letter in letters
}


def _zone(letter: str, width: int, moment: datetime) -> str:
    if letter == "V":
        return zone_id(moment)
    if letter in "zv":
        return zone_name(moment, long=width == 4)
    if letter == "O" or (letter, width) == ("Z", 4):
        text = offset_text(moment) if moment.utcoffset() else ""
        return "GMT" + (text if width == 4 else re.sub(r"(?<=[+-])0|:00", "", text))
    if not moment.utcoffset() and (letter == "X" or (letter, width) == ("Z", 5)):
        return "Z"
    if letter == "Z":
        return offset_text(moment, ":" if width == 5 else "")
    text = offset_text(moment, ":" if width in (3, 5) else "")
    return text.removesuffix("00") if width == 1 else text


def _printer(token: Token) -> Callable[[datetime], str]:
    letter, width = token.letter, token.width
    if not letter:
        return lambda moment: token.text
    if letter in ZONE_LETTERS:
        return functools.partial(_zone, letter, width)
    if letter == "S":
        return lambda moment: f"{moment.microsecond:06}000"[:width]
    read = _FIELDS[letter]
    if names := words(token):
        return lambda moment: names[read(moment) - 1]
    if letter in "uyY" and width == 2:
        return lambda moment: f"{read(moment) % 100:02}"
    return lambda moment: str(read(moment)).zfill(width)


@functools.lru_cache(maxsize=256)
def formatter(pattern: str, lacks: str = "") -> Callable[[datetime], str]:
    """`lacks` has the letters that the value cannot fill, as a DATE has no hour."""
    sections: list[list[Token]] = [[]]
    for token in tokens(pattern):
        if token.letter == "[":
            sections.append([])
        elif token.letter == "]":
            optional = sections.pop()
            if not any(each.letter and each.letter in lacks for each in optional):
                sections[-1] += optional
        else:
            sections[-1].append(token)
    for token in sections[0]:
        if token.letter and token.letter in lacks:
            raise ValueError(f"the value has nothing for the {token.text} in {quoted(pattern)}")
    printers = [_printer(token) for token in sections[0]]
    return lambda moment: "".join([printer(moment) for printer in printers])
