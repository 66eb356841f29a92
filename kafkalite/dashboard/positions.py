"""Asks one broker how far its replicas have got, and works out how fast they grow."""

import math
from collections import deque
from typing import NamedTuple

import trio

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.report import REPORT_REPLICAS, ReplicaReport
from kafkalite.client import Security, TopicPartition, UnavailableError
from kafkalite.client._cluster import Cluster, metadata_request
from kafkalite.client._offsets import NAMED_TIMES, ask_leaders
from kafkalite.dashboard.model import Layout
from kafkalite.net.connection import Connection
from kafkalite.net.network import Address
from kafkalite.net.peer import Empty, Peer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.metadata import METADATA

Reports = dict[PartitionKey, ReplicaReport]

UNKNOWN_SIZE = -1

_RATE_SAMPLES = 5
_RATE_MAX_AGE = 10.0
_MAX_RETRY_DELAY = 600.0
_LEFT_OUT = "Followers' positions and byte counts are left out"
_DENIED = f"{_LEFT_OUT}: the dashboard's user lacks ClusterAction on the cluster."
_NOT_SERVED = f"{_LEFT_OUT}: only kafkalite's inter-broker listener gives them."


class Rate(NamedTuple):
    records: float = 0.0
    bytes: float = 0.0


class Positions:
    def __init__(self, cluster: Cluster, broker_id: int, security: Security | None) -> None:
        self.reports: Reports = {}  # the last, however old
        self.refusal: str | None = None  # why a secured broker gives only the public figures
        self._cluster = cluster
        self._credentials = security._credentials if security else None
        self._broker_id = broker_id
        self._samples: deque[tuple[float, Reports]] = deque(maxlen=_RATE_SAMPLES)
        self._connection: Connection | None = None
        # A broker logs each ReportReplicas that it denies or does not know, so retries back off.
        self._retry_at = -math.inf
        self._retry_delay = 1.0

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def rate(self, key: PartitionKey) -> Rate:
        """Per second, over the last few reports."""
        if len(self._samples) < 2:
            return Rate()
        (then, old), (now, new) = self._samples[0], self._samples[-1]
        if key not in old or key not in new:
            return Rate()
        first, last = old[key], new[key]
        records = max(last.end_offset - first.end_offset, 0)
        grown: float = last.size - first.size
        if grown < 0 or last.start_offset != first.start_offset:  # Old segments have gone.
            grown = records * max(last.size, 0) / max(last.end_offset - last.start_offset, 1)
        return Rate(records / (now - then), grown / (now - then))

    async def refresh(self, address: Address, layout: Layout) -> None:
        """Raises `KafkaError` if the broker cannot be reached."""
        reports = None
        if is_due := trio.current_time() >= self._retry_at:
            reports = await self._report_replicas(address, layout.cluster_id)
        if reports is None:
            try:
                reports = await self._list_offsets(address, layout)
            except UnavailableError:
                if is_due:
                    self.refusal = None  # It is only down.
                self._samples.clear()  # or its catching up would count as traffic
                raise
            if is_due:
                self._retry_at = trio.current_time() + self._retry_delay
                self._retry_delay = min(self._retry_delay * 4, _MAX_RETRY_DELAY)
        now = trio.current_time()
        if self._samples and now > self._samples[-1][0] + _RATE_MAX_AGE:
            self._samples.clear()
        self.reports = {report.key: report for report in reports}
        self._samples.append((now, self.reports))

    async def _report_replicas(
        self, address: Address, cluster_id: str
    ) -> list[ReplicaReport] | None:
        try:
            if not self._connection:
                socket = await self._cluster.environment.network.connect(address)
                login = self._credentials
                self._connection = await login.present(socket) if login else Connection(socket)
            result = await Peer(self._connection, cluster_id).call(REPORT_REPLICAS, Empty())
        except (OSError, UnicodeError, ApiError) as error:
            if isinstance(error, ApiError) and error.code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
                self.refusal = _DENIED
            elif self._credentials:
                self.refusal = _NOT_SERVED
            self.close()
            return None
        except BaseException:
            self.close()
            raise
        self.refusal, self._retry_delay = None, 1.0
        return result.replicas

    async def _list_offsets(self, address: Address, layout: Layout) -> list[ReplicaReport]:
        """Kafka's own APIs give only the committed range, and only of a leader."""
        await self._cluster.pool.call(address, METADATA, metadata_request([]))
        led = [
            TopicPartition(*key)
            for key, info in layout.partitions.items()
            if info.leader == self._broker_id
        ]
        starts, _ = await ask_leaders(self._cluster, led, NAMED_TIMES["earliest"], False)
        ends, _ = await ask_leaders(self._cluster, led, NAMED_TIMES["latest"], False)
        return [
            ReplicaReport(partition, starts.get(partition) or 0, end, end, UNKNOWN_SIZE)
            for partition, end in ends.items()
            if end is not None
        ]
