"""Makes records of the log's messages, and keeps the progress in step with them."""

import collections
import time
from collections.abc import Iterator

from kafkalite.connect import SourceBatch, SourceRecord
from kafkalite.connect._connectors.postgres import envelope, unsent
from kafkalite.connect._connectors.postgres.envelope import Envelopes, Struct
from kafkalite.connect._connectors.postgres.pgoutput import (
    UNCHANGED,
    Begin,
    Change,
    Commit,
    LogicalMessage,
    MalformedMessage,
    Relation,
    Row,
    Truncate,
)
from kafkalite.connect._connectors.postgres.recent import LARGE_BYTES, RecentRows
from kafkalite.connect._connectors.postgres.relations import Relations, Streamed
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.settings import allows
from kafkalite.connect._connectors.postgres.topics import Topics
from kafkalite.connect._connectors.postgres.unsent import Unsent

# Large values are read for a few rows at first, and then for as many as make so many bytes.
_LOOKUP_BYTES, _FIRST_LOOKUPS, _MOST_LOOKUPS = 4 << 20, 4, 256

# A change with its `source` and `transaction` blocks, and how many of its records were sent before.
_Pending = tuple[Streamed, Change, Struct, list[Struct] | None, int]


class Transactions:
    """Messages are taken in one at a time. `records` completes them a batch at a time."""

    def __init__(self, session: Session, envelopes: Envelopes, relations: Relations) -> None:
        self._session = session
        self._settings = session.settings
        self._progress = session.progress
        self.envelopes = envelopes
        self._relations = relations
        self._tables: dict[int, Streamed | None] = {}
        self._pending: list[_Pending | SourceRecord] = []
        self._lacking: list[tuple[Unsent, Row]] = []
        self._lacking_xids: set[int] = set()
        self._lookups = _FIRST_LOOKUPS
        self._recent = RecentRows()
        self._ungenerated: dict[Unsent, list[Row]] = collections.defaultdict(list)
        self.is_open = False
        self._begin = Begin(0, 0, 0, 0)
        self._last_commit = session.progress.commit_lsn
        self._lsn = self._at_lsn = 0  # of the transaction's latest change
        self._is_resumed = False  # Its first changes were sent by an earlier task.
        self._counts: collections.Counter[str] = collections.Counter()
        self._has_metadata = session.settings.provide_transaction_metadata

    def relation(self, relation: Relation) -> None:
        self._recent.clear()  # ALTER TABLE rewrites rows with no change in the log.
        self._tables[relation.oid] = self._relations.describe(relation)

    def begin(self, begin: Begin) -> None:
        self.is_open, self._begin = True, begin
        self._lsn = self._at_lsn = 0
        self._is_resumed = self._progress.xid == begin.xid
        self._progress.time_us = begin.time_us
        self._counts.clear()

    def commit(self, commit: Commit) -> None:
        if self._counts:
            self._mark(commit.end_lsn, dict(self._counts))
        self.is_open, self._last_commit = False, commit.end_lsn
        self._progress.pass_to(commit.end_lsn)

    def change(self, change: Change, size: int) -> bool:
        """`size` is that of its message. Returns whether the batch is full."""
        try:
            table = self._tables[change.oid]
        except KeyError:
            raise MalformedMessage("a change came before its table's description") from None
        is_new = self._advance(change.lsn)
        if table is None:
            return False
        if size >= LARGE_BYTES or self._recent.rows:
            self._recent.follow(change, table.unsent.identity)
        blocks = None
        if self._has_metadata:
            count = table.events.count(change)
            blocks = [self._number(table.events.name, change.lsn, is_new) for _ in range(count)]
        sent = 0
        if not is_new:
            if self._progress.at_lsn is not None or self._lsn < self._progress.lsn:
                return False
            sent = 1  # Debezium's offset vouches only for the first record at its LSN.
            self._progress.at_lsn = self._at_lsn
        new = change.new
        if new is not None and UNCHANGED in new and table.unsent.lacks_large_values(change):
            self._lacking.append((table.unsent, new))
            self._lacking_xids.add(self._begin.xid)
        if table.unsent.generated:
            self._ungenerated[table.unsent] += table.unsent.whole_rows(change)
        source = self._source(table.events.schema, table.events.table, change.lsn)
        self._pending.append((table, change, source, blocks, sent))
        return len(self._lacking) >= self._lookups

    def message(self, message: LogicalMessage, until_lsn: float) -> None:
        if message.is_transactional:
            is_new = self._advance(message.lsn)
        elif is_new := self._progress.commit_lsn < message.lsn <= until_lsn:
            self._progress.commit_lsn = message.lsn
        lists = (
            self._settings.message_prefix_include_list,
            self._settings.message_prefix_exclude_list,
        )
        if not allows(*lists, message.prefix):
            return
        record = self.envelopes.message(message, self._source("", "", message.lsn))
        if not message.is_transactional:  # The log does not say when it was written.
            now_us = time.time_ns() // 1000
            source = self.envelopes.source("", "", now_us, None, message.lsn, self._last_commit)
            record.value["source"] = source
        elif self._has_metadata:
            record.value["transaction"] = self._number("message", message.lsn, is_new)
        if is_new:
            self._pending.append(record)

    def truncated(self, truncate: Truncate, topics: Topics) -> Iterator[SourceBatch]:
        """The offset passes it only after its last tombstone, so a crash repeats what is left."""
        self._recent.clear()
        session, progress, skipped = (
            self._session,
            self._progress,
            self._settings.skipped_operations,
        )
        tables = {t.events.name: t.events for oid in truncate.oids if (t := self._tables.get(oid))}
        is_new = not self._is_resumed or truncate.lsn > progress.lsn
        whole = []
        for events in tables.values():
            if topics.covers(events, truncate.oids):
                whole.append(events)
            if not is_new:
                continue
            is_wanted = not {"t", "d"} & set(skipped or ())
            leftovers = topics.leftovers(events, truncate.oids) if is_wanted else None
            if leftovers is not None:
                yield from leftovers.tombstones()
            elif is_wanted and (sharing := topics.to_read_again(events)):
                # A key in the topic does not say which of these tables its row was in.
                progress.read_again({one.table.oid for one in sharing})
            else:
                session.warn(
                    f"{events.name}, or a partition of it, was truncated. "
                    "Its topic has no tombstones for those rows."
                )
        self._advance(truncate.lsn)
        for events in whole if skipped is not None and "t" not in skipped else ():
            value = envelope.blank("t", self._source(events.schema, events.table, truncate.lsn))
            if self._has_metadata:
                value["transaction"] = self._number(events.name, truncate.lsn, is_new)
            if is_new:
                self._pending.append(events.record(None, value, self.envelopes.headers))
        yield session.batch(self.records())

    def _advance(self, lsn: int) -> bool:
        """Moves past a change, and returns whether it has not been sent before."""
        self._at_lsn = self._at_lsn + 1 if lsn == self._lsn else 1
        self._lsn = lsn
        progress = self._progress
        if self._is_resumed:
            if (lsn, self._at_lsn) <= (progress.lsn, progress.at_lsn or 1):
                return False
            self._is_resumed = False
        progress.xid, progress.lsn, progress.at_lsn = self._begin.xid, lsn, self._at_lsn
        return True

    def _source(self, schema: str, table: str, lsn: int) -> Struct:
        begin = self._begin
        return self.envelopes.source(
            schema, table, begin.time_us, begin.xid, lsn, self._last_commit
        )

    def _number(self, table: str, lsn: int, is_new: bool) -> Struct:
        if not self._counts and is_new:
            self._mark(lsn, None)
        self._counts[table] += 1
        return {
            "id": f"{self._begin.xid}:{lsn}",
            "total_order": self._counts.total(),
            "data_collection_order": self._counts[table],
        }

    def _mark(self, lsn: int, counts: dict[str, int] | None) -> None:
        name = f"{self._begin.xid}:{lsn}"
        self._pending.append(self.envelopes.transaction(name, self._begin.time_us, counts))

    def records(self) -> list[SourceRecord]:
        pending, self._pending = self._pending, []
        self._read_large_values()
        for lacking, rows in self._ungenerated.items():
            lacking.generate(rows)
        self._ungenerated.clear()
        records: list[SourceRecord] = []
        blank = envelope.blank("c")
        for item in pending:
            if isinstance(item, SourceRecord):
                records.append(item)
                continue
            table, change, source, blocks, sent = item
            made = table.events.changed(change, blank, source)
            if blocks:
                for value, block in zip((r.value for r in made if r.value), blocks, strict=False):
                    value["transaction"] = block
            records += made[sent:] if sent else made
        return records

    def _read_large_values(self) -> None:
        if not self._lacking:
            return
        unsent.wait_until_visible(self._session, self._lacking_xids)
        by_table = collections.defaultdict(list)
        for table, row in self._lacking:
            by_table[table].append(row)
        size = sum(table.read_large_values(rows) for table, rows in by_table.items())
        fitting = _LOOKUP_BYTES * len(self._lacking) // (size + 1)
        self._lookups = max(1, min(fitting, 2 * self._lookups, _MOST_LOOKUPS))
        self._lacking, self._lacking_xids = [], set()
