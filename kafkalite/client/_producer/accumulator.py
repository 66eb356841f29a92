"""The producer's buffer: records wait here, in batches, until they are acknowledged or fail."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import trio

from kafkalite.client._errors import KafkaError
from kafkalite.client._model import TopicPartition
from kafkalite.client._producer.deliveries import Run
from kafkalite.client._producer.delivery import Delivery, Outcome, Runner, UnseenFailures, run_here
from kafkalite.client._producer.partition_queue import Batch, PartitionQueue
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.records import BatchBuilder, Header

# A timestamp, a key, a value and headers.
NewRecord = tuple[int, bytes | None, bytes | None, Sequence[Header]]

DEFAULT_LINGER = 0.005


class Accumulator:
    def __init__(
        self,
        *,
        compression: Compression,
        batch_size: int,
        buffer_size: int,
        linger: float | None,
        delivery_timeout: float,
    ) -> None:
        self.busy: dict[TopicPartition, PartitionQueue] = {}  # the queues that hold batches
        self.room = buffer_size  # in bytes before compression; one record may overdraw it
        self.changed = Wakeup()
        self.failed = Wakeup()
        self.unseen = UnseenFailures()  # since the last flush
        # All that adding a record needs from trio, so that the blocking form can do it elsewhere.
        self.clock: Callable[[], float] = trio.current_time
        self.on_loop: Runner = run_here
        self.make_delivery: Callable[[Outcome, int], Any] = partial(Delivery, self)
        # A caller that waits for a record can send it sooner than the sender's task could.
        self.send_now: Callable[[PartitionQueue, float], bool] = lambda queue, now: False
        self.is_brisk = False  # since the sender's last look: a batch has filled, or was sent now
        self.next_look_at = math.inf  # when the sender will look at the queues without being woken
        self.on_settled: Callable[[Batch, KafkaError | None], None] = lambda batch, error: None
        self._compression = compression
        self._batch_size = batch_size
        self._linger = DEFAULT_LINGER if linger is None else linger
        self._lingers_for_waiters = linger is not None
        self.delivery_timeout = delivery_timeout
        self._queues: dict[tuple[str, int], PartitionQueue] = {}
        self._waiting_for_room = trio.lowlevel.ParkingLot()

    def wake_sender(self) -> None:
        self.on_loop(self.changed.set)

    def _note_full_batch(self) -> None:
        self.is_brisk = True
        if self.next_look_at == math.inf:
            self.wake_sender()

    def queue(self, topic: str, index: int) -> PartitionQueue:
        queue = self._queues.get((topic, index))
        if queue is None:
            partition = TopicPartition(topic, index)
            queue = self._queues.setdefault(partition, PartitionQueue(partition, self._on_settled))
        return queue

    def join_batch(self, queue: PartitionQueue, record: NewRecord) -> Any:
        """Add a record to the open batch and return its delivery, or None if it does not fit."""
        batch = queue.open
        if batch is None:
            return None
        builder: BatchBuilder = batch.builder
        size = builder.size
        timestamp, key, value, headers = record
        if not builder.append(timestamp, key, value, headers):
            queue.close_batch()
            self._note_full_batch()
            return None
        self.room -= builder.size - size
        return self.make_delivery(batch.outcome, builder.record_count - 1)

    def add_all(
        self, queue: PartitionQueue, records: list[NewRecord], places: Sequence[int]
    ) -> list[Run]:
        """As `join_batch` or `start_batch` for each, with the bookkeeping once for a batch."""
        runs = []
        added = 0
        while added < len(records):
            if (batch := queue.open) is not None:
                builder: BatchBuilder = batch.builder
                size, first = builder.size, builder.record_count
                try:
                    for at in range(added, len(records)):
                        timestamp, key, value, headers = records[at]
                        if not builder.append(timestamp, key, value, headers):
                            self._note_full_batch()
                            break
                finally:
                    self.room -= builder.size - size
                if count := builder.record_count - first:
                    runs.append(Run(batch.outcome, first, places[added : added + count]))
                    added += count
            if added < len(records):
                outcome = self._open_batch(queue, records[added])
                runs.append(Run(outcome, 0, places[added : added + 1]))
                added += 1
        return runs

    def start_batch(self, queue: PartitionQueue, record: NewRecord) -> Any:
        return self.make_delivery(self._open_batch(queue, record), 0)

    def _open_batch(self, queue: PartitionQueue, record: NewRecord) -> Outcome:
        size_limit = min(self._batch_size, queue.size_limit)
        builder = BatchBuilder(self._compression, size_limit)
        builder.append(*record)
        now = self.clock()
        outcome = Outcome(queue.partition)
        batch = Batch(builder, outcome, now + self._linger, now + self.delivery_timeout)
        queue.close_batch()
        if builder.size >= size_limit:
            self._note_full_batch()
        elif batch.send_at < self.next_look_at:
            self.wake_sender()
        # Python runs signal handlers, and raises Ctrl-C, only at calls and loops. These four lines
        # have neither, so a batch is never left where a flush would not find it.
        self.room -= builder.size
        self.busy[queue.partition] = queue
        queue.batches += (batch,)
        queue.open = batch
        if builder.size >= size_limit:
            queue.close_batch()
        return outcome

    def note_waiter(self, outcome: Outcome) -> None:
        """Lingering would only add to the wait, unless the partition has other batches under way.

        Then records gather for as long as an acknowledgement takes, as in Nagle's algorithm.
        """
        queue = self.busy.get(outcome.partition)
        if not (queue and queue.open and len(queue.batches) == 1):
            return
        now = self.clock()
        if self._lingers_for_waiters and now < queue.open.send_at:
            return
        queue.stop_lingering()
        if self.send_now(queue, now):
            self.is_brisk = True
        else:
            self.wake_sender()

    async def wait_for_room(self) -> None:
        """This ends within the delivery timeout, since batches that expire make room too."""
        while self.room <= 0:
            self.stop_lingering()
            await self._waiting_for_room.park()

    def unsettled(self) -> list[Outcome]:
        return [batch.outcome for queue in self.busy.values() for batch in queue.batches]

    def count_records(self) -> int:
        return sum([batch.builder.record_count for q in self.busy.values() for batch in q.batches])

    async def drain(self) -> list[Outcome]:
        """Wait for the batches that are here now."""
        self.stop_lingering()
        outcomes = self.unsettled()
        await trio.lowlevel.checkpoint()
        for outcome in outcomes:
            if not outcome.settled.is_set():
                await outcome.settled.wait()
        return outcomes

    def raise_unseen(self, outcomes: list[Outcome]) -> None:
        """Raise the first failure that the application has not seen, and forget the rest."""
        latest, self.unseen = self.unseen, UnseenFailures()
        # A flush that ran alongside may have taken the failures of the records we waited for.
        for unseen in latest, *[each for outcome in outcomes for each in outcome.failures()]:
            if unseen.count and unseen.error:
                raise unseen.error.with_traceback(None)

    def forget_failures(self) -> None:
        self.unseen = UnseenFailures()

    def abort(self, error: KafkaError) -> None:
        for queue in list(self.busy.values()):
            queue.abort(error)

    def abort_unsent(self, error: KafkaError) -> None:
        for queue in list(self.busy.values()):
            queue.abort_unsent(error)

    def close_batches(self) -> None:
        for queue in self.busy.values():
            queue.close_batch()

    def stop_lingering(self) -> None:
        for queue in self.busy.values():
            queue.stop_lingering()
        self.wake_sender()

    def _on_settled(self, batch: Batch, error: KafkaError | None) -> None:
        outcome = batch.outcome
        if error:
            if not self.unseen.count:
                self.unseen.error = error
            self.unseen.count += batch.builder.record_count
            outcome.unseen = self.unseen
            self.failed.set()
        if not self.busy[outcome.partition].batches:
            del self.busy[outcome.partition]
        self.room += batch.builder.size + batch.room
        self._waiting_for_room.unpark_all()
        self.on_settled(batch, error)
