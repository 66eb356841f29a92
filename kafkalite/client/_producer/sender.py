"""The producer's background task, which hands each batch to its leader when it is ready."""

import math
from functools import partial

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import KafkaError, check
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.client._producer.missing_topics import MissingTopics
from kafkalite.client._producer.partition_queue import Batch, PartitionQueue
from kafkalite.client._producer.pipeline import EncodedBatch, Pipeline
from kafkalite.client._producer.transactions import Transactions
from kafkalite.net.network import Address
from kafkalite.protocol.batch import NO_PRODUCER_ID
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest

_MAX_REQUEST_BYTES = 8 * 1024 * 1024  # far below what a broker allows in a frame
_LOOK_INTERVAL = 0.003


class Sender:
    def __init__(
        self,
        cluster: Cluster,
        accumulator: Accumulator,
        acks: int,
        transactions: Transactions | None,
        nursery: trio.Nursery,
        creates_topics: bool,
    ) -> None:
        self._cluster = cluster
        self._accumulator = accumulator
        self._acks = acks
        self._transactions = transactions
        self._nursery = nursery
        self._pipelines: dict[Address, Pipeline] = {}
        self._producer_id = NO_PRODUCER_ID
        self._is_renewing = False
        self._missing_topics = MissingTopics(cluster, accumulator, creates_topics)
        cluster.on_refresh = accumulator.changed.set
        if cluster.is_in_real_time:
            accumulator.send_now = self._send_now

    async def obtain_producer_id(self) -> None:
        """Become idempotent."""

        async def attempt() -> int:
            response = await self._cluster.ask_any(INIT_PRODUCER_ID, InitProducerIdRequest())
            detail = None
            if response.error_code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
                detail = "Permission is denied. An idempotent producer needs Write on some topic"
            check(response.error_code, "obtain a producer id", detail)
            return response.producer_id

        self._producer_id = await self._cluster.retry(attempt)

    async def run(self) -> None:
        self._nursery.start_soon(self._missing_topics.run)
        accumulator = self._accumulator
        while True:
            now = trio.current_time()
            # While batches come briskly, a timer costs less than being woken for each.
            if now >= accumulator.next_look_at or accumulator.next_look_at == math.inf:
                is_timed = accumulator.is_brisk and self._cluster.is_in_real_time
                accumulator.next_look_at = now + _LOOK_INTERVAL if is_timed else math.inf
                accumulator.is_brisk = False
            await accumulator.changed.wait(min(self._dispatch(now), accumulator.next_look_at))

    def _send_now(self, queue: PartitionQueue, now: float) -> bool:
        """For a caller that is about to wait for the queue's only batch, if its leader is idle."""
        leader = self._cluster.leader(queue.partition)
        pipeline = self._pipelines.get(leader) if leader and not self._transactions else None
        if not (pipeline and pipeline.can_send_now(now) and queue.ready_at(now) <= now):
            return False
        return pipeline.send_now(queue, partial(self._take, queue), now)

    def _dispatch(self, now: float) -> float:
        """Submit all that is ready, and return when to look again."""
        for queue in list(self._accumulator.busy.values()):
            queue.expire(now)
        by_leader: dict[Address, list[PartitionQueue]] = {}
        for partition, queue in self._accumulator.busy.items():
            if self._cluster.is_missing(partition):
                self._missing_topics.suspected.set()
            if self._transactions and not self._transactions.admits(partition):
                continue
            if leader := self._cluster.leader(partition):
                by_leader.setdefault(leader, []).append(queue)
            else:
                self._cluster.refresh_soon()
        for leader, queues in by_leader.items():
            self._fill_pipeline(leader, queues, now)

        wake_at = math.inf
        for queue in self._accumulator.busy.values():
            wake_at = min(wake_at, queue.batches[0].expires_at)
            # What is ready but still here waits for a response or for metadata, not for a time.
            if (ready_at := queue.ready_at(now)) > now:
                wake_at = min(wake_at, ready_at)
        return wake_at

    def _fill_pipeline(self, leader: Address, queues: list[PartitionQueue], now: float) -> None:
        while queues := [queue for queue in queues if queue.ready_at(now) <= now]:
            pipeline = self._pipeline(leader)
            if not pipeline.has_room:
                return
            queues.sort(key=lambda queue: queue.batches[0].expires_at)
            batches, size = [], 0
            for queue in queues:
                if taken := self._take(queue):
                    batches.append(EncodedBatch(queue, *taken))
                    size += len(taken[1])
                    if size >= _MAX_REQUEST_BYTES:
                        break
                elif queue.spent_producer_id == self._producer_id and not self._is_renewing:
                    self._is_renewing = True
                    self._nursery.start_soon(self._renew_producer_id)
            if not batches:
                return
            pipeline.submit(batches)

    def _take(self, queue: PartitionQueue) -> tuple[Batch, bytearray] | None:
        if self._transactions:
            return queue.take_transactional(*self._transactions.producer)
        return queue.take(self._producer_id)

    def _pipeline(self, leader: Address) -> Pipeline:
        pipeline = self._pipelines.get(leader)
        if pipeline is None or pipeline.is_broken:
            name = self._transactions.id if self._transactions else None
            pipeline = Pipeline(self._cluster, leader, self._acks, name, self._accumulator)
            self._pipelines[leader] = pipeline
            self._nursery.start_soon(pipeline.run)
        return pipeline

    async def _renew_producer_id(self) -> None:
        try:
            await self.obtain_producer_id()
        except KafkaError:
            await trio.sleep(1)  # The batches that need it ask again, until they expire.
        self._is_renewing = False
        self._accumulator.changed.set()
