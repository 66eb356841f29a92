"""One task serves all of a broker's connections, in turns.

A turn has three steps, and no other task runs between them:

1. Each socket that has bytes is read, and the requests in them are handled.
2. What those requests have gathered is written, such as each partition's new batches.
3. The replies that are ready are sent, with one system call for each connection.

A task switch costs about as much as a small request, and a write costs more. So the busier a broker
is, the more requests share each of them.

Handlers are coroutines, but a turn runs them itself and they cannot wait as tasks do. One that must
wait calls `leave`, and goes on from that line in its connection's task.
"""

import trio

from kafkalite.net.network import Callback, Selector
from kafkalite.net.suspension import TO_TASK, suspend
from kafkalite.net.wakeup import Wakeup

TURN_SECONDS = 0.005  # after this long, whoever has not been served comes first in the next turn


class Turns:
    """Each list of work holds a callback once, however often it is added. None may raise."""

    def __init__(self) -> None:
        self.is_running = False  # whether the calling code is in a turn
        self.ends_at = 0.0
        self._reads: dict[Callback, None] = {}
        self._writes: dict[Callback, None] = {}
        self._replies: dict[Callback, None] = {}
        self._is_wanted = Wakeup()

    def read_later(self, callback: Callback) -> None:
        """Call back in the next turn, as if a socket had bytes."""
        self._reads[callback] = None
        self._is_wanted.set()

    def write_soon(self, callback: Callback) -> None:
        """Call back before any reply is sent, and before any other task runs."""
        if self.is_running:
            self._writes[callback] = None
        else:
            callback()

    def reply_soon(self, callback: Callback) -> None:
        """Call back at the end of this turn, or else of the next."""
        self._replies[callback] = None
        if not self.is_running:
            self._is_wanted.set()

    async def leave(self) -> None:
        """Go on in the connection's task, where anything may be awaited."""
        if self.is_running:
            await suspend(TO_TASK)

    async def run(self, selector: Selector) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._run_when_wanted, selector)
            while True:
                await selector.wait()
                self._take_turn(selector)

    async def _run_when_wanted(self, selector: Selector) -> None:
        """A second task, since a wait for sockets that could be interrupted would cost more."""
        while True:
            await self._is_wanted.wait()
            self._take_turn(selector)

    def _take_turn(self, selector: Selector) -> None:
        self.is_running = True
        self.ends_at = trio.current_time() + TURN_SECONDS
        self._read(selector)
        while self._writes or self._replies:
            callbacks = self._writes or self._replies
            if self._writes:
                self._writes = {}
            else:
                self._replies = {}
            for callback in callbacks:
                callback()
        self.is_running = False

    def _read(self, selector: Selector) -> None:
        due = selector.readable()
        if self._reads:
            due, self._reads = list(self._reads | dict.fromkeys(due)), {}
        for number, callback in enumerate(due):
            if number and trio.current_time() > self.ends_at:
                self._reads = dict.fromkeys(due[number:]) | self._reads
                self._is_wanted.set()
                return
            callback()
