"""From the bytes of a fetch to the application's records. There is no I/O here."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from msgspec.structs import replace

from kafkalite.client._consumer.record import Record
from kafkalite.client._errors import BadRecordError
from kafkalite.client._model import TopicPartition
from kafkalite.client._serializers import (
    BYTES,
    AnySerializer,
    ContextSerializer,
    LookupNeeded,
    SerializerContext,
)
from kafkalite.protocol.batch import MAGIC, BatchHeader, is_intact, split_batches
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.fetch import AbortedTransaction
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Source, read_records_from

Decode: TypeAlias = Callable[[bytes], Any] | ContextSerializer[Any]


def decode_with(serializer: AnySerializer[Any] | None) -> Decode | None:
    if serializer is None or serializer is BYTES:
        return None
    return serializer if isinstance(serializer, ContextSerializer) else serializer.decode


def checked_batches(
    data: Buffer, aborted: Sequence[AbortedTransaction]
) -> Iterator[tuple[BatchHeader, memoryview, bool]]:
    """Check each batch, and say whether its transaction was aborted.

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
        yield header, batch, header.producer_id in aborting and header.is_transactional


class Decoder:
    """Makes one partition's records."""

    def __init__(
        self, partition: TopicPartition, decode_key: Decode | None, decode_value: Decode | None
    ) -> None:
        self.record_size = 0  # the average of what was last deserialized
        self._partition = partition
        self._source = Source(Record, *partition)
        self._decode_key = self._plain(decode_key, is_key=True)
        self._decode_value = self._plain(decode_value, is_key=False)
        self._record: Record[Any, Any]  # the one being deserialized
        # What is left of a batch, or each bad record in it would cost as much as the whole.
        self._rest: tuple[memoryview, deque[Record[Any, Any]]] | None = None

    def _plain(self, decode: Decode | None, *, is_key: bool) -> Callable[[bytes], Any] | None:
        if not isinstance(decode, ContextSerializer):
            return decode
        topic = self._partition.topic
        return lambda data: decode.decode(
            data, SerializerContext(topic, is_key, list(self._record.headers))
        )

    def decode(
        self, header: BatchHeader, batch: memoryview, start: int, stop: int
    ) -> tuple[list[Record[Any, Any]], int]:
        """The batch's records between two offsets, and the offset to go on from.

        It stops at a record that is bad or needs a lookup, and raises only if that is the first.
        """
        start, stop = max(start, header.base_offset), min(stop, header.next_offset)
        if start >= stop:  # Its last record was skipped.
            return [], stop
        if not (self._decode_key or self._decode_value):
            return self._stored(header, batch, start, stop), stop
        if not self._rest or self._rest[0] is not batch:
            self._rest = batch, deque(self._stored(header, batch, start, stop))
        _, rest = self._rest
        while rest and rest[0].offset < start:
            rest.popleft()
        decoded = self._deserialize(rest)
        if len(decoded) < len(rest):
            return decoded, rest[len(decoded)].offset
        self._rest = None
        return decoded, stop

    def _stored(
        self, header: BatchHeader, batch: memoryview, start: int, stop: int
    ) -> list[Record[Any, Any]]:
        try:
            stored = read_records_from(batch, self._source)
        except ApiError as error:
            raise self.bad(start, header.next_offset, error.message) from None
        if (start, stop) == (header.base_offset, header.next_offset):
            return stored
        return [record for record in stored if start <= record.offset < stop]

    def _deserialize(self, stored: deque[Record[Any, Any]]) -> list[Record[Any, Any]]:
        decode_key, decode_value = self._decode_key, self._decode_value
        decoded = []
        size = 0
        try:
            for record in stored:
                self._record = record
                key, value = record.key, record.value
                if decode_key is not None and key is not None:
                    size += len(key)
                    key = decode_key(key)
                if decode_value is not None and value is not None:
                    size += len(value)
                    value = decode_value(value)
                decoded.append(replace(record, key=key, value=value))
        except LookupNeeded:
            if not decoded:
                raise
        except Exception as error:
            if not decoded:
                cause = f"{type(error).__name__}: {error}"
                raise self.bad(record.offset, record.offset + 1, cause, record) from error
        self.record_size = size // max(len(decoded), 1)
        return decoded

    def bad(
        self, offset: int, next_offset: int, cause: str, record: Record[Any, Any] | None = None
    ) -> BadRecordError:
        cause = " ".join(cause.split()).removesuffix(".")
        message = (
            f"Cannot read {self._partition} at offset {offset}: {cause}. "
            f"Seek to {next_offset} to skip it."
        )
        return BadRecordError(message, self._partition, next_offset, record)
