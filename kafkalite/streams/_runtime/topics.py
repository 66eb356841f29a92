"""The topics that an application reads, and those that it makes for itself."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import trio

from kafkalite.client import Admin, BrokerError, KafkaError, TopicInfo
from kafkalite.compacted import once_known
from kafkalite.streams._operators.refusals import TopicRules
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.options import MIB
from kafkalite.streams._runtime.retries import ignoring, persist, plain_errors
from kafkalite.streams._topology import Topology

# A record's time is its event time, which a broker must neither replace nor judge.
_INTERNAL = {
    "message.timestamp.type": "CreateTime",
    "segment.bytes": str(50 * MIB),
    "max.message.bytes": str(16 * MIB),  # An aggregate may be far larger than any input.
}
_CHANGELOG = _INTERNAL | {"cleanup.policy": "compact"}
_REPARTITION = _INTERNAL | {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
}
_MISSING = "UNKNOWN_TOPIC_OR_PARTITION"
_PAUSE, _EXPECTED_WITHIN = 0.1, 2.0
_ESSENTIAL = ("cleanup.policy", "message.timestamp.type")


class TopicSpec(NamedTuple):
    partitions: int | None
    configs: Mapping[str, str] = {}


def internal_topics(topology: Topology) -> dict[str, TopicSpec]:
    specs = {topic: TopicSpec(n, _REPARTITION) for topic, n in topology.repartition_topics.items()}
    for store in topology.stores.values():
        if store.changelog:
            specs[store.changelog] = TopicSpec(store.partitions, _CHANGELOG)
    return specs


async def find(admin: Admin, topics: Iterable[str]) -> dict[str, TopicInfo]:
    """Those of them that exist."""
    present = sorted(set(topics).intersection(await admin.list_topics()))
    return {topic.name: topic for topic in await admin.describe_topics(present)} if present else {}


async def find_expected(admin: Admin, topics: Collection[str]) -> dict[str, TopicInfo]:
    """As `find`, but a broker that is behind is given time to hear of the others."""
    deadline = trio.current_time() + _EXPECTED_WITHIN
    while len(found := await find(admin, topics)) < len(set(topics)):
        if trio.current_time() > deadline:
            break
        await trio.sleep(_PAUSE)
    return found


def is_missing(error: KafkaError) -> bool:
    return isinstance(error, BrokerError) and error.code == _MISSING


async def create_missing(
    admin: Admin, specs: Mapping[str, TopicSpec], replicas: int | None
) -> None:
    async def create(topic: str, spec: TopicSpec) -> None:
        with ignoring("TOPIC_ALREADY_EXISTS"):  # Another worker is starting too.
            await admin.create_topic(
                topic, partitions=spec.partitions, replication_factor=replicas, configs=spec.configs
            )

    present = await find(admin, specs)
    with plain_errors():
        async with trio.open_nursery() as nursery:
            for topic, spec in specs.items():
                if topic not in present:
                    nursery.start_soon(create, topic, spec)


async def rules_of(admin: Admin, topics: Iterable[str]) -> dict[str, TopicRules]:
    """Of those whose settings this user may read. To write a topic does not take that right."""
    rules = {}
    for topic in topics:
        with ignoring("TOPIC_AUTHORIZATION_FAILED"):
            configs = (await admin.describe_configs("topic", topic))[topic]
            limit, policy = configs["max.message.bytes"].value, configs["cleanup.policy"].value
            rules[topic] = TopicRules(int(str(limit)), "compact" in str(policy))
    return rules


async def prepare_chosen(
    admin: Admin, replicas: int | None, topic: str, partitions: int | None
) -> TopicRules | None:
    """Raises ValueError for a name that the cluster refuses, which is the record's fault."""

    async def attempt() -> TopicRules | None:
        await create_missing(admin, {topic: TopicSpec(partitions)}, replicas)
        rules = await once_known(partial(rules_of, admin, [topic]), _EXPECTED_WITHIN)
        return rules.get(topic)

    try:
        return await persist(attempt)
    except BrokerError as error:
        if error.code == "INVALID_TOPIC_EXCEPTION":  # Both a.b and a_b cannot exist.
            raise ValueError(str(error)) from error
        raise


async def check_existing(admin: Admin, specs: Mapping[str, TopicSpec]) -> None:
    """Refuse an internal topic in which keys would be misplaced or records lost."""
    present = await find(admin, specs)
    configs = await admin.describe_configs("topic", list(present)) if present else {}
    for topic, described in present.items():
        spec, count = specs[topic], len(described.partitions)
        if count != spec.partitions:
            raise StreamsError(
                f"Topic {topic!r} has {count} partitions, and this application now needs "
                f"{spec.partitions}. State cannot move between partitions: reset the application, "
                "or give it a new id."
            )
        for name in _ESSENTIAL:
            if name in spec.configs and (value := configs[topic][name].value) != spec.configs[name]:
                raise StreamsError(
                    f"Topic {topic!r} has {name}={value}, with which results would be wrong. "
                    f"Set it to {spec.configs[name]}."
                )
