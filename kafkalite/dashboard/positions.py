"""Asks one broker how far its replicas have got, and works out how fast they grow."""

import math
from collections import deque
from collections.abc import Container
from typing import NamedTuple

import trio

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.report import REPORT_REPLICAS, ReplicaReport, ReplicaReports
from kafkalite.client import Brokers, UnavailableError
from kafkalite.dashboard.model import Layout
from kafkalite.net.connection import Connection
from kafkalite.net.network import Address
from kafkalite.net.peer import Empty, Peer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.list_offsets import (
    EARLIEST_TIMESTAMP,
    LATEST_TIMESTAMP,
    LIST_OFFSETS,
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)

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
    def __init__(self, client: Brokers, broker_id: int, *, has_login: bool) -> None:
        self.reports: Reports = {}  # the last, even if the broker has gone since
        self.has_zookeeper: bool | None = None  # None if it does not say
        self.is_kraft = False
        self.refusal: str | None = None  # why a secured broker gives only the public figures
        self._client = client
        self._has_login = has_login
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

    def forget(self, topics: Container[str] | None = None) -> None:
        """Of some topics, or by default everything."""
        if topics is None:
            self.reports, self.has_zookeeper = {}, None
            self._samples.clear()
            return
        for reports in self.reports, *(sample for _, sample in self._samples):
            for key in [key for key in reports if key[0] in topics]:
                del reports[key]

    @property
    def is_public_only(self) -> bool:
        """Whether the broker has answered, but only through Kafka's own APIs."""
        return bool(self._samples) and self.has_zookeeper is None

    def rate(self, key: PartitionKey) -> Rate | None:
        """Per second, over the last few reports."""
        samples = [(at, reports[key]) for at, reports in self._samples if key in reports]
        if len(samples) < 2:
            return None
        (then, first), (now, last) = samples[0], samples[-1]
        records = max(last.end_offset - first.end_offset, 0)
        grown: float = last.size - first.size
        if grown < 0 or last.start_offset != first.start_offset:  # Old segments have gone.
            grown = records * max(last.size, 0) / max(last.end_offset - last.start_offset, 1)
        return Rate(records / (now - then), grown / (now - then))

    async def refresh(self, address: Address, layout: Layout) -> None:
        """Raises `KafkaError` if the broker cannot be reached."""
        answer = None
        if is_due := trio.current_time() >= self._retry_at:
            answer = await self._report_replicas(address, layout.cluster_id)
        self.has_zookeeper = answer.has_zookeeper if answer else None
        if answer:
            reports, self.is_kraft = answer.replicas, answer.is_kraft
        else:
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

    async def _report_replicas(self, address: Address, cluster_id: str) -> ReplicaReports | None:
        try:
            self._connection = self._connection or await self._client.connect(address)
            result = await Peer(self._connection, cluster_id).call(REPORT_REPLICAS, Empty())
        except (OSError, UnicodeError, ApiError) as error:
            if isinstance(error, ApiError) and error.code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
                self.refusal = _DENIED
            elif self._has_login:
                self.refusal = _NOT_SERVED
            self.close()
            return None
        except BaseException:
            self.close()
            raise
        self.refusal, self._retry_delay = None, 1.0
        return result

    async def _list_offsets(self, address: Address, layout: Layout) -> list[ReplicaReport]:
        """Kafka's own APIs give only the committed range, and only of a leader."""
        led = [key for key, info in layout.partitions.items() if info.leader == self._broker_id]

        async def ask(time: int) -> dict[PartitionKey, int]:
            topics = [
                ListOffsetsTopic(topic, [ListOffsetsPartition(i, -1, time) for i in indexes])
                for topic, indexes in by_topic(led).items()
            ]
            request = ListOffsetsRequest(topics=topics)
            return {
                (topic.name, each.partition_index): each.offset
                for topic in (await self._client.call(address, LIST_OFFSETS, request)).topics
                for each in topic.partitions
                if not each.error_code
            }

        starts, ends = await ask(EARLIEST_TIMESTAMP), await ask(LATEST_TIMESTAMP)
        return [
            ReplicaReport(key, starts[key], end, end, UNKNOWN_SIZE)
            for key, end in ends.items()
            if key in starts
        ]
