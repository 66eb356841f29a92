"""Records of one partition that have been polled, and that their task has yet to be given."""

from collections import deque
from collections.abc import Iterator
from operator import attrgetter

from kafkalite.client import Batch

MOST_BYTES = 1024 * 1024
_RECORD_OVERHEAD = 160
_VALUE = attrgetter("value")


class Inbox:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._batches: deque[tuple[Batch, int]] = deque()  # each with its size
        self._size = 0
        self._ends: tuple[int, int] | None = None

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def is_full(self) -> bool:
        return self._size >= self._most_bytes

    @property
    def end_offset(self) -> int | None:
        return self._ends[1] if self._ends else None

    def put(self, batch: Batch) -> None:
        size = sum(map(len, filter(None, map(_VALUE, batch.records))))
        size += len(batch.records) * _RECORD_OVERHEAD
        if self._batches and not self._batches[-1][0].records:  # Its news is out of date.
            self._batches.pop()
        self._batches.append((batch, size))
        self._size += size
        self._ends = batch.stable_offset, batch.end_offset

    def take(self, room: int) -> Iterator[Batch]:
        """Each has the newest ends, so that the task does not take a busy input for an idle one."""
        while self._ends and self._batches and (room > 0 or not self._batches[0][0].records):
            batch, size = self._batches.popleft()
            records, next_offset = batch.records, batch.next_offset
            if len(records) > room > 0:
                rest = Batch(batch.partition, records[room:], next_offset, *self._ends, batch.state)
                self._batches.appendleft((rest, size))  # It counts until all of it has gone.
                records, next_offset, size = records[:room], records[room].offset, 0
            room -= len(records)
            self._size -= size
            yield Batch(batch.partition, records, next_offset, *self._ends, batch.state)
