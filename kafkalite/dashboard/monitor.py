"""Polls a cluster. Each broker has a task of its own, so a silent one holds up nobody.

While nobody is watching, it asks seldom, and only for what the timeline needs.
"""

import contextlib
import math
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import trio

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.replication.report import ReplicaReport
from kafkalite.client import Admin, Brokers, Consumer, KafkaError, Security, TopicPartition
from kafkalite.dashboard.backlogs import FETCH_BYTES, Backlog, Backlogs
from kafkalite.dashboard.groups import read_groups
from kafkalite.dashboard.model import Group, Layout, Processes, read_layout
from kafkalite.dashboard.positions import UNKNOWN_SIZE, Positions, Rate
from kafkalite.dashboard.settings import TopicSettings, read_settings
from kafkalite.dashboard.timeline import Change, group_changes, layout_changes, process_changes
from kafkalite.net.network import Address
from kafkalite.protocol.messages.metadata import MetadataResponse

CLIENT_ID = "kafkalite-dashboard"
HISTORY_SECONDS = 60
CHANGE_TIMEOUT = 10.0

_INTERVAL = 0.5
_IDLE_INTERVAL = 3.0
_PARTITIONS_PER_SECOND = 2000  # A large cluster is asked less often.
_WATCHED_FOR = 10.0
_SILENT_AFTER = 1.5  # After this long without an answer, a broker counts as silent.
_JOINS_WITHIN = 15.0  # how long one that has come back may take to give its first answer
_SETTINGS_MAX_AGE = 5.0
_TIMEOUT = 3.0
_PROBE_TIMEOUT = 15.0
_MAX_EVENTS = 500
_UNKNOWN_SETTINGS = TopicSettings()


@dataclass
class WatchedBroker:
    """One that is in the cluster, or has been."""

    id: int
    address: Address
    positions: Positions
    has_listed_groups: bool = False
    silent_at: float = math.inf
    joining_until: float = -math.inf

    def note_return(self) -> None:
        self.joining_until = trio.current_time() + _JOINS_WITHIN


