"""Doing long work on the loop without keeping the busy partitions waiting."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import trio

T = TypeVar("T")

_SLICE = 128  # each item takes about a microsecond

# Work is counted in records read. A slice that was cut by the clock would not replay exactly.
BYTES_PER_WORK = 1024  # reading or copying this much costs as much as one record
_SLICE_WORK = 100  # a request may wait for a slice at each of its steps, on each broker
_REST = 0.001
_QUIET_AFTER = 0.25  # seconds without a write


async def visit(items: Iterable[T], predicate: Callable[[T], object]) -> list[T]:
    """The items for which `predicate` is true. Anything may change between two items."""
    listed, chosen = list(items), list[T]()
    for start in range(0, len(listed), _SLICE):
        if start:
            await trio.lowlevel.checkpoint()
        chosen += filter(predicate, listed[start : start + _SLICE])
    return chosen


class Slices:
    """For one long job. After each slice it rests, if `appends` has lately risen and it is not yet
    `hurry_at`. Otherwise it only gives way.

    `check` is called whenever other tasks have run, and raises if they have made the job pointless.
    """

    def __init__(
        self, hurry_at: float, check: Callable[[], None], appends: Callable[[], int]
    ) -> None:
        self._hurry_at = hurry_at
        self._check = check
        self._appends = appends
        self._appends_seen = appends()
        self._busy_until = -math.inf
        self._work = 0

    async def spend(self, work: int) -> None:
        self._work += work
        if self._work >= _SLICE_WORK:
            self._work = 0
            now = trio.current_time()
            if (appends := self._appends()) != self._appends_seen:
                self._appends_seen, self._busy_until = appends, now + _QUIET_AFTER
            await trio.sleep(_REST if now < min(self._busy_until, self._hurry_at) else 0)
            self._check()

    async def in_thread(self, work: Callable[[], T]) -> T:
        result = await trio.to_thread.run_sync(work)
        self._check()
        return result
