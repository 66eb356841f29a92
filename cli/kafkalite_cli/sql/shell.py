"""Runs statements in turn: the shell's own here, and the others on a server."""

import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO, TypeVar

import click
import trio

from kafkalite import __version__
from kafkalite.records.escapes import visible
from kafkalite.sql import SqlError
from kafkalite.sql._errors import Position
from kafkalite.sql._remote.answers import Notice, is_record
from kafkalite.sql._remote.script import Session, Step
from kafkalite.sql._remote.server import SqlServer
from kafkalite.sql._syntax.secrets import masked
from kafkalite.web.errors import HttpError
from kafkalite.web.remote import Refusal
from kafkalite_cli.shared import entries, stdout
from kafkalite_cli.shared.command import warn
from kafkalite_cli.sql.display import Answer, Display
from kafkalite_cli.sql.grid import LEAST_WIDTH
from kafkalite_cli.sql.source import Source

PROMPT = "kl-sql> "
HELP = """\
End each statement with a semicolon. Tab completes a name, and Ctrl-C ends a query.

  SHOW TOPICS;  SHOW STREAMS;  SHOW TABLES;  SHOW QUERIES;  SHOW FUNCTIONS;
  PRINT 'topic' FROM BEGINNING;
  CREATE STREAM name (column TYPE, ...) WITH (KAFKA_TOPIC='topic', VALUE_FORMAT='JSON');
  SET 'auto.offset.reset' = 'earliest';    Let queries begin with the oldest records.
  SELECT * FROM name EMIT CHANGES;
  CREATE SOURCE CONNECTOR name WITH ('connector.class'='...', ...);  SHOW CONNECTORS;
  DESCRIBE name EXTENDED;  DESCRIBE FUNCTION name;
  DEFINE name = 'value';                   Then write ${name}.
  RUN SCRIPT 'file.sql';

The shell's own commands need no semicolon:

  OUTPUT JSON, OUTPUT TABULAR              Choose the form of the results.
  SET CLI COLUMN-WIDTH 20                  0 lets each table choose.
  SET CLI WRAP OFF, SET CLI WRAP ON        Cut long values short, or wrap them.
  SPOOL 'file', SPOOL OFF                  Copy statements and results to a file.
  HELP, HISTORY, CLEAR, SERVER, VERSION, EXIT
"""
_MOST_WIDTH = 10_000
_T = TypeVar("_T")


class Failure(Exception):
    """A statement was not done. The message has its place, and is safe to print."""


class Exit(Exception):
    pass