class Monitor:
    def __init__(
        self, bootstrap: str, processes: Processes | None = None, security: Security | None = None
    ) -> None:
        self.bootstrap = bootstrap
        self.processes = processes
        self.security = security
        self.layout = Layout()
        self.problem: str | None = None  # why the cluster cannot be reached
        # Why the dashboard's own look at ZooKeeper fails, where the brokers do not speak of it.
        self.zookeeper_problem: str | None = None
        self.has_seen_zookeeper = False
        self.seen_at: float | None = None
        self.first_look = trio.Event()
        self.brokers: dict[int, WatchedBroker] = {}
        self.process_states: Mapping[int, str] = {}
        self.groups: dict[str, Group] = {}
        self.events: deque[tuple[float, Change]] = deque(maxlen=_MAX_EVENTS)
        # The throughput, or None where it was not measured.
        self.history = deque[tuple[float, Rate | None]](maxlen=int(HISTORY_SECONDS / _INTERVAL))
        self._client = Brokers(bootstrap, client_id=CLIENT_ID, timeout=_TIMEOUT, security=security)
        self._settings: dict[str, TopicSettings] = {}
        self._backlogs = Backlogs(self._consumer)
        self._had_lost_zookeeper = False
        # A group that moves to another coordinator vanishes for a moment. That is no rebalance.
        self._vanished_groups: deque[Group] = deque(maxlen=_MAX_EVENTS)
        self._polling_processes = trio.Lock()
        self._watched_until = -math.inf
        self._poll_requested = trio.Event()

    def note_viewer(self) -> None:
        if not self.is_watched:
            self.poll_now()
        self._watched_until = trio.current_time() + _WATCHED_FOR

    def poll_now(self) -> None:
        self._poll_requested.set()
        self._poll_requested = trio.Event()

    @property
    def is_current(self) -> bool:
        """Whether `layout` is how things are, rather than how they last were."""
        is_any_running = not self.process_states or "running" in self.process_states.values()
        return bool(self.seen_at) and not self.problem and is_any_running

    @property
    def is_kraft(self) -> bool:
        return any(broker.positions.is_kraft for broker in self.brokers.values())

    @property
    def store_name(self) -> str:
        return "the quorum" if self.is_kraft else "ZooKeeper"

    @property
    def has_lost_zookeeper(self) -> bool:
        """Whether the brokers that can be asked all say that they have no connection to it."""
        said = {broker.positions.has_zookeeper for broker in self.answering_brokers()}
        return False in said and True not in said

    @property
    def knows_all_groups(self) -> bool:
        """Whether each coordinator is answering, and has listed its own."""
        listed = {broker.id for broker in self.answering_brokers() if broker.has_listed_groups}
        leaders = {self.layout.partitions[key].leader for key in self.layout.keys(OFFSETS_TOPIC)}
        return self.is_current and leaders <= listed

    def addresses(self) -> list[str]:
        """The brokers given at the start may be the ones that are down."""
        answering = [str(broker.address) for broker in self.answering_brokers()]
        return answering or self.bootstrap.split(",")

    def admin(self) -> Admin:
        return Admin(
            self.addresses(), client_id=CLIENT_ID, security=self.security, timeout=CHANGE_TIMEOUT
        )

    def settings(self, topic: str) -> TopicSettings:
        """They are known for the topics that are in trouble, or that a group reads."""
        return self._settings.get(topic, _UNKNOWN_SETTINGS)

    def is_answering(self, broker_id: int | None) -> bool:
        return (
            broker_id in self.layout.brokers
            and trio.current_time() < self.brokers[broker_id].silent_at
            and self.process_states.get(broker_id, "running") == "running"
        )

    def answering_brokers(self) -> list[WatchedBroker]:
        return [broker for broker in self.brokers.values() if self.is_answering(broker.id)]

    def report(self, key: PartitionKey, broker_id: int | None) -> ReplicaReport | None:
        broker = None if broker_id is None else self.brokers.get(broker_id)
        return broker.positions.reports.get(key) if broker else None

    def leaders_report(self, key: PartitionKey) -> ReplicaReport | None:
        info = self.layout.partitions.get(key)
        return self.report(key, info.leader) if info else None

    def has_gaps(self, key: PartitionKey) -> bool:
        """Whether some offsets may have no record to read, after compaction or a transaction."""
        report = self.leaders_report(key)
        is_plain = report and report.size != UNKNOWN_SIZE and report.readable_end is None
        return not (is_plain and self.settings(key[0]).is_compacted is False)

    def records_left(self, key: PartitionKey, committed: int | None) -> int | None:
        """Exactly, if they had to be counted and were few enough."""
        backlog = self._backlog(key, committed)
        return self._backlogs.count(backlog) if backlog else None

    def high_watermark(self, key: PartitionKey) -> int | None:
        """The leader's, or without one the highest that a replica has heard of."""
        if not (info := self.layout.partitions.get(key)):
            return None
        if report := self.report(key, info.leader):
            return report.high_watermark
        reports = [self.report(key, broker_id) for broker_id in info.replicas]
        return max((report.high_watermark for report in reports if report), default=None)

    def rate(self, keys: Iterable[PartitionKey]) -> Rate | None:
        """Of those that can be measured, or None if none of them can."""
        answering = {broker.id: broker.positions for broker in self.answering_brokers()}
        rates = [
            answering[leader].rate(key) if leader in answering else None
            for key in keys
            for leader in [self.layout.partitions[key].leader]
        ]
        known = [rate for rate in rates if rate]
        if not self.is_current or (rates and not known):
            return None
        return Rate(sum(rate.records for rate in known), sum(rate.bytes for rate in known))

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                if self.processes:
                    nursery.start_soon(self._follow_processes)
                nursery.start_soon(self._follow_settings)
                nursery.start_soon(self._follow_backlogs)
                while True:
                    await self._poll_metadata(nursery)
                    await self.wait_to_poll()
        finally:
            self._client.close()

    @property
    def is_watched(self) -> bool:
        return trio.current_time() < self._watched_until

    async def wait_to_poll(self, at_least: float = 0) -> None:
        interval = _INTERVAL if self.is_watched else _IDLE_INTERVAL
        for_cluster_size = len(self.layout.partitions) / _PARTITIONS_PER_SECOND
        with trio.move_on_after(max(interval, for_cluster_size, at_least)):
            await self._poll_requested.wait()

    def _record(self, changes: Iterable[Change]) -> None:
        self.events.extend((time.time(), change) for change in changes)

    async def _poll_metadata(self, nursery: trio.Nursery) -> None:
        try:
            response = await self._ask_for_metadata()
        except KafkaError as error:
            if self.seen_at and not self.problem:
                self._record([Change("cluster", "bad", "The cluster became unreachable")])
            self.problem = str(error)
            self._note_throughput()
            return
        layout = read_layout(response)
        if layout.brokers != self.layout.brokers:
            await self._poll_processes()  # so that a death is shown before its consequences
        if self.seen_at:
            if self.problem:
                self._record([Change("cluster", "good", "The cluster is reachable again")])
            self._record(layout_changes(self.layout, layout))
        old, self.layout, self.problem, self.seen_at = self.layout, layout, None, time.time()
        self._meet_brokers(old, nursery)
        self._forget_deleted_topics(old)
        self._note_zookeeper()
        self._note_throughput()
        self.first_look.set()

    def _meet_brokers(self, old: Layout, nursery: trio.Nursery) -> None:
        for broker_id, address in self.layout.brokers.items():
            if broker_id not in self.brokers:
                positions = Positions(self._client, broker_id, has_login=bool(self.security))
                self.brokers[broker_id] = WatchedBroker(broker_id, address, positions)
                nursery.start_soon(self._follow_replicas, self.brokers[broker_id])
                nursery.start_soon(self._follow_groups, self.brokers[broker_id])
            elif broker_id not in old.brokers:
                self.brokers[broker_id].note_return()
            self.brokers[broker_id].address = address

    def _forget_deleted_topics(self, old: Layout) -> None:
        """A broker that is down cannot say that what it held is gone."""
        ids = {name: topic.id for name, topic in self.layout.topics.items()}
        if deleted := {name for name, topic in old.topics.items() if ids.get(name) != topic.id}:
            for broker in self.brokers.values():
                broker.positions.forget(deleted)

    def _note_zookeeper(self) -> None:
        if self.has_lost_zookeeper and not self._had_lost_zookeeper:
            self._record([Change("cluster", "bad", f"The brokers lost {self.store_name}")])
            self._had_lost_zookeeper = True
        elif self._had_lost_zookeeper and any(
            broker.positions.has_zookeeper for broker in self.answering_brokers()
        ):
            self._record([Change("cluster", "good", f"The brokers have {self.store_name} again")])
            self._had_lost_zookeeper = False

    def _note_throughput(self) -> None:
        layout = self.layout
        keys = (key for key in layout.partitions if key[0] not in layout.internal_topics)
        self.history.append((time.time(), self.rate(keys) if self.is_watched else None))

    async def _ask_for_metadata(self) -> MetadataResponse:
        """Brokers hear news at different times, so going between them would invent events."""
        preferred = [self.layout.controller, *sorted(self.layout.brokers)]
        source = next((id_ for id_ in preferred if self.is_answering(id_)), None)
        if source is not None:
            with trio.move_on_after(_SILENT_AFTER), contextlib.suppress(KafkaError):
                response = await self._client.metadata(self.layout.brokers[source])
                if response.brokers:
                    return response
        return await self._client.metadata()

    async def _follow_replicas(self, broker: WatchedBroker) -> None:
        with contextlib.closing(broker.positions):
            while True:
                if broker.id in self.layout.brokers:
                    if self.is_watched:
                        await self._probe(broker)
                    else:  # It moves on unseen, and may be dead by the next look.
                        broker.positions.forget()
                        broker.silent_at = math.inf
                await self.wait_to_poll()

    async def _probe(self, broker: WatchedBroker) -> None:
        broker.silent_at = min(broker.silent_at, trio.current_time() + _SILENT_AFTER)
        try:
            with trio.fail_after(_PROBE_TIMEOUT):
                await broker.positions.refresh(broker.address, self.layout)
        except (KafkaError, trio.TooSlowError):
            broker.silent_at = -math.inf
        else:
            broker.silent_at = math.inf
            if not self.problem:
                broker.joining_until = -math.inf

    async def _follow_settings(self) -> None:
        stale_at = -math.inf
        while True:
            await self.wait_to_poll()
            if not (self.is_watched and (brokers := self.answering_brokers())):
                continue
            wanted = {key[0] for key, info in self.layout.partitions.items() if not info.is_healthy}
            wanted.update(*(group.topics for group in self.groups.values()))
            if trio.current_time() >= stale_at or not wanted <= self._settings.keys():
                with trio.move_on_after(_TIMEOUT), contextlib.suppress(KafkaError):
                    address = brokers[0].address
                    self._settings = await read_settings(self._client, address, sorted(wanted))
                    stale_at = trio.current_time() + _SETTINGS_MAX_AGE

    async def _follow_backlogs(self) -> None:
        while True:
            await self.wait_to_poll()
            wanted = (
                self._backlog(key, group.committed.get(key))
                for group in self.groups.values()
                if group.committed is not None
                for topic in group.topics
                for key in self.layout.keys(topic)
            )
            with contextlib.suppress(KafkaError):
                await self._backlogs.refresh(set(filter(None, wanted)))

    def _backlog(self, key: PartitionKey, committed: int | None) -> Backlog | None:
        """None if the leader says where its readable records end, or if nothing is left."""
        if not (report := self.leaders_report(key)) or report.size != UNKNOWN_SIZE:
            return None
        start, end = max(committed or 0, report.start_offset), report.high_watermark
        topic_id = self.layout.topics[key[0]].id
        return Backlog(TopicPartition(*key), topic_id, start, end) if start < end else None

    def _consumer(self) -> Consumer[bytes, bytes]:
        return Consumer(
            self.addresses(),
            client_id=CLIENT_ID,
            security=self.security,
            timeout=_TIMEOUT,
            read_committed=False,
            fetch_size=FETCH_BYTES,
        )

    async def _follow_groups(self, broker: WatchedBroker) -> None:
        found: dict[str, Group] = {}
        while True:
            if broker.id in self.layout.brokers:
                with trio.move_on_after(_PROBE_TIMEOUT), contextlib.suppress(KafkaError):
                    found = await read_groups(
                        self._client, broker.id, broker.address, with_offsets=self.is_watched
                    )
                    self._update_groups(broker, found)
            await self.wait_to_poll(at_least=len(found) / 100)

    def _update_groups(self, broker: WatchedBroker, found: dict[str, Group]) -> None:
        for name, group in list(self.groups.items()):
            if group.coordinator == broker.id and name not in found:
                self._vanished_groups.append(self.groups.pop(name))
        if broker.has_listed_groups:
            known = {group.name: group for group in self._vanished_groups} | self.groups
            for name, group in found.items():
                self._record(group_changes(known.get(name), group))
        self.groups.update(found)
        broker.has_listed_groups = True

    async def _follow_processes(self) -> None:
        while True:
            await self._poll_processes()
            await self.wait_to_poll()

    async def _poll_processes(self) -> None:
        if self.processes:
            async with self._polling_processes:
                states = await trio.to_thread.run_sync(self.processes.states)
                self._record(process_changes(self.process_states, states))
                for broker in self.brokers.values():
                    was = self.process_states.get(broker.id, "running")
                    if was != states.get(broker.id) == "running":
                        broker.note_return()
                self.process_states = states
