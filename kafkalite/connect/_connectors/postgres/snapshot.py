"""Reads whole tables, as they were at one point of the log.

The stream is brought up to that point first, and goes on from it afterwards. So each key's records
are in the order of its changes, even if a snapshot is cut short: the next one begins with the
changes to the rows that were sent, and then reads the rows that follow them in the table's file.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from psycopg import sql

from kafkalite.connect import Outage, SourceBatch, SourceRecord
from kafkalite.connect._connectors.postgres import catalog, envelope, events, slot
from kafkalite.connect._connectors.postgres.capture import Captured
from kafkalite.connect._connectors.postgres.connection import (
    BATCH_BYTES,
    Command,
    Connection,
    one_row,
)
from kafkalite.connect._connectors.postgres.envelope import Envelopes
from kafkalite.connect._connectors.postgres.events import Events
from kafkalite.connect._connectors.postgres.leftovers import Leftovers
from kafkalite.connect._connectors.postgres.literals import copy_row
from kafkalite.connect._connectors.postgres.progress import UNREAD, Cursor, Followed
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.topics import Topics

_SHOW_S = 5.0


@dataclass
class _Part:
    captured: Captured
    events: Events
    columns: list[str]
    file: int

    def cursor(self, ctid: str = "(0,0)") -> Cursor:
        return Cursor(self.captured.table.oid, self.captured.fingerprint, self.file, ctid)


class Snapshot:
    """`db` is its own connection. `name` is that of an exported snapshot, to read as of `lsn`."""

    def __init__(
        self, session: Session, envelopes: Envelopes, db: Connection, lsn: int, name: str | None
    ) -> None:
        self._session = session
        self._envelopes = envelopes
        self._db = db
        self._lsn = lsn
        self._parts: list[_Part] = []
        self._is_first = True
        self._shown_at = 0.0
        db.execute("begin isolation level repeatable read read only")
        if name:
            db.execute(sql.SQL("set transaction snapshot {}").format(name))
        self._time_us, self._xid = one_row(
            db,
            """select (extract(epoch from now()) * 1e6)::int8,
            pg_snapshot_xmax(pg_current_snapshot())::text::int8""",
        )

    def add(self, captured: Captured) -> None:
        """Locks the table, since one that is rewritten would look empty to this snapshot."""
        session, table, target = self._session, captured.table, captured.target
        self._db.execute(sql.SQL("select from only {} limit 0").format(table.quoted))
        files = self._db.execute(
            "select relfilenode, pg_relation_filenode(%s::regclass) from pg_class where oid = %s",
            [table.quoted.as_string(self._db), table.oid],
        ).fetchone()
        if not files or files[0] != files[1]:
            raise Outage(f"{table} was rewritten or replaced just as its snapshot began.")
        listed = captured.member.columns if captured.member else None
        columns = [
            column
            for column in catalog.columns(self._db, target.oid)
            if (listed is None or column.name in listed)
            and (
                column.name in captured.key
                or events.is_in_value(session.settings, str(target), column)
            )
            and events.is_computable(session, str(target), column)
        ]
        names = [column.name for column in columns]
        key = captured.key if set(captured.key) <= set(names) else ()
        made = Events(session, self._envelopes.headers, (target.schema, target.name), columns, key)
        self._parts.append(_Part(captured, made, names, files[0]))

    def batches(self, topics: Topics) -> Iterator[SourceBatch]:
        progress = self._session.progress
        progress.time_us = self._time_us
        groups: dict[str | None, list[_Part]] = {}
        for part in sorted(self._parts, key=lambda part: not self._resumes(part)):
            groups.setdefault(topics.of(part.events), []).append(part)
        for number, parts in enumerate(groups.values(), 1):
            leftovers = None
            if not self._resumes(parts[0]):
                oids = {part.captured.table.oid for part in parts}
                leftovers = topics.leftovers(parts[0].events, oids)
            yield from self._read_topic(parts, leftovers, is_last=number == len(groups))

    def _resumes(self, part: _Part) -> bool:
        cursor = self._session.progress.cursor
        return cursor is not None and cursor == part.cursor(cursor.ctid) and self._has_log

    @property
    def _has_log(self) -> bool:
        return self._session.progress.commit_lsn > 0

    def _read_topic(
        self, parts: list[_Part], leftovers: Leftovers | None, is_last: bool
    ) -> Iterator[SourceBatch]:
        """A topic that had records is read in one go: only then is it known which keys are left."""
        session, progress = self._session, self._session.progress
        assert progress.tables is not None
        done = {}
        for part in parts:
            oid, target = part.captured.table.oid, part.captured.target.oid
            start = progress.cursor if progress.cursor and self._resumes(part) else part.cursor()
            # Before any row is sent, it must be certain that the row's later changes will be.
            progress.tables[oid] = Followed(target, UNREAD)
            progress.cursor = None if leftovers else start
            yield session.batch()
            session.context.flush()
            done[oid] = Followed(target, part.captured.fingerprint)
            for records, ctid in self._read_rows(part, start.ctid, is_last and part is parts[-1]):
                if not leftovers:
                    progress.cursor = part.cursor(ctid) if ctid else None
                    progress.tables |= {} if ctid else done
                yield session.batch(records)
        if leftovers:
            yield from leftovers.tombstones()
            progress.tables |= done
            yield session.batch()

    def _read_rows(
        self, part: _Part, after: str, is_last: bool
    ) -> Iterator[tuple[list[SourceRecord], str | None]]:
        """Batches, each with the place of its last row. The last batch has None."""
        session, made, member = self._session, part.events, part.captured.member
        session.context.figures["phase"] = f"snapshot of {part.captured.table}"
        form = sql.SQL("copy (select {} from only {} where ctid > {}::tid and ({})) to stdout")
        query = form.format(
            sql.SQL(", ").join(map(sql.Identifier, [*part.columns, "ctid"])),
            part.captured.table.quoted,
            after,
            sql.SQL((member and member.row_filter) or "true"),
        )
        self._db.execute("set enable_indexscan = off")  # for a row filter. Rows must be in order.
        copy = Command(self._db, session.context, query)
        copy.result()
        source = self._envelopes.source(
            made.schema, made.table, self._time_us, self._xid, self._lsn, 0
        )
        source["snapshot"] = "true"
        is_start = True
        lines: list[bytes] = []
        most = session.settings.max_batch_size
        while not copy.has_ended:
            more = copy.read(most + 1 - len(lines))
            lines += more
            if not copy.has_ended and len(lines) <= most and sum(map(len, lines)) < BATCH_BYTES:
                if not more:
                    copy.wait(1)
                continue
            # One row is held back, since the table's last record says that it is the last.
            ready, lines = (lines, []) if copy.has_ended else (lines[:-1], lines[-1:])
            blank, records, ctid = envelope.blank("r", source), [], None
            for line in b"".join(ready).decode().split("\n")[:-1]:
                texts = copy_row(line)
                ctid = texts.pop()
                records.append(made.read(texts, blank))
            self._mark_ends(records, is_start, copy.has_ended, is_last)
            is_start &= not records
            self._show(len(records))
            if copy.has_ended:
                yield records, None
            elif records:
                yield records, ctid
            elif not more:
                copy.wait(1)

    def _mark_ends(
        self, records: list[SourceRecord], is_start: bool, is_end: bool, is_last: bool
    ) -> None:
        """`source.snapshot` tells a table's first and last record, and those of the whole."""
        for index, place, applies in (
            (0, "first_in_data_collection", is_start),
            (-1, "last_in_data_collection", is_end),
            (0, "first", self._is_first),
            (-1, "last", is_end and is_last),
        ):
            if records and applies:
                value = records[index].value
                value["source"] = value["source"] | {"snapshot": place}
        self._is_first &= not records

    def _show(self, rows: int) -> None:
        figures = self._session.context.figures
        figures["snapshot_rows"] = figures.get("snapshot_rows", 0) + rows
        if self._has_log and time.monotonic() > self._shown_at + _SHOW_S:
            self._shown_at = time.monotonic()
            slot.show(self._session)
