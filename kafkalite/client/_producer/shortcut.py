"""The usual `send` of the blocking and asyncio forms: in one call, and with no hop to the loop."""

from collections.abc import Callable
from typing import Any

from kafkalite.client._lock_access import LockAccess
from kafkalite.client._producer.intake import Intake


class Shortcut:
    """`after_handler` gets a delivery if a signal handler let the loop run while it was made."""

    def __init__(
        self, intake: Intake, access: LockAccess, after_handler: Callable[[Any], None]
    ) -> None:
        self._intake = intake
        self._access = access
        self._after_handler = after_handler

    def send(
        self, topic: Any, value: Any, key: Any, headers: Any, partition: Any, timestamp: Any
    ) -> Any:
        """Returns the record's delivery, or the serialized record, a tuple, if it must wait."""
        intake, access = self._intake, self._access
        record = intake.encode(topic, value, key, headers, timestamp)
        if not access.may_take():
            return record
        with access.lock:
            loans = access.loans
            delivery = intake.buffer(topic, partition, record)
            was_interrupted = access.loans != loans
        if delivery is None:
            return record
        if was_interrupted:
            self._after_handler((delivery,))
        return delivery
