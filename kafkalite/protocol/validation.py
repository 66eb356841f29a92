"""The checks that a leader makes, once, on a batch from a client.

Whatever passes is stored as it came and served to every consumer. A batch that they could not
parse would stop them all at its offset for good, so each record is walked here.
"""

from typing import TYPE_CHECKING

from kafkalite.protocol.batch import (
    CONTROL,
    HEADER_SIZE,
    LOG_APPEND_TIME,
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_POSITION,
    MIN_LENGTH,
    NO_PRODUCER_ID,
    NO_TIMESTAMP,
    BatchHeader,
    crc_of,
    read_header,
    set_max_timestamp,
)
from kafkalite.protocol.errors import ApiError, BadRecords, ErrorCode
from kafkalite.protocol.records import (
    LENGTH_BITS,
    MAX_EXPANDED_SIZE,
    NULL_LENGTH,
    expand_records,
    read_length,
)
from kafkalite.protocol.varint import read_signed, read_unsigned

if TYPE_CHECKING:
    from mypy_extensions import i64  # an int that the compiled form keeps in a register

# Each is an object to whoever reads the batch, and millions of them compress to almost nothing.
MAX_RECORDS = 1_000_000  # the most that librdkafka can be set to put in a batch
MAX_HEADERS = 1_000_000

_NEEDS_KEY = "Every record in a compacted topic needs a key."

# The bytes taken up by a key or value whose length fits in one byte, that byte included.
_SHORT_FIELD_SIZE = tuple(
    1 if byte == NULL_LENGTH else 1 + LENGTH_BITS[byte] for byte in range(128)
)


def validate_batch(
    batch: memoryview, *, require_keys: bool = False, expand_limit: int = MAX_EXPANDED_SIZE
) -> BatchHeader:
    """Check one partition's bytes in a Produce request. Raises ApiError if they must be refused.

    `batch` must be writable. Time lookups trust its max timestamp, which some clients leave out,
    so that is put right in place; the header returned is the corrected one.
    """
    header = _read_sole_header(batch)
    if header.crc != crc_of(batch):
        raise ApiError(ErrorCode.CORRUPT_MESSAGE, "The batch does not match its CRC.")
    _check_header(header)

    data = expand_records(batch, header, expand_limit)
    max_delta = _walk_records(data, header.record_count, require_keys)

    max_timestamp = max(header.base_timestamp + max_delta, NO_TIMESTAMP)
    if max_timestamp >= 2**63:
        raise ApiError(ErrorCode.INVALID_TIMESTAMP, "A record's timestamp overflows 64 bits.")
    # Only a broker may claim log-append time.
    if max_timestamp != header.max_timestamp or header.attributes & LOG_APPEND_TIME:
        set_max_timestamp(batch, max_timestamp, log_append_time=False)
        return read_header(batch)
    return header


def _invalid(message: str) -> ApiError:
    return ApiError(ErrorCode.INVALID_RECORD, message)


def _read_sole_header(batch: memoryview) -> BatchHeader:
    """Return the header, provided that the bytes are exactly one batch of the current format."""
    if len(batch) >= HEADER_SIZE:
        header = read_header(batch)
        if header.magic == MAGIC and LOG_OVERHEAD + header.length == len(batch):
            return header
    if len(batch) <= MAGIC_POSITION:
        raise _invalid("There is no record batch.")
    magic = batch[MAGIC_POSITION]
    if magic < MAGIC:
        raise ApiError(
            ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT,
            f"Message format {magic} is not supported; use a client for Kafka 0.11 or later.",
        )
    length = int.from_bytes(batch[8:LOG_OVERHEAD], signed=True)
    if magic > MAGIC or length < MIN_LENGTH:
        raise ApiError(
            ErrorCode.CORRUPT_MESSAGE, f"No batch has magic {magic} and length {length}."
        )
    if len(batch) < LOG_OVERHEAD + length:
        raise _invalid("The record batch is cut off.")
    raise _invalid("A request may hold only one record batch for each partition.")


