"""Lets replicas ask the cluster a few at a time, since each request takes a connection."""

import contextlib
from collections.abc import AsyncIterator

import trio

from kafkalite.streams._runtime.retries import plain_errors

_LONGEST_STAY = 1.0


class Gate:
    """One that takes long goes on, but stops counting, so that it holds up no other."""

    def __init__(self, width: int) -> None:
        self._places = trio.Semaphore(width)

    @contextlib.asynccontextmanager
    async def entered(self) -> AsyncIterator[None]:
        with plain_errors():
            async with trio.open_nursery() as nursery:
                await nursery.start(self._hold_a_place)
                yield
                nursery.cancel_scope.cancel()

    async def _hold_a_place(self, task_status: trio.TaskStatus[None]) -> None:
        async with self._places:
            task_status.started()
            await trio.sleep(_LONGEST_STAY)
