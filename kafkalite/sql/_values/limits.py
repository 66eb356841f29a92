"""Bounds on what one record can make a function allocate or compute."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

MAX_LENGTH = 10_000_000
"""Characters in a string, or bytes. A broker takes a tenth of this in a record by default."""
MAX_ITEMS = 1_000_000
MAX_SECONDS = 2.0
"""The CPU time of one search by a regular expression, or of a lambda with those inside it."""

_T = TypeVar("_T")


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise ValueError(f"the result would be longer than {MAX_LENGTH:,}")


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise ValueError(f"the result would have more than {MAX_ITEMS:,} items")


def weight(value: Any) -> int:
    """About how long a value is when written out. What it holds twice counts twice."""
    if isinstance(value, str | bytes):
        return len(value) + 1
    if not isinstance(value, list | dict):
        return 1
    total = 1
    for part in value if isinstance(value, list) else (*value, *value.values()):
        total += weight(part)
        check_length(total)
    return total


class _Timer(threading.local):
    """Times the outermost loop. The CPU's clock is slow to read, so most loops never read it."""

    depth = 0
    next_look = 0.0
    cpu_at_first_look: float | None = None

    def look(self) -> None:
        if self.cpu_at_first_look is None:
            self.cpu_at_first_look = time.thread_time()
        if time.thread_time() - self.cpu_at_first_look > MAX_SECONDS:
            raise ValueError(f"a lambda took more than {MAX_SECONDS:g} seconds")
        self.next_look = time.monotonic() + 0.01

    def __enter__(self) -> None:
        if not self.depth:
            self.next_look, self.cpu_at_first_look = time.monotonic() + 0.01, None
        self.depth += 1

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1

    def each(self, items: Iterable[_T]) -> Iterator[_T]:
        for item in items:
            if time.monotonic() > self.next_look:
                self.look()
            yield item


timer = _Timer()
