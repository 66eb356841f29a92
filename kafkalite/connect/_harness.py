"""Runs one connector on threads of this process, for a test. There is no worker and no restart."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from kafkalite.client import Security
from kafkalite.connect._connector import Connector
from kafkalite.connect._context import Position
from kafkalite.connect._errors import Problem
from kafkalite.connect._task.runner import Task, TaskFailed, make_task
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._task.validation import accept, as_text

T = TypeVar("T")

_TIMEOUT = 30.0


class ConnectorRun:
    """`warnings` are those that a submission would get."""

    def __init__(self, tasks: list[Task], warnings: list[Problem], offsets: Any) -> None:
        self.warnings = warnings
        self._tasks = tasks
        self._offsets = offsets
        self._failures: list[TaskFailed] = []
        self._threads = [
            threading.Thread(target=self._run, args=[task], name=task.id, daemon=True)
            for task in tasks
        ]
        for thread in self._threads:
            thread.start()

    def _run(self, task: Task) -> None:
        try:
            task.run()
        except TaskFailed as failure:
            failure.add_note(failure.trace.removeprefix(str(failure)))
            self._failures.append(failure)

    def wait_until(self, condition: Callable[[], T], timeout: float = _TIMEOUT) -> T:
        """Returns the condition's first true value. Raises a task's failure, or `TimeoutError`."""
        deadline = time.monotonic() + timeout
        while True:
            self._raise_failure()
            if result := condition():
                return result
            if time.monotonic() > deadline:
                raise TimeoutError(f"The condition did not hold within {timeout:g} s.")
            time.sleep(0.05)

    def offsets(self) -> list[tuple[Position, Position]]:
        """A source's stored partitions and offsets."""
        return self._offsets()  # type: ignore[no-any-return]

    def figures(self, task: int = 0) -> dict[str, Any]:
        return self._tasks[task].figures()

    def kill(self) -> None:
        """Stop, and commit nothing more, as in a crash."""
        for task in self._tasks:
            task.abandon()
        self._join()

    def stop(self) -> None:
        """Stop in order. Raises a task's failure, unless that has been raised already."""
        for task in self._tasks:
            task.stop()
        self._join()
        self._raise_failure()

    def _join(self) -> None:
        for thread in self._threads:
            thread.join(2 * _TIMEOUT)
            if thread.is_alive():
                raise TimeoutError(f"Task {thread.name} has not stopped. Does it use context.wait?")

    def _raise_failure(self) -> None:
        if self._failures:
            raise self._failures.pop(0)


@contextmanager
def run_connector(
    bootstrap: str,
    config: Mapping[str, object],
    *,
    worker: Mapping[str, object] | None = None,
    connector: type[Connector[Any]] | None = None,
    security: Security | None = None,
) -> Iterator[ConnectorRun]:
    """Check a configuration, and run its tasks for the length of a `with` block.

    `worker` has the worker's settings. `connector` is a class that need not be installed.
    """
    properties = {"offset.storage.partitions": "1"} | as_text(worker or {})
    with closing(Runtime(properties, bootstrap, security)) as runtime:
        configured, warnings = accept(config, runtime, connector)
        runtime.open()
        tasks = [make_task(configured, *each) for each in enumerate(configured.task_configs())]
        offsets = runtime.offsets(configured.config)
        run = ConnectorRun(tasks, warnings, lambda: offsets.read(configured.name))
        try:
            yield run
        except BaseException:
            run.kill()
            raise
        run.stop()
