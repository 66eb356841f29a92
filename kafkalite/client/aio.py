"""`Producer`, `Consumer` and `Admin` for asyncio, with the trio form's methods and options."""

import asyncio
import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from kafkalite.client import _at_exit as at_exit
from kafkalite.client._errors import KafkaError
from kafkalite.client._forms.admin import AdminForm
from kafkalite.client._forms.aio_base import Aio
from kafkalite.client._forms.aio_consumer import Consumer
from kafkalite.client._forms.aio_portal import run_on, running_loop, wake
from kafkalite.client._forms.producer import DeliveryForm, ProducerForm
from kafkalite.client._model import K, Receipt, V
from kafkalite.client._options import as_timeout, require_type
from kafkalite.client._producer.callbacks import OnDelivery, require_callback
from kafkalite.client._producer.delivery import Action, run_here
from kafkalite.client._producer.intake import Headers
from kafkalite.client._producer.transaction_block import TransactionBlock
from kafkalite.client._serializers import LookupNeeded

__all__ = ["Admin", "Consumer", "Delivery", "Producer"]

_SLICE = 0.001  # how long `send` may go on without yielding


class Admin(AdminForm, Aio):
    """See `kafkalite.client.Admin`."""


@dataclass(unsafe_hash=True, slots=True)
class _OnLoop:
    """A `Runner` that equals any other for its loop, so that they share a hop."""

    loop: asyncio.AbstractEventLoop

    def __call__(self, action: Action) -> None:
        run_on(self.loop, action)


class Delivery(DeliveryForm, frozen=True):
    """See `kafkalite.client.Delivery`."""

    async def wait(self, timeout: float | None = None) -> Receipt:
        seconds = as_timeout(timeout)
        if not self.done:
            loop = running_loop()
            settled = loop.create_future()
            self._watch(_OnLoop(loop), partial(wake, settled), run_here)
            if seconds == math.inf:
                await settled
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await settled
            self._owner._note_yield()
        return self._result(timeout)


class Producer(ProducerForm[K, V], Aio):
    """See `kafkalite.client.Producer`.

    A record is buffered on the caller's thread, after the last `await`. So a `send` that is
    cancelled has sent nothing.
    """

    _delivery_type = Delivery
    _yield_at = -math.inf

    async def open(self) -> Self:
        """Connect. If the program exits without closing the producer, it is flushed then."""
        await super().open()
        self._note_opened()
        return self

    async def send(
        self,
        topic: str,
        value: V | None,
        *,
        key: K | None = None,
        headers: Headers = (),
        partition: int | None = None,
        timestamp: int | None = None,
        on_delivery: OnDelivery | None = None,
    ) -> Delivery:
        intake, portal = self._intake, self._portal
        must_yield = portal.clock.current_time() >= self._yield_at
        try:
            if on_delivery is None and not must_yield:
                record = self._shortcut(topic, value, key, headers, partition, timestamp)
                if type(record) is Delivery:
                    return record
            else:
                require_callback(on_delivery)
                record = intake.encode(topic, value, key, headers, timestamp)
        except LookupNeeded:
            (record,) = await self._producer._encode_all(
                self, topic, [value], [key], [headers], [timestamp]
            )
        if must_yield:  # only now, since another task might change the value
            await self._yield()
        while True:
            if portal.access.may_take():
                with portal.lock:
                    delivery: Delivery | None = intake.buffer(topic, partition, record)
                    if delivery is not None:
                        if on_delivery:
                            self._add_callback(on_delivery, (delivery,))
                        return delivery
            await self._run(partial(self._producer._make_ready, topic, partition))

    async def send_many(
        self,
        topic: str,
        values: Iterable[V | None],
        *,
        keys: Iterable[K | None] | None = None,
        headers: Iterable[Headers] | None = None,
        partition: int | None = None,
        timestamps: Iterable[int | None] | None = None,
        on_delivery: OnDelivery | None = None,
    ) -> Sequence[Delivery]:
        intake, portal = self._intake, self._portal
        require_callback(on_delivery)
        records = await self._producer._encode_all(self, topic, values, keys, headers, timestamps)
        await self._yield()
        while True:
            if portal.access.may_take():
                with portal.lock:
                    if (deliveries := intake.buffer_all(topic, partition, records)) is not None:
                        if on_delivery:
                            self._add_callback(on_delivery, deliveries)
                        return deliveries
            await self._run(partial(self._producer._make_ready, topic, partition))

    async def flush(self, timeout: float | None = None) -> None:
        # On the loop, callbacks are ahead of the task that waited for their records.
        self._raise_failures(await self._run(partial(self._producer._drain, timeout)))

    def transaction(self, consumer: Consumer[Any, Any] | None = None) -> TransactionBlock:
        require_type(Consumer, or_none=True, consumer=consumer)
        return TransactionBlock(self, self._producer._require_transactions, consumer)

    async def _yield(self) -> None:
        """A loop that only sends must not starve other tasks, but each turn is costly."""
        running_loop()
        await asyncio.sleep(0)
        self._note_yield()

    def _note_yield(self) -> None:
        self._yield_at = self._portal.clock.current_time() + _SLICE

    def _add_callback(self, on_delivery: OnDelivery, deliveries: Iterable[Delivery]) -> None:
        self._producer._callbacks.add(_OnLoop(running_loop()), on_delivery, deliveries)

    async def _close(self, error: BaseException | None) -> None:
        try:
            await super()._close(error)
        except KafkaError as loss:
            if (task := asyncio.current_task()) and task.cancelling():
                task.add_done_callback(partial(_report_if_unheard, loss))
            raise
        finally:
            self._note_closed()
        self._producer._callbacks.raise_fault()


def _report_if_unheard(loss: KafkaError, task: asyncio.Task[Any]) -> None:
    """At its end, `asyncio.run` cancels every task that is left, and only logs what they raise."""
    others = asyncio.all_tasks(task.get_loop())
    if all(other.cancelling() for other in others) and not task.cancelled() and task.exception():
        at_exit.register(lambda: f"A task was cancelled as the program ended. {loss}")
