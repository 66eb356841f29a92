"""How far each partition has been written, kept in the database beside the rows.

A task that dies after the database's commit and before Kafka's reads the same records again. The
ledger moves in the same transaction as the rows, so it says which of them to skip.

A user who resets the offsets does want the records again. To tell the two apart, a ledger row has
a random id, which every offset that the sink commits to Kafka carries as its metadata. A reset
drops the metadata, and so does a new topic or a new cluster. The sink then starts a new row.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from kafkalite.client import Offset, TopicPartition
from kafkalite.connect import Outage, SinkContext
from kafkalite.connect._connectors.jdbc.databases.base import (
    Column,
    Database,
    TableName,
    bound,
    table_clause,
)

_PREFIX = "jdbc:"
COLUMNS = (
    Column("id", "string"),
    Column("connector", "string"),
    Column("topic", "string"),
    Column("topic_partition", "int32"),
    Column("next_offset", "int64"),
)


@dataclass
class _Entry:
    id: str
    expected: int  # A lower offset than this means that the topic has begun again.
    done: int = 0  # Every record before this is written, or is a dead letter.
    stored: int | None = None  # what the ledger's row says, if that is known


class Ledger:
    """With no table, it still keeps a retry within one task from writing twice."""

    def __init__(self, database: Database, table: TableName | None, context: SinkContext) -> None:
        self._database, self._context = database, context
        self._table = table_clause(table, [one.name for one in COLUMNS]) if table else None
        self._entries: dict[TopicPartition, _Entry] = {}

    def assigned(self, partitions: Sequence[TopicPartition]) -> None:
        for partition in partitions:
            self._entries.pop(partition, None)
        for partition, offset in self._context.committed(partitions).items():
            if (offset.metadata or "").startswith(_PREFIX):
                self._entries[partition] = _Entry(offset.metadata, int(offset))

    def start(self, firsts: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """Given where each partition's records begin, say where the new ones begin."""
        fresh = {
            partition: _Entry(_PREFIX + uuid.uuid4().hex, first)
            for partition, first in firsts.items()
            if partition not in self._entries or first < self._entries[partition].expected
        }
        if fresh:  # Kafka must have the id before any row depends on it.
            self._context.commit({p: Offset(one.expected, one.id) for p, one in fresh.items()})
            self._entries |= fresh
        for partition in firsts:
            self._load(partition, self._entries[partition])
        return {partition: self._entries[partition].done for partition in firsts}

    def _load(self, partition: TopicPartition, entry: _Entry) -> None:
        if (table := self._table) is None or entry.stored is not None:
            return
        row = (entry.id, self._context.name, *partition, 0)
        values = {one.name: bound(value) for one, value in zip(COLUMNS, row, strict=True)}
        self._database.run(self._database.upsert(table, values, ["id"], []))
        query = sa.select(table.c.next_offset).where(table.c.id == bound(entry.id))
        entry.stored = stored = self._database.run(query)[0][0]
        entry.done = max(entry.done, stored)

    def advance(self, ends: Mapping[TopicPartition, int]) -> None:
        """First in each transaction. Of two tasks with the same records, only one gets past it."""
        if (table := self._table) is None:
            return
        for partition, end in sorted(ends.items()):
            entry = self._entries[partition]
            unmoved = table.c.id == bound(entry.id), table.c.next_offset == bound(entry.stored)
            update = table.update().where(*unmoved).values(next_offset=bound(end))
            sql, parameters = self._database.sql(update)
            if not self._database.run_many(sql, [parameters]):
                raise Outage(f"Another task has written records of {partition.topic}.")

    def written(self, ends: Mapping[TopicPartition, int]) -> None:
        for partition, end in ends.items():
            entry = self._entries[partition]
            entry.stored = entry.done = end

    def rejected(self, partition: TopicPartition, offset: int) -> None:
        """The dead letter must be in Kafka before the ledger passes its record."""
        self._context.commit(self.marked({partition: offset + 1}))
        self._entries[partition].done = offset + 1

    def finished(self, ends: Mapping[TopicPartition, int]) -> None:
        for partition, end in ends.items():
            self._entries[partition].expected = end

    def doubt(self) -> None:
        """A commit whose answer was lost may have gone through."""
        for entry in self._entries.values():
            entry.stored = None

    def marked(self, offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        entries = self._entries
        return {p: Offset(n, entries[p].id) if p in entries else n for p, n in offsets.items()}
