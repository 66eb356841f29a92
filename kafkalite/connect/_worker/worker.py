"""Carries out the supervisor's orders, and keeps the status topic true to what runs here."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import trio
from prometheus_client.core import Metric

from kafkalite.client import KafkaError
from kafkalite.compacted import Change
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._task.runner import TaskFailed
from kafkalite.connect._worker import jobs, log_levels
from kafkalite.connect._worker.config_state import RestartRequest
from kafkalite.connect._worker.statuses import Status, status_record, topic_record
from kafkalite.connect._worker.supervisor import Backoff, Supervisor, wanted_units
from kafkalite.connect._worker.units import Unit, units_of
from kafkalite.system.metric_families import gauge

logger = logging.getLogger(__name__)

_FIGURES_INTERVAL = 5.0  # how old a task's figures may be on other workers
_RETRY_PAUSE = 0.5
_GOODBYE_TIMEOUT = 2.0
_MAX_TRACE = 16_000  # bytes, so that a status always fits in a record


@dataclass
class _Run:
    task: jobs.TaskRun | None
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    figures: dict[str, object] = field(default_factory=dict)  # as last sampled


class Worker:
    def __init__(self, host: jobs.Host) -> None:
        self.host = host
        self._mode = mode = host.mode
        self._settings = settings = host.setup.settings
        first, longest = settings.restart_backoff_ms, settings.restart_backoff_max_ms
        self._supervisor = Supervisor(Backoff(first / 1000, longest / 1000))
        self._runs: dict[Unit, _Run] = {}
        self._new_topics: set[tuple[Unit, str]] = set()
        mode.running, mode.on_lost = self._runs.keys, self._abandon_all

    async def run(self) -> None:
        """Until cancelled. It then stops its tasks in order, and says that it has."""
        self._mode.config.requests.clear()  # They were made before this worker started.
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._publish_statuses)
                nursery.start_soon(self._sample_figures)
                while True:
                    changed = self._mode.next_change()
                    now = self._step(nursery)
                    with trio.move_on_at(self._supervisor.next_start(now)):
                        await changed.wait()
        finally:
            self._supervisor = Supervisor(Backoff())
            self._runs.clear()
            with trio.move_on_after(_GOODBYE_TIMEOUT, shield=True):
                await self._try_to_publish()

    def _step(self, nursery: trio.Nursery) -> float:
        state, now = self._mode.config, trio.current_time()
        for request in state.requests:
            if isinstance(request, RestartRequest):
                self._supervisor.restart(request)
            else:
                log_levels.set_level(request.logger, request.level)
        state.requests.clear()
        awaiting = {name for name in state.connectors if not jobs.may_start_tasks(self.host, name)}
        before = self._supervisor.states()
        for action, unit in self._supervisor.step(
            wanted_units(state, self._mode.share, awaiting), now
        ):
            if action == "stop":
                self._runs[unit].scope.cancel()
            else:
                run = self._runs[unit] = _Run(
                    jobs.TaskRun(self.host, unit) if unit.is_task else None
                )
                nursery.start_soon(self._run, unit, run)
        if self._supervisor.states() != before:
            self._mode.notify()
        return now

    async def _run(self, unit: Unit, run: _Run) -> None:
        def on_running() -> None:
            if self._runs.get(unit) is run and self._supervisor.started(unit, trio.current_time()):
                logger.info("Started %s.", unit)
                self._mode.notify()

        cause = trace = ""
        try:
            with run.scope:
                if run.task:
                    await run.task.run(on_running, partial(self._note_topic, unit))
                else:
                    await jobs.run_connector(self.host, unit.connector, on_running)
        except Exception as error:
            cause, trace = map(self.host.redactor.redact, _explain(error))
        del self._runs[unit]
        if unit not in self._mode.share:
            self.host.setup.runtime.metrics.forget(*unit)
        trace = trace.encode(errors="backslashreplace")[:_MAX_TRACE].decode(errors="ignore")
        delay = self._supervisor.ended(unit, trace, trio.current_time())
        if delay is None:
            logger.info("Stopped %s.", unit)
        else:
            logger.error("The %s has failed, and restarts in %g s: %s", unit, delay, cause)
        self._mode.notify()

    def _abandon_all(self) -> None:
        for run in self._runs.values():
            if run.task:
                run.task.abandon()
        self._supervisor.restart_all()

    def _note_topic(self, unit: Unit, topic: str) -> None:
        if self._settings.topic_tracking_enable and (unit, topic) not in self._new_topics:
            self._new_topics.add((unit, topic))
            self._mode.notify()

    def _own_statuses(self, *, is_fresh: bool = False) -> dict[Unit, Status]:
        statuses, share = {}, set(self._mode.share)
        for unit, (state, trace) in self._supervisor.states().items():
            if unit in share:
                run = self._runs.get(unit) or _Run(None)
                figures = self._figures(run) if is_fresh else run.figures
                statuses[unit] = Status(state, trace, self.host.id, self._mode.generation, figures)
        return statuses

    def statuses(self) -> dict[Unit, Status]:
        """Of the whole group. What this worker runs, it knows better than the status topic."""
        stored = self._mode.statuses.units.items()
        others = {unit: status for unit, status in stored if status.worker_id != self.host.id}
        return others | self._own_statuses(is_fresh=True)

    def _figures(self, run: _Run) -> dict[str, object]:
        return self.host.redactor.redact_figures(run.task.figures()) if run.task else {}

    async def _sample_figures(self) -> None:
        while True:
            await trio.sleep(_FIGURES_INTERVAL)
            for run in self._runs.values():
                run.figures = self._figures(run)
            self._mode.notify()

    async def _publish_statuses(self) -> None:
        """It compares with what the topic says, so a late record of a former owner is put right."""
        while True:
            changed = self._mode.next_change()
            if not await self._try_to_publish():
                await trio.sleep(_RETRY_PAUSE)
            else:
                await changed.wait()

    async def _try_to_publish(self) -> bool:
        try:
            if records := list(self._status_records()):
                await self._mode.publish(records)
        except KafkaError as error:
            logger.warning("Cannot write statuses: %s", error)
            return False
        return True

    def _status_records(self) -> Iterator[Change]:
        mode, own = self._mode, self._own_statuses()
        stored, existing = mode.statuses.units, set(units_of(mode.config.task_counts()))
        for unit, status in stored.items():
            if status.worker_id == self.host.id and unit not in own and unit not in self._runs:
                if unit in existing:
                    own[unit] = Status("UNASSIGNED", None, self.host.id, mode.generation)
                else:
                    yield status_record(unit, None)
        for unit in own.keys() & existing:
            if not own[unit].says_the_same_as(stored.get(unit)):
                yield status_record(unit, own[unit])
        for unit, topic in self._new_topics:
            if unit in existing and topic not in mode.statuses.topics.get(unit.connector, ()):
                yield topic_record(unit, topic, int(time.time() * 1000))
        self._new_topics.clear()

    def metrics(self) -> Iterator[Metric]:
        states = self._supervisor.states().items()
        for kind, are_tasks in ("connectors", False), ("tasks", True):
            counts = Counter[tuple[str, ...]](
                (unit.connector, state) for unit, (state, _) in states if unit.is_task == are_tasks
            )
            yield gauge(f"connect_{kind}", f"This worker's {kind}.", counts, ["connector", "state"])
        yield gauge("connect_generation", "Of the workers' group.", self._mode.generation)
        yield from self.host.setup.runtime.metrics.collect()


def _explain(error: Exception) -> tuple[str, str]:
    """The cause in short, and a trace that begins with it."""
    if isinstance(error, TaskFailed):
        return str(error), error.trace
    if isinstance(error, ConnectError | KafkaError):
        return str(error), f"{type(error).__name__}: {error}"
    cause = f"{type(error).__name__}: {error}"
    return cause, f"{cause}\n{''.join(traceback.format_exception(error))}"
