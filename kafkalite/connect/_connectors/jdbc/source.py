"""The JDBC source: shares tables among tasks, and polls each in turn."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from kafkalite.connect import (
    ConnectError,
    DataError,
    Outage,
    Position,
    Problem,
    Source,
    SourceBatch,
)
from kafkalite.connect._connectors.jdbc.databases import connect, database_for
from kafkalite.connect._connectors.jdbc.databases.base import Database, TableName
from kafkalite.connect._connectors.jdbc.feed import Feed
from kafkalite.connect._connectors.jdbc.settings import SourceSettings
from kafkalite.connect._connectors.jdbc.tables import choose_tables, not_found

log = logging.getLogger(__name__)

_NUMBERS = ("incrementing", "timestamp", "timestamp_nanos", "undated_incrementing")


class JdbcSource(Source[SourceSettings]):
    _database: Database | None = None

    def check(self) -> Iterable[Problem]:
        settings, key = self.settings, "connection.url"
        try:
            with closing(database_for(settings, self.context)) as database:
                database.probe()
                for caution in self._cautions(database):
                    yield Problem("wait.for.open.transactions", caution, is_warning=True)
                key = "query" if settings.query else "table.whitelist"
                tables = [] if settings.query else choose_tables(database, settings)
                if missing := sorted(not_found(tables, database.catalog, settings)):
                    yield Problem(key, f"There is no table called {', '.join(missing)}.")
                elif not (tables or settings.query):
                    yield Problem(key, "No table matches yet.", is_warning=True)
                key = "query" if settings.query else "mode"
                self._feeds(database, tables)
        except ConnectError as error:
            yield Problem(key, str(error))

    def split(self, max_tasks: int) -> Sequence[Mapping[str, str]]:
        if self.settings.query:
            return [{}]
        with closing(database_for(self.settings, self.context)) as database:
            tables = choose_tables(database, self.settings)
        count = min(max_tasks, len(tables))
        return [{"tables": json.dumps(tables[first::count])} for first in range(count)]

    def split_interval(self) -> float | None:
        return None if self.settings.query else self.settings.table_poll_interval_ms / 1000

    def can_resume(self) -> bool:
        return self.settings.mode != "bulk"

    def check_offset(self, partition: Position, offset: Position | None) -> None:
        if not partition.keys() & {"table", "query"}:
            raise ValueError(
                'A partition is {"protocol": "1", "table": NAME} or {"query": "query"}.'
            )
        for name, value in (offset or {}).items():
            if name != "last_key" and (name not in _NUMBERS or type(value) is not int):
                raise ValueError(f"An offset holds whole numbers, called {', '.join(_NUMBERS)}.")

    def open(self) -> None:
        self._database = database_for(self.settings, self.context)
        connect(self._database, self.settings, self.context)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def interrupt(self) -> None:
        if self._database:
            self._database.interrupt()

    def read(self) -> Iterator[SourceBatch]:
        assert self._database
        for caution in self._cautions(self._database):
            log.warning("%s: %s", self.context.name, caution)
        tables = [TableName(*one) for one in json.loads(self.context.share.get("tables", "[]"))]
        feeds = self._feeds(self._database, tables)
        for feed in feeds:
            feed.resume(next(filter(None, map(self.context.offset, feed.partitions())), None))
            yield from feed.opening()
        while True:
            for feed in feeds:
                if feed.due <= time.monotonic():
                    with _naming(feed):
                        yield from feed.poll()
            if waits := [f"{one.name}: {one.waiting_for}" for one in feeds if one.waiting_for]:
                self.context.figures["waiting_for"] = "; ".join(waits)
            else:
                self.context.figures.pop("waiting_for", None)
            self.context.wait(max(min(feed.due for feed in feeds) - time.monotonic(), 0))

    def _cautions(self, database: Database) -> Iterable[str]:
        waits = self.settings.mode != "bulk" and self.settings.wait_for_open_transactions
        return database.cautions() if waits else ()

    def _feeds(self, database: Database, tables: Sequence[TableName]) -> list[Feed]:
        feeds = [Feed(database, table, self.settings) for table in tables]
        if self.settings.query:
            feeds = [Feed(database, None, self.settings)]
        for feed in feeds:
            with _naming(feed):
                feed.prepare()
        return feeds


@contextmanager
def _naming(feed: Feed) -> Iterator[None]:
    """A row that cannot be read stops the task: nothing of it could go to a dead-letter topic."""
    try:
        yield
    except Outage:
        raise
    except (ConnectError, DataError) as error:
        raise ConnectError(f"Cannot read {feed.name}: {str(error).rstrip('.')}.") from None
