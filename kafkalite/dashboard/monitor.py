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
from kafkalite.broker.replication.report import ReplicaReport
from kafkalite.client import KafkaError, Security
from kafkalite.client._cluster import Cluster, metadata_request
from kafkalite.dashboard.groups import read_groups
from kafkalite.dashboard.model import Group, Layout, Processes, read_layout
from kafkalite.dashboard.positions import Positions, Rate
from kafkalite.dashboard.timeline import Change, group_changes, layout_changes, process_changes
from kafkalite.net.network import Address
from kafkalite.protocol.messages.metadata import METADATA, MetadataResponse

CLIENT_ID = "kafkalite-dashboard"
HISTORY_SECONDS = 60

_INTERVAL = 0.5
_IDLE_INTERVAL = 3.0
_PARTITIONS_PER_SECOND = 2000  # A large cluster is asked less often.
_WATCHED_FOR = 10.0
_SILENT_AFTER = 1.5  # After this long without an answer, a broker counts as silent.
_TIMEOUT = 3.0
_PROBE_TIMEOUT = 15.0
_MAX_EVENTS = 500


@dataclass
class WatchedBroker:
    """One that is in the cluster, or has been."""

    id: int
    address: Address
    positions: Positions
    has_listed_groups: bool = False
    silent_at: float = math.inf


class Monitor:
    def __init__(
        self, bootstrap: str, processes: Processes | None = None, security: Security | None = None
    ) -> None:
        self.bootstrap = bootstrap
        self.processes = processes
        self.security = security
        self.layout = Layout()
        self.problem: str | None = None  # why the cluster cannot be reached
        self.seen_at: float | None = None
        self.brokers: dict[int, WatchedBroker] = {}
        self.process_states: Mapping[int, str] = {}
        self.groups: dict[str, Group] = {}
        self.events: deque[tuple[float, Change]] = deque(maxlen=_MAX_EVENTS)
        self.history: deque[tuple[float, Rate]] = deque(maxlen=int(HISTORY_SECONDS / _INTERVAL))
        self.cluster = Cluster(bootstrap, CLIENT_ID, _TIMEOUT, None, security)
        # A group that moves to another coordinator vanishes for a moment. That is no rebalance.
        self._vanished_groups: deque[Group] = deque(maxlen=_MAX_EVENTS)
        self._polling_processes = trio.Lock()
        self._watched_until = -math.inf
        self._poll_requested = trio.Event()

    def note_viewer(self) -> None:
        if not self._is_watched:
            self.poll_now()
        self._watched_until = trio.current_time() + _WATCHED_FOR

    def poll_now(self) -> None:
        self._poll_requested.set()
        self._poll_requested = trio.Event()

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

    def high_watermark(self, key: PartitionKey) -> int | None:
        """The leader's, or without one the highest that a replica has heard of."""
        if not (info := self.layout.partitions.get(key)):
            return None
        if report := self.report(key, info.leader):
            return report.high_watermark
        reports = [self.report(key, broker_id) for broker_id in info.replicas]
        return max((report.high_watermark for report in reports if report), default=None)

    def rate(self, keys: Iterable[PartitionKey]) -> Rate:
        answering = {broker.id: broker.positions for broker in self.answering_brokers()}
        rates = [
            answering[leader].rate(key)
            for key in keys
            if (leader := self.layout.partitions[key].leader) in answering
        ]
        return Rate(sum(rate.records for rate in rates), sum(rate.bytes for rate in rates))

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                if self.processes:
                    nursery.start_soon(self._follow_processes)
                while True:
                    await self._poll_metadata(nursery)
                    await self._wait_to_poll()
        finally:
            self.cluster.close()

    @property
    def _is_watched(self) -> bool:
        return trio.current_time() < self._watched_until

    async def _wait_to_poll(self, at_least: float = 0) -> None:
        interval = _INTERVAL if self._is_watched else _IDLE_INTERVAL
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
            return
        layout = read_layout(response)
        if layout.brokers != self.layout.brokers:
            await self._poll_processes()  # so that a death is shown before its consequences
        if self.seen_at:
            if self.problem:
                self._record([Change("cluster", "good", "The cluster is reachable again")])
            self._record(layout_changes(self.layout, layout))
        self.layout, self.problem, self.seen_at = layout, None, time.time()
        # The client's own helpers find leaders here.
        self.cluster.brokers = dict(layout.brokers)
        self.cluster.topics = {topic.name or "": topic for topic in response.topics}
        for topic in response.topics:
            topic.partitions.sort(key=lambda partition: partition.partition_index)
        for broker_id, address in layout.brokers.items():
            if broker_id not in self.brokers:
                positions = Positions(self.cluster, broker_id, self.security)
                self.brokers[broker_id] = WatchedBroker(broker_id, address, positions)
                nursery.start_soon(self._follow_replicas, self.brokers[broker_id])
                nursery.start_soon(self._follow_groups, self.brokers[broker_id])
            self.brokers[broker_id].address = address
        if self._is_watched:
            keys = (key for key in layout.partitions if key[0] not in layout.internal_topics)
            self.history.append((self.seen_at, self.rate(keys)))

    async def _ask_for_metadata(self) -> MetadataResponse:
        """Brokers hear news at different times, so going between them would invent events."""
        preferred = [self.layout.controller, *sorted(self.layout.brokers)]
        source = next((id_ for id_ in preferred if self.is_answering(id_)), None)
        if source is not None:
            with trio.move_on_after(_SILENT_AFTER), contextlib.suppress(KafkaError):
                address = self.layout.brokers[source]
                response = await self.cluster.pool.call(address, METADATA, metadata_request(None))
                if response.brokers:
                    return response
        return await self.cluster.metadata(None)

    async def _follow_replicas(self, broker: WatchedBroker) -> None:
        with contextlib.closing(broker.positions):
            while True:
                if self._is_watched and broker.id in self.layout.brokers:
                    broker.silent_at = min(broker.silent_at, trio.current_time() + _SILENT_AFTER)
                    try:
                        with trio.fail_after(_PROBE_TIMEOUT):
                            await broker.positions.refresh(broker.address, self.layout)
                        broker.silent_at = math.inf
                    except (KafkaError, trio.TooSlowError):
                        broker.silent_at = -math.inf
                await self._wait_to_poll()

    async def _follow_groups(self, broker: WatchedBroker) -> None:
        found: dict[str, Group] = {}
        while True:
            if broker.id in self.layout.brokers:
                with trio.move_on_after(_PROBE_TIMEOUT), contextlib.suppress(KafkaError):
                    found = await read_groups(
                        self.cluster, broker.id, broker.address, with_offsets=self._is_watched
                    )
                    self._update_groups(broker, found)
            await self._wait_to_poll(at_least=len(found) / 100)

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
            await self._wait_to_poll()

    async def _poll_processes(self) -> None:
        if self.processes:
            async with self._polling_processes:
                states = await trio.to_thread.run_sync(self.processes.states)
                self._record(process_changes(self.process_states, states))
                self.process_states = states
