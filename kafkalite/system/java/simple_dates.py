"""The patterns of Java's older SimpleDateFormat, in UTC, by way of DateTimeFormatter's.

The two differ in a few letters. Here `S` counts milliseconds and is no fraction, `u` is the day of
the week, five letters spell a name out, and brackets are plain text.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property

from kafkalite.system.java.date_parsing import Reader, field_reader, token_parser
from kafkalite.system.java.date_patterns import MAX_PATTERN, Token, formatter, tokens
from kafkalite.system.java.numbers import quoted

_PIECE = re.compile(r"'(?:[^']|'')*+'|([A-Za-z])\1*|.", re.DOTALL)
_LETTERS = "GyYMLwWDdFEuaHkKhmsSzZX"
# How many of a letter still make a difference.
_WIDEST = {"G": 1, "M": 4, "L": 4, "E": 4, "a": 1, "z": 4, "Z": 1}
_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "S": lambda moment: moment.microsecond // 1000,
    "u": datetime.isoweekday,
}


class SimpleDateFormat:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_PATTERN:
            raise ValueError(f"a date pattern may have at most {MAX_PATTERN} characters")
        self._pattern = pattern
        pieces = [self._translate(match[0]) for match in _PIECE.finditer(pattern)]
        self._printers = [_printer(piece) for piece in pieces]
        self._tokens = [token for piece in pieces for token in tokens(piece)]

    @cached_property
    def _parse(self) -> Callable[[str], int]:
        return token_parser(self._tokens, self._pattern, loose=True, reader=_reader)

    def _translate(self, piece: str) -> str:
        first = piece[0]
        if first in _LETTERS and piece != "XXXX":
            return piece[: _WIDEST.get(first)]
        if piece == "'" or (first.isascii() and first.isalpha()):
            raise ValueError(f"the date pattern {quoted(self._pattern)} cannot have {piece} there")
        return piece if first == "'" else f"'{piece}'"

    def __str__(self) -> str:
        return self._pattern

    def format(self, moment: datetime) -> str:
        return "".join([printer(moment) for printer in self._printers])

    def parse(self, text: str) -> int:
        """Milliseconds since 1970. What follows the match is ignored."""
        return self._parse(text)


def _printer(piece: str) -> Callable[[datetime], str]:
    if read := _NUMBERS.get(piece[0]):
        return lambda moment: str(read(moment)).zfill(len(piece))
    return formatter(piece)


def _reader(token: Token, loose: bool) -> Reader:
    letter, width = token.letter, token.width
    if letter == "S":
        # Java reads .123456 as that many milliseconds, which nobody means.
        return r"\d{1,9}", lambda text: int(text.zfill(3).ljust(9, "0"))
    if letter == "u":
        raise ValueError("u, the day of the week, cannot be read. Use E")
    if letter in "yY" and width <= 2:
        return r"\d{1,2}(?:\d\d)??", _year
    if letter in "zZ":
        return field_reader(Token("z", "z"), loose)
    if letter == "E" or (letter in "ML" and width >= 3):  # Either length of a name is read.
        (long, _), (short, read) = (field_reader(Token(letter, letter * n), loose) for n in (4, 3))
        return f"{long}|{short}", lambda text: read(text[:3])
    return field_reader(token, loose)


def _year(text: str) -> int:
    """Two digits mean a year from 80 years ago to 20 years from now."""
    first = datetime.now(UTC).year - 80
    return first + (int(text) - first) % 100 if len(text) == 2 else int(text)
