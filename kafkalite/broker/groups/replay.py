"""Rebuilding groups from a partition of `__consumer_offsets`."""

from kafkalite.broker.coordination.replay import read_table, restore_each
from kafkalite.broker.groups import records
from kafkalite.broker.groups.group import Group
from kafkalite.broker.groups.records import NO_TIME, Entry, OffsetEntry
from kafkalite.broker.log.log import Log
from kafkalite.broker.metadata.model import Cluster
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.records import Record


async def replay(log: Log, cluster: Cluster) -> dict[str, Group]:
    groups: dict[str, Group] = {}

    def decode(record: Record) -> tuple[Group, Entry]:
        entry = records.decode(record)
        if not (group := groups.get(entry.group_id)):
            group = groups[entry.group_id] = Group(entry.group_id, NO_TIME)
        # An offset that Kafka wrote has no topic id, so the name is all that there is to go by.
        if isinstance(entry, OffsetEntry) and entry.topic_id == NO_ID:
            topic = cluster.topics.get(entry.key[0])
            entry = entry._replace(topic_id=topic.id if topic else NO_ID)
        return group, entry

    def restore(record: Record) -> None:
        group, entry = decode(record)
        if isinstance(entry, OffsetEntry):
            group.committed(entry)
        elif entry.value:
            group.restore(entry.value)

    def restore_provisional(item: tuple[int, bytes, Record]) -> None:
        group, entry = decode(item[2])
        if isinstance(entry, OffsetEntry):
            group.provisional.add(item[0], entry.key, entry)

    table = await read_table(log, records.canonical_key)
    await restore_each(log, table.latest.values(), restore)
    await restore_each(log, table.provisional.live(), restore_provisional)
    return groups
