"""`kafkalite.client.aio.Consumer`."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

from kafkalite.client._consumer import rebalance
from kafkalite.client._consumer.loop import Loop
from kafkalite.client._consumer.reading import AsyncReadIterator, Readable, as_batches, as_records
from kafkalite.client._consumer.record import Batch, Record
from kafkalite.client._forms.aio_base import Aio
from kafkalite.client._forms.consumer import ConsumerForm
from kafkalite.client._model import K, TopicPartition, V

T = TypeVar("T")

_Callback = Callable[[list[TopicPartition]], object]


class Consumer(ConsumerForm[K, V], Aio):
    """See `kafkalite.client.Consumer`. Callbacks, async or not, run on the polling task's loop."""

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._note_block_ended(error)
        await self._close(error)

    async def _close(self, error: BaseException | None) -> None:
        self._note_closing()
        await super()._close(error)

    async def subscribe(
        self,
        topics: str | Iterable[str] | re.Pattern[str],
        *,
        on_assign: _Callback | None = None,
        on_revoke: _Callback | None = None,
        on_lose: _Callback | None = None,
    ) -> None:
        await self._portal.acall(
            lambda: self._consumer.subscribe(
                topics,
                on_assign=self._relay(on_assign),
                on_revoke=self._relay(on_revoke),
                on_lose=self._relay(on_lose),
            )
        )

    async def poll(
        self, *, timeout: float | None = None, max_records: int = 500
    ) -> list[Record[K, V]]:
        return await self._poll(timeout, max_records)

    async def poll_batches(
        self, *, timeout: float | None = None, max_records: int = 5000
    ) -> list[Batch[K, V]]:
        return await self._poll_batches(timeout, max_records)

    def read(self, what: Readable) -> AsyncIterator[Record[K, V]]:
        reading = self._reading_of(what)
        return AsyncReadIterator(reading, lambda: self._portal.acall(reading.fill), as_records)

    def read_batches(self, what: Readable) -> AsyncIterator[Batch[K, V]]:
        reading = self._reading_of(what)
        return AsyncReadIterator(reading, lambda: self._portal.acall(reading.fill), as_batches)

    def __aiter__(self) -> Loop[Awaitable[Record[K, V]]]:
        self._require_reading()
        return Loop(self.__anext__, self._note_break)

    async def __anext__(self) -> Record[K, V]:
        self._portal.require_this_process()
        if self._portal.clock.current_time() < self._slice_ends_at:  # Other tasks need turns.
            for lent in self._loan.records:
                return lent
        if record := self._next_decoded() or await self._next_record():
            return record
        raise StopAsyncIteration

    async def _run_read(self, work: Callable[[], Awaitable[T]]) -> T:
        return await self._portal.acall(work, undo=self._handover.hand_back)

    def _relay(self, callback: _Callback | None) -> rebalance.Callback | None:
        if callback is None:
            return None
        rebalance.require_callbacks(callback)
        return lambda partitions: self._portal.await_on_caller(lambda: callback(partitions))
