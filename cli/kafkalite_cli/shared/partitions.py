"""Looking up partitions, so that one without a leader does not hold up the rest."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kafkalite.client import Admin, TopicInfo, TopicPartition


def leaders(topics: Iterable["TopicInfo"]) -> dict["TopicPartition", int | None]:
    from kafkalite.client import TopicPartition

    return {
        TopicPartition(topic.name, partition.partition): partition.leader
        for topic in topics
        for partition in topic.partitions
    }


async def end_offsets(
    admin: "Admin", partitions: Iterable["TopicPartition"]
) -> dict["TopicPartition", int]:
    """Leaves out partitions that are gone or have no leader."""
    known = leaders(await admin.describe_topics())
    return await admin.list_offsets(p for p in partitions if known.get(p) is not None)
