"""`Producer`, `Consumer` and `Admin` for plain scripts: the same, without `async` and `await`."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from kafkalite.client._forms.admin import AdminForm
from kafkalite.client._forms.base import Blocking, complete
from kafkalite.client._forms.blocking_consumer import Consumer
from kafkalite.client._forms.callback_thread import CallbackThread
from kafkalite.client._forms.producer import DeliveryForm, ProducerForm
from kafkalite.client._model import K, Receipt, V
from kafkalite.client._options import as_timeout, require_type
from kafkalite.client._producer.callbacks import OnDelivery, require_callback
from kafkalite.client._producer.delivery import run_here
from kafkalite.client._producer.intake import Headers
from kafkalite.client._producer.transaction_block import TransactionBlock
from kafkalite.client._serializers import LookupNeeded

__all__ = ["Admin", "Consumer", "Delivery", "Producer"]

T = TypeVar("T")


class Admin(AdminForm, Blocking):
    """See `kafkalite.client.Admin`."""


class Delivery(DeliveryForm, frozen=True):
    """See `kafkalite.client.Delivery`."""

    def wait(self, timeout: float | None = None) -> Receipt:
        seconds = as_timeout(timeout)
        if not self.done:
            # This thread must not send: a signal handler's flush would wait for half a request.
            portal = self._owner._portal
            portal.wait_for(lambda wake: self._watch(run_here, wake, portal.soon), seconds)
        return self._result(timeout)


class _TransactionBlock(TransactionBlock):
    __slots__ = ()

    def __enter__(self) -> Self:
        return complete(self.__aenter__())

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        complete(self.__aexit__(kind, error, traceback))


class Producer(ProducerForm[K, V], Blocking):
    """See `kafkalite.client.Producer`. Several threads may share one."""

    _delivery_type = Delivery

    def open(self) -> Self:
        """Connect. If the program exits without closing the producer, it is flushed then."""
        super().open()
        self._note_opened()
        return self

    def send(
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
        try:
            if on_delivery is None:
                record = self._shortcut(topic, value, key, headers, partition, timestamp)
                if type(record) is Delivery:
                    return record
            else:
                require_callback(on_delivery)
                record = self._intake.encode(topic, value, key, headers, timestamp)
        except LookupNeeded:
            (record,) = complete(
                self._producer._encode_all(self, topic, [value], [key], [headers], [timestamp])
            )
        sent: Delivery = self._buffer(self._intake.buffer, topic, partition, record, on_delivery)
        return sent

    def send_many(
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
        intake = self._intake
        require_callback(on_delivery)
        records = complete(
            self._producer._encode_all(self, topic, values, keys, headers, timestamps)
        )
        sent: Sequence[Delivery] = self._buffer(
            intake.buffer_all, topic, partition, records, on_delivery
        )
        return sent

    def flush(self, timeout: float | None = None) -> None:
        now = self._portal.clock.current_time
        deadline = now() + as_timeout(timeout)
        outcomes = self._portal.call(partial(self._producer._drain, timeout))
        if not self._callback_thread.catch_up(deadline - now()):
            raise TimeoutError(f"After {timeout:g} s, delivery callbacks had yet to finish.")
        self._raise_failures(outcomes)

    def transaction(self, consumer: Consumer[Any, Any] | None = None) -> _TransactionBlock:
        require_type(Consumer, or_none=True, consumer=consumer)
        return _TransactionBlock(self, self._producer._require_transactions, consumer)

    def _buffer(
        self,
        add: Callable[[str, int | None, T], Any],
        topic: str,
        partition: int | None,
        records: T,
        on_delivery: OnDelivery | None,
    ) -> Any:
        """Returns what `add` does: a delivery, or a sequence of them."""
        portal = self._portal
        if on_delivery:
            add = self._with_callback(add, on_delivery)
        if portal.access.may_take():
            with portal.lock:
                loans = portal.access.loans
                sent = add(topic, partition, records)
                if sent is not None and portal.access.loans == loans:
                    return sent
            if sent is not None:
                self._after_handler(_listed(sent))
                return sent
        attempt = partial(add, topic, partition, records)
        return portal.call(partial(self._producer._when_ready, topic, partition, attempt))

    def _with_callback(
        self, add: Callable[[str, int | None, T], Any], on_delivery: OnDelivery
    ) -> Callable[[str, int | None, T], Any]:
        self._portal.require_this_process()
        self._callback_thread.start()
        self._callback_thread.wait_for_room(self._producer._accumulator.delivery_timeout)

        def add_and_watch(topic: str, partition: int | None, records: T) -> Any:
            if sent := add(topic, partition, records):
                self._producer._callbacks.add(self._callback_thread.run, on_delivery, _listed(sent))
            return sent

        return add_and_watch

    @cached_property
    def _callback_thread(self) -> CallbackThread:
        return CallbackThread(self._portal)

    def _close(self, error: BaseException | None) -> None:
        was_open = self._portal.needs_closing
        try:
            self._portal.close(error)
        finally:
            self._note_closed()
            if was_open and not self._portal.needs_closing:
                self._callback_thread.catch_up(math.inf, stops=True)
        if was_open:
            self._producer._callbacks.raise_fault()

    def _close_without_a_loop(self) -> None:
        self.close()


def _listed(sent: Delivery | Sequence[Delivery]) -> Sequence[Delivery]:
    return (sent,) if isinstance(sent, Delivery) else sent
