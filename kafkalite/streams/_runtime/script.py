"""A worker as the whole of a program."""

import gc
import os
import signal
import threading
from collections.abc import Iterable
from typing import Any

import trio

from kafkalite.streams._app import App
from kafkalite.streams._runtime.retries import plain_errors
from kafkalite.streams._runtime.worker import Worker

_COLLECT_AFTER = 50_000  # new objects. At Python's 700, the collector goes through every batch.


def run(app: App, bootstrap: str | Iterable[str] | None = None, **options: Any) -> None:
    """Run a `Worker` until SIGINT or SIGTERM. A second signal does not wait for the commit."""
    if bootstrap is None:
        bootstrap = os.environ.get("KL_BOOTSTRAP_SERVER") or "localhost:9092"

    async def main() -> None:
        worker = Worker(app, bootstrap, **options)
        async with trio.open_nursery() as nursery:
            if threading.current_thread() is threading.main_thread():
                await nursery.start(_stop_on_signal, worker)
            await worker.run()
            nursery.cancel_scope.cancel()

    thresholds = gc.get_threshold()
    gc.set_threshold(_COLLECT_AFTER)
    try:
        with plain_errors():
            trio.run(main)
    finally:
        gc.set_threshold(*thresholds)


async def _stop_on_signal(worker: Worker, task_status: trio.TaskStatus[None]) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
        worker.stop()
        await anext(signals)
    raise KeyboardInterrupt
