"""One run of a connector or of a task. It goes on until it is cancelled, or raises its failure.

A connector's own code blocks, so all of it runs on other threads.
"""

import contextlib
import logging
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

import trio

from kafkalite.compacted import Change
from kafkalite.connect._errors import ConnectError, Fenced
from kafkalite.connect._plugins import UnknownPlugin, find
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.runner import make_task
from kafkalite.connect._worker import config_state
from kafkalite.connect._worker.config_state import Config
from kafkalite.connect._worker.mode import Mode
from kafkalite.connect._worker.providers import fill_in, put_back
from kafkalite.connect._worker.secrets import Redactor
from kafkalite.connect._worker.settings import Setup
from kafkalite.connect._worker.units import Unit

if TYPE_CHECKING:
    from kafkalite.connect._task.runner import Task

logger = logging.getLogger(__name__)

T = TypeVar("T")

_ABANDON_TIMEOUT = 1.0
_MAX_TASKS_BYTES = 16 * 1024 * 1024
_MARK = {"kafkalite.task.format": "1"}  # A Java connector divides its work in other terms.


async def in_thread(function: Callable[[], T]) -> T:
    """A thread that hangs on some other system must not hold up the rest, or a cancellation."""
    try:
        return await trio.to_thread.run_sync(
            function, abandon_on_cancel=True, limiter=trio.CapacityLimiter(math.inf)
        )
    except SystemExit as error:
        raise ConnectError(f"The connector called sys.exit({error.code!r}).") from None


@dataclass
class Host:
    """What jobs and the REST API both need of their worker."""

    id: str
    setup: Setup
    mode: Mode
    redactor: Redactor
    trusted: list[Config]  # those from the command line

    def configure(self, config: Config) -> tuple[Configured, dict[str, str]]:
        """Also returns the values of the config's variables. It blocks."""
        values = self.setup.providers.values(config)
        filled = fill_in(config, values)
        self.redactor.learn(filled, values)
        return Configured(filled, self.setup.runtime, trusted=config in self.trusted), values


def unmarked(task: Config) -> Config:
    return {key: text for key, text in task.items() if key not in _MARK}


def kind_of(config: Config) -> str:
    return _kind(config.get("connector.class", ""))


@lru_cache
def _kind(name: str) -> str:
    try:
        return find(name, "source", "sink").kind
    except UnknownPlugin:
        return "unknown"


def may_start_tasks(host: Host, name: str) -> bool:
    """Tasks that a Java worker stored mean nothing here, and wait to be replaced."""
    connector = host.mode.config.connectors[name]
    are_ours = all(_MARK.items() <= task.items() for task in connector.tasks)
    is_current = connector.applied == connector.config
    return are_ours and is_current and (connector.is_fenced or not needs_fencing(host, name))


async def run_connector(host: Host, name: str, on_running: Callable[[], None]) -> None:
    mode = host.mode
    if not (connector := mode.config.connectors.get(name)):
        raise ConnectError("The connector has been deleted.")
    config, revision, target = connector.config, connector.revision, mode.config.target(name)

    def store(tasks: list[Config]) -> tuple[Sequence[Change], None]:
        now = mode.config.connectors.get(name)
        if not now or (now.revision, mode.config.target(name)) != (revision, target):
            return [], None
        is_stored = now.tasks == tasks and (now.applied == config or not tasks)
        return [] if is_stored else config_state.task_records(name, tasks), None

    interval = None
    if target == "STARTED":
        configured, values = await in_thread(partial(host.configure, config))
    while True:
        if target == "STARTED":
            tasks = await in_thread(partial(_split, configured, config, values))
            await mode.write(partial(store, tasks))
            interval = await in_thread(configured.split_interval)
        elif target == "STOPPED":
            await mode.write(partial(store, []))
        await fence(host, name)
        on_running()
        await trio.sleep(interval or math.inf)


