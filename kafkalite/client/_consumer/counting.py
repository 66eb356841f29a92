"""How many records lie in ranges of offsets, where markers and aborted records take some too.

Only reading can tell. That matters where few offsets are left, since a reader that has had every
record must not seem to be behind, so only short ranges are read.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

import trio

from kafkalite.client._consumer.reading import AsyncReadIterator, ReadContext, Reading, as_batches
from kafkalite.client._errors import KafkaError
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import as_partition, require_int

_MAX_OFFSETS = 1000
_MAX_BYTES = 16 * 1024 * 1024
_TIMEOUT = 3.0


async def count_records(
    context: ReadContext, ranges: Mapping[TopicPartition, tuple[int, int]]
) -> dict[TopicPartition, int]:
    """An offset that was not read, for whatever reason, counts as a record."""
    ranges = {as_partition(partition): bounds for partition, bounds in ranges.items()}
    for start, stop in ranges.values():
        require_int("start", start)
        require_int("stop", stop)
    counts = {partition: max(stop - start, 0) for partition, (start, stop) in ranges.items()}
    short = {p: ranges[p] for p, count in counts.items() if 0 < count <= _MAX_OFFSETS}
    if not short:
        return counts
    reached, size = {partition: start for partition, (start, _) in short.items()}, 0
    # A committed read would wait for open transactions.
    reading = Reading(replace(context, decoders=(None, None), read_committed=False), short)
    with trio.move_on_after(_TIMEOUT), contextlib.suppress(KafkaError):
        async for batch in AsyncReadIterator(reading, reading.fill, as_batches):
            is_hidden = context.read_committed and batch.state == "aborted"
            passed = batch.next_offset - reached[batch.partition]
            counts[batch.partition] -= passed - (0 if is_hidden else len(batch.records))
            reached[batch.partition] = batch.next_offset
            size += sum(len(record.value or b"") for record in batch.records)
            if size > _MAX_BYTES:
                break
    return counts
