"""A consumer's place in one partition, and what has been fetched ahead of it.

Batches stay as they came until the application wants them. There is no I/O here.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, SupportsInt

from kafkalite.client._consumer.decoding import Decode, Decoder, checked_batches
from kafkalite.client._consumer.epochs import Epochs
from kafkalite.client._consumer.record import Record
from kafkalite.client._errors import BadRecordError, KafkaError
from kafkalite.client._model import Commit, TopicPartition, metadata_of
from kafkalite.protocol.batch import NO_LEADER_EPOCH, BatchHeader
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.fetch import AbortedTransaction
from kafkalite.protocol.parts import Buffer


@dataclass(frozen=True)
class OutOfRange:
    offset: int


@dataclass(frozen=True)
class Truncated:
    offset: int
    divergence: int
    epoch: int  # the last that the leader's log may have in common with what was fetched


@dataclass(frozen=True)
class Recreated:
    pass


class Cursor:
    def __init__(
        self, partition: TopicPartition, decode_key: Decode | None, decode_value: Decode | None
    ) -> None:
        self.partition = partition
        self.topic_id = NO_ID  # until it is known, and for good on a broker that has none
        self.former_id = NO_ID  # of a deleted topic, which a broker that is behind may still name
        self.next_id = NO_ID  # of a new topic that has taken the name
        self.is_paused = False
        self.stalled_since: float | None = None

        # Finding its place.
        self.fetch_offset: int | None = None  # None until it has been looked up
        self.may_resume = True  # whether a committed offset is still worth looking for
        self.is_deferred = False  # No offset is looked up while `on_assign` may yet seek.
        self.is_sought = False  # The application chose `fetch_offset`, and no leader has seen it.
        self.reset: OutOfRange | Truncated | Recreated | None = None  # why its place is gone
        self._epochs = Epochs()

        # Commits and transactions.
        self.committed: int | None = None
        self.chosen: int | None = None  # what the application has committed in place of `position`
        self.handed_from: int | None = None  # the first record that no transaction accounts for
        self._noted = -1, ""  # the last offset known to be stored, and its metadata
        self.in_doubt: tuple[int, int] | None = None  # offsets spanned by an unconfirmed commit
        self.skipped: set[int] = set()  # bad records to pass over, each by its `next_offset`
        self._last_bad: tuple[int, int] | None = None  # the position and `next_offset`, when raised

        # What has been fetched.
        self.records: deque[Record[Any, Any]] = deque()
        self.buffered_bytes = 0
        self.error: KafkaError | None = None  # to be raised after what is buffered
        self.ends: tuple[int, int] | None = None  # the last stable offset and the high watermark
        self.ends_at = 0.0  # when they were asked for
        self.reported: tuple[int, int, int] | None = None  # the position and `ends`, in a Batch
        self._decoder = Decoder(partition, decode_key, decode_value)
        self._batches: deque[tuple[BatchHeader, memoryview]] = deque()
        self._decoded_to = 0

    @property
    def position(self) -> int | None:
        """The offset from which the application has yet to be handed records."""
        if self.records:
            return self.records[0].offset
        return self._decoded_to if self._batches else self.fetch_offset

    @property
    def record_size(self) -> int:
        """About how many bytes its deserializers are given for a record."""
        return self._decoder.record_size

    @property
    def is_waiting(self) -> bool:
        """Whether an offset is to be looked up for it."""
        return self.fetch_offset is None and not (self.error or self.is_deferred)

    @property
    def is_placed(self) -> bool:
        """Whether it has an offset, or the application has committed one."""
        return self.fetch_offset is not None or self.chosen is not None

    def epoch_before(self, offset: int) -> int:
        is_fetched = self.fetch_offset is not None and offset <= self.fetch_offset
        return self._epochs.before(offset) if is_fetched else NO_LEADER_EPOCH

    def commit_at(self, given: SupportsInt) -> Commit:
        """An offset that is committed again keeps its metadata.

        As an `int`, an `Offset` would lose its own: compiled code keeps only the number.
        """
        offset, (noted_at, noted) = int(given), self._noted
        metadata = metadata_of(given, noted if offset == noted_at else "")
        return Commit(offset, self.epoch_before(offset), self.topic_id, metadata)

    def note_stored(self, commit: Commit | None) -> None:
        self.committed = commit.offset if commit else None
        self._noted = (commit.offset, commit.metadata) if commit else (-1, "")

    def report(self) -> tuple[int, int, int]:
        """The position and the ends, for a Batch."""
        position = self.position
        assert position is not None
        assert self.ends
        self.reported = position, *self.ends
        return self.reported

    def seek(self, offset: int) -> None:
        """The application's own move."""
        if self._is_short_of_bad_record(offset):
            # A failed transaction has put good records in front of the bad one again.
            self.skipped.add(offset)
            return
        if self._is_past_bad_record(offset):  # What has been fetched beyond it is still good.
            self._decoded_to = offset
        else:
            self.move(offset)
            self._epochs = Epochs(offset)
            self.is_sought = True
            self.ends = self.reported = None  # They may be from before a long pause.
        self.chosen = self._last_bad = None
        self.skipped.clear()

    def _is_past_bad_record(self, offset: int) -> bool:
        is_undecoded = bool(self._batches) and not (self.records or self.reset)
        return is_undecoded and self._last_bad == (self.position, offset)

    def _is_short_of_bad_record(self, offset: int) -> bool:
        if not self._last_bad:
            return False
        (raised_at, next_offset), position = self._last_bad, self.position
        return offset == next_offset and (position is None or position < raised_at)

    def should_raise(self, bad: BadRecordError) -> bool:
        """If the application has skipped the record already, this moves past it instead."""
        if bad.next_offset in self.skipped:
            self.move(bad.next_offset)
            return False
        self._last_bad = self.position or 0, bad.next_offset
        return True

    def move(self, offset: int | None) -> None:
        """Drop what has been fetched, and go on from `offset`."""
        self.records.clear()
        self._batches.clear()
        self.buffered_bytes = 0
        self.error = self.in_doubt = self.reset = None
        self.may_resume = self.is_sought = False
        self.fetch_offset = offset
        if offset is not None:
            self._epochs.truncate(offset)
            if self.handed_from is not None:
                self.handed_from = min(self.handed_from, offset)

    def resume_at(self, stored: Commit | None, finished: Commit | None = None) -> None:
        """Start from what the group's coordinator has stored, unless we know better."""
        in_doubt, self.may_resume = self.in_doubt, False
        self.note_stored(stored)
        if in_doubt:
            start, end = in_doubt
            self.move(end if self.committed == end else start)
        elif self.chosen is not None:  # The answer may be from before that commit.
            self.start_at(self.chosen)
        elif commit := finished or stored:
            self.start_at(commit.offset, commit.leader_epoch)

    def start_at(self, offset: int, epoch: int = NO_LEADER_EPOCH) -> None:
        if self.reset:
            self._forget_offsets_after(offset)
        self.move(offset)
        self._epochs = Epochs(offset, epoch)

    def adopt(self, topic_id: bytes) -> None:
        if self.topic_id == NO_ID:
            self.topic_id = topic_id

    def confirm(self, leader_epoch: int) -> None:
        """A leader has found `fetch_offset` in its log."""
        assert self.fetch_offset is not None
        self.is_sought = False
        if self._epochs.before(self.fetch_offset) == NO_LEADER_EPOCH:
            self._epochs = Epochs(self.fetch_offset, leader_epoch)

    def diverge(self, epoch: int, end_offset: int) -> None:
        """The leader's log has `epoch` up to `end_offset`, and none of our later epochs."""
        assert self.fetch_offset is not None
        divergence = self._epochs.divergence(epoch, end_offset)
        if divergence < self.fetch_offset:
            self.reset = Truncated(self.fetch_offset, divergence, epoch)
        else:  # Those epochs wrote nothing that we have read.
            self._epochs.truncate(self.fetch_offset, epoch)

    def go_back_to_divergence(self, truncated: Truncated) -> None:
        self._forget_offsets_after(truncated.divergence)
        self.move(truncated.divergence)
        self._epochs.truncate(truncated.divergence, truncated.epoch)

    def _forget_offsets_after(self, offset: int) -> None:
        """Other records may have them now."""
        self._last_bad = None
        self.skipped.clear()
        if self.chosen is not None and self.chosen > offset:
            self.chosen = None

    def add(self, data: Buffer, aborted: Sequence[AbortedTransaction]) -> None:
        """Take in the batches that a fetch from `fetch_offset` returned."""
        assert self.fetch_offset is not None
        if not self._batches:
            self._decoded_to = self.fetch_offset
        epoch = None
        try:
            for header, batch, is_aborted in checked_batches(data, aborted):
                if header.next_offset > self.fetch_offset:
                    if header.leader_epoch != epoch:
                        self._epochs.add(epoch := header.leader_epoch, self.fetch_offset)
                    self.fetch_offset = header.next_offset
                    if not (is_aborted or header.is_control):
                        self._batches.append((header, batch))
                        self.buffered_bytes += len(batch)
        except ApiError as error:
            self.error = self._decoder.bad(self.fetch_offset, self.fetch_offset + 1, error.message)

    def hand_over(self, limit: int) -> list[Record[Any, Any]]:
        """Takes them in one step, which no signal handler can interrupt."""
        records = self.records
        if self.handed_from is None:
            self.handed_from = records[0].offset
        return list(map(deque.popleft, repeat(records, min(limit, len(records)))))

    def fill(self) -> bool:
        """Decode until there are `records`, if possible. A bad one raises until it is skipped."""
        while not self.records and self.decode_next():
            pass
        return bool(self.records)

    def decode_until(self, count: int, now: Callable[[], float], deadline: float) -> None:
        while len(self.records) < count and self.decode_next() and now() <= deadline:
            pass

    def decode_next(self) -> bool:
        """Add one batch to `records`, or as much as is good of it. False if there is none."""
        if not self._batches:
            return False
        header, batch = self._batches[0]
        end = header.next_offset
        records, self._decoded_to = self._decoder.decode(header, batch, self._decoded_to, end)
        self.records += records
        if self._decoded_to == end:
            self._batches.popleft()
            self.buffered_bytes -= len(batch)
        return True
