"""Taking over a cluster's znodes. The layout is shared, so there is little to change."""

import contextlib
import random
from dataclasses import dataclass

from kafkalite.broker.controller import reads
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import config_keys, znodes
from kafkalite.broker.metadata.cache import settings_of
from kafkalite.broker.metadata.model import Cluster
from kafkalite.broker.metadata.settings import Settings
from kafkalite.protocol.ids import format_id, parse_id, random_id
from kafkalite.store.interface import ConnectionLost, Delete, Rejected, Set, Store

# Kafka creates this whenever it starts, so it shows that Kafka was the last to be here.
_ISR_NOTICES = "/isr_change_notification"
# Messages for Kafka's controller, of things that ours finds out for itself. The mark goes last.
_MESSAGES = ("/admin/preferred_replica_election", "/log_dir_event_notification", _ISR_NOTICES)


@dataclass(frozen=True)
class Survey:
    cluster: Cluster  # without its brokers
    live: set[str]  # the ids of those that have been taken over, and are running
    being_deleted: set[str]
    deleted: dict[bytes, znodes.DeletedTopicZnode]


async def is_kafkas(store: Store) -> bool:
    return await store.get(_ISR_NOTICES) is not None


async def check_kafka_has_stopped(store: Store) -> None:
    _, kafkas = await reads.read_registered(store)
    if kafkas:
        raise UnusableData(
            f"Apache Kafka is still registered in ZooKeeper as broker {', '.join(kafkas)}, and the "
            "two cannot share a cluster. Stop every Kafka broker cleanly, then start again."
        )


async def survey_cluster(store: Store, settings: Settings) -> Survey:
    names = await store.children(znodes.TOPICS)
    topics = await reads.read_topics(store, names)
    await reads.read_states(store, topics)
    cluster = Cluster(topics={topic.name: topic for topic in topics})
    for name in names:
        if name not in cluster.topics and await store.get(znodes.topic_path(name)):
            raise UnusableData(
                f"The znode {znodes.topic_path(name)} does not describe a topic. Correct it."
            )
    cluster.broker_configs = await reads.read_broker_configs(store)
    requests = await store.children(znodes.DELETE_TOPICS)
    being_deleted = set(requests) if settings[config_keys.DELETE_TOPIC_ENABLE] else set()
    deleted = await reads.read_deleted_topics(store)
    return Survey(cluster, set(await store.children(znodes.BROKER_IDS)), being_deleted, deleted)


def risk_of_stale_leader(survey: Survey, broker_id: int, static: Settings) -> str | None:
    """Kafka's brokers stopped one by one, so most ISRs name only the last. The others wait for it,
    except where unclean elections are on. There, to start first would be to lose records.
    """
    settings = settings_of(broker_id, static, survey.cluster.broker_configs)
    for (name, index), state in survey.cluster.partitions():
        complete, topic = state.isr + state.eligible, survey.cluster.topics[name]
        if (
            complete
            and broker_id in state.replicas
            and broker_id not in complete
            and survey.live.isdisjoint(map(str, complete))
            and name not in survey.being_deleted
            and settings.for_topic(topic.config)[config_keys.UNCLEAN_LEADER_ELECTION]
        ):
            return (
                f"Broker {broker_id} may lack records of {name}-{index}, and would lead it, as "
                f"unclean.leader.election.enable is true. Start broker {complete[0]} first."
            )
    return None


async def give_topics_ids(store: Store, rng: random.Random) -> dict[str, bytes]:
    """Kafka leaves them out if inter.broker.protocol.version is below 2.8.

    Returns the ids of the topics that surely are the ones that Kafka had under their names.
    """
    ids: dict[str, bytes] = {}
    while True:
        nodes = await reads.read_children(store, znodes.TOPICS)
        for name, node in nodes.items():
            path = znodes.topic_path(name)
            topic = znodes.decode(path, node, znodes.TopicZnode)
            if topic.topic_id:
                ids[name] = parse_id(topic.topic_id)
                continue
            topic_id = format_id(random_id(rng))
            topic = znodes.TopicZnode(partitions=topic.partitions, topic_id=topic_id)
            with contextlib.suppress(Rejected, ConnectionLost):  # another broker may be first
                await store.write(Set(path, znodes.encode(topic), node.version))
        if nodes.keys() <= ids.keys():
            break
    reused = {znode.name for znode in (await reads.read_deleted_topics(store)).values()}
    return {name: id_ for name, id_ in ids.items() if name not in reused}


async def remove_messages(store: Store) -> None:
    for parent in _MESSAGES:
        while await store.get(parent):
            for path in [*(f"{parent}/{name}" for name in await store.children(parent)), parent]:
                with contextlib.suppress(Rejected, ConnectionLost):
                    await store.write(Delete(path))
