"""What source and sink tasks share: stopping, waiting, retrying, and telling of failures."""

import logging
import math
import select
import socket
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from kafkalite.client import BrokerError
from kafkalite.connect._context import Context, HasFileno
from kafkalite.connect._errors import BadRecord, Fenced, Outage, TaskStopped
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.failures import Failure, TaskFailed, cause_of
from kafkalite.connect._task.pipeline import Pipeline

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FENCED = ("PRODUCER_FENCED", "INVALID_PRODUCER_EPOCH", "FENCED_INSTANCE_ID")
_FIRST_PAUSE = 0.3  # as in Java
_LONGEST_POLL = 3600.0  # `poll` takes no more than 2**31 ms


@dataclass(frozen=True)
class Hooks:
    """Each is called on the task's thread."""

    before_start: Callable[[], object] = lambda: None  # once older producers are fenced
    on_running: Callable[[], object] = lambda: None
    on_topic: Callable[[str], object] = lambda topic: None


class Task(ABC):
    """It runs once. Only `stop`, `abandon` and `figures` are for other threads."""

    def __init__(
        self, configured: Configured, index: int, task_config: Mapping[str, str], hooks: Hooks
    ) -> None:
        self.configured = configured
        self.index = index
        self.id = f"{configured.name}-{index}"
        self.hooks = hooks
        self.counts = configured.runtime.metrics.of(configured.name, index)
        self.is_stopping = self.is_abandoned = False
        self.is_tolerant = configured.common.errors_tolerance == "all"
        self._share = configured.share(task_config)
        self._figures: dict[str, Any] = {}
        self._connector: Any = None
        self._bell: tuple[socket.socket, socket.socket] | None = None
        self._ringing = threading.Lock()

    @abstractmethod
    def _run(self) -> None: ...

    def run(self) -> None:
        """Until it is stopped. Raises `TaskFailed`."""
        self.counts.figures = self._figures
        try:
            self._bell = socket.socketpair()
            self._bell[0].setblocking(False)
            with closing(Pipeline(self.configured)) as self.pipeline:
                self.check_running()
                self._run()
        except TaskStopped:
            pass
        except (Exception, SystemExit) as error:
            if not self.is_abandoned:
                raise self._failed(error) from None
        finally:
            self.counts.figures = {}
            with self._ringing:
                for end in self._bell or ():
                    end.close()

    def stop(self) -> None:
        """Have it commit what it has done, and end."""
        was_stopping, self.is_stopping = self.is_stopping, True
        self.wake()
        if self._connector and not was_stopping:
            threading.Thread(target=self._interrupt, args=[self._connector], daemon=True).start()

    def abandon(self) -> None:
        """Have it end, and commit nothing more."""
        self.is_abandoned = True
        self.stop()

    def figures(self) -> dict[str, Any]:
        return {
            name: self.configured.scrub(value) if isinstance(value, str) else value
            for name, value in dict(self._figures).items()
        }

    def _interrupt(self, connector: Any) -> None:
        try:
            connector.interrupt()
        except Exception as error:
            self.warn(f"It could not be interrupted. {cause_of(error)}")

    def _failed(self, error: BaseException) -> TaskFailed:
        self.counts.task_failures += 1
        cause = self.configured.scrub(cause_of(error))
        trace = self.configured.scrub("".join(traceback.format_exception(error)))
        is_fenced = isinstance(error, Fenced) or (
            isinstance(error, BrokerError) and error.code in _FENCED
        )
        return TaskFailed(cause, f"{cause}\n{trace}", is_fenced)

    def fill(self, context: Context) -> None:
        context.task, context.share = self.index, self._share
        context.directories, context.figures = self.configured.directories, self._figures

    @contextmanager
    def opened(self, context: Context) -> Iterator[Any]:
        """The connector. An error in closing it does not hide the one that ended the task."""
        self.fill(context)
        connector = self._connector = self.configured.connector(context)
        try:
            self.check_running()
            with self.excusing_interruption():
                connector.open()
            self.hooks.on_running()
            yield connector
        finally:
            self._connector = None
            with self.logging_errors("close"):
                connector.close()

    @contextmanager
    def logging_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except TaskStopped:
            pass
        except Exception as error:
            self.warn(f"It could not {verb}. {cause_of(error)}")

    @contextmanager
    def excusing_interruption(self) -> Iterator[None]:
        """`interrupt` makes the connector's call fail, which is the stop that was asked for."""
        try:
            yield
        except Exception as error:
            if not self.is_stopping:
                raise
            if not self.is_abandoned:
                self.warn(f"A call failed as it was stopping. {cause_of(error)}")
            raise TaskStopped from None

    def warn(self, message: str) -> None:
        logger.warning("Task %s: %s", self.id, self.configured.scrub(message))

    def check_running(self) -> None:
        if self.is_stopping:
            raise TaskStopped

    def wake(self) -> None:
        """Have a `wait` call `between_waits`."""
        with self._ringing, suppress(OSError):  # It is closed, or has been rung enough.
            if self._bell:
                self._bell[0].send(b"!")

    def between_waits(self) -> None:
        self.check_running()

    def wait(self, seconds: float, readable: int | HasFileno | None = None) -> bool:
        assert self._bell
        bell, deadline, poller = self._bell[1], time.monotonic() + seconds, select.poll()
        for source in (bell,) if readable is None else (bell, readable):
            poller.register(source, select.POLLIN)
        while True:
            self.between_waits()
            left = max(0.0, deadline - time.monotonic())
            ready = {fd for fd, _ in poller.poll(min(left, _LONGEST_POLL) * 1000)}
            if bell.fileno() in ready:
                bell.recv(4096)
                self.between_waits()
            if ready - {bell.fileno()}:
                return True
            if time.monotonic() >= deadline:
                return False

    def retrying(self, attempt: Callable[[], T], at_least: float = 0) -> T:
        """Through an `Outage`, for `errors.retry.timeout` or `at_least` so many seconds."""
        common, pause = self.configured.common, _FIRST_PAUSE
        timeout = math.inf if common.errors_retry_timeout < 0 else common.errors_retry_timeout
        deadline = time.monotonic() + max(timeout / 1000, at_least)
        try:
            while True:
                try:
                    return attempt()
                except Outage as outage:
                    if (left := deadline - time.monotonic()) <= 0:
                        raise
                    self.counts.retries += 1
                    self._figures["retrying"] = str(outage)
                    self.warn(f"Trying again. {outage}")
                self.wait(min(pause, common.errors_retry_delay_max_ms / 1000, left))
                pause = min(2 * pause, _LONGEST_POLL)
        finally:
            self._figures.pop("retrying", None)

    def note_bad(self, what: str, record: Any, failure: Failure) -> None:
        """Raises `BadRecord`, unless the settings tolerate it."""
        common = self.configured.common
        self.counts.bad_records += 1
        message = failure.about(what)
        is_first = "bad_records" not in self._figures
        if common.errors_log_enable and common.errors_log_include_messages:
            self.warn(f"{message} Key: {record.key!r:.1000}. Value: {record.value!r:.1000}.")
        elif common.errors_log_enable:
            self.warn(message)
        elif self.is_tolerant and is_first:
            self.warn(f"{message} Set errors.log.enable=true to hear of every such record.")
        if not self.is_tolerant:
            raise BadRecord(
                f"{message} To pass over bad records, set errors.tolerance=all."
            ) from failure.error
        self._figures["bad_records"] = self.counts.bad_records
