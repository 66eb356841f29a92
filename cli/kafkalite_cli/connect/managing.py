"""Changes connectors on a worker. A worker only promises a change, so these wait to see it."""

from collections.abc import Callable, Sequence
from http import HTTPStatus

import click
import trio

from kafkalite.connect import Problem
from kafkalite.connect._remote.status import CLASS, ConnectorStatus
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.connect._settings import did_you_mean
from kafkalite.records.escapes import visible
from kafkalite.web.remote import Refusal
from kafkalite_cli.connect import showing
from kafkalite_cli.connect.reading import Wanted
from kafkalite_cli.shared.command import fail_if_any

_PATIENCE = 60.0
_TASKS_WITHIN = 5.0  # A connector that has none by then has nothing to do yet, such as no table.
_LOOK = 0.1
_DONE = {
    "pause": "Paused",
    "resume": "Resumed",
    "stop": "Stopped",
    "restart": "Restarting",
    "reset": "Reset the offsets of",
    "delete": "Deleted",
}


async def describe(worker: ConnectWorker, name: str) -> tuple[ConnectorStatus, list[str]]:
    if not (status := await worker.connector(name)):
        raise click.ClickException(_absent(name, await worker.names()))
    return status, await worker.topics(name)


async def problems(worker: ConnectWorker, wanted: Sequence[Wanted]) -> list[list[Problem]]:
    async def of(each: Wanted) -> list[Problem]:
        try:
            return await worker.validate(each.config)
        except Refusal as refusal:
            if refusal.status in (HTTPStatus.FORBIDDEN, HTTPStatus.SERVICE_UNAVAILABLE):
                raise
            return [Problem(CLASS, str(refusal))]

    return [await of(each) for each in wanted]


async def create(
    worker: ConnectWorker, wanted: Sequence[Wanted], *, replace: bool, as_json: bool
) -> None:
    existing = await worker.names()
    fail_if_any(
        [
            visible(f"{each.name} exists already. To give it these settings, add --replace.")
            for each in wanted
            if each.name in existing and not replace
        ]
    )
    fail_if_any(showing.warn_and_list_errors(wanted, await problems(worker, wanted)))
    with showing.Outcomes(as_json) as outcomes:
        for each in wanted:
            if each.name in existing:  # Its tasks' states may be those from before for a while.
                await worker.replace(each.config)
                outcomes.add(each.name, "Updated")
                continue
            await worker.create(each.config, each.initial_state)
            outcomes.add(each.name, "Created")
            outcomes.failures += await _started(worker, each.name)


async def act(worker: ConnectWorker, action: str, names: Sequence[str], as_json: bool) -> None:
    existing = await worker.names()
    fail_if_any([_absent(name, existing) for name in names if name not in existing])
    with showing.Outcomes(as_json) as outcomes:
        for name in dict.fromkeys(names):
            try:
                failures = await _act(worker, action, name)
            except Refusal as refusal:
                failures = [visible(f"{name}: {refusal}")]
            outcomes.failures += failures
            if not failures:
                outcomes.add(name, _DONE[action])


async def _act(worker: ConnectWorker, action: str, name: str) -> list[str]:
    match action:
        case "pause":
            await worker.set_state(name, "pause")
            await _until(worker, name, "paused", lambda it: _states(it) <= {"PAUSED", "FAILED"})
        case "stop":
            await worker.set_state(name, "stop")
            await _until(worker, name, "stopped", lambda it: _states(it) == {"STOPPED"})
        case "resume":
            await worker.set_state(name, "resume")
            await _until(
                worker, name, "resumed", lambda it: not _states(it) & {"PAUSED", "STOPPED"}
            )
            return await _started(worker, name)
        case "restart":
            await worker.restart(name)
        case "reset":
            await worker.reset_offsets(name)
        case "delete":
            await worker.delete(name)
    return []


async def _started(worker: ConnectWorker, name: str) -> list[str]:
    """Why it has failed, if it has."""
    last_chance = trio.current_time() + _TASKS_WITHIN

    def has_settled(status: ConnectorStatus) -> bool:
        if status.state in ("FAILED", "STOPPED", "PAUSED") or any(status.causes()):
            return True
        return status.state == "RUNNING" and bool(status.tasks or trio.current_time() > last_chance)

    status = await _until(worker, name, "started", has_settled)
    causes = list(status.causes()) or ["It has failed."] * (status.state == "FAILED")
    return [visible(f"{name} does not run. {cause}") for cause in causes]


async def _until(
    worker: ConnectWorker, name: str, what: str, is_done: Callable[[ConnectorStatus], bool]
) -> ConnectorStatus:
    with trio.move_on_after(_PATIENCE):
        while not ((status := await worker.connector(name)) and is_done(status)):
            await trio.sleep(_LOOK)
        return status
    message = f"The worker agreed, but {name} has not {what} in {_PATIENCE:g} s."
    raise click.ClickException(visible(message))


def _states(status: ConnectorStatus) -> set[str]:
    return {part.state for part in (status.connector, *status.tasks)}


def _absent(name: str, existing: Sequence[str]) -> str:
    return visible(f"There is no connector {name}.{did_you_mean(name, existing)}")
