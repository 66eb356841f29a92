"""Which partition of `__consumer_offsets` holds a group. Its leader is the group's coordinator."""

import struct

from kafkalite.metadata.model import Cluster, PartitionKey
from kafkalite.metadata.topic_names import OFFSETS_TOPIC


def home_of(cluster: Cluster, group_id: str) -> PartitionKey | None:
    """By the topic's own count: the setting may have changed since it was made (KAFKA-2336)."""
    topic = cluster.topics.get(OFFSETS_TOPIC)
    return (OFFSETS_TOPIC, java_hash(group_id) % len(topic.partitions)) if topic else None


def java_hash(text: str) -> int:
    """The magnitude of Java's `String.hashCode`, or 0 where that does not fit in an int."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", text.encode("utf-16-be")):
        code = (code * 31 + unit) & 0xFFFF_FFFF
    return min(code, 2**32 - code) % 2**31
