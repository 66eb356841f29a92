"""A consumer's place in one partition, and what has been fetched ahead of it.

Batches stay as they came until the application wants them. There is no I/O here.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from kafkalite.client._consumer.epochs import Epochs
from kafkalite.client._consumer.record import Record
from kafkalite.client._errors import BadRecordError, KafkaError
from kafkalite.client._model import Commit, TopicPartition
from kafkalite.protocol.batch import MAGIC, NO_LEADER_EPOCH, BatchHeader, is_intact, split_batches
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.fetch import AbortedTransaction
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Source, read_records_from

Decode = Callable[[bytes], Any]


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
        self.in_doubt: tuple[int, int] | None = None  # offsets spanned by an unconfirmed commit
        self.skipped: set[int] = set()  # bad records to pass over, each by its `next_offset`
        self._last_bad: tuple[int, int] | None = None  # the position and `next_offset`, when raised

        # What has been fetched.
        self.records: deque[Record[Any, Any]] = deque()
        self.buffered_bytes = 0
        self.error: KafkaError | None = None  # to be raised after what is buffered
        self._source = Source(Record, *partition)
        self._decode_key = decode_key
        self._decode_value = decode_value
        self._batches: deque[tuple[BatchHeader, memoryview]] = deque()
        self._decoded_to = 0

    @property
    def position(self) -> int | None:
        """The offset from which the application has yet to be handed records."""
        if self.records:
            return self.records[0].offset
        return self._decoded_to if self._batches else self.fetch_offset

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

    def commit_at(self, offset: int) -> Commit:
        return Commit(offset, self.epoch_before(offset), self.topic_id)

    def seek(self, offset: int) -> None:
        """The application's own move."""
        if self._is_short_of_bad_record(offset):
            # A failed transaction has put good records in front of the bad one again.
            self.skipped.add(offset)
            return
        self.move(offset)
        self._epochs = Epochs(offset)
        self.is_sought = True
        self.chosen = self._last_bad = None
        self.skipped.clear()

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
        self.committed = stored.offset if stored else None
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
            for header, batch, is_wanted in _mark_wanted(data, aborted):
                if header.next_offset > self.fetch_offset:
                    if header.leader_epoch != epoch:
                        self._epochs.add(epoch := header.leader_epoch, self.fetch_offset)
                    self.fetch_offset = header.next_offset
                    if is_wanted:
                        self._batches.append((header, batch))
                        self.buffered_bytes += len(batch)
        except ApiError as error:
            self.error = self._bad(self.fetch_offset, self.fetch_offset + 1, error.message)

    def fill(self) -> bool:
        """Decode until there are `records`, if possible. A bad one raises until it is skipped."""
        while not self.records and self._batches:
            header, batch = self._batches[0]
            self._decode(header, batch)
            if self._decoded_to == header.next_offset:
                self._batches.popleft()
                self.buffered_bytes -= len(batch)
        return bool(self.records)

    def _decode(self, header: BatchHeader, batch: memoryview) -> None:
        start = max(self._decoded_to, header.base_offset)
        try:
            stored = read_records_from(batch, self._source)
        except ApiError as error:
            raise self._bad(start, header.next_offset, error.message) from None
        if start > header.base_offset:  # A fetch returns the whole batch around its offset.
            stored = [record for record in stored if record.offset >= start]
        end = header.next_offset
        if self._decode_key or self._decode_value:
            decoded = self._deserialize(stored)
            if len(decoded) < len(stored):
                end = stored[len(decoded)].offset
            stored = decoded
        self.records += stored
        self._decoded_to = end

    def _deserialize(self, stored: list[Record[Any, Any]]) -> list[Any]:
        """Stops at a bad record, and raises only if there are none to hand over before it."""
        decode_key, decode_value = self._decode_key, self._decode_value
        decoded = []
        try:
            for record in stored:
                key, value = record.key, record.value
                if decode_key and key is not None:
                    key = decode_key(key)
                if decode_value and value is not None:
                    value = decode_value(value)
                decoded.append(replace(record, key=key, value=value))
        except Exception as error:
            if not decoded:
                cause = f"{type(error).__name__}: {error}"
                raise self._bad(record.offset, record.offset + 1, cause) from error
        return decoded

    def _bad(self, offset: int, next_offset: int, cause: str) -> BadRecordError:
        cause = " ".join(cause.split()).removesuffix(".")
        message = (
            f"Cannot read {self.partition} at offset {offset}: {cause}. "
            f"Seek to {next_offset} to skip it."
        )
        return BadRecordError(message, self.partition, next_offset)


def _mark_wanted(
    data: Buffer, aborted: Sequence[AbortedTransaction]
) -> Iterator[tuple[BatchHeader, memoryview, bool]]:
    """Check each batch, and say whether it is for the application.

    A transaction's records are in the log whether or not it committed. The broker lists where the
    aborted ones begin, and each runs to its producer's next marker (KIP-98).
    """
    ahead = sorted(aborted, key=lambda transaction: -transaction.first_offset)
    aborting: set[int] = set()
    for header, batch in split_batches(data):
        if header.magic != MAGIC:
            raise ApiError(ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT)
        if not is_intact(batch, header):
            raise ApiError(ErrorCode.CORRUPT_MESSAGE, "The batch does not match its checksum.")
        while ahead and ahead[-1].first_offset <= header.last_offset:
            aborting.add(ahead.pop().producer_id)
        if header.is_control:
            aborting.discard(header.producer_id)
        is_aborted = header.is_transactional and header.producer_id in aborting
        yield header, batch, not (header.is_control or is_aborted)
