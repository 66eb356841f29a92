"""Keeping the controller's picture of the cluster the same as ZooKeeper's.

Each `follow_*` method reads one part of ZooKeeper, leaves a watch that will call it again, and
stores whatever `Decisions` makes of the change. They run as `Jobs`.
"""

import logging
import random
from collections import OrderedDict
from collections.abc import Iterable

from msgspec.structs import replace

from kafkalite.broker.controller import leader_election, reads
from kafkalite.broker.controller.decisions import Changes, Decisions
from kafkalite.broker.controller.deletions import Deletions
from kafkalite.broker.controller.jobs import STEP, TOPIC_WEIGHT, Jobs, Priority, in_steps
from kafkalite.broker.controller.publisher import Publisher
from kafkalite.broker.controller.topic_totals import TopicTotals
from kafkalite.broker.controller.writes import Writer
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import Cluster, PartitionKey, Topic
from kafkalite.broker.metadata.unclean_restarts import decode_intact
from kafkalite.protocol.ids import NO_ID, random_id
from kafkalite.store.interface import Delete, Store, Watch, Watcher

logger = logging.getLogger(__name__)

_MAX_CHANGES_LOGGED = 50
# Each creation changes the list of all topics, so a long list is not read again at once.
_LISTING_DELAY_PER_TOPIC = 0.0001
_MAX_LISTING_DELAY = 2.0


