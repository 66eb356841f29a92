"""Reading and writing the records inside a batch.

A record is: its length, an unused attributes byte, its timestamp and offset as deltas from the
batch's, the key, the value, and a count of headers, each with a key and a value. The numbers are
signed varints. Keys and values follow their lengths, and a length of -1 means null.

Reading loops once for every record a client handles, so it deals with short varints in line:
a function call costs as much as the rest of a field.
"""

from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from kafkalite.protocol.batch import (
    COMPRESSION_MASK,
    CONTROL,
    DELETE_HORIZON,
    HEADER,
    HEADER_SIZE,
    LOG_OVERHEAD,
    MAGIC,
    MIN_LENGTH,
    NO_LEADER_EPOCH,
    NO_PRODUCER_EPOCH,
    NO_PRODUCER_ID,
    NO_SEQUENCE,
    NO_TIMESTAMP,
    TRANSACTIONAL,
    BatchHeader,
    read_header,
    update_crc,
)
from kafkalite.protocol.compression import Compression, compress, decompress
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.varint import encode_signed, read_signed

MAX_EXPANDED_SIZE = 128 * 1024 * 1024

Header: TypeAlias = tuple[str, bytes | None]


class Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header] = ()


class Source(NamedTuple):
    """A consumer's records also say where they are from. Making each twice would cost as much as
    decoding it, so they are made here: a topic, a partition, `Record`'s fields, a kind of time.
    """

    record_type: Callable[..., object]
    topic: str
    partition: int


# A varint's first byte, as the low six bits of a length. A negative length becomes one that no
# batch could hold, so that a single bounds check catches both faults.
LENGTH_BITS = tuple(2**40 if byte & 1 else (byte & 0x7F) >> 1 for byte in range(256))
NULL_LENGTH = 1  # -1, zigzagged


def expand_records(batch: Buffer, header: BatchHeader, limit: int = MAX_EXPANDED_SIZE) -> bytes:
    """Return what follows the header, decompressed."""
    payload = memoryview(batch)[HEADER_SIZE : header.size]
    if codec := header.attributes & COMPRESSION_MASK:
        return decompress(codec, payload, limit)
    return bytes(payload)


def read_length(data: bytes, position: int) -> tuple[int, int]:
    length, position = read_signed(data, position)
    if length < 0:
        raise ValueError("a length is negative")
    return length, position


def read_records(batch: Buffer) -> list[Record]:
    """Decode one whole batch, or raise ApiError. The CRC is left to `is_intact`."""
    return read_records_from(batch, None)


def read_records_from(batch: Buffer, source: Source | None) -> list[Any]:
    header = read_header(batch)
    if header.magic != MAGIC:
        raise ApiError(ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT)
    try:
        return _read_records(expand_records(batch, header), header, source)
    except (IndexError, ValueError) as error:
        raise ApiError(ErrorCode.INVALID_RECORD, "A record in the batch is malformed.") from error


def _read_records(data: bytes, header: BatchHeader, source: Source | None) -> list[Any]:
    records: list[Any] = []
    new, length_bits = tuple.__new__, LENGTH_BITS
    make, topic, partition = source or Source(Record, "", -1)
    base_offset, base_timestamp = header.base_offset, header.base_timestamp
    is_append_time = header.has_log_append_time
    time_kind = "LogAppendTime" if is_append_time else "CreateTime"
    # As an object, it is shared by the records of one millisecond even in the compiled form.
    timestamp: object = header.max_timestamp
    previous_delta = 2**64
    key: bytes | None
    value: bytes | None
    at = 0
    for _ in range(header.record_count):
        if (byte := data[at]) < 128:
            end = at + 1 + length_bits[byte]
            at += 2  # here and below, past the attributes too
        elif (high := data[at + 1]) < 128:
            end = at + 2 + length_bits[byte] + high * 64
            at += 3
        elif (top := data[at + 2]) < 128:
            end = at + 3 + length_bits[byte] + (high - 128) * 64 + top * 8192
            at += 4
        else:
            length, at = read_length(data, at)
            end = at + length
            at += 1

        if (byte := data[at]) < 128:
            at += 1
            delta = (byte >> 1) ^ -(byte & 1) if byte else 0
        elif (high := data[at + 1]) < 128:
            at += 2
            delta = ((byte >> 1) - 64 + high * 64) ^ -(byte & 1)
        else:
            delta, at = read_signed(data, at, 64)
        if delta != previous_delta and not is_append_time:
            timestamp, previous_delta = base_timestamp + delta, delta

        if (byte := data[at]) < 128:
            at += 1
            delta = length_bits[byte]
        elif (high := data[at + 1]) < 128:
            at += 2
            delta = length_bits[byte] + high * 64
        else:
            delta, at = read_length(data, at)

        if (byte := data[at]) == NULL_LENGTH:
            key = None
            at += 1
        elif byte < 128:
            start = at + 1
            at = start + length_bits[byte]
            key = data[start:at]
        else:
            key, at = _read_bytes(data, at)

        if (byte := data[at]) == NULL_LENGTH:
            value = None
            at += 1
        elif byte < 128:
            start = at + 1
            at = start + length_bits[byte]
            value = data[start:at]
        elif (high := data[at + 1]) < 128:
            start = at + 2
            at = start + length_bits[byte] + high * 64
            value = data[start:at]
        elif (top := data[at + 2]) < 128:
            start = at + 3
            at = start + length_bits[byte] + (high - 128) * 64 + top * 8192
            value = data[start:at]
        else:
            value, at = _read_bytes(data, at)

        if data[at]:
            headers, at = _read_headers(data, at)
        else:
            headers = ()
            at += 1

        if at != end or delta >= 2**31:
            raise ValueError("a record's length or offset is wrong")
        offset = base_offset + delta
        if source is None:  # a named tuple's own constructor is Python, and doubles the cost
            record: object = new(Record, (offset, timestamp, key, value, headers))
        else:
            record = make(topic, partition, offset, timestamp, key, value, headers, time_kind)
        records.append(record)
    if at != len(data):
        raise ValueError("the records do not end where the batch does")
    return records


