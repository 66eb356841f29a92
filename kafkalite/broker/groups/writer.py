"""Appending to one partition of `__consumer_offsets`, and following what becomes of each write."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from kafkalite.broker.coordination.shards import append_batch, as_coordinator_error
from kafkalite.broker.groups.offsets.group import Group
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.broker.groups.step import LogEntry, Step, Write
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.batch import NO_PRODUCER_EPOCH, NO_PRODUCER_ID
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker
from kafkalite.protocol.records import BatchBuilder

logger = logging.getLogger(__name__)

G = TypeVar("G", bound=Group)


@dataclass(slots=True)
class _Wait(Generic[G]):
    group: G
    write: Write
    deadline: float
    outcome: ErrorCode | None = None


class PartitionWriter(Generic[G]):
    """A write is answered once, perhaps with a timeout. Apart from that, each of its entries is
    reported when the high watermark passes it, however late that is.
    """

    def __init__(self, partition: Partition, groups: Iterable[G], wakeup: Wakeup) -> None:
        self._partition = partition
        self._leadership = partition.leadership
        self._wakeup = wakeup
        self._uncommitted: deque[tuple[int, G, Sequence[LogEntry]]] = deque()
        self._waits: deque[_Wait[G]] = deque()
        self._in_transaction: dict[int, dict[G, None]] = {}  # by producer id
        for group in groups:
            for producer_id, _, _ in group.offsets.transactional.live():
                self._in_transaction.setdefault(producer_id, {})[group] = None

    @property
    def next_deadline(self) -> float:
        return self._waits[0].deadline if self._waits else math.inf

    def append(self, step: Step, group: G, write: Write) -> ErrorCode | None:
        """Returns the outcome if it is known already. If not, `next_outcome` will have it."""
        partition = self._partition
        if not write.entries:
            return ErrorCode.NONE
        if partition.leadership is not self._leadership:
            return ErrorCode.NOT_COORDINATOR
        try:
            for batch, entries in self._batches(write, step.now_ms):
                append_batch(partition, batch)
                if write.producer:
                    self._add_to_transaction(write.producer[0], group, entries)
                    continue
                self._uncommitted.append((partition.log.end_offset, group, entries))
                for entry in entries:
                    if isinstance(entry, OffsetEntry):
                        group.offsets.appended(entry)
                    elif group.is_ended_by(entry):
                        group.mark_dead(step)
        except ApiError as error:
            if error.code == ErrorCode.MESSAGE_TOO_LARGE:
                logger.error("Cannot store a record of group %r: %s", group.id, error)
            return error.code
        if write.then:
            self._await(step, group, write)
        return None

    def _add_to_transaction(self, producer_id: int, group: G, entries: Sequence[LogEntry]) -> None:
        self._in_transaction.setdefault(producer_id, {})[group] = None
        for entry in entries:
            assert isinstance(entry, OffsetEntry)
            group.offsets.transactional.add(producer_id, entry.key, entry)

    def append_marker(self, step: Step, marker: Marker) -> None:
        """Raises as the partition does."""
        self._partition.append_marker(marker, step.now_ms, step.now)
        for group in self._in_transaction.pop(marker.producer_id, ()):
            entries = group.offsets.transaction_ended(marker.producer_id, marker.is_commit)
            self._uncommitted.append((self._partition.log.end_offset, group, entries))

    def _batches(
        self, write: Write, now_ms: int
    ) -> Iterator[tuple[memoryview, Sequence[LogEntry]]]:
        settings = self._partition.settings
        limit = min(settings[config_keys.MAX_MESSAGE_BYTES], settings[config_keys.SEGMENT_BYTES])
        entries, start = write.entries, 0
        while start < len(entries):
            builder, end = BatchBuilder(size_limit=limit), start
            while end < len(entries) and builder.append(now_ms, *entries[end].encode()):
                end += 1
            if builder.size > limit or (write.is_atomic and end < len(entries)):
                raise ApiError(
                    ErrorCode.MESSAGE_TOO_LARGE,
                    f"It needs a batch of over {limit} bytes. Raise max.message.bytes or "
                    f"segment.bytes of {self._partition.key[0]}.",
                )
            producer_id, epoch = write.producer or (NO_PRODUCER_ID, NO_PRODUCER_EPOCH)
            batch = builder.build(
                producer_id=producer_id, producer_epoch=epoch, is_transactional=bool(write.producer)
            )
            yield memoryview(batch), entries[start:end]
            start = end

    def _await(self, step: Step, group: G, write: Write) -> None:
        wait = _Wait(group, write, step.after(step.settings[config_keys.OFFSETS_COMMIT_TIMEOUT_MS]))
        self._waits.append(wait)

        def on_outcome(error: ErrorCode) -> None:
            # This runs inside the partition's own methods, where nothing may be appended.
            wait.outcome = as_coordinator_error(error)
            self._wakeup.set()

        self._partition.when_committed(self._partition.log.end_offset, on_outcome)
        if len(self._waits) == 1:  # else `next_deadline` is as it was
            self._wakeup.set()

    def committed(self) -> Iterator[tuple[G, Sequence[LogEntry]]]:
        while self._uncommitted and self._uncommitted[0][0] <= self._partition.log.high_watermark:
            yield self._uncommitted.popleft()[1:]

    def time_out(self, now: float) -> None:
        for wait in self._waits:
            if wait.deadline > now:
                return
            if wait.outcome is None:
                wait.outcome = ErrorCode.REQUEST_TIMED_OUT

    def next_outcome(self) -> tuple[G, Write, ErrorCode] | None:
        if not self._waits or (outcome := self._waits[0].outcome) is None:
            return None
        wait = self._waits.popleft()
        return wait.group, wait.write, outcome
