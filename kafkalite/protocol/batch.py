"""The header of a version 2 record batch: all that a broker needs to store and serve the batch.

The CRC covers everything from `attributes` onwards. The base offset and the leader epoch come
before it, so a leader can fill them in without reading the batch again.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import google_crc32c

from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Buffer

HEADER = struct.Struct(">qiibIhiqqqhii")
HEADER_SIZE = HEADER.size
LOG_OVERHEAD = 12  # the base offset and the length, which the length does not count
MIN_LENGTH = HEADER_SIZE - LOG_OVERHEAD
MAGIC = 2
MAGIC_POSITION = 16  # the same in every version of the format

NO_TIMESTAMP = -1
NO_LEADER_EPOCH = -1
NO_PRODUCER_ID = -1
NO_PRODUCER_EPOCH = -1
NO_SEQUENCE = -1

# The bits of `attributes`.
COMPRESSION_MASK = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20
DELETE_HORIZON = 0x40

_LENGTH_POSITION = 8
_LEADER_EPOCH_POSITION = 12
_CRC_POSITION = 17
_ATTRIBUTES_POSITION = 21
_MAX_TIMESTAMP_POSITION = 35

_INT32 = struct.Struct(">i")
_UINT32 = struct.Struct(">I")
_INT64 = struct.Struct(">q")
_UP_TO_LAST_OFFSET = struct.Struct(">qiibI2xi")


class BatchHeader(NamedTuple):
    base_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    base_timestamp: int
    max_timestamp: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    record_count: int

    @property
    def size(self) -> int:
        """The bytes in the whole batch, header included."""
        return self.length + LOG_OVERHEAD

    @property
    def last_offset(self) -> int:
        return self.base_offset + self.last_offset_delta

    @property
    def next_offset(self) -> int:
        return self.base_offset + self.last_offset_delta + 1

    @property
    def last_sequence(self) -> int:
        if self.base_sequence == NO_SEQUENCE:
            return NO_SEQUENCE
        return (self.base_sequence + self.last_offset_delta) % 2**31

    @property
    def compression(self) -> Compression:
        return Compression.from_wire(self.attributes & COMPRESSION_MASK)

    @property
    def is_transactional(self) -> bool:
        return bool(self.attributes & TRANSACTIONAL)

    @property
    def is_control(self) -> bool:
        return bool(self.attributes & CONTROL)

    @property
    def has_log_append_time(self) -> bool:
        """Whether `max_timestamp` is the broker's clock, and stands for every record's time."""
        return bool(self.attributes & LOG_APPEND_TIME)

    @property
    def has_delete_horizon(self) -> bool:
        """Whether `base_timestamp` is the time at which compaction may drop the tombstones."""
        return bool(self.attributes & DELETE_HORIZON)


def read_header(buffer: Buffer, position: int = 0) -> BatchHeader:
    """Unpack a header without judging it. Too few bytes raise ApiError CORRUPT_MESSAGE."""
    try:
        # Skips the named tuple's own constructor, which is Python and doubles the cost.
        return tuple.__new__(BatchHeader, HEADER.unpack_from(buffer, position))
    except struct.error:
        raise ApiError(ErrorCode.CORRUPT_MESSAGE, "The batch's header is cut off.") from None


def is_intact(buffer: Buffer, header: BatchHeader, position: int = 0) -> bool:
    """Whether all of the batch at `position` is there, just as it was written."""
    end = position + LOG_OVERHEAD + header.length
    return (
        header.magic == MAGIC
        and header.length >= MIN_LENGTH
        and end <= len(buffer)
        and header.crc == crc_of(memoryview(buffer)[position:end])
    )


def intact_run(data: memoryview, position: int, limit: int) -> tuple[int, int]:
    """Pass over intact batches for as long as they have one leader epoch and leave no gap.

    Returns where the last of them begins and ends, which is by `limit`. This is all the work that
    a batch costs when it is read from a disk, so no header is made.
    """
    unpack, crc32c = _UP_TO_LAST_OFFSET.unpack_from, google_crc32c.value
    last, last_header = position, limit - HEADER_SIZE
    if position <= last_header:
        next_offset, _, first_epoch, _, _, _ = unpack(data, position)
    while position <= last_header:
        offset, length, epoch, magic, crc, last_offset_delta = unpack(data, position)
        end = position + LOG_OVERHEAD + length
        if (
            offset != next_offset
            or epoch != first_epoch
            or magic != MAGIC
            or length < MIN_LENGTH
            or end > limit
            or crc != crc32c(data[position + _ATTRIBUTES_POSITION : end])
        ):
            break
        last, position, next_offset = position, end, offset + last_offset_delta + 1
    return last, position


def split_batches(buffer: Buffer) -> Iterator[tuple[BatchHeader, memoryview]]:
    """Yield each whole batch, uncopied and unchecked. A fetch may end partway through one."""
    view = memoryview(buffer)
    position = 0
    while position + LOG_OVERHEAD <= len(view):
        (length,) = _INT32.unpack_from(view, position + _LENGTH_POSITION)
        if length < MIN_LENGTH:
            raise ApiError(
                ErrorCode.CORRUPT_MESSAGE, f"A batch's length is {length}, too small for a header."
            )
        end = position + LOG_OVERHEAD + length
        if end > len(view):
            return
        yield read_header(view, position), view[position:end]
        position = end


def stamp(batch: bytearray | memoryview, base_offset: int, leader_epoch: int) -> None:
    """Give a batch its place in the log."""
    _INT64.pack_into(batch, 0, base_offset)
    _INT32.pack_into(batch, _LEADER_EPOCH_POSITION, leader_epoch)


def set_max_timestamp(
    batch: bytearray | memoryview, timestamp: int, *, log_append_time: bool
) -> None:
    flags_position = _ATTRIBUTES_POSITION + 1  # the low byte of the two
    if log_append_time:
        batch[flags_position] |= LOG_APPEND_TIME
    else:
        batch[flags_position] &= ~LOG_APPEND_TIME
    _INT64.pack_into(batch, _MAX_TIMESTAMP_POSITION, timestamp)
    update_crc(batch)


def update_crc(batch: bytearray | memoryview) -> None:
    _UINT32.pack_into(batch, _CRC_POSITION, crc_of(memoryview(batch)))


def crc_of(batch: memoryview) -> int:
    """What the CRC of exactly one whole batch should be."""
    crc: int = google_crc32c.value(batch[_ATTRIBUTES_POSITION:])
    return crc
