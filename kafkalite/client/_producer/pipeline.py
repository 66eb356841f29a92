"""The producer's connection to one leader, with several Produce requests under way at once."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._connection import BrokerConnection
from kafkalite.client._errors import KafkaError, UnavailableError
from kafkalite.client._options import milliseconds
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.client._producer.partition_queue import Batch, PartitionQueue
from kafkalite.net.network import Address, Buffer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    PartitionProduceData,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
)

_MAX_REQUESTS = 5


class EncodedBatch(NamedTuple):
    queue: PartitionQueue
    batch: Batch
    encoded: bytearray


class Pipeline:
    """Lasts until its connection fails. It wakes the sender whenever a request has ended."""

    def __init__(
        self,
        cluster: Cluster,
        leader: Address,
        acks: int,
        transactional_id: str | None,
        accumulator: Accumulator,
    ) -> None:
        self.is_broken = False
        self._cluster = cluster
        self._leader = leader
        self._acks = acks
        self._transactional_id = transactional_id
        self._accumulator = accumulator
        self._connection: BrokerConnection | None = None
        self._rest: Sequence[Buffer] | None = None  # of a request that `send_now` began
        self._unsent: deque[list[EncodedBatch]] = deque()
        self._sent: deque[list[EncodedBatch]] = deque()
        self._changed = Wakeup()

    @property
    def has_room(self) -> bool:
        return len(self._unsent) + len(self._sent) < _MAX_REQUESTS

    def submit(self, batches: list[EncodedBatch]) -> None:
        """Queue one request, which may hold one batch for each partition."""
        self._unsent.append(batches)
        self._changed.set()

    def can_send_now(self, now: float) -> bool:
        if self._unsent or self._sent or self._rest or self._acks == 0 or not self._connection:
            return False
        return self._connection.can_send_now(now)

    def send_now(
        self, queue: PartitionQueue, take: Callable[[], tuple[Batch, bytearray] | None], now: float
    ) -> bool:
        """Send a queue's only batch from the caller's thread, with no task in between."""
        connection, batch = self._connection, queue.batches[0]
        assert connection
        batches = [EncodedBatch(queue, batch, bytearray())]
        try:
            if not (taken := take()):
                return False
            batches[0] = EncodedBatch(queue, *taken)
            self._sent.append(batches)
            if rest := connection.send_now(PRODUCE, self._request(batches), now):
                self._rest = rest
                self._accumulator.on_loop(self._changed.set)
        except BaseException:  # After Ctrl-C, nobody knows how much has gone.
            if batch.in_flight and not self._sent:
                self._sent.append(batches)
            self._accumulator.on_loop(connection.abandon)
            raise
        return True

    def _note_progress(self) -> None:
        if self._accumulator.busy:
            self._accumulator.changed.set()

    async def run(self) -> None:
        try:
            connection = await self._cluster.pool.connect(self._leader)
            try:
                self._connection = connection
                await self._use(connection)
            finally:
                self._connection = None
                self._cluster.pool.discard(connection)
        except* KafkaError as errors:  # Sending and receiving may both fail.
            error = errors.exceptions[0]
        assert isinstance(error, KafkaError)
        self.is_broken = True
        now = trio.current_time()
        for requests, was_sent in (self._sent, True), (self._unsent, False):
            for batches in requests:
                for queue, batch, _ in batches:
                    queue.unanswered(batch, now, error, was_sent=was_sent)
        self._cluster.refresh_soon()
        self._note_progress()

    async def _use(self, connection: BrokerConnection) -> None:
        while True:
            if connection.must_renew_login:
                await connection.renew_login()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._receive, connection)
                await self._send(connection)
                nursery.cancel_scope.cancel()

    async def _send(self, connection: BrokerConnection) -> None:
        """Goes on until the connection fails, or has fallen quiet for its login to be renewed."""
        while True:
            while not (self._unsent or self._rest):
                await self._changed.wait()
            if self._rest:
                await connection.write(self._rest)
                self._rest = None
                continue
            if connection.must_renew_login:
                while self._sent:
                    await self._changed.wait()
                return
            batches = self._unsent.popleft()
            self._sent.append(batches)
            await connection.send(PRODUCE, self._request(batches), is_answered=self._acks != 0)
            if self._acks == 0:
                for queue, batch, _ in self._sent.pop():
                    queue.answered(batch, trio.current_time(), 0, -1)
                self._note_progress()

    async def _receive(self, connection: BrokerConnection) -> None:
        """Also runs while nothing is due, to notice at once that the leader has gone."""
        while True:
            response = await connection.receive(PRODUCE)
            self._settle(self._sent.popleft(), response)
            self._note_progress()
            if self._unsent:
                self._changed.set()

    def _request(self, batches: list[EncodedBatch]) -> ProduceRequest:
        topics: dict[str, list[PartitionProduceData]] = {}
        for queue, _, encoded in batches:
            topic, index = queue.partition
            topics.setdefault(topic, []).append(PartitionProduceData(index, encoded))
        data = [TopicProduceData(*topic) for topic in topics.items()]
        timeout_ms = milliseconds(self._cluster.timeout)
        return ProduceRequest(self._transactional_id, self._acks, timeout_ms, data)

    def _settle(self, batches: list[EncodedBatch], response: ProduceResponse) -> None:
        now = trio.current_time()
        answers = {
            (topic.name, answer.index): answer
            for topic in response.responses
            for answer in topic.partition_responses
        }
        for queue, batch, _ in batches:
            if answer := answers.get(queue.partition):
                code = answer.error_code
                faults = {e.batch_index: e.batch_index_error_message for e in answer.record_errors}
                queue.answered(batch, now, code, answer.base_offset, answer.error_message, faults)
                if code:
                    self._cluster.refresh_soon()
            else:
                error = UnavailableError(f"{self._leader} left the partition out of its response")
                queue.unanswered(batch, now, error, was_sent=True)
