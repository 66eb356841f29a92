"""One input partition of a task: its buffered records, and whether more are known to be coming."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import msgspec

from kafkalite.client import Batch, TopicPartition
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._milestones import SETTLE_MS, Milestones
from kafkalite.streams._operators.base import Rows
from kafkalite.streams._operators.sorting import SortingQueue
from kafkalite.streams._operators.topics import Lookups, Source
from kafkalite.streams._state.deadlines import NEVER
from kafkalite.streams._task.progress import Progress, is_report

_CHUNK = 1000  # records decoded at once, which keeps them in the processor's cache


@dataclass(slots=True)
class Chunk:
    """Decoded records. One that is bad, a report, or read by several sources has an `action`."""

    rows: Rows
    records: list[RawRecord]  # as fetched, whereas a moved row's origin is in another topic
    fresh_at: int | None  # when it came, unless it is part of a backlog
    action: Callable[[], None] | None = None
    at: int = 0


class Input:
    def __init__(
        self,
        partition: TopicPartition,
        sources: list[Source],
        writers: Progress | None,
        is_table: bool,
    ) -> None:
        self.partition, self.writers, self.is_table = partition, writers, is_table
        self.step = sources[0].step
        # In a cycle, a task that waited for its writers would wait for itself.
        self.progress = None if self.step.is_in_cycle else writers
        self.buffered = 0
        self.is_lagging = True
        self._latest = -1  # timestamp processed
        self._sources = sources
        self._lookups = Lookups(sources[0].context)
        self._raw: deque[tuple[list[RawRecord], int | None]] = deque()
        self._chunks: deque[Chunk] = deque()
        self._next_offset: int | None = None
        self._awaited: int | None = None
        self._has_backlog = False
        self._caught_up = Milestones()

    def add(self, batch: Batch[bytes, bytes], now: int) -> None:
        records, fresh_at = batch.records, None if self._has_backlog else now
        size = _CHUNK if len(self._sources) == 1 else 1
        self._raw += [(records[at : at + size], fresh_at) for at in range(0, len(records), size)]
        self.buffered += len(records)
        self._next_offset = batch.next_offset
        self._has_backlog = batch.next_offset < batch.stable_offset
        self.is_lagging = self._has_backlog or self._awaits_transaction(batch)
        if self.writers is None and not self.is_lagging:
            self._caught_up.add(batch.next_offset, now)

    def caught_up_at(self, now: int) -> int:
        """By the wall clock: all that the application's sources had then has come through here."""
        if self.writers is not None:
            return self.writers.caught_up_at
        if not self.buffered and not self.is_lagging:
            self._caught_up.add(-1, now)
        return self._caught_up.value_at(self.offset() or 0)

    def _awaits_transaction(self, batch: Batch[bytes, bytes]) -> bool:
        """Waits for the transactions now open but not for their successors, who may never end."""
        if self._awaited is None and not self.step.is_in_cycle:
            self._awaited = batch.end_offset
        if self._awaited is not None and batch.next_offset >= min(self._awaited, batch.end_offset):
            self._awaited = None
        return self._awaited is not None

    def offset(self) -> int | None:
        """Of the first record that has not been processed."""
        if self._chunks:
            return self._chunks[0].records[self._chunks[0].at].offset
        return self._raw[0][0][0].offset if self._raw else self._next_offset

    def has_records(self) -> bool:
        """Whether anything but reports is buffered."""
        if self._chunks:
            return True
        return any(not is_report(record) for records, _ in self._raw for record in records)

    def expected_from(self) -> int:
        """How early its records may yet be, short of any that were written out of order."""
        if self.progress is not None:
            return min(self.progress.limit, self.progress.known_until - SETTLE_MS)
        return self._latest if self.buffered or self.is_lagging else NEVER

    def queued_from(self) -> int:
        """The earliest of the records that its writers' reports have overtaken."""
        return NEVER

    def head(self) -> Chunk | None:
        """None if nothing is buffered, or a serializer waits for a lookup."""
        while not self._chunks and self._raw and not self._lookups.is_waiting:
            self._decode(*self._raw.popleft())
        return self._chunks[0] if self._chunks else None

    def _decode(self, records: list[RawRecord], fresh_at: int | None) -> None:
        is_internal = self.step.kind == "repartition"
        if is_internal and (at := _first_report(records)) is not None:
            if len(records) > 1:
                parts = records[at + 1 :], records[at : at + 1], records[:at]
                self._raw.extendleft((part, fresh_at) for part in parts if part)
            else:
                self._add_action(records[0], -1, None, partial(self._read_report, records[0]))
            return
        time, actions = -1, []
        for source in self._sources:
            try:
                rows = source.decode(records)
            except Exception as error:
                if len(records) > 1:  # Halving finds the record at fault.
                    half = len(records) // 2
                    self._raw.extendleft([(records[half:], fresh_at), (records[:half], fresh_at)])
                    return
                if self._lookups.start(error, records[0]):
                    self._raw.appendleft((records, fresh_at))
                    return
                actions.append(partial(source.reject, error, records[0]))
                continue
            if len(self._sources) == 1:
                self._chunks.append(Chunk(rows, records, fresh_at))
                return
            time = max(time, rows.times[0])
            actions.append(partial(source.forward, rows))
        self._add_action(records[0], time, fresh_at, *actions)

    def _add_action(
        self, record: RawRecord, time: int, fresh_at: int | None, *actions: Callable[[], None]
    ) -> None:
        def run() -> None:
            for action in actions:
                action()

        self._chunks.append(Chunk(Rows([None], [None], [time], [record]), [record], fresh_at, run))

    def _read_report(self, record: RawRecord) -> None:
        self._sources[0].context.counts["processed"] -= 1
        if self.writers is not None:
            self.writers.read(record)

    def run(self, until: int, most: int) -> int:
        """Processes the next record, and those behind it up to the timestamp `until`."""
        chunk = self._chunks[0]
        times, start = chunk.rows.times, chunk.at
        stop, end = start + 1, min(len(times), start + most)
        if start == 0 and max(times) <= until:
            stop = end
        while stop < end and times[stop] <= until:
            stop += 1
        rows = chunk.rows if stop - start == len(times) else chunk.rows.part(start, stop)
        chunk.at = stop
        if stop == len(times):
            self._chunks.popleft()
        self.buffered -= stop - start
        source = self._sources[0]
        source.context.counts["processed"] += stop - start
        if chunk.action is not None:
            chunk.action()
        else:
            if self.progress is not None:
                self.progress.wake()
                source.context.time_limit = min(source.context.time_limit, self.progress.limit)
            source.forward(rows)
        self._latest = max(self._latest, max(rows.times))
        source.context.stream_time = max(source.context.stream_time, self._latest)
        return stop - start


