"""Stream workers on a real cluster."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import trio

from kafkalite.client import JSON, TEXT
from kafkalite.streams import Worker
from tests.support.wait import wait_until

TEXT_AND_JSON = {"key_serializer": TEXT, "value_serializer": JSON}


class ThreadedWorker:
    """A worker on a thread of its own, for the length of a `with` block."""

    def __init__(self, app, bootstrap, **options):
        self.worker = Worker(app, bootstrap, **options)
        self._token = None

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._result = self._pool.submit(trio.run, self._run)
        wait_until(lambda: self._token, "the worker's thread")
        return self

    def __exit__(self, *exc_info):
        with contextlib.suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self.worker.stop)
        self._pool.shutdown()
        if self._result:
            self._result.result()

    async def _run(self):
        self._token = trio.lowlevel.current_trio_token()
        await self.worker.run()

    def ask(self, question):
        """What `question(worker)` gives on the worker's thread."""
        if self._result.done():
            self._result.result()
        return trio.from_thread.run_sync(question, self.worker, trio_token=self._token)

    @property
    def status(self):
        return self.ask(Worker.status)

    def until_running(self, active=None):
        def settled():
            status = self.status
            count = sum(task.role == "active" for task in status.tasks)
            return status.state == "running" and active in (None, count) and status

        return wait_until(settled, "the worker to run its tasks", 60)

    def failure(self):
        result, self._result = self._result, None
        return result.exception(60)
