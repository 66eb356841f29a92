"""Going through a stored batch's records, and leaving some out, a slice at a time.

`read_records` does neither in slices, and decodes values and headers, which are only copied here.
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
from kafkalite.protocol.outline import read_keys, read_places
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import expand_records
from kafkalite.protocol.varint import encode_signed

MAX_TIME_MS = 2**62 - 1  # the difference between any two times in a batch must fit in 64 bits

_STEP_RECORDS = 50
_KEYS_PER_WORK = 3
_STEP_BYTES = 64 * 1024
# A codec cannot be stopped halfway, but it lets go of the GIL, so more than this goes to a thread.
_CODEC_BYTES = 64 * 1024
_CODEC_BYTES_PER_WORK = 256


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


def keys_in(data: bytes, count: int) -> Iterator[tuple[list[bytes | None], list[int], int]]:
    """`read_keys` of the expanded records in small steps, each with the work that it took."""
    start = 0
    while count:
        most = min(count, _STEP_RECORDS * _KEYS_PER_WORK)
        keys, nulls, end = read_keys(data, start, most, start + _STEP_BYTES)
        yield keys, nulls, len(keys) // _KEYS_PER_WORK + (end - start) // BYTES_PER_WORK
        start, count = end, count - len(keys)


def _places_in(data: bytes, count: int) -> Iterator[tuple[list[tuple[int, int, int, int]], int]]:
    start = 0
    while count:
        places = read_places(data, start, min(count, _STEP_RECORDS), start + _STEP_BYTES)
        end = places[-1][-1]
        yield places, len(places) + (end - start) // BYTES_PER_WORK
        start, count = end, count - len(places)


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
    for step, work in _places_in(data, header.record_count):
        for (delta, start, rest, end), is_wanted in zip(step, wanted, strict=False):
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
