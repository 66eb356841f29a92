"""Where a blocking producer's delivery callbacks run.

On the client's own thread they could not call the producer, and a slow one would hold it up.
"""

import math
import threading
from queue import SimpleQueue

from kafkalite.client._log import logger
from kafkalite.client._portal import Portal
from kafkalite.client._producer.delivery import Action


class CallbackThread:
    def __init__(self, portal: Portal) -> None:
        self._portal = portal
        self._actions: SimpleQueue[Action | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self.run = self._actions.put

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

    def catch_up(self, *, stops: bool = False) -> None:
        """Wait for the callbacks that are due, unless this is one of them."""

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

        if self._thread:
            self._portal.wait_for(watch, math.inf)

    def _serve(self) -> None:
        while action := self._actions.get():
            try:
                action()
            except SystemExit:  # Ending this thread would leave every flush waiting for it.
                logger.exception("A delivery callback cannot end the program.")
