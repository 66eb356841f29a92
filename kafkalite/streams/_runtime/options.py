"""A worker's settings, and what it takes from the outside world."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Literal

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class Options:
    state_dir: str | os.PathLike[str] | None
    standbys: int
    exactly_once: bool
    commit_interval: float
    session_timeout: float
    transaction_timeout: float
    replication_factor: int | None
    offset_reset: Literal["earliest", "latest"]
    cache_size: int
    write_buffer: int
    endpoint: str | None

    def __post_init__(self) -> None:
        for name, least in ("standbys", 0), ("cache_size", 0), ("write_buffer", 0):
            _require_whole(name, getattr(self, name), least)
        if self.replication_factor is not None:
            _require_whole("replication_factor", self.replication_factor, 1)
        for name in "commit_interval", "session_timeout", "transaction_timeout":
            seconds = getattr(self, name)
            if type(seconds) not in (int, float) or not 0 < seconds < math.inf:
                raise ValueError(f"{name} must be a number of seconds above 0, not {seconds!r}")
        if not isinstance(self.exactly_once, bool):
            raise TypeError(f"exactly_once must be True or False, not {self.exactly_once!r}")
        if self.offset_reset not in ("earliest", "latest"):
            given = self.offset_reset
            raise ValueError(f"offset_reset must be 'earliest' or 'latest', not {given!r}")
        if not isinstance(self.endpoint, str | None):
            raise TypeError(f"endpoint must be a URL, not {self.endpoint!r}")


def _require_whole(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")


@dataclass(frozen=True)
class Host:
    """A simulation passes its own."""

    now_ms: Callable[[], int] = field(default=lambda: int(time.time() * 1000))
    random: Random = field(default_factory=Random)
