"""Going through a stored batch's records, and leaving some out, a slice at a time.

`read_records` does neither in slices, and decodes values and headers, which are only copied here.
It describes the layout of a record.
"""

from collections.abc import Iterator
from functools import partial

from kafkalite.broker.log.slices import BYTES_PER_WORK, Slices
from kafkalite.protocol.batch import (
    COMPRESSION_MASK,
    DELETE_HORIZON,
    HEADER,
    MIN_LENGTH,
    NO_TIMESTAMP,
    BatchHeader,
    update_crc,
)
from kafkalite.protocol.compression import compress
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import NULL_LENGTH, expand_records
from kafkalite.protocol.varint import encode_signed, read_signed

MAX_TIME_MS = 2**62 - 1  # the difference between any two times in a batch must fit in 64 bits

_STEP_RECORDS = 50
_STEP_BYTES = 64 * 1024
# A codec cannot be stopped halfway, but it lets go of the GIL, so more than this goes to a thread.
_CODEC_BYTES = 64 * 1024
_CODEC_BYTES_PER_WORK = 256

# A record's key, whether its value is null, and its timestamp's delta. Then three positions: its
# start, what follows that delta, and its end.
Outline = tuple[bytes | None, bool, int, int, int, int]


async def expand(header: BatchHeader, batch: Buffer, slices: Slices) -> bytes:
    if not header.compression:
        return expand_records(batch, header, header.size)
    try:
        data = expand_records(batch, header, _CODEC_BYTES)
    except ApiError as error:
        if error.code != ErrorCode.MESSAGE_TOO_LARGE:
            raise
        return await slices.in_thread(partial(expand_records, batch, header))
    await slices.spend(len(data) // _CODEC_BYTES_PER_WORK)
    return data


def outline(data: bytes, count: int) -> Iterator[tuple[list[Outline], int]]:
    """The expanded records in small steps, each with the work that it took."""
    end = 0
    while count:
        step: list[Outline] = []
        step_start = end
        while len(step) < min(count, _STEP_RECORDS) and end - step_start < _STEP_BYTES:
            start = end
            length, at = read_signed(data, start)
            end = at + length
            delta, rest = read_signed(data, at + 1, 64)
            _, at = read_signed(data, rest)
            key_length, at = read_signed(data, at)
            key = None
            if key_length >= 0:
                key, at = data[at : at + key_length], at + key_length
            step.append((key, data[at] == NULL_LENGTH, delta, start, rest, end))
        count -= len(step)
        yield step, len(step) + (end - step_start) // BYTES_PER_WORK


async def rewrite(
    header: BatchHeader, batch: Buffer, keep: Buffer, delete_horizon: int | None, slices: Slices
) -> bytearray:
    """The batch with only those records whose byte in `keep` is not zero.

    It spans the same offsets, since a producer's sequence numbers are reckoned from them.
    """
    data, wanted = await expand(header, batch, slices), iter(keep)
    old_base = header.base_timestamp
    base = old_base if delete_horizon is None else delete_horizon
    kept, count, newest = bytearray(), 0, NO_TIMESTAMP
    for step, work in outline(data, header.record_count):
        for (_, _, delta, start, rest, end), is_wanted in zip(step, wanted, strict=False):
            if not is_wanted:
                continue
            count, timestamp = count + 1, old_base + delta
            if base == old_base:
                kept += data[start:end]
            else:
                timestamp = max(-MAX_TIME_MS, min(timestamp, MAX_TIME_MS))
                body = b"\0" + encode_signed(timestamp - base) + data[rest:end]
                kept += encode_signed(len(body)) + body
            newest = max(newest, timestamp)
        await slices.spend(work * (1 if base == old_base else 2))
    payload: Buffer = kept
    if header.compression and len(kept) > _CODEC_BYTES:
        payload = await slices.in_thread(partial(compress, header.compression, kept))
    elif header.compression:
        payload = compress(header.compression, kept)
        await slices.spend(len(kept) // _CODEC_BYTES_PER_WORK)
    flag = 0 if delete_horizon is None else DELETE_HORIZON
    header = header._replace(
        attributes=header.attributes & ~DELETE_HORIZON | flag,
        base_timestamp=base,
        max_timestamp=header.max_timestamp if header.has_log_append_time else newest,
        record_count=count,
    )
    return _assemble(header, payload)


def without_records(header: BatchHeader) -> bytearray:
    attributes = header.attributes & ~(COMPRESSION_MASK | DELETE_HORIZON)
    empty = header._replace(attributes=attributes, base_timestamp=NO_TIMESTAMP, record_count=0)
    return _assemble(empty, b"")


def _assemble(header: BatchHeader, payload: Buffer) -> bytearray:
    batch = bytearray(HEADER.pack(*header._replace(length=MIN_LENGTH + len(payload))))
    batch += payload
    update_crc(batch)
    return batch
