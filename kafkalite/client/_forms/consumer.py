"""What the blocking and asyncio consumers share: all but how they wait."""

import math
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import trio

from kafkalite.client._consumer import handover
from kafkalite.client._consumer.consumer import Consumer
from kafkalite.client._consumer.reading import Readable, Reading
from kafkalite.client._consumer.record import Batch, Record
from kafkalite.client._consumer.transactional import TransactionalReader
from kafkalite.client._forms.base import Form, forwarded, from_arguments_of
from kafkalite.client._model import K, TopicPartition, V
from kafkalite.client._options import require_int, require_seconds

T = TypeVar("T")


class ConsumerForm(Form, Generic[K, V]):
    @from_arguments_of(Consumer[K, V])
    def __init__(self, client: Consumer[K, V]) -> None:
        super().__init__(client)
        self._consumer = client
        self._handover = client._handover
        self._slice_ends_at = -math.inf
        self._reads: set[trio.CancelScope] = set()
        self._is_closed = False
        self._is_interrupted = True  # until its block ends in order
        self._loan = self._no_loan = self._handover.lend()
        self._portal.after_locking = self._end_loan
        self._portal.before_closing = self._stop_reading

    assign = forwarded(Consumer.assign)
    partitions = forwarded(Consumer.partitions)
    position = forwarded(Consumer.position)
    seek = forwarded(Consumer.seek)
    seek_to_time = forwarded(Consumer.seek_to_time)
    pause = forwarded(Consumer.pause)
    resume = forwarded(Consumer.resume)
    commit = forwarded(Consumer.commit)
    committed = forwarded(Consumer.committed)
    end_offsets = forwarded(Consumer.end_offsets)
    lag = forwarded(Consumer.lag)
    count = forwarded(Consumer.count)
    rejoin = forwarded(Consumer.rejoin)

    @property
    def assignment(self) -> list[TopicPartition]:
        self._portal.require_this_process()
        with self._portal.lock:
            return self._consumer.assignment

    @property
    def generation(self) -> int | None:
        self._portal.require_this_process()
        with self._portal.lock:
            return self._consumer.generation

    @property
    def unconfirmed(self) -> list[TopicPartition]:
        self._portal.require_this_process()
        with self._portal.lock:
            return self._consumer.unconfirmed

    @abstractmethod
    async def _run_read(self, work: Callable[[], Awaitable[T]]) -> T:
        """As `_run`, but the records count as unread if the caller is no longer there for them."""

    async def _read(self, read: Callable[[], Awaitable[T]]) -> T | None:
        """Returns None once the consumer is being closed, from elsewhere in the program."""

        async def read_until_closed() -> T | None:
            with trio.CancelScope() as scope:
                self._reads.add(scope)
                try:
                    return None if self._is_closed else await read()
                finally:
                    self._reads.discard(scope)
            return None

        self._portal.require_this_process()
        self._slice_ends_at = -math.inf
        try:
            result = await self._run_read(read_until_closed)
        except RuntimeError:
            if not self._is_closed:
                raise
            return None
        return None if self._is_closed else result

    async def _poll(self, timeout: float | None, max_records: int) -> list[Record[K, V]]:
        self._require_reading()
        if timeout is not None:
            require_seconds("timeout", timeout)
        require_int("max_records", max_records, 1)
        if records := self._without_hop(lambda: self._handover.poll_decoded(max_records)):
            return records
        found = await self._read(lambda: self._handover.poll_and_stock_up(timeout, max_records))
        self._slice_ends_at = self._portal.clock.current_time() + handover.ITERATION_SLICE
        return found or []

    def _without_hop(self, take: Callable[[], T]) -> T | None:
        """Take decoded records on this thread, if the loop has had a poll lately."""
        portal = self._portal
        if portal.clock.current_time() >= self._slice_ends_at or not portal.access.may_take():
            return None
        finished = None
        try:
            with portal.lock:
                self._end_loan()
                finished = self._consumer._assignment.unfinished
                taken = None if self._is_closed else take()
        except IndexError:  # A signal handler has just sought or closed.
            return None
        except BaseException:  # Ctrl-C: what was taken must not pass for finished at the next poll.
            self._loan.stop()
            self._slice_ends_at = -math.inf
            if finished is not None and finished is not self._consumer._assignment.unfinished:
                portal.soon(self._handover.hand_back)
            raise
        return None if self._is_closed else taken

    async def _poll_batches(self, timeout: float | None, max_records: int) -> list[Batch[K, V]]:
        self._require_reading()
        poll = self._consumer.poll_batches
        return await self._read(lambda: poll(timeout=timeout, max_records=max_records)) or []

    def _reading_of(self, what: Readable) -> Reading:
        self._portal.require_this_process()
        return self._consumer._reading_of(what)

    def _next_decoded(self) -> Record[K, V] | None:
        return self._without_hop(self._take_one_and_borrow)

    def _take_one_and_borrow(self) -> Record[K, V] | None:
        interruptions = self._portal.access.loans
        if record := self._handover.next_decoded():
            self._loan = self._handover.lend()
            if self._portal.access.loans != interruptions:  # A signal handler has outdated it.
                self._loan = self._no_loan
        return record

    def _end_loan(self) -> None:
        self._loan.end(self._portal.clock.current_time())

    def _note_break(self) -> None:
        self._loan.stop()
        self._handover.note_break()

    async def _next_record(self) -> Record[K, V] | None:
        record = await self._read(self._handover.next_record)
        self._slice_ends_at = self._portal.clock.current_time() + handover.ITERATION_SLICE
        return record

    def _reading(self) -> TransactionalReader:
        self._require_reading()
        return self._consumer._reading()

    def _require_reading(self) -> None:
        if self._is_closed:
            raise RuntimeError("this Consumer is not open; it has been closed")

    def _note_block_ended(self, error: BaseException | None) -> None:
        """Only this can finish the last record, since `close` may come at any moment."""
        if not (error or self._is_closed):
            self._is_interrupted = False

    def _note_closing(self) -> None:
        if self._portal.needs_closing:
            self._is_closed = True

    def _stop_reading(self) -> None:
        for scope in self._reads:
            scope.cancel()
        if self._is_interrupted:
            self._handover.hand_back()
