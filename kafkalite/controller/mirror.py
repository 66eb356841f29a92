"""Keeping the controller's picture of the cluster, and ZooKeeper's, the same.

Each `follow_*` method reads one part of ZooKeeper, leaves a watch that will call it again, and
stores whatever `Decisions` makes of the news. They run one at a time.
"""

import logging
import random
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from kafkalite.controller import reads
from kafkalite.controller.census import Census
from kafkalite.controller.decisions import Changes, Decisions
from kafkalite.controller.publisher import Publisher
from kafkalite.controller.writes import Writer
from kafkalite.metadata import table, znodes
from kafkalite.metadata.model import PartitionKey, PartitionState, Topic
from kafkalite.metadata.unclean_restarts import decode_intact
from kafkalite.protocol.ids import NO_ID, format_id, parse_id, random_id
from kafkalite_zk.store import Delete, Store

logger = logging.getLogger(__name__)

Job = Callable[[], Awaitable[None]]

_MAX_CHANGES_LOGGED = 50


@dataclass(frozen=True)
class _Watch:
    """Watches for the same job are equal, so the store keeps only one of them."""

    enqueue: Callable[[Job], None]
    job: Job

    def __call__(self) -> None:
        self.enqueue(self.job)


@dataclass(frozen=True)
class _FollowTopic:
    mirror: "Mirror"
    name: str

    async def __call__(self) -> None:
        await self.mirror.follow_topics([self.name])


