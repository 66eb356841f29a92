"""What can be asked of connectors. A change is written to the config topic, for workers to see."""

from collections.abc import Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

import trio

from kafkalite.compacted import Change
from kafkalite.connect._worker import config_state
from kafkalite.connect._worker.config_state import Config, Connector, RestartRequest, Target
from kafkalite.connect._worker.jobs import in_thread, kind_of, unmarked
from kafkalite.connect._worker.rest import bodies
from kafkalite.connect._worker.rest.vetting import vet
from kafkalite.connect._worker.secrets import masked
from kafkalite.connect._worker.statuses import Status, status_record, topic_removals
from kafkalite.connect._worker.units import Unit
from kafkalite.connect._worker.worker import Worker
from kafkalite.web.errors import HttpError

Json = dict[str, Any]
Decision = tuple[Sequence[Change], None]

_STOP_MARGIN = 2.0  # seconds beyond a task's time to stop, for its worker to say so


def _not_found(message: str) -> HttpError:
    return HttpError(message, HTTPStatus.NOT_FOUND)


class Connectors:
    def __init__(self, worker: Worker) -> None:
        self.host = worker.host
        self._worker = worker
        self._mode = worker.host.mode
        self._state = worker.host.mode.config

    def find(self, name: str, message: str = "Connector {} not found") -> Connector:
        if not (connector := self._state.connectors.get(name)):
            raise _not_found(message.format(name))
        return connector

    async def info(self, name: str) -> Json:
        connector = self.find(name)
        tasks = [{"connector": name, "task": task} for task in range(len(connector.tasks))]
        kind = kind_of(connector.config)
        config = await in_thread(partial(masked, connector.config))
        return {"name": name, "config": config, "tasks": tasks, "type": kind}

    async def task_configs(self, name: str) -> list[Config]:
        connector = self.find(name)
        tasks, config = connector.tasks, connector.applied
        return await in_thread(lambda: [masked(unmarked(task), config) for task in tasks])

    async def expand(self, parts: Sequence[str]) -> Json:
        found: Json = {}
        statuses = self._worker.statuses()
        for name in sorted(self._state.connectors):
            if name in self._state.connectors:  # It may go while another is looked at.
                found[name] = {}
                if "status" in parts:
                    found[name]["status"] = self._status(name, statuses)
                if "info" in parts:
                    found[name]["info"] = await self.info(name)
        return found

    def status(self, name: str) -> Json:
        self.find(name, "No status found for connector {}")
        return self._status(name, self._worker.statuses())

    def _status(self, name: str, statuses: Mapping[Unit, Status]) -> Json:
        connector = self._state.connectors[name]
        tasks = [self._describe(Unit(name, n), statuses) for n in range(len(connector.tasks))]
        own = self._describe(Unit(name), statuses)
        return {"name": name, "connector": own, "tasks": tasks, "type": kind_of(connector.config)}

    def task_status(self, unit: Unit) -> Json:
        if unit.task >= self._state.task_counts().get(unit.connector, 0):
            raise _not_found(f"No status found for task {unit.connector}-{unit.task}")
        return self._describe(unit, self._worker.statuses())

    def _describe(self, unit: Unit, statuses: Mapping[Unit, Status]) -> Json:
        status = statuses.get(unit) or Status("UNASSIGNED", None, self.host.id, 0)
        found: Json = {"id": unit.task} if unit.is_task else {}
        found |= {"state": status.state, "worker_id": status.worker_id}
        if status.trace:  # One that a Java worker wrote may hold a password.
            found["trace"] = self.host.redactor.redact(status.trace)
        return found | ({"figures": status.figures} if status.figures else {})

    async def create(self, name: str, config: Config, initial_state: str | None = None) -> Json:
        def require_new() -> None:
            if name in self._state.connectors:
                raise HttpError(f"Connector {name} already exists", HTTPStatus.CONFLICT)

        def decide() -> Decision:
            require_new()
            return [*targets, config_state.config_record(name, vetted)], None

        targets = [config_state.target_record(name, bodies.target(initial_state or "RUNNING"))]
        if initial_state is None and self._state.target(name) == "STARTED":
            targets = []
        require_new()
        vetted = await self._vet(name, config, None)
        await self._mode.write(decide)
        return await self.info(name)

    async def put(self, name: str, config: Config) -> tuple[bool, Json]:
        """Also returns whether the connector is new."""
        while True:
            stored = self._config_now(name)
            if await self._replace(name, config, stored):
                return stored is None, await self.info(name)

    async def patch(self, name: str, changes: Mapping[str, str | None]) -> Json:
        """It starts from what the caller may see, so the rules for the mask hold here too."""
        while True:
            stored = self.find(name).config
            merged = {**await in_thread(partial(masked, stored)), **changes}
            config = {key: text for key, text in merged.items() if text is not None}
            if await self._replace(name, config, stored):
                return await self.info(name)

    def _config_now(self, name: str) -> Config | None:
        connector = self._state.connectors.get(name)
        return connector.config if connector else None

    async def _replace(self, name: str, config: Config, stored: Config | None) -> bool:
        """False if another request has changed the connector since it was `stored`."""
        vetted = await self._vet(name, config, stored)

        def decide() -> tuple[Sequence[Change], bool]:
            is_current = self._config_now(name) == stored
            return [config_state.config_record(name, vetted)] if is_current else [], is_current

        return await self._mode.write(decide)

    async def _vet(self, name: str, config: Config, stored: Config | None) -> Config:
        if config.get("name", name) != name:
            raise HttpError(
                f"Connector name configuration ({config['name']}) doesn't match connector name in "
                f"the URL ({name})"
            )
        verdict = await in_thread(partial(vet, self.host, config | {"name": name}, stored))
        verdict.require_valid()
        return verdict.config

    async def delete(self, name: str) -> None:
        def decide() -> Decision:
            self.find(name)
            return config_state.removal_records(name), None

        await self._mode.write(decide)
        await self.wait_for_tasks_to_end(name)
        if name not in self._state.connectors:
            removals = topic_removals(self._mode.statuses, name)
            await self._mode.publish([status_record(Unit(name), None), *removals])

    async def wait_for_tasks_to_end(self, name: str) -> None:
        """Those that the connector has no more. A worker that has died will never say so."""

        def lingering() -> list[Unit]:
            count = self._state.task_counts().get(name, 0)
            units = {*self._mode.statuses.units, *self._mode.running()}
            return [unit for unit in units if unit.connector == name and unit.task >= count]

        patience = self.host.setup.settings.task_shutdown_graceful_timeout_ms / 1000
        with trio.move_on_after(patience + _STOP_MARGIN):
            await self._mode.wait_until(lambda: not lingering())
        await self._mode.publish([status_record(unit, None) for unit in lingering()])

    async def set_target(self, name: str, target: Target) -> None:
        def decide() -> Decision:
            connector, records = self.find(name, "Unknown connector {}"), []
            if target == "STOPPED" and connector.tasks:
                records += config_state.task_records(name, [])
            if self._state.target(name) != target:
                records.append(config_state.target_record(name, target))
            return records, None

        await self._mode.write(decide)

    async def restart(self, request: RestartRequest) -> Json:
        """Returns the connector's status, with what is to restart as RESTARTING."""
        name, task = request.unit

        def decide() -> tuple[Sequence[Change], Json]:
            if task >= len(self.find(name, "Unknown connector: {}").tasks):
                raise _not_found(f"Unknown task: {name}-{task}")
            statuses = self._worker.statuses()
            for unit, status in statuses.items():
                if request.covers(unit, has_failed=status.state == "FAILED"):
                    statuses[unit] = Status("RESTARTING", None, status.worker_id, status.generation)
            return [config_state.restart_record(request)], self._status(name, statuses)

        return await self._mode.write(decide)

    def topics(self, name: str) -> list[str]:
        if not self.host.setup.settings.topic_tracking_enable:
            raise HttpError("Topic tracking is disabled.", HTTPStatus.FORBIDDEN)
        return sorted(self._mode.statuses.topics.get(name, ()))

    async def reset_topics(self, name: str) -> None:
        self.topics(name)
        if not self.host.setup.settings.topic_tracking_allow_reset:
            raise HttpError("Topic tracking reset is disabled.", HTTPStatus.FORBIDDEN)
        await self._mode.publish(topic_removals(self._mode.statuses, name))
