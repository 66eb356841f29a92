"""Tombstones for rows that left a table with no delete in the log.

That happens in a TRUNCATE, and while the log was not followed. Only the topic still knows those
rows' keys, so it is read back. The keys are kept in a temporary file, and never all in memory.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kafkalite.connect import SourceBatch, SourceRecord
from kafkalite.connect._connectors.postgres.envelope import PREFIX_HEADER
from kafkalite.connect._connectors.postgres.session import Session

if TYPE_CHECKING:
    from kafkalite.client.blocking import Consumer


class Leftovers:
    """The keys that are in a topic now. `is_shared` if other connectors may write to it too."""

    def __init__(self, session: Session, topic: str, is_shared: bool) -> None:
        self._session = session
        self._topic = topic
        self._is_shared = is_shared
        self._ends = session.context.settled_ends(topic)

    def __bool__(self) -> bool:
        return any(self._ends.values())

    def tombstones(self) -> Iterator[SourceBatch]:
        """For those of them that have had no record since. Batches without records show life."""
        context = self._session.context
        if not self or not (consumer := context.consumer()):
            return
        context.settled_ends(self._topic)  # or a key's newer record might not be read
        with contextlib.closing(sqlite3.connect("")) as keys:
            keys.execute("create table live (key, part, primary key (key, part)) without rowid")
            with consumer:
                yield from self._collect(consumer, keys)
            rows = keys.execute("select key, part from live")
            while some := rows.fetchmany(self._session.settings.max_batch_size):
                records = [SourceRecord(self._topic, key=key, partition=part) for key, part in some]
                yield SourceBatch(records, is_encoded=True, ends_transaction=False)

    def _collect(self, consumer: "Consumer", keys: sqlite3.Connection) -> Iterator[SourceBatch]:
        prefix = self._session.settings.topic_prefix.encode()
        for count, record in enumerate(consumer.read(self._topic)):
            if count % 10_000 == 0:
                yield SourceBatch(ends_transaction=False)
            if record.key is None:
                continue
            is_old = record.offset < self._ends.get(record.topic_partition, 0)
            is_live = is_old and record.value is not None
            if is_live and self._is_shared:
                is_live = (PREFIX_HEADER, prefix) in record.headers
            if is_live:
                statement = "insert or ignore into live values (?, ?)"
            else:
                statement = "delete from live where key = ? and part = ?"
            keys.execute(statement, (record.key, record.partition))
