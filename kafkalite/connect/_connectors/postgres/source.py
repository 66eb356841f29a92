"""The connector, as the worker sees it."""

import contextlib
from collections.abc import Iterable, Iterator

import psycopg

from kafkalite.connect import Position, Problem, Source, SourceBatch
from kafkalite.connect._connectors.postgres import capture, requirements, slot
from kafkalite.connect._connectors.postgres.connection import connect, describe, plain_errors
from kafkalite.connect._connectors.postgres.progress import Progress
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.settings import PostgresSettings
from kafkalite.connect._connectors.postgres.task import Task


class PostgresSource(Source[PostgresSettings]):
    """Captures the changes of PostgreSQL tables, as Debezium's records."""

    _session: Session | None = None

    def check(self) -> Iterable[Problem]:
        settings, name = self.settings, self.context.name
        try:
            with contextlib.closing(connect(settings, name)) as db:
                yield from requirements.of_server(db, settings)
                yield from requirements.of_tables(db, capture.survey(db, settings), settings)
                if settings.snapshot_mode != "initial_only":
                    yield from requirements.of_slot(db, settings, name)
                    connect(settings, name, replication=True).close()
        except psycopg.Error as error:
            yield Problem("database.hostname", f"PostgreSQL: {describe(error)}")

    def can_resume(self) -> bool:
        return True

    def check_offset(self, partition: Position, offset: Position | None) -> None:
        if offset is None:
            return
        if partition != {"server": self.settings.topic_prefix}:
            raise ValueError(f'the partition must be {{"server": "{self.settings.topic_prefix}"}}')
        Progress.from_offset(offset)

    def open(self) -> None:
        with plain_errors():
            db = connect(self.settings, self.context.name)
        self._session = session = Session(self.settings, self.context, db)
        if offset := self.context.offset(session.partition):
            session.progress = Progress.from_offset(offset)

    def read(self) -> Iterator[SourceBatch]:
        assert self._session
        with plain_errors():
            yield from Task(self._session).batches()

    def committed(self, partition: Position, offset: Position) -> None:
        assert self._session
        self._session.durable_lsn = offset["lsn_commit"]

    def interrupt(self) -> None:
        if self._session:
            self._session.interrupt()

    def close(self) -> None:
        if session := self._session:
            with contextlib.closing(session.db), contextlib.suppress(psycopg.OperationalError):
                slot.release(session)
