"""The kinds of window. Their durations are kept in milliseconds."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, NamedTuple, TypeAlias, TypeVar

K = TypeVar("K")

Duration: TypeAlias = float | timedelta

MAX_WINDOWS_PER_RECORD = 100_000


def milliseconds(name: str, duration: Duration, least: int = 0) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(seconds, int | float):
        raise TypeError(f"{name} must be a number of seconds or a timedelta, not {duration!r}")
    if not math.isfinite(seconds) or round(seconds * 1000) < least:
        raise ValueError(f"{name} must be finite and at least {least} ms, not {duration!r}")
    return round(seconds * 1000)


class Windowed(NamedTuple, Generic[K]):
    """The key of a window's result. `start` and `end` are in milliseconds since 1970."""

    key: K
    start: int
    end: int


@dataclass(init=False)
class Hopping:
    """Windows of one size that start every `advance`, from 1970 on. They leave out their end."""

    size_ms: int
    advance_ms: int
    grace_ms: int

    def __init__(self, size: Duration, advance: Duration, *, grace: Duration) -> None:
        self.size_ms = milliseconds("size", size, 1)
        self.advance_ms = milliseconds("advance", advance, 1)
        self.grace_ms = milliseconds("grace", grace)
        if self.advance_ms > self.size_ms:
            raise ValueError("advance must not be above size, or some records would have no window")
        if self.size_ms > self.advance_ms * MAX_WINDOWS_PER_RECORD:
            raise ValueError(f"a record would be in more than {MAX_WINDOWS_PER_RECORD} windows")

    def first_start(self, time: int) -> int:
        """The start of the first window that ends after `time`."""
        return max(0, time - self.size_ms + self.advance_ms) // self.advance_ms * self.advance_ms


class Tumbling(Hopping):
    """Windows of one size that neither overlap nor leave gaps."""

    def __init__(self, size: Duration, *, grace: Duration) -> None:
        super().__init__(size, size, grace=grace)


@dataclass(init=False)
class Sliding:
    """A window for each different set of records that are at most `size` apart."""

    size_ms: int
    grace_ms: int

    def __init__(self, size: Duration, *, grace: Duration) -> None:
        self.size_ms = milliseconds("size", size, 1)
        self.grace_ms = milliseconds("grace", grace)


@dataclass(init=False)
class Session:
    """A window for each run of a key's records with no pause longer than `gap`."""

    gap_ms: int
    grace_ms: int

    def __init__(self, gap: Duration, *, grace: Duration) -> None:
        self.gap_ms = milliseconds("gap", gap, 1)
        self.grace_ms = milliseconds("grace", grace)


Window: TypeAlias = Hopping | Sliding | Session