def _split(configured: Configured, config: Config, values: dict[str, str]) -> list[Config]:
    """The tasks' configs as they are stored, with variables in place of their values."""
    tasks = []
    for task in configured.task_configs():
        share = {key: str(text) for key, text in configured.share(task).items()}
        tasks.append(task | put_back(share, values) | config | _MARK)
    if sum(len(key) + len(text) for task in tasks for key, text in task.items()) > _MAX_TASKS_BYTES:
        raise ConnectError(
            f"The tasks' configs have over {_MAX_TASKS_BYTES >> 20} MiB in all. Lower tasks.max."
        )
    return tasks


def needs_fencing(host: Host, name: str) -> bool:
    """Whether the connector's tasks have transactional producers."""
    config = host.mode.config.connectors[name].config
    return host.setup.runtime.is_exactly_once and kind_of(config) != "sink"


async def fence(host: Host, name: str) -> None:
    """Shut out the tasks of earlier revisions, wherever they may still run, and record that.

    Work moves between tasks when a connector is split anew. So it is not enough that each new task
    fences the old one with its own number.
    """
    state = host.mode.config
    while (connector := state.connectors.get(name)) and not connector.is_fenced:
        if not needs_fencing(host, name):
            return
        revision, count = connector.tasks_revision, len(connector.tasks)
        earlier = state.producer_counts.get(name, 0)
        if (earlier, count) != (1, 1):
            ids = [host.setup.runtime.transactional_id(name, task) for task in range(earlier)]
            await host.mode.admin.fence_producers(ids)

        def record(revision: int = revision, count: int = count) -> tuple[Sequence[Change], None]:
            now = state.connectors.get(name)
            is_due = now and now.tasks_revision == revision and not now.is_fenced
            return [config_state.fencing_record(name, count)] if is_due else [], None

        await host.mode.write(record)


class TaskRun:
    def __init__(self, host: Host, unit: Unit) -> None:
        self._host = host
        self._unit = unit
        self._task: Task | None = None
        self._token = trio.lowlevel.current_trio_token()
        connector = host.mode.config.connectors[unit.connector]
        self._config, self._task_config = connector.applied, connector.tasks[unit.task]
        self._revision = connector.tasks_revision

    async def run(self, on_running: Callable[[], None], on_topic: Callable[[str], None]) -> None:
        known = self._host.mode.statuses.topics

        def note_topic(topic: str) -> None:
            if topic not in known.get(self._unit.connector, ()):
                self._on_loop(partial(on_topic, topic))

        def make() -> "Task":
            configured, values = self._host.configure(self._config)
            return make_task(
                configured,
                self._unit.task,
                fill_in(unmarked(self._task_config), values),
                on_running=partial(self._on_loop, on_running),
                on_topic=note_topic,
                before_start=partial(trio.from_thread.run, self._confirm, trio_token=self._token),
            )

        task = self._task = await in_thread(make)
        outcome: list[BaseException] = []
        ended = trio.Event()

        def work() -> None:
            try:
                task.run()
            except BaseException as error:
                outcome.append(error)
            self._on_loop(ended.set)

        threading.Thread(target=work, name=str(self._unit), daemon=True).start()
        try:
            await ended.wait()
        finally:
            await self._stop(task, ended)
        if outcome:
            raise outcome[0]

    async def _stop(self, task: "Task", ended: trio.Event) -> None:
        task.stop()
        patience = self._host.setup.settings.task_shutdown_graceful_timeout_ms / 1000
        with trio.move_on_after(patience, shield=True):
            return await ended.wait()
        logger.warning(
            "Abandoning %s, which has not stopped in %g s (task.shutdown.graceful.timeout.ms).",
            self._unit,
            patience,
        )
        task.abandon()
        with trio.move_on_after(_ABANDON_TIMEOUT, shield=True):
            await ended.wait()
        return None

    def abandon(self) -> None:
        if self._task:
            self._task.abandon()

    def figures(self) -> dict[str, object]:
        return dict(self._task.figures()) if self._task else {}

    async def _confirm(self) -> None:
        """Its producer is open by now, so any later round of fencing will reach it."""
        mode = self._host.mode
        await mode.catch_up()
        connector = mode.config.connectors.get(self._unit.connector)
        if not (connector and connector.tasks_revision == self._revision) or (
            self._unit not in mode.share
        ):
            raise Fenced("The task was replaced while it was starting.")

    def _on_loop(self, function: Callable[[], None]) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function)
