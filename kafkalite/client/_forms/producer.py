"""What the blocking and asyncio producers share."""

from collections.abc import Sequence
from functools import partial
from typing import Generic

from kafkalite.client import _at_exit as at_exit
from kafkalite.client._errors import KafkaError
from kafkalite.client._forms.base import Form, as_work, from_arguments_of
from kafkalite.client._lifetime import is_clean_exit
from kafkalite.client._model import K, Receipt, V
from kafkalite.client._producer.delivery import Action, BaseDelivery, Outcome, Runner
from kafkalite.client._producer.producer import Producer
from kafkalite.client._producer.shortcut import Shortcut


class DeliveryForm(BaseDelivery, frozen=True):
    """Its owner is a `ProducerForm`."""

    @property
    def done(self) -> bool:
        """Whether the record has been acknowledged or has failed."""
        self._owner._portal.require_this_process()
        return self._outcome.settled.is_set()

    def _watch(self, runner: Runner, action: Action, sending: Runner) -> None:
        """`sending` says where the record may be sent from, if it need not linger."""
        with self._owner._portal.lock:
            self._outcome.watch(runner, action)
            sending(partial(self._owner._producer._accumulator.note_waiter, self._outcome))

    def _result(self, timeout: float | None) -> Receipt:
        if self._outcome.base_offset >= 0 and isinstance(fate := self._fate(), Receipt):
            return fate
        with self._owner._portal.lock:  # under which failures are counted
            return super()._result(timeout)


class ProducerForm(Form, Generic[K, V]):
    _delivery_type: type[DeliveryForm]

    @from_arguments_of(Producer[K, V])
    def __init__(self, client: Producer[K, V]) -> None:
        super().__init__(client)
        self._producer = client
        self._intake = client._intake
        self._shortcut = Shortcut(client._intake, self._portal.access, self._after_handler).send
        accumulator = client._accumulator
        accumulator.clock = self._portal.clock.current_time
        accumulator.on_loop = self._portal.soon
        accumulator.make_delivery = partial(self._delivery_type, self)
        self._portal.before_loan = accumulator.close_batches

    def _after_handler(self, deliveries: Sequence[DeliveryForm]) -> None:
        """The loop ran in the middle of a `send`, which may have added its records too late."""
        if not all(delivery.done for delivery in deliveries):
            self._portal.call(as_work(self._resume_sending))

    def _resume_sending(self) -> None:
        accumulator = self._producer._accumulator
        accumulator.changed.set()
        try:
            self._producer._require_taking_records()
        except KafkaError as error:  # Its transaction has failed, and the next must not get it.
            accumulator.abort_unsent(error)
            raise

    def _raise_failures(self, outcomes: list[Outcome]) -> None:
        with self._portal.lock:
            self._producer._raise_failures(outcomes)

    def _note_opened(self) -> None:
        at_exit.register(self._close_at_exit)

    def _note_closed(self) -> None:
        if not self._portal.needs_closing:
            at_exit.unregister(self._close_at_exit)

    def _close_without_a_loop(self) -> None:
        self._portal.close(None)

    def _close_at_exit(self) -> str | None:
        unseen = self._producer._accumulator.unseen
        try:
            self._close_without_a_loop()
        except BaseException as error:
            if unseen.count:
                return f"A producer was left open, and {unseen}"
            if not is_clean_exit(error):
                return f"A producer was left open, and could not be flushed: {error!r}"
        return None