class Mirror:
    def __init__(
        self,
        store: Store,
        writer: Writer,
        decisions: Decisions,
        rng: random.Random,
        enqueue: Callable[[Job], None],
    ) -> None:
        self._store = store
        self._writer = writer
        self._decisions = decisions
        self._cluster = decisions.cluster
        self.census = Census(self._cluster)
        self._rng = rng
        self._enqueue = enqueue
        # The brokers that have yet to remove each deleted topic's logs.
        self._deleted: dict[bytes, tuple[int, ...]] = {}
        self._unpublished_topics: dict[str, None] = {}
        self._unpublished_partitions: dict[PartitionKey, None] = {}
        self._has_news = False

    def _watch(self, job: Job) -> _Watch:
        return _Watch(self._enqueue, job)

    def _topic_changed(self, name: str) -> None:
        self._unpublished_topics[name] = None
        self.census.note_change(name)

    async def load(self) -> None:
        """Read everything. A new controller remembers nothing from an earlier term."""
        await self._writer.load()
        deleted = await reads.read_all(self._store, znodes.DELETED_TOPICS, znodes.DeletedTopicZnode)
        self._deleted = {parse_id(name): znode.brokers for name, znode in deleted.items()}
        await self.follow_configs()
        await self._read_broker_configs()
        names = await self._store.children(znodes.TOPICS, self._watch(self.follow_topic_list))
        topics = await self._read_topics(names)
        await reads.read_states(self._store, topics)
        self._cluster.topics = {topic.name: topic for topic in topics}
        for topic in topics:
            self._topic_changed(topic.name)
        await self.follow_deletions()
        await self.follow_brokers()

    def publish(self, publisher: Publisher) -> None:
        if self._has_news or self._unpublished_topics or self._unpublished_partitions:
            publisher.publish(
                self._cluster, self._unpublished_topics, self._unpublished_partitions, self._deleted
            )
            self._unpublished_topics, self._unpublished_partitions = {}, {}
            self._has_news = False

    async def apply(self, changes: Changes, *, brokers_changed: bool = False) -> None:
        await self._writer.store_states(self._cluster, changes)
        for (name, index), state in changes.items():
            if (before := self._cluster.topics[name].partitions[index]).replicas != state.replicas:
                logger.info(
                    "%s-%d: replicas %s, were %s",
                    name,
                    index,
                    list(state.replicas),
                    list(before.replicas),
                )
                self.census.note_change(name)
        self._decisions.commit(changes)
        _log_changes(changes)
        self._unpublished_partitions.update(dict.fromkeys(changes))
        self._has_news |= brokers_changed

    async def follow_brokers(self) -> None:
        brokers = await reads.read_brokers(self._store, self._watch(self.follow_brokers))
        # Read second: a marker is created in the same multi as its registration.
        markers = await reads.read_children(self._store, znodes.UNCLEAN_RESTARTS)
        unclean = {int(n): decode_intact(node) for n, node in markers.items() if n.isdecimal()}
        logger.info("Live brokers: %s", [broker.id for broker in brokers])
        await self.apply(self._decisions.brokers_changed(brokers, unclean), brokers_changed=True)
        await self._writer.write_groups(
            [Delete(f"{znodes.UNCLEAN_RESTARTS}/{name}", node.version)]
            for name, node in markers.items()
        )

    async def follow_topic_list(self) -> None:
        names = await self._store.children(znodes.TOPICS, self._watch(self.follow_topic_list))
        await self.follow_topics(sorted(self._cluster.topics.keys() ^ names))

    async def follow_topics(self, names: list[str]) -> None:
        if not names:
            return
        found = {topic.name: topic for topic in await self._read_topics(names)}
        await self._read_states_of_new(list(found.values()))
        for name in names:
            known, topic = self._cluster.topics.get(name), found.get(name)
            if topic is None:
                if self._cluster.topics.pop(name, None):
                    logger.warning("Topic %s is gone from ZooKeeper; its logs are kept", name)
                    self._topic_changed(name)
                continue
            if known and known.id == topic.id:
                for index, state in known.partitions.items():
                    wanted = topic.partitions.get(index, state)
                    topic.partitions[index] = replace(
                        state,
                        replicas=wanted.replicas,
                        adding=wanted.adding,
                        removing=wanted.removing,
                    )
            if topic != known:
                self._cluster.topics[name] = topic
                self._topic_changed(name)
        await self.apply(self._decisions.review(names))

    async def _read_states_of_new(self, topics: list[Topic]) -> None:
        """A new topic has none, unless its znode was unreadable for a while, or was restored."""
        known = self._cluster.topics
        new = [t for t in topics if t.name not in known or known[t.name].id != t.id]
        nodes = await self._store.get_many([znodes.partitions_path(topic.name) for topic in new])
        if begun := [topic for topic, node in zip(new, nodes, strict=True) if node]:
            await reads.read_states(self._store, begun)

    async def _read_topics(self, names: list[str]) -> list[Topic]:
        def watch(path: str) -> _Watch:
            return self._watch(_FollowTopic(self, path.rpartition("/")[2]))

        topics = await reads.read_topics(self._store, names, watch)
        for topic in topics:
            if topic.id == NO_ID:  # written by hand, or by an old tool
                known = self._cluster.topics.get(topic.name)
                topic.id = known.id if known else random_id(self._rng)
                await self._writer.store_assignment(topic, topic.partitions)
        return topics

    async def add_partitions(self, topic: Topic, partitions: dict[int, PartitionState]) -> None:
        await self._writer.store_assignment(topic, partitions)
        await self.follow_topics([topic.name])

    async def follow_configs(self) -> None:
        watch = self._watch(self.follow_configs)
        notices = await reads.read_all(
            self._store, znodes.CONFIG_CHANGES, znodes.ConfigChangeZnode, watch
        )
        entities = [notice.entity_path.partition("/") for notice in notices.values()]
        if any(kind == "brokers" for kind, _, _ in entities):
            await self._read_broker_configs()
            await self.apply(self._decisions.review(self._cluster.topics), brokers_changed=True)
        topics = [name for kind, _, name in entities if kind == "topics"]
        await self.follow_topics([name for name in topics if name in self._cluster.topics])
        # Only the controller reads the notices, so they can go at once.
        await self._writer.write_groups([Delete(f"{znodes.CONFIG_CHANGES}/{n}")] for n in notices)

    async def _read_broker_configs(self) -> None:
        names = await self._store.children("/config/brokers")
        configs = await reads.read_configs(self._store, "brokers", names)
        self._cluster.broker_configs = dict(zip(names, configs, strict=True))

    async def follow_deletions(self) -> None:
        """A deletion does not wait for brokers that are down: they are told when they return."""
        watch = self._watch(self.follow_deletions)
        for name in await self._store.children(znodes.DELETE_TOPICS, watch):
            topic = self._cluster.topics.get(name)
            begun = topic is not None and topic.id in self._deleted
            if not begun and not self._decisions.settings[table.DELETE_TOPIC_ENABLE]:
                await self._writer.write(Delete(f"{znodes.DELETE_TOPICS}/{name}"))
                continue
            if topic and not begun:
                self._deleted[topic.id] = await self._writer.record_deletion(topic)
            await self._writer.erase_topic(name, topic.id if topic else NO_ID)
            logger.info("Deleted topic %s", name)
            self._cluster.topics.pop(name, None)
            self._topic_changed(name)

    async def note_logs_removed(self, broker_id: int, topic_ids: Iterable[bytes]) -> None:
        done = []
        for topic_id in topic_ids:
            if topic_id not in self._deleted:
                continue
            self._deleted[topic_id] = tuple(b for b in self._deleted[topic_id] if b != broker_id)
            if not self._deleted[topic_id]:
                done.append(f"{znodes.DELETED_TOPICS}/{format_id(topic_id)}")
                del self._deleted[topic_id]
        await self._writer.write_groups([Delete(path)] for path in done)


def _log_changes(changes: Changes) -> None:
    if len(changes) > _MAX_CHANGES_LOGGED:
        logger.info("Stored the leader and ISR of %d partitions", len(changes))
        return
    for (name, index), state in changes.items():
        logger.info(
            "%s-%d: leader %d in epoch %d, ISR %s",
            *(name, index, state.leader, state.leader_epoch, list(state.isr)),
        )
