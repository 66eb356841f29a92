"""Asking ZooKeeper about the logs that a starting broker cannot tell to be its own."""

from kafkalite.broker.controller import reads
from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.metadata import znodes
from kafkalite.store.interface import Store


async def look_up_unlisted_logs(store: Store, directories: LogDirectories, broker_id: int) -> None:
    if not (names := directories.find_unlisted_topics()):
        return
    known, existing = directories.known_topics, await store.children(znodes.TOPICS)
    for topic in await reads.read_topics(store, sorted(names.intersection(existing))):
        for index, state in topic.partitions.items():
            known.ids[topic.name, index] = topic.id
            if broker_id in state.replicas:
                known.assigned.add((topic.name, index))
    deleted = await reads.read_deleted_topics(store)
    for topic_id, record in deleted.items():
        if broker_id in record.brokers:
            known.deleted[topic_id] = record.name
