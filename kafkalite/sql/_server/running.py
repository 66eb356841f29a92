"""What a server knows of one persistent query's run."""

from collections.abc import Callable

import trio

from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.streams import Worker


class Running:
    """One query on this server. `query` is the latest version, and None once it has ended."""

    def __init__(self, query: PersistentQuery, application: str) -> None:
        self.query: PersistentQuery | None = query
        self.application = application
        self.worker: Worker | None = None  # of that version
        self.error: str | None = None
        self.has_started = False  # or has failed to
        self.is_warm = trio.Event()
        self.between_runs = trio.CancelScope()

    @property
    def state(self) -> str:
        if self.error:
            return "ERROR"
        return "PAUSED" if self.query and self.query.paused else "RUNNING"

    def change(self, query: PersistentQuery | None) -> None:
        old, self.query = self.query, query
        if not (old and query and old.planned is query.planned):
            if self.worker:
                self.worker.stop()
            self.worker, self.has_started = None, False
            self.between_runs.cancel()
        elif self.worker:
            (self.worker.pause if query.paused else self.worker.resume)()


async def until(condition: Callable[[], bool]) -> None:
    while not condition():
        await trio.sleep(0.01)
