"""Records of one partition that have been polled, and that their task has yet to be given."""

from collections import deque
from collections.abc import Iterator

from kafkalite.client import Batch

_MAX_RECORDS = 4000


class Inbox:
    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()
        self._size = 0
        self._ends: tuple[int, int] | None = None

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def is_full(self) -> bool:
        return self._size >= _MAX_RECORDS

    @property
    def end_offset(self) -> int | None:
        return self._ends[1] if self._ends else None

    def put(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._size += len(batch.records)
        self._ends = batch.stable_offset, batch.end_offset

    def take(self, room: int) -> Iterator[Batch]:
        """Each has the newest ends, so that the task does not take a busy input for an idle one."""
        while self._ends and self._batches and (room > 0 or not self._batches[0].records):
            batch = self._batches.popleft()
            records, next_offset = batch.records, batch.next_offset
            if len(records) > room > 0:
                rest = Batch(batch.partition, records[room:], next_offset, *self._ends, batch.state)
                self._batches.appendleft(rest)
                records, next_offset = records[:room], records[room].offset
            room -= len(records)
            self._size -= len(records)
            yield Batch(batch.partition, records, next_offset, *self._ends, batch.state)
