"""The first or last few matches, within a deadline, and the offsets left to look through."""

import heapq
import math
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import trio

from kafkalite.client import KafkaError
from kafkalite.records.scan import Match, Reading, Scan, Span

T = TypeVar("T")

_FIRST_WINDOW = 50
_MAX_WINDOW = 20_000
_USUAL_LATENESS_MS = 5000
_NEAR_ENOUGH = 2000  # offsets


class _Kept(NamedTuple, Generic[T]):
    timestamp: int
    partition: int
    offset: int
    item: T


class Pager(Generic[T]):
    """It holds a page's worth of what `keep` makes of each match."""

    def __init__(self, scan: Scan, keep: Callable[[Match], T]) -> None:
        self._scan = scan
        self._keep = keep

    async def page(
        self, left: dict[int, Span], size: int, *, oldest_first: bool, deadline: float = math.inf
    ) -> list[T]:
        """What has been looked through is taken out of `left`."""
        scan = self._scan
        read = self._forwards if oldest_first else self._backwards
        todo = [i for i, (start, stop) in left.items() if start < stop and scan.can_read(i)]
        kept: list[_Kept[T]] = []
        for done, index in enumerate(todo):
            now = trio.current_time()
            if done and now >= deadline:
                break
            share = now + (deadline - now) / (len(todo) - done)
            try:
                found, left[index] = await read(index, *left[index], size, share)
            except KafkaError as error:
                scan.problems[index] = str(error)
                continue
            merged = heapq.merge(kept, found, key=lambda k: k.timestamp, reverse=not oldest_first)
            kept = list(islice(merged, size))
            for each in merged:  # These did not fit, so the next page must find them again.
                start, stop = left[each.partition]
                left[each.partition] = min(start, each.offset), max(stop, each.offset + 1)
        for index in [index for index, (start, stop) in left.items() if start >= stop]:
            del left[index]
        return [each.item for each in kept]

    async def _forwards(
        self, index: int, start: int, stop: int, size: int, deadline: float
    ) -> tuple[list[_Kept[T]], Span]:
        reading = Reading(self._scan, index, start, stop)
        found: list[_Kept[T]] = []
        while not reading.is_done and len(found) < size:
            matches, room = await reading.step(), size - len(found)
            found += map(self._kept, matches[:room])
            if len(matches) > room:
                return found, (matches[room].record.offset, stop)
            if trio.current_time() >= deadline:
                break
        return found, (reading.position, stop)

    async def _backwards(
        self, index: int, start: int, stop: int, size: int, deadline: float
    ) -> tuple[list[_Kept[T]], Span]:
        """A log reads only forwards, so this goes by windows, which grow while time allows."""
        found: list[_Kept[T]] = []
        window, limit = max(size, _FIRST_WINDOW), math.inf  # The first is read whatever it takes.
        while start < stop and len(found) < size:
            first, room = max(start, stop - window), size - len(found)
            reading = Reading(self._scan, index, first, stop)
            newest: deque[_Kept[T]] = deque(maxlen=room)
            while not reading.is_done and trio.current_time() < limit:
                newest += map(self._kept, (await reading.step())[-room:])
            if not reading.is_done:
                break
            found += reversed(newest)
            stop = newest[0].offset if len(found) == size else first
            start = max(start, min(self._scan.deleted_to.get(index, 0), stop))
            window, limit = min(window * 4, _MAX_WINDOW), deadline
        return found, (start, stop)

    def _kept(self, match: Match) -> _Kept[T]:
        record = match.record
        return _Kept(record.timestamp, record.partition, record.offset, self._keep(match))


async def split_at(scan: Scan, index: int, span: Span, until: int) -> int:
    """The offset from which only records that came late can be from before `until`.

    A leader can name the first record after a time, but that may be one with a wrong clock. So this
    bisects. Being misled costs only time, as long as the rest is looked through too.
    """
    low, high = span
    while high - low > _NEAR_ENOUGH:
        middle = (low + high) // 2
        reading = Reading(scan, index, middle, middle + 1)
        await reading.step()
        if reading.timestamp > until + _USUAL_LATENESS_MS:
            high = middle
        else:
            low = middle
    return high
