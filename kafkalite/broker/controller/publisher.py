"""Telling brokers what the controller has decided.

Each broker has a link that remembers which partitions it has not yet been told about, so a slow
broker gets one merged update and never a growing queue. A new connection starts with everything.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import trio

from kafkalite.broker.controller.jobs import Jobs
from kafkalite.broker.controller.writes import Term
from kafkalite.broker.metadata.control import UPDATE_CLUSTER, ClusterUpdate, Identity, UpdateApplied
from kafkalite.broker.metadata.model import BrokerInfo, Cluster, PartitionKey, PartitionState, Topic
from kafkalite.net.peer import PEER_FAILURES, Dialer, Peer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import by_topic

logger = logging.getLogger(__name__)

_UPDATE_TIMEOUT = 30.0
_RETRY_DELAY = 0.1
_DELIVERY_PATIENCE = 2.0
# A broker creates or deletes this many logs in a few milliseconds, and then takes the next update.
MAX_LOGS_PER_UPDATE = 16


@dataclass
class _Link:
    broker: BrokerInfo
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    news: Wakeup = field(default_factory=Wakeup)
    needs_everything: bool = True
    untold: dict[str, dict[int, None]] = field(default_factory=dict)
    deleted: list[bytes] = field(default_factory=list)
    being_deleted: list[bytes] = field(default_factory=list)  # told, and in the broker's backlog
    applied_sequence: int = -1
    finished_sequence: int = -1  # applied, with no backlog left
    is_failing: bool = False


@dataclass(eq=False)
class Publisher:
    """Keeps its own copy of the cluster, so that brokers never see a decision half made."""

    _term: Term
    _dialer: Dialer
    _nursery: trio.Nursery
    _jobs: Jobs
    _on_applied: Callable[[Identity, UpdateApplied, list[bytes]], None]

    def __post_init__(self) -> None:
        self._published = Cluster()
        self._deleted_topic_ids: Collection[bytes] = ()
        self._links: dict[int, _Link] = {}
        self._sequence = 0
        self._awaiting_delivery = trio.lowlevel.ParkingLot()

    def publish(
        self,
        cluster: Cluster,
        topics: Iterable[str],
        partitions: Iterable[PartitionKey],
        deleted_topic_ids: Collection[bytes],
    ) -> None:
        """`topics` changed as a whole, or have gone. The brokers' list is always sent."""
        self._sequence += 1
        self._published.brokers = dict(cluster.brokers)
        self._published.broker_configs = dict(cluster.broker_configs)
        self._deleted_topic_ids = deleted_topic_ids  # a copy would cost each step all deletions
        self._match_links_to_brokers()
        for name in topics:
            self._replace_topic(name, cluster.topics.get(name))
        for name, indexes in by_topic(partitions).items():
            if topic := cluster.topics.get(name):
                self._tell(name, {index: topic.partitions[index] for index in indexes})
        for link in self._links.values():
            link.news.set()

    async def wait_until_delivered(self, *, with_logs: bool) -> None:
        """Give every reachable broker a moment to apply what has been published.

        `with_logs` also waits for them to create and delete the logs that it calls for.
        """
        sequence = self._sequence
        with trio.move_on_after(_DELIVERY_PATIENCE):
            while any(
                (link.finished_sequence if with_logs else link.applied_sequence) < sequence
                and not link.is_failing
                for link in self._links.values()
            ):
                await self._awaiting_delivery.park()

    def _replace_topic(self, name: str, topic: Topic | None) -> None:
        before = self._published.topics.pop(name, None)
        if before and (topic is None or topic.id != before.id):
            for link in self._links.values():
                link.untold.pop(name, None)
                if before.id in self._deleted_topic_ids:
                    link.deleted.append(before.id)
                else:
                    link.needs_everything = True  # the only way to say "gone, but keep its logs"
            before = None
        if topic:
            known = before.partitions if before else {}
            self._published.topics[name] = Topic(name, topic.id, topic.config, known)
            self._tell(name, {i: s for i, s in topic.partitions.items() if known.get(i) != s})

    def _tell(self, name: str, states: dict[int, PartitionState]) -> None:
        self._published.topics[name].partitions.update(states)
        for link in self._links.values():
            link.untold.setdefault(name, {}).update(dict.fromkeys(states))

    def _match_links_to_brokers(self) -> None:
        brokers = self._published.brokers
        for broker_id, link in list(self._links.items()):
            if broker_id not in brokers or brokers[broker_id].epoch != link.broker.epoch:
                self._links.pop(broker_id).scope.cancel()
                self._awaiting_delivery.unpark_all()
        for broker in brokers.values():
            if broker.id not in self._links:
                self._links[broker.id] = _Link(broker)
                self._nursery.start_soon(self._run_link, self._links[broker.id])

    async def _run_link(self, link: _Link) -> None:
        with link.scope:
            while True:
                try:
                    with await self._dialer.dial(link.broker.endpoints) as peer:
                        await self._send_updates(link, peer)
                except PEER_FAILURES as error:
                    if not link.is_failing:
                        log = logger.warning if _needs_operator(error) else logger.info
                        log("Cannot update broker %d: %s", link.broker.id, error)
                    link.is_failing = link.needs_everything = True
                    self._awaiting_delivery.unpark_all()
                await trio.sleep(_RETRY_DELAY)

    async def _send_updates(self, link: _Link, peer: Peer) -> None:
        while True:
            update = self._next_update(link)
            with trio.fail_after(_UPDATE_TIMEOUT):
                applied = await peer.call(UPDATE_CLUSTER, update)
            link.being_deleted += update.deleted_topic_ids
            gone: list[bytes] = []
            if not (applied.failure or applied.has_backlog):
                gone, link.being_deleted = link.being_deleted, []
                link.finished_sequence = update.sequence
            self._on_applied(Identity(link.broker.id, link.broker.epoch), applied, gone)
            if applied.failure:
                raise ApiError(ErrorCode.KAFKA_STORAGE_ERROR, applied.failure)
            link.applied_sequence, link.is_failing = update.sequence, False
            self._awaiting_delivery.unpark_all()
            while link.applied_sequence == self._sequence:
                if not applied.has_backlog:
                    await link.news.wait()
                elif self._jobs.rest_left:
                    await link.news.wait(self._jobs.resting_until)
                else:
                    break

    def _next_update(self, link: _Link) -> ClusterUpdate:
        cluster = self._published
        if link.needs_everything:
            topics, deleted = list(cluster.topics.values()), list(self._deleted_topic_ids)
            link.being_deleted = []
        else:
            topics, deleted = [], link.deleted
            for name, indexes in link.untold.items():
                topic = cluster.topics[name]
                partitions = {index: topic.partitions[index] for index in indexes}
                topics.append(Topic(name, topic.id, topic.config, partitions))
        update = ClusterUpdate(
            controller_id=self._term.broker_id,
            controller_epoch=self._term.epoch,
            sequence=self._sequence,
            broker_id=link.broker.id,
            broker_epoch=link.broker.epoch,
            is_complete=link.needs_everything,
            brokers=list(cluster.brokers.values()),
            broker_configs=cluster.broker_configs,
            topics=topics,
            deleted_topic_ids=deleted,
            max_logs=0 if self._jobs.rest_left else MAX_LOGS_PER_UPDATE,
        )
        link.needs_everything, link.untold, link.deleted = False, {}, []
        return update


def _needs_operator(error: Exception) -> bool:
    return isinstance(error, ApiError) and error.code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED
