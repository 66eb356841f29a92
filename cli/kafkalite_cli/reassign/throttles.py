"""Setting and clearing the throttles of a reassignment, under the names that Kafka's tool uses."""

from collections.abc import Iterable, Mapping

import click

from kafkalite.client import Admin, ReplicaAssignment, TopicPartition
from kafkalite_cli.formats.output import commas, plural
from kafkalite_cli.reassign.planning import Assignment

_RATES = ("leader.replication.throttled.rate", "follower.replication.throttled.rate")
_LISTS = ("leader.replication.throttled.replicas", "follower.replication.throttled.replicas")


async def set_throttles(
    admin: Admin, current: Mapping[TopicPartition, ReplicaAssignment], plan: Assignment, rate: int
) -> None:
    """For the planned moves, and for those under way."""
    lists: dict[str, tuple[list[str], list[str]]] = {}
    brokers: set[int] = set()
    for partition, now in current.items():
        if partition in plan or now.adding or now.removing:
            sources = [broker for broker in now.replicas if broker not in now.adding]
            sinks = [b for b in plan.get(partition, now.target) if b not in sources]
            leaders, followers = lists.setdefault(partition.topic, ([], []))
            leaders += (f"{partition.partition}:{broker}" for broker in sources)
            followers += (f"{partition.partition}:{broker}" for broker in sinks)
            brokers.update(sources, sinks)
    for topic, both in lists.items():
        values = (commas(sorted(replicas)) for replicas in both)
        await admin.alter_configs("topic", topic, dict(zip(_LISTS, values, strict=True)))
    for broker in await _live(admin):
        if broker in brokers:
            await admin.alter_configs("broker", broker, dict.fromkeys(_RATES, rate))
    click.echo(f"The inter-broker throttle limit was set to {rate} B/s")


async def clear_throttles(admin: Admin, topics: Iterable[str]) -> None:
    brokers, topics = await _live(admin), sorted(set(topics))
    click.echo(f"Clearing broker-level throttles on broker{plural(brokers)} {commas(brokers)}")
    for broker in brokers:
        await admin.alter_configs("broker", broker, dict.fromkeys(_RATES))
    click.echo(f"Clearing topic-level throttles on topic{plural(topics)} {commas(topics)}")
    for topic in await throttled_topics(admin):
        if topic in topics:
            await admin.alter_configs("topic", topic, dict.fromkeys(_LISTS))


async def throttled_topics(admin: Admin) -> list[str]:
    configs = await admin.describe_configs("topic", await admin.list_topics(include_internal=True))
    return [
        topic
        for topic, config in configs.items()
        if any(config[name].source != "DEFAULT_CONFIG" for name in _LISTS)
    ]


async def _live(admin: Admin) -> list[int]:
    return [broker.id for broker in (await admin.describe_cluster()).brokers]
