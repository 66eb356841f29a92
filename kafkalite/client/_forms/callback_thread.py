"""Where a blocking producer's delivery callbacks run.

On the client's own thread they could not call the producer, and a slow one would hold it up.
"""

import threading
from collections import deque
from queue import SimpleQueue

from kafkalite.client._errors import KafkaError
from kafkalite.client._portal import Portal
from kafkalite.client._producer.delivery import Action

_MAX_DUE = 256  # batches whose callbacks have yet to run


class CallbackThread:
    def __init__(self, portal: Portal) -> None:
        self._portal = portal
        self._actions: SimpleQueue[Action | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._given = self._finished = 0  # batches of callbacks
        self._waiting_for_room: deque[Action] = deque()

    def run(self, action: Action) -> None:
        """The caller holds the portal's lock."""

        def run_and_count() -> None:
            action()
            self._finished += 1
            while self._waiting_for_room:
                self._waiting_for_room.popleft()()

        self._given += 1
        self._actions.put(run_and_count)

    def start(self) -> None:
        """Only a producer that is given a callback needs it."""
        if self._thread:
            return
        with self._portal.lock:
            if not self._thread and self._portal.needs_closing:
                thread = threading.Thread(target=self._serve, name="kafkalite-callbacks")
                thread.daemon = True
                thread.start()
                self._thread = thread

    def wait_for_room(self, seconds: float) -> None:
        """Slow callbacks hold up those who send, unless that is one of them."""

        def watch(wake: Action) -> None:
            self._waiting_for_room.append(wake)
            if not self._is_full():
                wake()

        while self._is_full() and self._thread is not threading.current_thread():
            if not self._portal.wait_for(watch, seconds):
                raise KafkaError(
                    f"Delivery callbacks are far behind, and one batch of them has taken over "
                    f"{seconds:g} s. Nothing more was sent."
                )

    def _is_full(self) -> bool:
        return self._given - self._finished >= _MAX_DUE

    def catch_up(self, seconds: float, *, stops: bool = False) -> bool:
        """Wait for the callbacks that are due, unless this is one of them. False is a timeout."""

        def watch(done: Action) -> None:
            with self._portal.lock:
                thread = self._thread
                if thread and thread is not threading.current_thread():
                    self._actions.put(done)
                else:
                    done()
                if stops:
                    self._thread = None
                    self._actions.put(None)

        if self._thread and (stops or self._given != self._finished):
            return self._portal.wait_for(watch, seconds)
        return True

    def _serve(self) -> None:
        while action := self._actions.get():
            action()
