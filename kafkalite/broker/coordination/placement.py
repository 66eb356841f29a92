"""Which partition of an internal topic holds an id. Its leader is that id's coordinator."""

import struct
from functools import lru_cache

from kafkalite.broker.metadata.model import NO_LEADER, Cluster, PartitionKey


def partition_for(cluster: Cluster, topic_name: str, id_: str) -> PartitionKey | None:
    """By the topic's partition count, not the setting, which may have changed (KAFKA-2336)."""
    topic = cluster.topics.get(topic_name)
    return (topic_name, java_hash(id_) % len(topic.partitions)) if topic else None


def coordinator_of(cluster: Cluster, topic_name: str, id_: str) -> int:
    key = partition_for(cluster, topic_name, id_)
    state = cluster.partition(key) if key else None
    return state.leader if state else NO_LEADER


@lru_cache(maxsize=512)  # every request of a group or a transaction needs it
def java_hash(text: str) -> int:
    """The magnitude of Java's `String.hashCode`, or 0 where that does not fit in an int."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", text.encode("utf-16-be")):
        code = (code * 31 + unit) & 0xFFFF_FFFF
    return min(code, 2**32 - code) % 2**31