class SortedInput(Input):
    """A repartition topic whose records pass through a stored queue, which merges their writers."""

    progress: Progress

    def __init__(
        self,
        partition: TopicPartition,
        sources: list[Source],
        writers: Progress,
        is_table: bool,
        queue: SortingQueue,
    ) -> None:
        super().__init__(partition, sources, writers, is_table)
        self.queue = queue
        self._taken: list[bytes] = []  # the queue's entries for the records that are buffered
        self._taken_from = NEVER

    def add(self, batch: Batch[bytes, bytes], now: int) -> None:
        for are_reports, records in groupby(batch.records, is_report):
            if are_reports:
                for record in records:
                    self.progress.read(record)
            else:
                self.progress.wake()
                self.queue.put(list(records))
        super().add(msgspec.structs.replace(batch, records=[]), now)

    def queued_from(self) -> int:
        return min(self.queue.earliest, self._taken_from if self._taken else NEVER)

    def release(self, until: int) -> None:
        if not self._taken and self.queue.earliest <= until:
            self._taken_from = self.queue.earliest
            self._taken, records = self.queue.take(until)
            size = _CHUNK if len(self._sources) == 1 else 1
            self._raw += [(records[at : at + size], None) for at in range(0, len(records), size)]
            self.buffered = len(records)

    def run(self, until: int, most: int) -> int:
        count = super().run(until, most)
        self.queue.remove(self._taken[:count], is_last_taken=not self.buffered)
        del self._taken[:count]
        return count

    def offset(self) -> int | None:
        return self._next_offset

    def caught_up_at(self, now: int) -> int:
        self._caught_up.add(self.queue.latest + 1, self.progress.caught_up_at)
        return self._caught_up.value_at(-1 if self._taken else self.queue.earliest)


def _first_report(records: list[RawRecord]) -> int | None:
    for at, record in enumerate(records):
        if record.key is None and is_report(record):
            return at
    return None
