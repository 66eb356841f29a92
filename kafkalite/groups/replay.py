"""Rebuilding groups from a partition of `__consumer_offsets`, without holding the broker up."""

import logging

import trio

from kafkalite.groups import records
from kafkalite.groups.group import Group
from kafkalite.groups.records import NO_TIME, Entry, OffsetEntry
from kafkalite.log.log import Log
from kafkalite.metadata.model import Cluster
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.records import Record, read_records

logger = logging.getLogger(__name__)

# About a millisecond's work. A count, because a slice cut by the clock would not replay exactly.
SLICE_RECORDS = 200


async def replay(log: Log, cluster: Cluster) -> dict[str, Group]:
    """Raises `OSError` or `ApiError` if the log is damaged. It must not change meanwhile, except
    by compaction.
    """
    # Most records are overwritten by later ones, so only the last of each key is decoded.
    latest: dict[bytes, Record] = {}
    offset = log.start_offset
    while offset < log.end_offset:
        offset = _read_slice(log, offset, latest)
        await trio.lowlevel.checkpoint()

    groups: dict[str, Group] = {}
    unreadable = 0
    for count, record in enumerate(latest.values(), 1):
        try:
            _restore(groups, records.decode(record), cluster)
        except MalformedMessage:
            unreadable += 1
        if not count % SLICE_RECORDS:
            await trio.lowlevel.checkpoint()
    if unreadable:
        logger.warning("Skipped %d records of an unknown kind in %s", unreadable, log.directory)
    return groups


def _read_slice(log: Log, offset: int, latest: dict[bytes, Record]) -> int:
    """Returns where to go on. The cleaner may replace segments between slices."""
    work = 0
    for header, batch in log.batches(offset):
        # Offsets that were sent in a transaction count only with it, and none is ever finished.
        for record in () if header.is_transactional else read_records(batch):
            key = records.canonical_key(record.key or b"")
            if record.value is None:
                latest.pop(key, None)
            else:
                latest[key] = record
        work += header.record_count + 1
        if work >= SLICE_RECORDS:
            return header.next_offset
    return log.end_offset


def _restore(groups: dict[str, Group], entry: Entry, cluster: Cluster) -> None:
    if not (group := groups.get(entry.group_id)):
        group = groups[entry.group_id] = Group(entry.group_id, NO_TIME)
    if isinstance(entry, OffsetEntry):
        # An offset that Kafka wrote has no topic id, so the name is all that there is to go by.
        if entry.topic_id == NO_ID and (topic := cluster.topics.get(entry.key[0])):
            entry = entry._replace(topic_id=topic.id)
        group.committed(entry)
    elif entry.value:
        group.restore(entry.value)
