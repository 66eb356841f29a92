"""Rebuilding groups from a partition of `__consumer_offsets`."""

from msgspec.structs import replace

from kafkalite.broker.coordination.replay import read_compacted, restore_each
from kafkalite.broker.groups import records
from kafkalite.broker.groups.classic.group import ClassicGroup
from kafkalite.broker.groups.classic.records import GroupEntry
from kafkalite.broker.groups.consumer import storing
from kafkalite.broker.groups.consumer.group import ConsumerGroup
from kafkalite.broker.groups.offsets.records import OffsetEntry, canonical_key
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.groups.records import Entry
from kafkalite.broker.log.log import Log
from kafkalite.broker.metadata.model import Cluster
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.records import Record


async def replay(log: Log, cluster: Cluster) -> dict[str, AnyGroup]:
    groups: dict[str, AnyGroup] = {}

    def decode(record: Record) -> tuple[AnyGroup, Entry]:
        entry = records.decode(record)
        if not (group := groups.get(entry.group_id)):
            group = groups[entry.group_id] = ClassicGroup(entry.group_id)
        # An offset that Kafka wrote has no topic id, so the name is all that there is to go by.
        if isinstance(entry, OffsetEntry) and entry.topic_id == NO_ID:
            topic = cluster.topics.get(entry.key[0])
            entry = replace(entry, topic_id=topic.id if topic else NO_ID)
        return group, entry

    def restore(record: Record) -> None:
        group, entry = decode(record)
        if isinstance(entry, OffsetEntry):
            group.offsets.replicated(entry)
        elif not isinstance(entry, GroupEntry):
            if not isinstance(group, ConsumerGroup):
                group = groups[group.id] = ConsumerGroup(group.id, group.offsets)
            storing.restore(group, entry)
        elif entry.value and isinstance(group, ClassicGroup):
            group.restore(entry.value)

    def restore_transactional(item: tuple[int, bytes, Record]) -> None:
        group, entry = decode(item[2])
        if isinstance(entry, OffsetEntry):
            group.offsets.transactional.add(item[0], entry.key, entry)

    view = await read_compacted(log, canonical_key)
    await restore_each(log, view.latest.values(), restore)
    await restore_each(log, view.pending.live(), restore_transactional)
    return groups
