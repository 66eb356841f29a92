"""The client's logger, for trouble that no call is there to raise."""

import contextlib
import logging
import threading
from collections.abc import Hashable, Iterator
from queue import SimpleQueue

import trio

logger = logging.getLogger("kafkalite.client")

_QUIET_PERIOD = 60.0
_MAX_PER_PERIOD = 20
_FLUSH_TIMEOUT = 1.0


class Warnings:
    """One client's warnings about trouble that lasts or recurs, which would flood a log."""

    def __init__(self) -> None:
        self._given_at: dict[Hashable, float] = {}

    def give(self, subject: Hashable, message: str, *arguments: object) -> None:
        """Warn, unless the last minute has had a warning on this subject, or too many in all."""
        now = trio.current_time()
        recent = {s: at for s, at in self._given_at.items() if now < at + _QUIET_PERIOD}
        if subject in recent or len(recent) >= _MAX_PER_PERIOD:
            return
        self._given_at = recent | {subject: now}
        if len(self._given_at) == _MAX_PER_PERIOD:
            message += " Further warnings are held back for up to a minute."
        logger.warning(message, *arguments)


_relays: dict[threading.Thread, SimpleQueue[logging.LogRecord | None]] = {}


@contextlib.contextmanager
def relayed() -> Iterator[None]:
    """Have another thread run the handlers for what this one logs.

    A blocking client's loop must not wait for a handler's lock. The script may hold that lock while
    it waits for the loop: in a signal handler, or in a log handler that writes to Kafka.
    """
    records: SimpleQueue[logging.LogRecord | None] = SimpleQueue()

    def handle_all() -> None:
        while record := records.get():
            logger.handle(record)

    thread = threading.Thread(target=handle_all, name="kafkalite-client-log", daemon=True)
    thread.start()
    _relays[threading.current_thread()] = records
    try:
        yield
    finally:
        del _relays[threading.current_thread()]
        records.put(None)
        thread.join(_FLUSH_TIMEOUT)


def _is_handled_here(record: logging.LogRecord) -> bool:
    if records := _relays.get(threading.current_thread()):
        records.put(record)
    return not records


logger.addFilter(_is_handled_here)
