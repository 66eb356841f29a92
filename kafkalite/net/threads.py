"""Slow work that a client must still be able to do while the interpreter exits."""

from collections.abc import Callable
from typing import TypeVar

import trio

T = TypeVar("T")


async def in_thread_if_possible(work: Callable[[], T]) -> T:
    """Python 3.12 starts no thread once it is exiting, and a producer may have yet to reconnect."""
    try:
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)
    except RuntimeError:
        return work()