@dataclass
class Shell:
    connect: Callable[[], SqlServer]
    session: Session
    display: Display
    row_limit: float = math.inf
    query_timeout: float = math.inf
    history: Callable[[], list[str]] = list
    _spool: TextIO | None = None
    _open_scripts: set[Path] = field(default_factory=set)

    def run(self, source: Source) -> None:
        """Stops at the first `Failure`."""

        async def run() -> None:
            async with contextlib.aclosing(self.connect()) as server:
                await self._run(source, server)

        trio.run(run)

    async def _run(self, source: Source, server: SqlServer) -> None:
        try:
            for step in self.session.steps(source.statements()):
                try:
                    self._copy(f"{PROMPT}{masked(step.text)}\n")
                    await self._step(step, server)
                except Refusal as refusal:
                    message, *place = step.locate(str(refusal))
                    raise SqlError(message, Position(*place)) from None
                except (HttpError, click.ClickException) as error:
                    raise SqlError(str(error), Position(step.line, step.column)) from None
        except SqlError as error:
            self._copy(f"{source.explain(error)}\n")
            raise Failure(source.explain(error)) from None

    async def _step(self, step: Step, server: SqlServer) -> None:
        # A string is in a tuple, so that it is never taken for a word.
        match [(each.value,) if each.kind == "text" else each.value for each in step.tokens]:
            case ["EXIT" | "QUIT"]:
                raise Exit
            case ["HELP"]:
                await self._print(HELP)
            case ["CLEAR"]:
                click.clear()
            case ["HISTORY"]:
                await self._say("\n".join(map(masked, self.history())))
            case ["VERSION"]:
                await self._say(f"kafkalite {__version__}")
            case ["SERVER"]:
                await self._say(server.url)
            case ["OUTPUT"]:
                await self._say("JSON" if self.display.as_json else "TABULAR")
            case ["OUTPUT", "JSON" | "TABULAR" as form]:
                self.display.as_json = form == "JSON"
            case ["OUTPUT", *_]:
                raise Refusal("Write OUTPUT JSON or OUTPUT TABULAR.")
            case ["SET", "CLI", "WRAP", "ON" | "OFF" as choice]:
                self.display.wraps = choice == "ON"
            case ["SET", "CLI", "COLUMN", "-", "WIDTH", str(width)] if _is_width(width):
                self.display.column_width = int(width)
            case ["SET", "CLI", *_]:
                widths = f"0, or {LEAST_WIDTH} to {_MOST_WIDTH}"
                raise Refusal(f"SET CLI takes WRAP with ON or OFF, or COLUMN-WIDTH with {widths}.")
            case ["SPOOL", "OFF"]:
                self.stop_spooling()
            case ["SPOOL", (name,)]:
                self.stop_spooling()
                self._spool = _open(name, lambda path: path.open("a", 1, "utf-8"))
            case ["RUN", "SCRIPT", (name,)]:
                await self._run_script(name, server)
            case ["SHOW" | "LIST", "VARIABLES"]:
                variables = [{"name": k, "value": v} for k, v in self.session.variables.items()]
                entity = {"@type": "variables", "variables": variables}
                await self._print(self.display.entity(entity))
            case ["DEFINE" | "UNDEFINE", *_]:
                pass
            case _ if step.is_query:
                await self._query(step, server)
            case _:  # A SET too, so that a wrong one is refused now and not with each later step.
                for entity in await server.execute(step.text, step.properties):
                    with server.understanding():
                        text = self.display.entity(entity)
                    await self._print(text)

    async def _run_script(self, name: str, server: SqlServer) -> None:
        text, path = _open(name, lambda path: (entries.read_text(path), path.resolve()))
        if path in self._open_scripts:
            raise Refusal(f"{name} would run itself without end.")
        self._open_scripts.add(path)
        try:
            await self._run(Source(text, name), server)
        finally:
            self._open_scripts.remove(path)

    async def _query(self, step: Step, server: SqlServer) -> None:
        answer, closing = self.display.answer(step.is_endless), trio.CancelScope()
        try:
            with trio.move_on_after(self.query_timeout) as limit:
                await self._print_rows(step, server, answer)
        except KeyboardInterrupt:
            closing.relative_deadline = 0  # A reader that is stuck must not keep the shell.
            raise
        finally:
            with closing:
                await self._print(answer.close())
        if limit.cancelled_caught and not step.is_endless:
            raise Refusal("The query had not given all of its rows within --query-timeout.")

    async def _print_rows(self, step: Step, server: SqlServer, answer: Answer) -> None:
        left = self.row_limit
        async with server.query(step.text, step.properties) as batches:
            async for events in batches:
                texts = []
                with server.understanding():
                    for event in events:
                        if isinstance(event, Notice):
                            warn(visible(event.message))
                        elif left:
                            texts.append(answer.add(event))
                            left -= is_record(event)
                await self._print("".join(texts))
                if not left:
                    return

    async def _say(self, sentence: str) -> None:
        await self._print(self.display.note(sentence))

    async def _print(self, text: str) -> None:
        if text:
            self._copy(text)
            await stdout.write(text.encode())

    def _copy(self, text: str) -> None:
        if self._spool:
            self._spool.write(text)

    def stop_spooling(self) -> None:
        if self._spool:
            self._spool.close()
        self._spool = None


def _is_width(text: str) -> bool:
    is_number = text.isdecimal() and len(text) < 10
    return is_number and (int(text) == 0 or LEAST_WIDTH <= int(text) <= _MOST_WIDTH)


def _open(name: str, use: Callable[[Path], _T]) -> _T:
    try:
        return use(Path(os.path.expanduser(name)))
    except (OSError, ValueError) as error:
        raise Refusal(f"{name}: {getattr(error, 'strerror', error)}.") from None
