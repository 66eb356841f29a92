"""The JDBC sink: writes batches in order, each in a transaction, and singles out bad records."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

from kafkalite.client import TopicPartition
from kafkalite.connect import ConnectError, DataError, Outage, Problem, Sink, SinkRecord
from kafkalite.connect._connectors.jdbc.changes import changes_of
from kafkalite.connect._connectors.jdbc.databases import connect, database_for
from kafkalite.connect._connectors.jdbc.databases.base import Database, TableName
from kafkalite.connect._connectors.jdbc.destination import Destination, Write, table_named
from kafkalite.connect._connectors.jdbc.ledger import COLUMNS, Ledger
from kafkalite.connect._connectors.jdbc.settings import SinkSettings

log = logging.getLogger(__name__)


class JdbcSink(Sink[SinkSettings]):
    _database: Database | None = None

    def check(self) -> Iterable[Problem]:
        try:
            with closing(database_for(self.settings, self.context)) as database:
                database.probe()
        except ConnectError as error:
            yield Problem("connection.url", str(error))

    def open(self) -> None:
        self._database = database = database_for(self.settings, self.context)
        connect(database, self.settings, self.context)
        self._ledger = Ledger(database, self._ledger_table(database), self.context)
        self._destinations: dict[str, Destination] = {}
        self._outages = 0

    def _ledger_table(self, database: Database) -> TableName | None:
        settings = self.settings
        if not settings.offsets_table_name:
            return None
        table = table_named(settings.offsets_table_name, "", database, settings)
        try:
            if not database.reflect(table):
                database.create_table(table, COLUMNS, ["id"])
        except Outage:
            raise
        except ConnectError as error:
            if settings.insert_mode == "insert":
                raise ConnectError(
                    f"{error}. It keeps a replay from inserting rows twice. Have it created, or "
                    "set offsets.table.name to another table or to nothing."
                ) from None
            log.warning("%s. A replay will write rows again, with the same end result.", error)
            return None
        return table

    def close(self) -> None:
        if self._database:
            self._database.close()

    def interrupt(self) -> None:
        if self._database:
            self._database.interrupt()

    def assigned(self, partitions: Sequence[TopicPartition]) -> None:
        self._ledger.assigned(partitions)

    def flush(self, offsets: Mapping[TopicPartition, int]) -> Mapping[TopicPartition, int]:
        return self._ledger.marked(offsets)

    def write(self, records: Sequence[SinkRecord]) -> None:
        try:
            self._write_new(records)
        except Outage as outage:
            self._ledger.doubt()
            self._destinations.clear()
            self._outages += 1
            if (limit := self.settings.max_retries) is not None and self._outages > limit:
                raise ConnectError(f"After max.retries={limit}: {outage}") from None
            self.context.wait(self.settings.retry_backoff_ms / 1000)
            raise
        self._outages = 0

    def _write_new(self, records: Sequence[SinkRecord]) -> None:
        firsts, ends = _offsets(reversed(records)), _offsets(records, plus=1)
        starts = self._ledger.start(firsts)
        if any(starts[partition] > first for partition, first in firsts.items()):
            records = [one for one in records if one.offset >= starts[_partition(one)]]
        self._has_looked_again = False
        size = self.settings.batch_size
        for start in range(0, len(records), size):
            self._write_or_split(records[start : start + size])
        self._ledger.finished(ends)

    def _write_or_split(self, records: Sequence[SinkRecord]) -> None:
        """Halving a refused batch finds its bad records, and keeps the order of the others."""
        try:
            self._write_together(records)
        except Outage:
            raise
        except (DataError, ConnectError) as error:
            if not self._has_looked_again:  # Someone may have altered a table.
                self._has_looked_again = True
                self._destinations.clear()
                self._write_or_split(records)
            elif not isinstance(error, DataError):
                raise
            elif half := len(records) // 2:
                self._write_or_split(records[:half])
                self._write_or_split(records[half:])
            else:
                self.context.reject(records[0], error)
                self._ledger.rejected(_partition(records[0]), records[0].offset)

    def _write_together(self, records: Sequence[SinkRecord]) -> None:
        assert self._database
        writes, ends = self._writes(self._database, records), _offsets(records, plus=1)
        with self._database.transaction():
            self._ledger.advance(ends)
            for write in writes:
                found = self._database.run_many(write.sql, write.rows)
                if write.if_absent and found < len(write.rows):
                    raise DataError(write.if_absent)
        self._ledger.written(ends)

    def _writes(self, database: Database, records: Sequence[SinkRecord]) -> list[Write]:
        """Tables are altered here, before the transaction, which in MariaDB that would commit."""
        changes = list(changes_of(records, self.settings))
        for topic in dict.fromkeys(change.topic for change in changes):
            if topic not in self._destinations:
                self._destinations[topic] = Destination(database, topic, self.settings)
            self._destinations[topic].make_room([one for one in changes if one.topic == topic])
        return [write for one in changes for write in self._destinations[one.topic].writes(one)]


def _partition(record: SinkRecord) -> TopicPartition:
    return TopicPartition(record.original_topic, record.original_partition)


def _offsets(records: Iterable[SinkRecord], plus: int = 0) -> dict[TopicPartition, int]:
    """The offset of each partition's last record."""
    last = {(one.original_topic, one.original_partition): one.offset for one in records}
    return {TopicPartition(*partition): offset + plus for partition, offset in last.items()}
