"""The config topic's records, in the format of Kafka Connect, and the state that they add up to."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from kafkalite.compacted import Change
from kafkalite.connect._worker.units import Unit, parse_task

logger = logging.getLogger(__name__)

Config = dict[str, str]
Target = Literal["STARTED", "PAUSED", "STOPPED"]


class _Properties(msgspec.Struct):
    properties: dict[str, str | None]

    def config(self) -> Config:
        return {key: value for key, value in self.properties.items() if value is not None}


class _Commit(msgspec.Struct):
    tasks: int


class _TargetState(msgspec.Struct):
    state: Target  # for Java workers from before STOPPED
    latest: Target | None = msgspec.field(name="state.v2", default=None)


class _Fencing(msgspec.Struct, rename="kebab"):
    task_count: int


class _Restart(msgspec.Struct, rename="kebab"):
    include_tasks: bool = False
    only_failed: bool = False


class _Level(msgspec.Struct):
    level: str


class RestartRequest(NamedTuple):
    unit: Unit
    include_tasks: bool = False
    only_failed: bool = False

    def covers(self, unit: Unit, has_failed: bool) -> bool:
        is_named = unit == self.unit or (
            self.include_tasks and unit.connector == self.unit.connector
        )
        return is_named and (has_failed or not self.only_failed)


class LevelRequest(NamedTuple):
    logger: str
    level: str


@dataclass
class Connector:
    """Revisions are offsets in the config topic, so they are the same on every worker."""

    config: Config
    revision: int
    tasks: list[Config] = field(default_factory=list)
    tasks_revision: int = -1
    applied: Config = field(default_factory=dict)  # the `config` from which `tasks` were made
    is_fenced: bool = True  # No task of an earlier revision can write any more.


class ConfigState:
    def __init__(self) -> None:
        self.connectors: dict[str, Connector] = {}
        self.position = 0
        # How many tasks may have transactional producers. It outlives a deleted connector.
        self.producer_counts: dict[str, int] = {}
        self.requests: list[RestartRequest | LevelRequest] = []  # for the worker to take
        self._targets: dict[str, Target] = {}
        self._uncommitted: dict[str, dict[int, Config]] = {}

    def target(self, name: str) -> Target:
        return self._targets.get(name, "STARTED")

    def task_counts(self) -> dict[str, int]:
        return {name: len(connector.tasks) for name, connector in self.connectors.items()}

    def apply(self, key: bytes, value: bytes | None, offset: int) -> None:
        self.position = offset + 1
        try:
            self._apply(key.decode(), value, offset)
        except (ValueError, RecursionError):  # The error could quote a password.
            logger.warning("Skipping the config topic's record at %d: it is malformed.", offset)

    def _apply(self, key: str, value: bytes | None, offset: int) -> None:
        if (name := key.removeprefix("connector-")) != key:
            self._set_config(name, value, offset)
        elif (name := key.removeprefix("target-state-")) != key:
            if value is None:
                self._targets.pop(name, None)
            else:
                target = msgspec.json.decode(value, type=_TargetState)
                self._targets[name] = target.latest or target.state
        elif value is None:
            pass
        elif (name := key.removeprefix("task-")) != key:
            unit, task = parse_task(name), msgspec.json.decode(value, type=_Properties)
            self._uncommitted.setdefault(unit.connector, {})[unit.task] = task.config()
        elif (name := key.removeprefix("commit-")) != key:
            self._commit(name, msgspec.json.decode(value, type=_Commit).tasks, offset)
        elif (name := key.removeprefix("tasks-fencing-")) != key:
            self.producer_counts[name] = msgspec.json.decode(value, type=_Fencing).task_count
            if name in self.connectors:
                self.connectors[name].is_fenced = True
        elif (name := key.removeprefix("restart-connector-")) != key:
            asked = msgspec.json.decode(value, type=_Restart)
            self.requests.append(RestartRequest(Unit(name), asked.include_tasks, asked.only_failed))
        elif (name := key.removeprefix("restart-task-")) != key:
            self.requests.append(RestartRequest(parse_task(name)))
        elif (name := key.removeprefix("logger-cluster-")) != key:
            self.requests.append(LevelRequest(name, msgspec.json.decode(value, type=_Level).level))

    def _set_config(self, name: str, value: bytes | None, offset: int) -> None:
        if value is None:
            self.connectors.pop(name, None)
            self._uncommitted.pop(name, None)
            return
        config = msgspec.json.decode(value, type=_Properties).config()
        connector = self.connectors.setdefault(name, Connector(config, offset))
        connector.config, connector.revision = config, offset

    def _commit(self, name: str, count: int, offset: int) -> None:
        """Compaction can leave a commit without its connector, or without some of its tasks.

        The connector then has no tasks until its worker has written them again.
        """
        tasks = self._uncommitted.pop(name, {})
        if connector := self.connectors.get(name):
            is_whole = all(index in tasks for index in range(count))
            connector.tasks = [tasks[index] for index in range(count)] if is_whole else []
            connector.tasks_revision, connector.applied = offset, connector.config
            connector.is_fenced = False


def _record(key: str, value: msgspec.Struct) -> Change:
    return key.encode(), msgspec.json.encode(value)


def config_record(name: str, config: Mapping[str, str]) -> Change:
    return _record(f"connector-{name}", _Properties(dict(config)))


def target_record(name: str, target: Target) -> Change:
    older: Target = "PAUSED" if target == "STOPPED" else target
    return _record(f"target-state-{name}", _TargetState(older, target))


def removal_records(name: str) -> list[Change]:
    return [(f"connector-{name}".encode(), None), (f"target-state-{name}".encode(), None)]


def task_records(name: str, tasks: Sequence[Mapping[str, str]]) -> list[Change]:
    records = [_record(f"task-{name}-{i}", _Properties(dict(task))) for i, task in enumerate(tasks)]
    return [*records, _record(f"commit-{name}", _Commit(len(tasks)))]


def fencing_record(name: str, task_count: int) -> Change:
    return _record(f"tasks-fencing-{name}", _Fencing(task_count))


def restart_record(request: RestartRequest) -> Change:
    """Java has no record for one task, since it passes that request on over HTTP."""
    name, task = request.unit
    key = f"restart-task-{name}-{task}" if request.unit.is_task else f"restart-connector-{name}"
    return _record(key, _Restart(request.include_tasks, request.only_failed))


def level_record(request: LevelRequest) -> Change:
    return _record(f"logger-cluster-{request.logger}", _Level(request.level))
