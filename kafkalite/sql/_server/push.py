"""Push queries and PRINT: they run on this server alone, for as long as their client listens."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from random import Random

import trio

from kafkalite.client import Admin, Producer
from kafkalite.sql._engine import Engine
from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.grouping import GROUPS
from kafkalite.sql._planning.plans import PushQuery
from kafkalite.sql._planning.rows import Row
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._server.replies import RowReply, row_encoder
from kafkalite.sql._server.settings import Settings
from kafkalite.sql._server.transient import TransientRun
from kafkalite.sql._settings import OFFSET_RESET
from kafkalite.streams._runtime.directory import claim_slot
from kafkalite.web.errors import HttpError

MAX_HELD_BYTES = 32 * 1024 * 1024  # of rows that one slice of input gives


@dataclass
class Open:
    """`query` is None for a PRINT."""

    id: str
    query: PushQuery | None
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    error: Exception | None = None

    def end(self, error: Exception | None = None) -> None:
        self.error = error
        self.scope.cancel()


class PushQueries:
    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        admin: Admin,
        producer: Producer,
        log: ProcessingLog,
    ) -> None:
        self._settings, self._engine, self._log = settings, engine, log
        self._admin, self._producer = admin, producer
        self._open: dict[str, Open] = {}

    @contextlib.contextmanager
    def using_disk(self) -> Iterator[None]:
        """Takes a directory for state, and empties it of what a killed server left there."""
        with claim_slot(self._settings.state_dir / "push-queries", Random()) as slot:
            self._directory: Path = slot.path
            for left in slot.path.glob("TRANSIENT_*"):
                shutil.rmtree(left)
            yield

    @property
    def open(self) -> Mapping[str, Open]:
        return self._open

    def follow_catalogue(self) -> None:
        for each in self._open.values():
            for source in each.query.sources if each.query else ():
                if source.name not in self._engine.catalogue.sources:
                    each.end(SqlError(f"The {source} has been dropped."))

    @contextlib.contextmanager
    def opening(self, query: PushQuery | None) -> Iterator[Open]:
        if len(self._open) >= (most := self._settings.max_push_queries):
            message = f"This server has {most} push queries open, which is ksql.max.push.queries."
            raise HttpError(message, HTTPStatus.TOO_MANY_REQUESTS)
        id = f"TRANSIENT_{secrets.token_hex(8).upper()}"
        opened = self._open[id] = Open(id, query)
        try:
            with opened.scope:
                yield opened
        finally:
            del self._open[id]
            self._log.counts.pop(id, None)
            shutil.rmtree(self._directory / id, ignore_errors=True)
        if opened.error:
            raise opened.error

    async def answer(self, query: PushQuery, reply: RowReply) -> None:
        encode, left, failures = row_encoder(query.columns), query.limit, 0

        def emit(row: Row, is_deleted: bool) -> None:
            nonlocal left
            if left == 0 or opened.error:
                return
            if reply.held_bytes > MAX_HELD_BYTES:
                # To raise here would only put the record in the processing log.
                limit = f"{MAX_HELD_BYTES >> 20} MiB"
                opened.end(SqlError(f"This query gives over {limit} of rows at once."))
                return
            reply.add_row(encode(row), is_deleted)
            if left is not None:
                left -= 1

        async def pass_on() -> int:
            nonlocal failures
            if not failures and self._log.counts[opened.id]:
                reply.add_warning(self._first_failure(opened.id))
            failures = self._log.counts[opened.id]
            size = reply.held_bytes
            await reply.flush()
            if left == 0:
                opened.end()
            return size

        with self.opening(query) as opened:
            kind = "PULL" if query.is_bounded else "PUSH"
            reply.add_header(opened.id, query.columns, queryType=kind, keyColumns=query.key_columns)
            caching = query.settings["cache.max.bytes.buffering"] > 0
            await TransientRun(
                query.app(opened.id, emit, self._engine.schemas, self._log, caching=caching),
                self._admin,
                self._producer,
                self._directory / opened.id,
                from_start=_read_whole(query),
                is_bounded=query.is_bounded,
            ).run(pass_on)
        if failures > 1:
            reply.add_warning(f"In all, {failures:,} errors went to KSQL_PROCESSING_LOG.")
        reply.add_final_message("Limit Reached" if left == 0 else "Query Completed")

    def _first_failure(self, id: str) -> str:
        """Or the earliest that the log still has in memory."""
        where = "Such errors go to KSQL_PROCESSING_LOG."
        for entry in self._log.recent:
            if entry.query_id == id:
                record = f"Offset {entry.offset} of {entry.topic}-{entry.partition}"
                verb = "read" if entry.stage == "decode" else "worked out"
                cause = entry.message.rstrip(".")
                return f"{record if entry.topic else 'A row'} could not be {verb}: {cause}. {where}"
        return f"Some records could not be read or worked out. {where}"


def _read_whole(query: PushQuery) -> set[str]:
    """A table's changes can be followed from now, but a join or a total needs all of its rows."""
    if query.is_bounded or query.settings[OFFSET_RESET] == "earliest":
        return {source.topic for source in query.sources}
    steps = [step for _, step in query.planned.step.walk()]
    is_grouped = any(step.state and step.state.name == GROUPS for step in steps)
    return query.table_topics if is_grouped or len(query.sources) > 1 else set()
