"""How a request that a turn is running comes to a stop, and goes on later.

It stops either to move to its connection's task, or to wait for a `TurnWakeup` until a deadline.
"""

import math
import types
from collections.abc import Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from kafkalite.net.network import Callback
from kafkalite.net.wakeup import Wakeup

if TYPE_CHECKING:
    from kafkalite.net.turns import Turns

T = TypeVar("T")

TO_TASK = "to its task"


@types.coroutine
def suspend(reason: object) -> Generator[object, None, None]:
    """Stop the calling coroutine. The `send` that was running it returns `reason`."""
    yield reason


@types.coroutine
def resume(suspended: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
    """Run the rest of it in this task. A plain `await` refuses a coroutine that has begun."""
    return (yield from suspended)  # type: ignore[no-any-return]


class TurnWakeup(Wakeup):
    """Its request goes on at the end of the turn in which it is set, with no task switch."""

    __slots__ = ("_continue", "_turns")

    def __init__(self, turns: "Turns", continue_request: Callback) -> None:
        super().__init__()
        self._turns = turns
        self._continue = continue_request

    def set(self) -> None:
        super().set()
        self._turns.reply_soon(self._continue)

    async def wait(self, deadline: float = math.inf) -> bool:
        if not self._turns.is_running:
            return await super().wait(deadline)
        while not self._is_set and trio.current_time() < deadline:
            await suspend(float(deadline))
        was_set, self._is_set = self._is_set, False
        return was_set
