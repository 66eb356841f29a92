"""Errors from the cluster that a worker waits out, or expects."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import trio

from kafkalite.client import BrokerError, KafkaError

T = TypeVar("T")

logger = logging.getLogger("kafkalite.streams")

_PAUSE = 0.2
_WARNING_INTERVAL = 30.0


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    warn_at = trio.current_time()
    while True:
        try:
            return await attempt()
        except KafkaError as error:
            if not error.retriable:
                raise
            if trio.current_time() >= warn_at:
                logger.warning("%s Still trying.", error)
                warn_at = trio.current_time() + _WARNING_INTERVAL
        await trio.sleep(_PAUSE)


@contextlib.contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except BrokerError as error:
        if error.code not in codes:
            raise


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Our nurseries are our own affair, so callers get the first error and not a group."""
    try:
        yield
        return
    except BaseExceptionGroup as group:
        error: BaseException = group.split(trio.Cancelled)[1] or group
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    raise error
