"""Looking up leaders and live brokers first, so that one that is down does not hold up the rest."""

from collections.abc import Iterable

from kafkalite import client
from kafkalite.client import BrokerError, TopicPartition


def leaders(topics: Iterable["client.TopicInfo"]) -> dict[TopicPartition, int | None]:
    return {
        TopicPartition(topic.name, partition.partition): partition.leader
        for topic in topics
        for partition in topic.partitions
    }


async def leaderless(admin: "client.Admin", topic: str) -> list[TopicPartition]:
    """Empty if the topic does not exist, or the user may not describe it."""
    try:
        known = leaders(await admin.describe_topics(topic))
    except BrokerError as error:
        if error.code not in ("UNKNOWN_TOPIC_OR_PARTITION", "TOPIC_AUTHORIZATION_FAILED"):
            raise
        return []
    return [partition for partition, leader in known.items() if leader is None]


async def live_racks(admin: "client.Admin") -> dict[int, str | None]:
    """Each live broker's rack, by its id."""
    return {broker.id: broker.rack for broker in (await admin.describe_cluster()).brokers}


def no_leader(partition: TopicPartition) -> str:
    return f"{partition} has no leader. Start its brokers."


def no_topic(name: str) -> str:
    return f"Topic {name!r} does not exist. See kl-topics --list."