def _check_header(header: BatchHeader) -> None:
    if header.base_offset != 0:
        raise _invalid(f"A new batch must start at offset 0, not {header.base_offset}.")
    if header.record_count < 1 or header.length == MIN_LENGTH:
        raise _invalid("The batch has no records.")
    if header.record_count != header.last_offset_delta + 1:
        raise _invalid(
            f"The batch has {header.record_count} records "
            f"but spans {header.last_offset_delta + 1} offsets."
        )
    if header.record_count > MAX_RECORDS:
        raise _invalid(f"A batch may not have over {MAX_RECORDS} records.")
    if header.attributes & CONTROL:
        raise _invalid("Only brokers may write control batches.")
    if header.producer_id > NO_PRODUCER_ID and header.base_sequence < 0:
        raise _invalid(f"The batch from producer {header.producer_id} has no sequence number.")


def _walk_records(data: bytes, count: int, require_keys: bool) -> int:
    """Check the structure of every record, and return the greatest timestamp delta.

    This is the broker's only per-record work. Hence the varints read in line, and the tables and
    multiplications in place of shifts and masks, which CPython has no fast path for.
    """
    length_bits, short_field_size = LENGTH_BITS, _SHORT_FIELD_SIZE
    max_delta = -(2**63)
    previous_time = -1
    header_allowance = MAX_HEADERS
    at: i64 = 0
    last_byte: i64
    byte: i64
    high: i64
    offset: i64
    expected_offset: i64
    keyless = 0
    faults: list[tuple[int, str]] = []
    try:
        for expected_offset in range(0, 2 * count, 2):  # zigzagged
            if (byte := data[at]) < 128:
                last_byte = at + length_bits[byte]
                at += 2  # here and below, past the attributes too
            elif (high := data[at + 1]) < 128:
                last_byte = at + (1 + length_bits[byte] + high * 64)
                at += 3
            else:
                length, at = read_length(data, at)
                last_byte = at + length - 1
                at += 1
            if data[at - 1] > 127:
                # The attributes are unused, but the Python clients read them as a varint.
                raise ValueError("its attributes have the top bit set")

            time: int = data[at]
            if time < 128:
                at += 1
            elif (high := data[at + 1]) < 128:
                time += high * 128 - 128
                at += 2
            else:
                time, at = read_unsigned(data, at, 64)
            if time != previous_time:  # neighbours mostly share a millisecond
                previous_time = time
                if (delta := (time >> 1) ^ -(time & 1)) > max_delta:
                    max_delta = delta

            if (offset := data[at]) < 128:
                at += 1
            elif (high := data[at + 1]) < 128:
                offset += high * 128 - 128
                at += 2
            else:
                offset, at = read_unsigned(data, at)
            if offset != expected_offset:
                raise ValueError("the offsets do not count up from 0")

            if (byte := data[at]) < 128:
                if require_keys and byte == NULL_LENGTH:
                    keyless += 1
                    if keyless <= BadRecords.MAX_NAMED:
                        faults.append((expected_offset // 2, _NEEDS_KEY))
                at += short_field_size[byte]
            else:
                at = _skip_field(data, at)

            if (byte := data[at]) < 128:
                at += short_field_size[byte]
            elif (high := data[at + 1]) < 128:
                at += 2 + length_bits[byte] + high * 64
            else:
                at = _skip_field(data, at)

            if data[at]:
                headers, at = read_signed(data, at)
                if not 0 <= headers <= header_allowance:
                    raise ValueError(f"a batch may have 0 to {MAX_HEADERS} headers in all")
                header_allowance -= headers
                at = _skip_headers(data, at, headers) - 1
            if at != last_byte:
                raise ValueError("its fields do not add up to its length")
            at += 1
    except IndexError:
        fault = "A record has a negative length, or runs past the batch's end."
        raise BadRecords(ErrorCode.INVALID_RECORD, [(expected_offset // 2, fault)]) from None
    except ValueError as error:
        fault = f"A record is malformed: {error}."
        raise BadRecords(ErrorCode.INVALID_RECORD, [(expected_offset // 2, fault)]) from None
    if at != len(data):
        raise _invalid("The last record does not end where the batch does.")
    if keyless:
        raise BadRecords(ErrorCode.INVALID_RECORD, faults, keyless)
    return max_delta


def _skip_field(data: bytes, position: "i64") -> "i64":
    length, position = read_length(data, position)
    return position + length


def _skip_headers(data: bytes, at: "i64", count: "i64") -> "i64":
    byte: i64
    for _ in range(count):
        # Unlike a header's value, its key may not be null.
        at = at + 1 + LENGTH_BITS[byte] if (byte := data[at]) < 128 else _skip_field(data, at)
        at = at + _SHORT_FIELD_SIZE[byte] if (byte := data[at]) < 128 else _skip_field(data, at)
    return at
