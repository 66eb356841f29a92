"""Why a statement was refused, and where in its text."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class Position(NamedTuple):
    """A place in SQL text. Both numbers count from 1."""

    line: int
    column: int


class SqlError(Exception):
    """A statement that cannot be run."""

    def __init__(self, message: str, at: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at

    def __str__(self) -> str:
        if self.at is None:
            return self.message
        return f"Line {self.at.line}, column {self.at.column}: {self.message}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean X?" with the nearest of the known names, or "" if none is near."""
    spellings = {candidate.upper(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:100].upper(), spellings, n=1, cutoff=0.7)
    return f" Did you mean {spellings[nearest[0]]}?" if nearest else ""


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """Return "a", "a and b", or "a, b and c"."""
    *others, last = [str(item) for item in items] or ["nothing"]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
