"""How the controller reads the cluster from ZooKeeper.

Anyone can edit a znode, so one that makes no sense is reported and passed over.
"""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import (
    NO_LEADER,
    BrokerInfo,
    Config,
    PartitionState,
    Topic,
    without,
)
from kafkalite.broker.metadata.topic_names import check_topic_name
from kafkalite.broker.metadata.validation import check_config
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.ids import NO_ID, parse_id
from kafkalite.store.interface import Node, Store, Watcher

logger = logging.getLogger(__name__)

T = TypeVar("T")


def _decode(path: str, node: Node | None, kind: type[T]) -> T | None:
    try:
        return znodes.decode(path, node, kind) if node else None
    except znodes.MalformedZnode as error:
        logger.error("%s", error)
        return None


async def read_children(store: Store, parent: str) -> dict[str, Node]:
    names = await store.children(parent)
    nodes = await store.get_many([f"{parent}/{name}" for name in names])
    return {name: node for name, node in zip(names, nodes, strict=True) if node}


async def read_all(store: Store, parent: str, kind: type[T]) -> dict[str, T]:
    return await read_named(store, parent, await store.children(parent), kind)


async def read_named(store: Store, parent: str, names: list[str], kind: type[T]) -> dict[str, T]:
    paths = [f"{parent}/{name}" for name in names]
    nodes = await store.get_many(paths)
    values = (_decode(path, node, kind) for path, node in zip(paths, nodes, strict=True))
    return {name: value for name, value in zip(names, values, strict=True) if value}


async def read_registered(
    store: Store, watch: Watcher | None = None
) -> tuple[dict[str, tuple[Node, Node | None]], list[str]]:
    """The znodes and records of kafkalite's live brokers, by id, and the ids of Apache Kafka's."""
    names = await store.children(znodes.BROKER_IDS, watch)
    paths = [f"{znodes.BROKER_IDS}/{name}" for name in names]
    nodes = await store.get_many([*paths, *map(znodes.registration_path, names)])
    ours, kafkas = {}, []
    for name, node, record in zip(names, nodes, nodes[len(names) :], strict=False):
        # The two look alike, but ours also writes its record, in the same multi.
        if node and node.ephemeral_owner and (not record or record.mzxid < node.czxid):
            kafkas.append(name)
        elif node:
            ours[name] = node, record
    return ours, kafkas


async def read_brokers(store: Store, watch: Watcher | None) -> list[BrokerInfo]:
    ours, kafkas = await read_registered(store, watch)
    for name in kafkas:
        logger.error("Ignoring broker %s, which is Apache Kafka and cannot take part", name)
    brokers = []
    for name, (node, record) in ours.items():
        path = f"{znodes.BROKER_IDS}/{name}"
        registration = _decode(znodes.registration_path(name), record, znodes.RegistrationZnode)
        boot_id = registration.boot_id if registration else None
        try:
            znode = znodes.decode(path, node, znodes.BrokerZnode)
            brokers.append(znode.info(int(name), node.czxid, boot_id))
        except (znodes.MalformedZnode, ValueError) as error:
            logger.error("Ignoring the broker at %s: %s", path, error)
    return sorted(brokers, key=lambda broker: broker.id)


async def read_configs(store: Store, entity_type: str, names: Sequence[str]) -> list[Config]:
    paths = [znodes.config_path(entity_type, name) for name in names]
    configs = []
    for path, node in zip(paths, await store.get_many(paths), strict=True):
        znode = _decode(path, node, znodes.ConfigZnode)
        config = {}
        for name, value in znode.config.items() if znode else ():
            try:
                check_config(entity_type, {name: value})
                config[name] = value
            except ApiError as error:
                logger.error("Ignoring a setting in %s: %s", path, error)
        configs.append(config)
    return configs


async def read_broker_configs(store: Store) -> dict[str, Config]:
    names = await store.children("/config/brokers")
    return dict(zip(names, await read_configs(store, "brokers", names), strict=True))


async def read_deleted_topics(store: Store) -> dict[bytes, znodes.DeletedTopicZnode]:
    """By id. Call after reading the topics, as a deletion is recorded before its topic goes."""
    records = await read_all(store, znodes.DELETED_TOPICS, znodes.DeletedTopicZnode)
    return {parse_id(name): record for name, record in records.items()}


