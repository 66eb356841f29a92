"""Callbacks at set times on trio's clock, in an order that never varies."""

import heapq
import itertools
from collections.abc import Callable

import trio


class Timers:
    """Needs no nursery: a system task runs for as long as a callback is pending."""

    def __init__(self) -> None:
        self._pending: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()  # callbacks due at the same time run first in, first out
        self._running = False
        self._sleep = trio.CancelScope()

    def call_at(self, when: float, callback: Callable[[], None]) -> None:
        heapq.heappush(self._pending, (when, next(self._order), callback))
        if self._running:
            self._sleep.deadline = self._pending[0][0]
        else:
            self._running = True
            trio.lowlevel.spawn_system_task(self._run, name="embedded ZooKeeper")

    async def _run(self) -> None:
        try:
            while self._pending:
                when, _, callback = self._pending[0]
                if when > trio.current_time():
                    with trio.CancelScope(deadline=when) as self._sleep:
                        await trio.sleep_forever()
                else:
                    heapq.heappop(self._pending)
                    callback()
        finally:
            self._running = False
