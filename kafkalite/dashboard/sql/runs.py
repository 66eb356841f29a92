"""Runs the editor's statements in turn, if the viewer may run them all."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import trio
from msgspec import Struct

from kafkalite.dashboard.selection import Selection
from kafkalite.dashboard.sql.events import (
    MAX_ROWS,
    Begin,
    Done,
    Emit,
    EventStream,
    Failure,
    Note,
    Table,
    clip,
)
from kafkalite.dashboard.sql.queries import Query
from kafkalite.sql import SqlError
from kafkalite.sql._remote import script, tables
from kafkalite.sql._remote.server import SqlServer
from kafkalite.sql._syntax.secrets import masked
from kafkalite.web.errors import HttpError
from kafkalite.web.remote import Refusal

MAX_STATEMENTS = 1000
MAX_RUNS = 16

_MAX_TEXT = 100_000  # characters, in a cell that is not a query's
_CATALOGUE_TIMEOUT = 4.0


class Script(Struct):
    text: str
    from_start: bool = True


class Runs:
    def __init__(self, server: SqlServer | None) -> None:
        self.is_connected = server is not None
        self._given_server = server
        # Those who may only look have places of their own, so they cannot lock the others out.
        self._places = {may_change: trio.CapacityLimiter(MAX_RUNS) for may_change in (False, True)}

    def start(self, given: Script, check_change: Callable[[], None]) -> EventStream:
        """`check_change` raises if the viewer may only look."""
        server, refusal = self._server, None
        try:
            check_change()
        except HttpError as error:
            refusal = str(error)
        places = self._places[refusal is None]

        async def run(emit: Emit) -> Done | Failure:
            if not places.available_tokens:
                return Failure(f"The dashboard runs {MAX_RUNS} scripts at a time. Stop one.")
            async with places:
                steps = await trio.to_thread.run_sync(_permitted, given, refusal)
                return steps if isinstance(steps, Failure) else await _run(server, steps, emit)

        return EventStream(run)

    async def catalogue(self, _: Selection) -> dict[str, Any]:
        """Its streams, tables and queries."""
        server, names = self._server, ("streams", "tables", "queries")
        with trio.move_on_after(_CATALOGUE_TIMEOUT):
            entities = await server.execute("".join(f"SHOW {name};" for name in names), {})
            with server.understanding():
                return {name: each[name] for name, each in zip(names, entities, strict=True)}
        message = f"The SQL server at {server.url} does not answer."
        raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE)

    @property
    def _server(self) -> SqlServer:
        if not self._given_server:
            raise HttpError("The dashboard knows no SQL server.", HTTPStatus.CONFLICT)
        return self._given_server


def _permitted(given: Script, refusal: str | None) -> list[script.Step] | Failure:
    properties = {script.OFFSET_RESET: "earliest" if given.from_start else "latest"}
    steps: list[script.Step] = []
    try:
        for step in script.steps(given.text, properties):
            if len(steps) == MAX_STATEMENTS:
                return Failure(f"A script may have at most {MAX_STATEMENTS:,} statements.")
            if refusal and not step.only_reads:
                return Failure(refusal, step.line, step.column)
            steps.append(step)
    except SqlError as error:
        return Failure(error.message, *(error.at or ()))
    return steps or Failure("There is no statement to run.")


async def _run(server: SqlServer, steps: list[script.Step], emit: Emit) -> Done | Failure:
    for number, step in enumerate(steps, 1):
        await emit(
            Begin(clip(masked(step.text)), len(steps) - number, step.is_query and step.is_endless)
        )
        try:
            if step.is_query:
                await Query(server, step, emit).run()
            else:
                for part in await _execute(server, step):
                    await emit(part)
        except Refusal as error:
            return Failure(*step.locate(str(error)))
        except HttpError as error:
            return Failure(str(error))
    return Done()


async def _execute(server: SqlServer, step: script.Step) -> list[Note | Table]:
    entities = await server.execute(step.text, step.properties)  # A SET is only checked.
    if step.is_local:
        return [Note("It holds for the statements after it in this run.")]
    with server.understanding():
        parts = [part for entity in entities for part in tables.describe(entity)]
    return [*map(_shown, parts or ["Done."])]


def _shown(part: tables.Table | str) -> Note | Table:
    if isinstance(part, str):
        return Note(clip(part))
    rows = [[clip(cell, _MAX_TEXT) for cell in row] for row in part.rows[:MAX_ROWS]]
    return Table(clip(part.title), [*map(clip, part.columns)], rows, len(part.rows))