class ZooKeeperSync:
    def __init__(
        self, store: Store, writer: Writer, decisions: Decisions, rng: random.Random, jobs: Jobs
    ) -> None:
        self._store = store
        self._writer = writer
        self._decisions = decisions
        self._cluster = decisions.cluster
        self.totals = TopicTotals(self._cluster)
        self.deletions = Deletions(store, writer, decisions, jobs, self._topic_deleted)
        self._rng = rng
        self._jobs = jobs
        self._stale: OrderedDict[str, None] = OrderedDict()  # topics to read again
        self._unpublished_topics: dict[str, None] = {}
        self._unpublished_partitions: dict[PartitionKey, None] = {}
        self._has_news = False

    def _topic_changed(self, name: str) -> None:
        self._unpublished_topics[name] = None
        self.totals.note_change(name)

    def _topic_deleted(self, name: str) -> None:
        self._stale.pop(name, None)  # reading it would leave a watch on a znode that is gone
        if self._cluster.topics.pop(name, None):
            self._topic_changed(name)

    def _weigh(self, name: str) -> int:
        topic = self._cluster.topics.get(name)
        return TOPIC_WEIGHT + (len(topic.partitions) if topic else 0)

    # The watches.

    def _brokers_changed(self) -> None:
        self._jobs.add(self.follow_brokers, Priority.FAILOVER)

    def _configs_changed(self) -> None:
        self._jobs.add(self.follow_configs)

    def _deletion_requested(self) -> None:
        self._jobs.add(self.follow_deletions)

    def _topic_list_changed(self) -> None:
        delay = min(len(self._cluster.topics) * _LISTING_DELAY_PER_TOPIC, _MAX_LISTING_DELAY)
        self._jobs.add(self.follow_topic_list, delay=delay)

    def _note_stale(self, names: Iterable[str]) -> None:
        self._stale.update(dict.fromkeys(names))
        self._jobs.add(self._follow_stale)

    async def load(self) -> None:
        """Read everything. A new controller remembers nothing from an earlier term."""
        await self._writer.load()
        await self.deletions.load()
        self._cluster.broker_configs = await reads.read_broker_configs(self._store)
        names = await self._store.children(znodes.TOPICS, self._topic_list_changed)
        # A watch takes a request for each topic, so those are set after the failover.
        topics = await self._read_topics(names, with_watches=False)
        self._note_stale(names)
        await reads.read_states(self._store, topics)
        self._cluster.topics = {topic.name: topic for topic in topics}
        for topic in topics:
            self._topic_changed(topic.name)
        requests = await self._store.children(znodes.DELETE_TOPICS, self._deletion_requested)
        deleted = await self.deletions.begin(requests)
        await self.follow_brokers()
        await self._jobs.give_way()
        await self.deletions.erase(deleted)
        await self.follow_configs()

    def publish(self, publisher: Publisher) -> None:
        if self._has_news or self._unpublished_topics or self._unpublished_partitions:
            topics, partitions = self._unpublished_topics, self._unpublished_partitions
            publisher.publish(self._cluster, topics, partitions, self.deletions.awaited)
            self._unpublished_topics, self._unpublished_partitions = {}, {}
            self._has_news = False

    async def apply(self, changes: Changes, *, brokers_changed: bool = False) -> None:
        """Store decisions in ZooKeeper, and only then commit and queue them for the brokers."""
        await self._writer.store_states(self._cluster, changes)
        for (name, index), state in changes.items():
            new, old = state.replicas, self._cluster.topics[name].partitions[index].replicas
            if new != old:
                logger.info("%s-%d: replicas %s, were %s", name, index, list(new), list(old))
                self.totals.note_change(name)
        self._decisions.commit(changes)
        _log_changes(changes)
        self._unpublished_partitions.update(dict.fromkeys(changes))
        self._has_news |= brokers_changed
        if brokers_changed and changes:
            self._jobs.rest()

    async def follow_brokers(self) -> None:
        """A broker has registered or gone. This is where a failover starts."""
        brokers = await reads.read_brokers(self._store, self._brokers_changed)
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
        names = await self._store.children(znodes.TOPICS, self._topic_list_changed)
        self._note_stale(sorted(self._cluster.topics.keys() ^ names))

    async def _follow_stale(self) -> None:
        """One step. After a reconnect every topic is stale, and requests must not wait for all."""
        names = next(in_steps(self._stale, self._weigh), [])
        await self.follow_topics(names)
        if self._stale:
            self._jobs.add(self._follow_stale)

    async def follow_topics(self, names: list[str]) -> None:
        """Read these topics again. The caller passes no more than one step of work."""
        if not names:
            return
        for name in names:
            self._stale.pop(name, None)
        found = {topic.name: topic for topic in await self._read_topics(names)}
        await self._read_states_of_new(list(found.values()))
        large = self._too_many_to_start(list(found.values()))
        await self._adopt({name: found.get(name) for name in names if name not in large})
        for name, indexes in large.items():
            await self._start_in_steps(found[name], indexes)
            await self._adopt({name: found[name]})

    def _too_many_to_start(self, topics: list[Topic]) -> dict[str, list[int]]:
        """The new partitions of each topic, if they are more than one step should store."""
        new = {}
        for topic in topics:
            known = self._cluster.topics.get(topic.name)
            old = known.partitions if known and known.id == topic.id else {}
            states = topic.partitions.items()
            indexes = [i for i, state in states if i not in old and state.partition_epoch < 0]
            # A move could end between two steps, and what was read here would undo that.
            if indexes and not any(state.is_moving for state in old.values()):
                new[topic.name] = indexes
        return new if sum(map(len, new.values())) > STEP else {}

    async def _start_in_steps(self, topic: Topic, indexes: list[int]) -> None:
        """Store first states. Brokers hear of all at once, as their count decides where keys go."""
        for step in in_steps(indexes):
            await self._jobs.give_way()
            active = self._decisions.active_ids
            changes = {
                (topic.name, i): leader_election.initial(topic.partitions[i], active) for i in step
            }
            await self._writer.store_states(Cluster(topics={topic.name: topic}), changes)
            for (_, index), state in changes.items():
                topic.partitions[index] = replace(state, partition_epoch=0)
        logger.info("Stored the leader and ISR of %d partitions of %s", len(indexes), topic.name)

    async def _adopt(self, topics: dict[str, Topic | None]) -> None:
        for name, topic in topics.items():
            known = self._cluster.topics.get(name)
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
        await self.apply(self._decisions.review(topics))

    async def _read_states_of_new(self, topics: list[Topic]) -> None:
        """A new topic has none, unless its znode was unreadable for a while, or was restored."""
        known = self._cluster.topics
        new = [t for t in topics if t.name not in known or known[t.name].id != t.id]
        nodes = await self._store.get_many([znodes.partitions_path(topic.name) for topic in new])
        if begun := [topic for topic, node in zip(new, nodes, strict=True) if node]:
            await reads.read_states(self._store, begun)

    async def _read_topics(self, names: list[str], *, with_watches: bool = True) -> list[Topic]:
        def watch(path: str) -> Watcher:
            return Watch(self._note_stale, (path.rpartition("/")[2],))

        topics = await reads.read_topics(self._store, names, watch if with_watches else None)
        without_id = [topic for topic in topics if topic.id == NO_ID]  # written by an old tool
        for topic in without_id:
            known = self._cluster.topics.get(topic.name)
            topic.id = known.id if known else random_id(self._rng)
        await self._writer.store_assignments(without_id)
        return topics

    async def follow_configs(self) -> None:
        parent = znodes.CONFIG_CHANGES
        for names in in_steps(await self._store.children(parent, self._configs_changed)):
            notices = await reads.read_named(self._store, parent, names, znodes.ConfigChangeZnode)
            entities = [notice.entity_path.partition("/") for notice in notices.values()]
            if any(kind == "brokers" for kind, _, _ in entities):
                # In one step: no broker may lower its minimum ISR before the states allow for it.
                self._cluster.broker_configs = await reads.read_broker_configs(self._store)
                await self.apply(self._decisions.review(self._cluster.topics), brokers_changed=True)
            named = dict.fromkeys(name for kind, _, name in entities if kind == "topics")
            for topics in in_steps([n for n in named if n in self._cluster.topics], self._weigh):
                await self.follow_topics(topics)
                await self._jobs.give_way()
            # Only the controller reads the notices, so they can go at once.
            await self._writer.write_groups([Delete(f"{parent}/{name}")] for name in notices)
            await self._jobs.give_way()

    async def follow_deletions(self) -> None:
        requests = await self._store.children(znodes.DELETE_TOPICS, self._deletion_requested)
        for names in in_steps(requests, self._weigh):
            await self.deletions.erase(await self.deletions.begin(names))
            await self._jobs.give_way()


def _log_changes(changes: Changes) -> None:
    if len(changes) > _MAX_CHANGES_LOGGED:
        logger.info("Stored the leader and ISR of %d partitions", len(changes))
        return
    for (name, index), state in changes.items():
        logger.info(
            "%s-%d: leader %d in epoch %d, ISR %s",
            *(name, index, state.leader, state.leader_epoch, list(state.isr)),
        )
