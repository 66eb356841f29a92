"""What a topic's settings ask of a client's batch before it is stored."""

from itertools import islice

import trio

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.batch import NO_TIMESTAMP, BatchHeader, read_header, set_max_timestamp
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, BadRecords, ErrorCode
from kafkalite.protocol.records import MAX_EXPANDED_SIZE, read_records, recompress
from kafkalite.protocol.validation import validate_batch

# A batch that expands to more than this is checked in a thread, so that others are still served.
_INLINE_EXPANSION_BYTES = 4 * 1024 * 1024


def admit(
    batch: memoryview, settings: Settings, now_ms: int
) -> tuple[memoryview, BatchHeader] | None:
    """The batch as it is to be stored. Raises `ApiError` if it is not to be.

    None if it expands too far to be checked here, and needs `admit_large`.
    """
    _check_size(batch, settings)
    try:
        admitted = _prepare(batch, settings, now_ms, _INLINE_EXPANSION_BYTES)
    except ApiError as error:
        if error.code != ErrorCode.MESSAGE_TOO_LARGE:
            raise
        return None
    if admitted[0] is not batch:
        _check_size(admitted[0], settings)
    return admitted


async def admit_large(
    batch: memoryview, settings: Settings, now_ms: int, large_expansions: trio.Semaphore
) -> tuple[memoryview, BatchHeader]:
    """A small batch can expand a thousandfold, so these go one at a time."""
    async with large_expansions:
        admitted = await trio.to_thread.run_sync(
            _prepare, batch, settings, now_ms, MAX_EXPANDED_SIZE
        )
    _check_size(admitted[0], settings)
    return admitted


def _check_size(batch: memoryview, settings: Settings) -> None:
    if len(batch) > (limit := settings[config_keys.MAX_MESSAGE_BYTES]):
        raise ApiError(
            ErrorCode.MESSAGE_TOO_LARGE,
            f"The batch has {len(batch)} bytes, and the topic's max.message.bytes is {limit}.",
        )
    if len(batch) > (limit := settings[config_keys.SEGMENT_BYTES]):
        raise ApiError(
            ErrorCode.RECORD_LIST_TOO_LARGE,
            f"The batch has {len(batch)} bytes, and the topic's segment.bytes is {limit}.",
        )


def _prepare(
    batch: memoryview, settings: Settings, now_ms: int, expand_limit: int
) -> tuple[memoryview, BatchHeader]:
    is_compacted = "compact" in settings[config_keys.CLEANUP_POLICY]
    header = validate_batch(batch, require_keys=is_compacted, expand_limit=expand_limit)
    if (name := settings[config_keys.COMPRESSION_TYPE]) != "producer":
        codec = Compression.NONE if name == "uncompressed" else Compression[name.upper()]
        if codec != header.compression:
            batch = memoryview(recompress(batch, codec))
            header = read_header(batch)
    if settings[config_keys.TIMESTAMP_TYPE] == "LogAppendTime":
        set_max_timestamp(batch, now_ms, log_append_time=True)
        return batch, read_header(batch)
    _check_timestamps(batch, settings, now_ms)
    return batch, header


def _check_timestamps(batch: memoryview, settings: Settings, now_ms: int) -> None:
    either = settings[config_keys.TIMESTAMP_DIFFERENCE_MAX_MS]
    before = settings[config_keys.TIMESTAMP_BEFORE_MAX_MS]
    after = settings[config_keys.TIMESTAMP_AFTER_MAX_MS]
    if either == before == after == MAX_LONG:
        return
    earliest = now_ms - (either if before == MAX_LONG else before)
    latest = now_ms + (either if after == MAX_LONG else after)
    outside = (
        (index, record.timestamp)
        for index, record in enumerate(read_records(batch))
        if record.timestamp != NO_TIMESTAMP and not earliest <= record.timestamp <= latest
    )
    if faults := [
        (index, f"The timestamp {at} is outside the topic's range, {max(earliest, 0)} to {latest}.")
        for index, at in islice(outside, BadRecords.MAX_NAMED)
    ]:
        raise BadRecords(ErrorCode.INVALID_TIMESTAMP, faults, len(faults) + sum(1 for _ in outside))
