"""A consumer's place in one partition, and what has been fetched ahead of it.

Batches stay as they came until the application wants them. There is no I/O here.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from kafkalite.client.consumer.record import Record
from kafkalite.client.errors import BadRecordError, KafkaError
from kafkalite.client.model import TopicPartition
from kafkalite.protocol.batch import MAGIC, BatchHeader, is_intact, split_batches
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.fetch import AbortedTransaction
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Source, read_records_from

Decode = Callable[[bytes], Any]


class Cursor:
    def __init__(
        self, partition: TopicPartition, decode_key: Decode | None, decode_value: Decode | None
    ) -> None:
        self.partition = partition
        self.topic_id: bytes | None = None
        self.is_paused = False
        self.fetch_offset: int | None = None  # None until it has been looked up
        self.may_resume = True  # whether a committed offset is still worth looking for
        self.committed: int | None = None
        self.chosen: int | None = None  # what the application has committed in place of `position`
        self.handed_from: int | None = None  # the first record that no transaction accounts for
        self.in_doubt: tuple[int, int] | None = None  # offsets spanned by an unconfirmed commit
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

    def seek(self, offset: int | None) -> None:
        self.records.clear()
        self._batches.clear()
        self.buffered_bytes = 0
        self.error = None
        self.may_resume = False
        self.in_doubt = self.chosen = None
        self.fetch_offset = offset

    def resume_at(self, committed: int | None) -> None:
        """Start from what the group's coordinator has stored."""
        self.may_resume = False
        self.fetch_offset = self.committed = committed
        if self.in_doubt:
            (start, end), self.in_doubt = self.in_doubt, None
            self.fetch_offset = end if committed == end else start

    def follow(self, topic_id: bytes) -> bool:
        """Start afresh, and say so, if the topic has been deleted and created again."""
        is_replaced = self.topic_id not in (None, topic_id)
        self.topic_id = topic_id
        if is_replaced:
            # Commits name topics, so one of ours for the old may have been stored for the new.
            self.seek(None)
            self.committed = self.handed_from = None
        return is_replaced

    def add(self, data: Buffer, aborted: Sequence[AbortedTransaction]) -> None:
        """Take in the batches that a fetch from `fetch_offset` returned."""
        assert self.fetch_offset is not None
        if not self._batches:
            self._decoded_to = self.fetch_offset
        try:
            for header, batch, is_wanted in _sift(data, aborted):
                if header.next_offset > self.fetch_offset:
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


def _sift(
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