def _read_bytes(data: bytes, position: int) -> tuple[bytes | None, int]:
    if data[position] == NULL_LENGTH:
        return None, position + 1
    length, start = read_length(data, position)
    return data[start : start + length], start + length


def _read_headers(data: bytes, position: int) -> tuple[tuple[Header, ...], int]:
    count, position = read_length(data, position)
    headers = []
    for _ in range(count):
        length, start = read_length(data, position)
        # Brokers accept any bytes as a key, and compaction must write back the same ones.
        key = data[start : start + length].decode("utf-8", "surrogateescape")
        value, position = _read_bytes(data, start + length)
        headers.append((key, value))
    return tuple(headers), position


_MAX_PIECES: Final = 600  # Joining costs far more once they have left the processor's cache.
_REMEMBERED: Final = 16384
_VARINTS: Final = [b""] * (2 * _REMEMBERED)  # by value, so the negative ones are at the end


def _varint(value: int) -> bytes:
    """The small ones recur in every batch, and are encoded once."""
    if not -_REMEMBERED <= value < _REMEMBERED:
        return encode_signed(value)
    encoded = _VARINTS[value]
    if len(encoded) == 0:
        encoded = _VARINTS[value] = encode_signed(value)
    return encoded


class BatchBuilder:
    """Encodes records as they arrive, and makes a batch of them on demand.

    `size` is the size of that batch before compression.
    """

    __slots__ = (
        "_base_timestamp",
        "_compression",
        "_ending",
        "_headers",
        "_joined",
        "_max_timestamp",
        "_next_offset_delta",
        "_pieces",
        "_size_limit",
        "record_count",
        "size",
    )

    def __init__(
        self, compression: Compression = Compression.NONE, size_limit: int = 2**31 - 1
    ) -> None:
        self.record_count = 0
        self.size = HEADER_SIZE
        self._compression = compression
        self._size_limit = size_limit
        self._joined: list[bytes] = []
        self._pieces: list[bytes] = []  # which come after those
        self._headers: Sequence[Header] = ()  # the last that were a tuple, and their bytes
        self._ending = b"\0"
        self._next_offset_delta = 0
        self._base_timestamp: int | None = None
        self._max_timestamp = NO_TIMESTAMP

    def append(
        self,
        timestamp: int,
        key: bytes | None,
        value: bytes | None,
        headers: Sequence[Header] = (),
    ) -> bool:
        """Add a record, or return False if it would pass the size limit. The first always fits."""
        if len(self._pieces) >= _MAX_PIECES:
            joined = b"".join(self._pieces)
            self._joined += (joined,)  # with no call, at which a signal handler could run
            self._pieces = []
        base_timestamp = self._base_timestamp
        if base_timestamp is None:
            base_timestamp = self._base_timestamp = timestamp
        time = _varint(timestamp - base_timestamp)
        offset = _varint(self._next_offset_delta)
        key_length = b"\1" if key is None else _varint(len(key))
        value_length = b"\1" if value is None else _varint(len(value))
        key = b"" if key is None else key
        value = b"" if value is None else value
        ending = self._encode_once(headers) if headers else b"\0"
        body_size = 1 + len(time) + len(offset) + len(key_length) + len(key)
        body_size += len(value_length) + len(value) + len(ending)
        length = _varint(body_size)
        size = self.size + len(length) + body_size
        if size > self._size_limit and self.record_count:
            return False
        self._pieces += length, b"\0", time, offset, key_length, key, value_length, value, ending
        self.size = size
        self.record_count += 1
        self._next_offset_delta += 1
        if timestamp > self._max_timestamp:
            self._max_timestamp = timestamp
        return True

    def _encode_once(self, headers: Sequence[Header]) -> bytes:
        if headers is self._headers:
            return self._ending
        ending = _encode_headers(headers)
        if type(headers) is tuple:
            self._headers, self._ending = headers, ending
        return ending

    def seal(self) -> None:
        """Take no more records, even one that a signal handler has caught inside `append`."""
        self._size_limit = 0

    def build(
        self,
        *,
        producer_id: int = NO_PRODUCER_ID,
        producer_epoch: int = NO_PRODUCER_EPOCH,
        base_sequence: int = NO_SEQUENCE,
        is_transactional: bool = False,
    ) -> bytearray:
        """Return the batch. A producer that has been given a new epoch may call this again."""
        flags = TRANSACTIONAL if is_transactional else 0
        return self._build(0, NO_LEADER_EPOCH, flags, producer_id, producer_epoch, base_sequence)

    def _build(self, base_offset: int, leader_epoch: int, flags: int, *producer: int) -> bytearray:
        pieces = self._joined + self._pieces
        if self._compression and pieces:
            flags |= self._compression
            pieces = [compress(self._compression, b"".join(pieces))]
        batch = bytearray().join([bytes(HEADER_SIZE), *pieces])
        HEADER.pack_into(
            batch,
            0,
            base_offset,
            len(batch) - LOG_OVERHEAD,
            leader_epoch,
            MAGIC,
            0,
            flags,
            self._next_offset_delta - 1,
            NO_TIMESTAMP if self._base_timestamp is None else self._base_timestamp,
            self._max_timestamp,
            *producer,
            self.record_count,
        )
        update_crc(batch)
        return batch


