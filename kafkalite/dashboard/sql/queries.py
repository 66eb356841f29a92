"""Passes a query's rows to the page, no faster than a page can show them."""

from collections import deque
from collections.abc import AsyncIterator

import trio

from kafkalite.dashboard.sql.events import MAX_ROWS, Columns, Emit, Note, Row, Rows, clip
from kafkalite.sql._remote import answers
from kafkalite.sql._remote.script import Step
from kafkalite.sql._remote.server import SqlServer
from kafkalite.web.errors import HttpError

_INTERVAL = 0.25
_ABOUT_FORMATS = ("Key format: ", "Value format: ")  # lines of PRINT that are no records


class Query:
    """A pull query is cut off after its first rows. Of a push query, the latest are kept."""

    def __init__(self, server: SqlServer, step: Step, emit: Emit) -> None:
        self._server = server
        self._step = step
        self._emit = emit
        self._unsent = deque[Row](maxlen=MAX_ROWS)
        self._total = 0
        self._formats: set[str] = set()

    async def run(self) -> None:
        ended, failure = trio.Event(), None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send_rows, ended)
            try:
                async with self._server.query(self._step.text, self._step.properties) as batches:
                    await self._read(batches)
            except HttpError as error:
                failure = error  # The rows that came before it are still sent.
            ended.set()
        if failure:
            raise failure

    async def _read(self, batches: AsyncIterator[list[answers.Event]]) -> None:
        limit = None if self._step.is_endless else MAX_ROWS
        async for events in batches:
            for event in events:
                match event:
                    case answers.Header(names, types):
                        await self._emit(Columns([*map(clip, names)], [*map(clip, types)]))
                    case answers.Notice(message):
                        await self._emit(Note(clip(message)))
                    case str() if event.startswith(_ABOUT_FORMATS):
                        if event not in self._formats:
                            self._formats.add(event)
                            await self._emit(Note(clip(event)))
                    case answers.Row() | str() if self._total == limit:
                        await self._emit(Note(f"It has more than these {MAX_ROWS} rows."))
                        return
                    case answers.Row() | str():
                        self._unsent.append(_row(event))
                        self._total += 1

    async def _send_rows(self, ended: trio.Event) -> None:
        while self._unsent or not ended.is_set():
            with trio.move_on_after(_INTERVAL):
                await ended.wait()
            if rows := list(self._unsent):
                self._unsent.clear()
                await self._emit(Rows(rows, self._total))


def _row(event: answers.Row | str) -> Row:
    if isinstance(event, str):
        return Row([clip(event)])
    return Row([cell and clip(cell) for cell in event.cells()], event.tombstone)
