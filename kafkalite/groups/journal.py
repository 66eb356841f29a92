"""Appending to one partition of `__consumer_offsets`, and following what becomes of each write."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kafkalite.groups import records
from kafkalite.groups.group import Group
from kafkalite.groups.records import Entry
from kafkalite.groups.step import Step, Write
from kafkalite.metadata import table
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.records import BatchBuilder
from kafkalite.replication.partition import Partition

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Wait:
    group: Group
    write: Write
    deadline: float
    outcome: ErrorCode | None = None


class Journal:
    """A write is answered once, perhaps with a timeout. Apart from that, each of its entries is
    reported when the high watermark passes it, however late that is.
    """

    def __init__(self, partition: Partition, wakeup: Wakeup) -> None:
        self._partition = partition
        self._leadership = partition.leadership
        self._wakeup = wakeup
        self._uncommitted: deque[tuple[int, Group, Sequence[Entry]]] = deque()
        self._waits: deque[_Wait] = deque()

    @property
    def next_deadline(self) -> float:
        return self._waits[0].deadline if self._waits else math.inf

    def append(self, step: Step, group: Group, write: Write) -> ErrorCode | None:
        """Returns the outcome if it is known already. If not, `next_outcome` will have it."""
        partition = self._partition
        if not write.entries:
            return ErrorCode.NONE
        if partition.leadership is not self._leadership:
            return ErrorCode.NOT_COORDINATOR
        try:
            for batch, entries in self._batches(write, step.now_ms):
                partition.append(batch, read_header(batch), needs_isr=True, now=step.now)
                self._uncommitted.append((partition.log.end_offset, group, entries))
                for entry in entries:
                    group.appended(step, entry)
        except ApiError as error:
            if error.code == ErrorCode.MESSAGE_TOO_LARGE:
                logger.error("Cannot store a record of group %r: %s", group.id, error)
            return _translate(error.code)
        except OSError as error:
            logger.error("Cannot write to %s: %s", partition, error)
            return ErrorCode.NOT_COORDINATOR
        if write.then:
            self._await(step, group, write)
        return None

    def _batches(self, write: Write, now_ms: int) -> Iterator[tuple[memoryview, Sequence[Entry]]]:
        settings = self._partition.settings
        limit = min(settings[table.MAX_MESSAGE_BYTES], settings[table.SEGMENT_BYTES])
        entries, start = write.entries, 0
        while start < len(entries):
            builder, end = BatchBuilder(size_limit=limit), start
            while end < len(entries) and builder.append(now_ms, *records.encode(entries[end])):
                end += 1
            if builder.size > limit or (write.is_atomic and end < len(entries)):
                raise ApiError(
                    ErrorCode.MESSAGE_TOO_LARGE,
                    f"It needs a batch of over {limit} bytes. Raise max.message.bytes or "
                    f"segment.bytes of {self._partition.key[0]}.",
                )
            yield memoryview(builder.build()), entries[start:end]
            start = end

    def _await(self, step: Step, group: Group, write: Write) -> None:
        wait = _Wait(group, write, step.after(step.settings[table.OFFSETS_COMMIT_TIMEOUT_MS]))
        self._waits.append(wait)

        def note(error: ErrorCode) -> None:
            # This runs inside the partition's own methods, where nothing may be appended.
            wait.outcome = _translate(error)
            self._wakeup.set()

        self._partition.when_committed(self._partition.log.end_offset, note)
        self._wakeup.set()

    def committed(self) -> Iterator[tuple[Group, Sequence[Entry]]]:
        while self._uncommitted and self._uncommitted[0][0] <= self._partition.log.high_watermark:
            yield self._uncommitted.popleft()[1:]

    def time_out(self, now: float) -> None:
        for wait in self._waits:
            if wait.deadline > now:
                return
            if wait.outcome is None:
                wait.outcome = ErrorCode.REQUEST_TIMED_OUT

    def next_outcome(self) -> tuple[Group, Write, ErrorCode] | None:
        if not self._waits or (outcome := self._waits[0].outcome) is None:
            return None
        wait = self._waits.popleft()
        return wait.group, wait.write, outcome


def _translate(error: ErrorCode) -> ErrorCode:
    """Clients know nothing of the partition, so they hear of its troubles as the coordinator's."""
    if error in (ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND):
        return ErrorCode.COORDINATOR_NOT_AVAILABLE
    return ErrorCode.NOT_COORDINATOR if error == ErrorCode.NOT_LEADER_OR_FOLLOWER else error