async def read_topics(
    store: Store, names: Sequence[str], watch: Callable[[str], Watcher] | None = None
) -> list[Topic]:
    """Topics with their settings and replicas, but not yet their partitions' states."""
    nodes = await store.get_many([znodes.topic_path(name) for name in names], watch)
    configs = await read_configs(store, "topics", names)
    topics = []
    for name, node, config in zip(names, nodes, configs, strict=True):
        if znode := _decode(znodes.topic_path(name), node, znodes.TopicZnode):
            try:
                topics.append(_topic(name, znode, config))
            except (ApiError, ValueError) as error:
                logger.error("Ignoring the topic %r: %s", name, error)
    return topics


def _topic(name: str, znode: znodes.TopicZnode, config: Config) -> Topic:
    check_topic_name(name)
    assignment = sorted(znode.partitions.items())
    states = {replicas: PartitionState(replicas) for replicas in set(znode.partitions.values())}
    if (
        not assignment
        or (assignment[0][0], assignment[-1][0]) != (0, len(assignment) - 1)
        or any(not replicas or len(set(replicas)) != len(replicas) for replicas in states)
    ):
        raise ValueError("its partitions must count from 0, each with distinct replicas")
    if not all(0 <= broker < 2**31 for replicas in states for broker in replicas):
        raise ValueError("its replicas must be broker ids")
    partitions = {index: states[replicas] for index, replicas in assignment}
    for index in partitions.keys() & {*znode.adding_replicas, *znode.removing_replicas}:
        replicas = partitions[index].replicas
        adding = tuple(b for b in replicas if b in znode.adding_replicas.get(index, ()))
        removing = tuple(b for b in replicas if b in znode.removing_replicas.get(index, ()))
        if replicas in (adding, removing):
            raise ValueError("a move must start from some replicas, and end with some")
        partitions[index] = PartitionState(replicas, adding=adding, removing=removing)
    return Topic(name, parse_id(znode.topic_id) if znode.topic_id else NO_ID, config, partitions)


async def read_states(store: Store, topics: Sequence[Topic]) -> None:
    """Fill in the leader and ISR of each partition that has them."""
    places = [(topic, index) for topic in topics for index in topic.partitions]
    paths = [znodes.state_path((topic.name, index)) for topic, index in places]
    nodes = await store.get_many(paths)
    eligibles = await read_all(store, znodes.ELIGIBLE_LEADERS, znodes.EligibleZnode)
    removals = await read_all(store, znodes.REMOVED_REPLICAS, znodes.RemovedZnode)
    decoded: dict[bytes, znodes.StateZnode] = {}  # most partitions' znodes are like many others
    for (topic, index), path, node in zip(places, paths, nodes, strict=True):
        if node is None:
            continue
        if znode := decoded.get(node.data) or _decode(path, node, znodes.StateZnode):
            decoded[node.data] = znode
            leader, leader_epoch, isr = znode.leader, znode.leader_epoch, znode.isr
        else:
            # With no ISR the replicas' logs will decide. One write moves the leader epoch by at
            # most three, so this is above any that they have seen.
            leader, leader_epoch, isr = NO_LEADER, 3 * (node.version + 1), ()
        state = replace(
            topic.partitions[index],
            leader=leader,
            leader_epoch=leader_epoch,
            partition_epoch=node.version,
            isr=isr,
        )
        if eligibles or removals:
            name = znodes.note_name(topic.id, index)
            state = _with_notes(state, eligibles.get(name), removals.get(name))
        topic.partitions[index] = state


def _with_notes(
    state: PartitionState,
    eligible: znodes.EligibleZnode | None,
    removal: znodes.RemovedZnode | None,
) -> PartitionState:
    if removal:
        # Kafka knows nothing of this record, and may have moved the replica back since.
        state = replace(state, removed=without(removal.brokers, state.isr))
    if eligible and eligible.partition_epoch == state.partition_epoch:
        state = replace(
            state, eligible=eligible.replicas, last_known_eligible=eligible.last_known_eligible
        )
    return state
