"""`kafkalite.client.blocking.Consumer`."""

import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

from kafkalite.client._consumer import rebalance
from kafkalite.client._consumer.loop import Loop
from kafkalite.client._consumer.reading import (
    BlockingReadIterator,
    Readable,
    as_batches,
    as_records,
)
from kafkalite.client._consumer.record import Batch, Record
from kafkalite.client._forms.base import Blocking, complete
from kafkalite.client._forms.consumer import ConsumerForm
from kafkalite.client._model import K, TopicPartition, V

T = TypeVar("T")

_Callback = Callable[[list[TopicPartition]], object]


class Consumer(ConsumerForm[K, V], Blocking):
    """See `kafkalite.client.Consumer`. Callbacks are plain functions, run by the polling thread."""

    _reader: int | None = None  # the thread that last asked for records

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._reader in (None, threading.get_ident()):
            self._note_block_ended(error)
        self._close(error)

    def _close(self, error: BaseException | None) -> None:
        self._note_closing()
        super()._close(error)

    def subscribe(
        self,
        topics: str | Iterable[str] | re.Pattern[str],
        *,
        on_assign: _Callback | None = None,
        on_revoke: _Callback | None = None,
        on_lose: _Callback | None = None,
    ) -> None:
        self._portal.call(
            lambda: self._consumer.subscribe(
                topics,
                on_assign=self._relay(on_assign),
                on_revoke=self._relay(on_revoke),
                on_lose=self._relay(on_lose),
            )
        )

    def poll(self, *, timeout: float | None = None, max_records: int = 500) -> list[Record[K, V]]:
        return complete(self._poll(timeout, max_records))

    def poll_batches(
        self, *, timeout: float | None = None, max_records: int = 5000
    ) -> list[Batch[K, V]]:
        return complete(self._poll_batches(timeout, max_records))

    def read(self, what: Readable) -> Iterator[Record[K, V]]:
        reading = self._reading_of(what)
        return BlockingReadIterator(reading, lambda: self._portal.call(reading.fill), as_records)

    def read_batches(self, what: Readable) -> Iterator[Batch[K, V]]:
        reading = self._reading_of(what)
        return BlockingReadIterator(reading, lambda: self._portal.call(reading.fill), as_batches)

    def __iter__(self) -> Loop[Record[K, V]]:
        self._require_reading()
        return Loop(self.__next__, self._note_break)

    def __next__(self) -> Record[K, V]:
        self._portal.require_this_process()
        for lent in self._loan.records:
            return lent
        if record := self._next_decoded() or complete(self._next_record()):
            return record
        raise StopIteration

    async def _run_read(self, work: Callable[[], Awaitable[T]]) -> T:
        self._reader = threading.get_ident()
        return self._portal.call(work, undo=self._handover.hand_back)

    def _relay(self, callback: _Callback | None) -> rebalance.Callback | None:
        if callback is None:
            return None
        rebalance.require_callbacks(callback)
        if inspect.iscoroutinefunction(callback):  # Calling it would run none of it.
            raise TypeError("a blocking consumer's callback must be a plain function, not async")
        self._portal.has_callbacks = True
        return lambda partitions: self._portal.call_back(lambda: callback(partitions))
