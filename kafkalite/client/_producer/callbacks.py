"""Delivery callbacks. One that fails stops no others, and the next flush raises its exception."""

import inspect
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

from kafkalite.client._errors import KafkaError
from kafkalite.client._log import logger
from kafkalite.client._model import Receipt
from kafkalite.client._producer.delivery import BaseDelivery, Runner

OnDelivery: TypeAlias = Callable[[Receipt | KafkaError], object]


def require_callback(callback: object) -> None:
    if not (callback is None or callable(callback)):
        raise TypeError(f"on_delivery must be a function, not {callback!r}")


class Callbacks:
    def __init__(self) -> None:
        self._fault: BaseException | None = None

    def add(self, runner: Runner, callback: OnDelivery, deliveries: Iterable[BaseDelivery]) -> None:
        for delivery in deliveries:
            delivery._outcome.watch(runner, partial(self._call, callback, delivery))

    def raise_fault(self) -> None:
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def _call(self, callback: OnDelivery, delivery: BaseDelivery) -> None:
        try:
            if (result := callback(delivery._fate())) is not None and inspect.iscoroutine(result):
                result.close()
                raise TypeError("on_delivery must be a plain function, not async")
        except BaseException as fault:
            is_stop = isinstance(fault, KeyboardInterrupt | SystemExit)
            if is_stop and threading.current_thread() is threading.main_thread():
                raise  # It may have come from a signal, and cannot wait for a flush.
            if not self._fault:
                self._fault = fault
                logger.exception("A delivery callback has failed.")