def _encode_headers(headers: Sequence[Header]) -> bytes:
    pieces = [_varint(len(headers))]
    for name, value in headers:
        key = name.encode("utf-8", "surrogateescape")
        pieces += _varint(len(key)), key, _varint(-1 if value is None else len(value)), value or b""
    return b"".join(pieces)


def build_batch(
    records: Sequence[Record],
    compression: Compression = Compression.NONE,
    *,
    producer_id: int = NO_PRODUCER_ID,
    producer_epoch: int = NO_PRODUCER_EPOCH,
    base_sequence: int = NO_SEQUENCE,
    is_transactional: bool = False,
    is_control: bool = False,
    leader_epoch: int = NO_LEADER_EPOCH,
    base_offset: int | None = None,
    last_offset: int | None = None,
    delete_horizon: int | None = None,
) -> bytearray:
    """Make a batch in which each record keeps its offset. Offsets must rise, but may skip.

    The batch spans its first to its last record, unless `base_offset` and `last_offset` say
    otherwise. Compaction gives both, since a producer's sequence numbers are reckoned from them;
    with both, there may be no records at all.
    """
    if not records and (base_offset is None or last_offset is None):
        raise ValueError("an empty batch needs a base_offset and a last_offset")
    base_offset = records[0].offset if base_offset is None else base_offset
    last_offset = records[-1].offset if last_offset is None else last_offset

    builder = BatchBuilder(compression)
    builder._base_timestamp = delete_horizon
    for offset, timestamp, key, value, headers in records:
        if not base_offset + builder._next_offset_delta <= offset <= last_offset:
            raise ValueError(f"offset {offset} is out of order, or outside the batch")
        builder._next_offset_delta = offset - base_offset
        if not builder.append(timestamp, key, value, headers):
            raise ValueError("the records are too large for one batch")
    builder._next_offset_delta = last_offset - base_offset + 1

    flags = (
        (TRANSACTIONAL if is_transactional else 0)
        | (CONTROL if is_control else 0)
        | (0 if delete_horizon is None else DELETE_HORIZON)
    )
    return builder._build(
        base_offset, leader_epoch, flags, producer_id, producer_epoch, base_sequence
    )


def recompress(batch: Buffer, compression: Compression) -> bytearray:
    """The same batch under another codec. The records themselves are not decoded."""
    header = read_header(batch)
    payload = expand_records(batch, header)
    if compression != Compression.NONE:
        payload = compress(compression, payload)
    header = header._replace(
        length=MIN_LENGTH + len(payload),
        attributes=header.attributes & ~COMPRESSION_MASK | compression,
    )
    result = bytearray(HEADER.pack(*header)) + payload
    update_crc(result)
    return result
