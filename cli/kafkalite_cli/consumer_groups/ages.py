"""--times: how long a group's next record has waited, and how long ago the group committed.

No request asks for either, so both are read from the logs. The consumer must have
`read_committed=False`, or a hung transaction would hide the very lag that it causes.
"""

import time
from collections.abc import Collection, Mapping

from kafkalite.broker.coordination.placement import java_hash
from kafkalite.broker.groups.offsets.records import decode_offset
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import Consumer, TopicPartition
from kafkalite.protocol.records import Record

Offsets = Mapping[TopicPartition, int]
Ages = dict[TopicPartition, float | None]  # in seconds, or None for a record with no timestamp

_COMMIT_KEYS = b"\0\0", b"\0\1"  # how their versions begin them


async def of_next_records(
    consumer: Consumer[bytes, bytes], committed: Offsets, starts: Offsets, ends: Offsets
) -> Ages:
    """0 where nothing is waiting."""
    ages: Ages = dict.fromkeys(committed.keys() & ends.keys(), 0.0)
    unread = {p: start for p in ages if (start := max(committed[p], starts[p])) < ends[p]}
    width = 1
    while unread:  # The next offsets may be markers, aborted records or gaps.
        ranges = {p: (start, min(start + width, ends[p])) for p, start in unread.items()}
        async for batch in consumer.read_batches(ranges):
            if batch.records and batch.state != "aborted" and batch.partition in unread:
                ages[batch.partition] = _since(batch.records[0].timestamp)
                del unread[batch.partition]
        unread = {p: stop for p in unread if (stop := ranges[p][1]) < ends[p]}
        width *= 8
    return ages


async def of_commits(consumer: Consumer[bytes, bytes], groups: Collection[str]) -> dict[str, Ages]:
    partitions = await consumer.partitions(OFFSETS_TOPIC)
    latest = {}
    theirs = {partitions[java_hash(group) % len(partitions)] for group in groups}
    async for batch in consumer.read_batches(theirs):
        for record in batch.records if batch.state not in ("aborted", "open") else ():
            if record.key and record.key.startswith(_COMMIT_KEYS):
                latest[record.key] = record
    ages: dict[str, Ages] = {group: {} for group in groups}
    for record in latest.values():
        entry = decode_offset(Record(record.offset, record.timestamp, record.key, record.value))
        if entry.value and entry.group_id in ages:
            ages[entry.group_id][TopicPartition(*entry.key)] = _since(entry.value.commit_timestamp)
    return ages


def _since(timestamp_ms: int) -> float | None:
    return round(max(time.time() - timestamp_ms / 1000, 0.0), 1) if timestamp_ms >= 0 else None
