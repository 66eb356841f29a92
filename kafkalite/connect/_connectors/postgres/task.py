"""What runs when. The task follows the log, and pauses for each table that needs a snapshot.

A table needs one when it is first captured, whether that is at the first start or years later.
"""

import contextlib
import math
import time
from collections.abc import Iterator

import psycopg

from kafkalite.connect import ConfigError, ConnectError, SourceBatch
from kafkalite.connect._connectors.postgres import capture, requirements, slot
from kafkalite.connect._connectors.postgres.capture import Captured, Survey
from kafkalite.connect._connectors.postgres.connection import Connection, describe, one_row
from kafkalite.connect._connectors.postgres.envelope import Envelopes
from kafkalite.connect._connectors.postgres.progress import UNREAD, Followed, Progress
from kafkalite.connect._connectors.postgres.relations import Relations
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.snapshot import Snapshot
from kafkalite.connect._connectors.postgres.stream import Stream
from kafkalite.connect._connectors.postgres.topics import Topics
from kafkalite.connect._connectors.postgres.transactions import Transactions

# A snapshot cannot begin until the open transactions have ended, and the stream waits meanwhile.
# So it is tried for this long, and each later time for twice as long.
_FIRST_PATIENCE_S = 2.0


class Task:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings = session.settings
        self._envelopes = Envelopes(session.settings)
        self._relations = Relations(session, self._envelopes)
        self._topics = Topics(session, self._envelopes, [])
        self._stream: Stream | None = None
        self._patience = _FIRST_PATIENCE_S
        self._notes: list[str] = []
        self._gone_at: dict[int, int] = {}  # the log's end, when a table was found to have left

    @property
    def _followed(self) -> dict[int, Followed]:
        assert self._session.progress.tables is not None
        return self._session.progress.tables

    def batches(self) -> Iterator[SourceBatch]:
        session, settings = self._session, self._settings
        found = capture.survey(session.db, settings)
        problems = list(requirements.of_server(session.db, settings))
        if session.progress == Progress():  # Later on, one bad table does not stop the others.
            problems += requirements.of_tables(session.db, found, settings)
        if errors := [problem for problem in problems if not problem.is_warning]:
            raise ConfigError(errors)
        if session.context.is_dry_run or settings.snapshot_mode == "initial_only":
            yield from self._snapshot_only(found)
            return
        try:
            yield from self._start()
            while True:
                if unread := self._look_for_tables():
                    yield from self._snapshot(unread)
                until = time.monotonic() + settings.table_poll_interval_ms / 1000
                yield from self._streaming().follow(self._topics, until_time=until)
        finally:
            self._stop_streaming()

    def _snapshot_only(self, found: Survey) -> Iterator[SourceBatch]:
        """It needs no slot and no publication, and leaves none."""
        session = self._session
        self._note(found.unfit)
        self._topics = Topics(session, self._envelopes, found.captured)
        self._adopt(found.captured)
        unread = list(filter(session.wants_rows, filter(self._is_unread, found.captured)))
        with self._reading() as db:
            snapshot = Snapshot(session, self._envelopes, db, slot.log_end(session.db), None)
            for one in unread:
                snapshot.add(one)
            if unread:  # A later change of mode must not take these rows for a place in the log.
                session.progress.commit_lsn = 0
            yield from snapshot.batches(self._topics)
        session.context.figures["phase"] = "finished"

    def _start(self) -> Iterator[SourceBatch]:
        """Makes sure of a slot that has every change since the stored offset."""
        session, settings, db = self._session, self._settings, self._session.db
        found = slot.claim(session, evict=True)
        with contextlib.closing(session.connect(replication=True)) as replication:
            progress = session.progress
            has_place = bool(progress.commit_lsn or progress.slot_may_reach)
            if has_place and (gap := slot.gap(session, found, replication)):
                if not (
                    settings.snapshot_mode in ("when_needed", "always")
                    or settings.slot_drop_on_stop
                ):
                    raise ConnectError(
                        f"{gap} Changes may be missing from the topics. To read the tables again, "
                        "set snapshot.mode to when_needed."
                    )
                session.warn(f"{gap} The tables are read again.")
                has_place = False
            if not has_place:
                progress = session.progress = Progress(newest_table=progress.newest_table)
            # The log can only be decoded from a point at which the publication exists.
            self._publish()
            if found and found.is_lost:
                slot.drop(db, settings.slot_name)
            if found and not found.is_lost:
                progress.commit_lsn = max(progress.commit_lsn, found.confirmed_lsn)
            else:
                progress.commit_lsn = slot.create(session, replication)
            session.has_slot = True
            progress.server = slot.identify(replication)
        if progress.newest_table is None:
            progress.newest_table = one_row(db, "select max(oid::int8) from pg_class")[0]
        if settings.snapshot_mode == "always":
            progress.cursor = None
            for oid, followed in self._followed.items():
                self._followed[oid] = followed._replace(fingerprint=UNREAD)
        self._look_for_tables()
        yield session.batch()
        session.context.flush()

    def _adopt(self, captured: list[Captured]) -> None:
        """Debezium's offset names no tables. It has read those that it captured."""
        progress = self._session.progress
        if progress.tables is None:
            progress.tables = {c.table.oid: Followed(c.target.oid, c.fingerprint) for c in captured}

    def _publish(self) -> Survey:
        db, settings = self._session.db, self._settings
        found, notes = capture.survey(db, settings), []
        self._adopt([one for one in found.captured if one.member])
        try:
            if capture.publish(db, found, settings):
                found = capture.survey(db, settings)
        except (psycopg.ProgrammingError, psycopg.errors.LockNotAvailable) as error:
            if found.publication is None:
                raise
            notes.append(f"The publication cannot be altered now: {describe(error)}")
        notes += [*found.unfit, *requirements.unpublished(found, settings)]
        if found.publication and found.publication.has_all_tables:
            notes.append(
                f"The publication {settings.publication_name} is FOR ALL TABLES, so updates and "
                "deletes fail in any table of the database that has no replica identity."
            )
        self._note(notes)
        found.captured = [one for one in found.captured if one.member]
        return found

    def _note(self, notes: list[str]) -> None:
        self._session.withdraw([note for note in self._notes if note not in notes])
        self._notes = notes
        for note in notes:
            self._session.warn(note)

    def _look_for_tables(self) -> list[Captured]:
        """Returns those that need a snapshot."""
        session = self._session
        captured = self._publish().captured
        if not self._topics.is_of(captured):
            self._topics = Topics(session, self._envelopes, captured)
        self._retire({one.table.oid for one in captured})
        slot.show(session)
        unread = []
        for one in filter(self._is_unread, captured):
            self._relations.remember(one.target.oid)
            if session.wants_rows(one):
                unread.append(one)
            else:
                self._followed[one.table.oid] = Followed(one.target.oid, one.fingerprint)
                self._stop_streaming()  # The server describes a table once for each connection.
        return unread

    def _retire(self, present: set[int]) -> None:
        """A table that was dropped is followed until the stream has passed its last change."""
        session = self._session
        self._gone_at = {oid: lsn for oid, lsn in self._gone_at.items() if oid not in present}
        for oid in self._followed.keys() - present:
            self._followed[oid] = self._followed[oid]._replace(fingerprint=UNREAD)
            if oid not in self._gone_at:
                self._gone_at[oid] = slot.log_end(session.db)
            if session.progress.commit_lsn >= self._gone_at[oid]:
                del self._followed[oid], self._gone_at[oid]
                self._relations.forget(oid)

    def _is_unread(self, one: Captured) -> bool:
        return self._followed.get(one.table.oid) != (one.target.oid, one.fingerprint)

    def _snapshot(self, unread: list[Captured]) -> Iterator[SourceBatch]:
        session = self._session
        with self._reading() as db:
            patience = self._patience if self._followed else math.inf
            with slot.exported_snapshot(session, patience) as exported:
                if exported is None:
                    self._patience *= 2
                    return
                lsn, name = exported
                snapshot = Snapshot(session, self._envelopes, db, lsn, name)
            self._patience = _FIRST_PATIENCE_S
            for one in unread:
                snapshot.add(one)
            if self._followed:
                yield from self._streaming().follow(self._topics, until_lsn=lsn)
                # A truncate on the way may have added tables, which must be read with these.
                if sum(map(self._is_unread, self._topics.captured)) > len(unread):
                    return
            self._stop_streaming()
            session.progress.pass_to(lsn)
            yield from snapshot.batches(self._topics)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Connection]:
        with contextlib.closing(self._session.connect()) as db:
            self._session.reading = db
            try:
                yield db
            finally:
                self._session.reading = None

    def _streaming(self) -> Stream:
        if self._stream is None:
            transactions = Transactions(self._session, self._envelopes, self._relations)
            self._stream = Stream(self._session, transactions)
            self._stream.start()
        return self._stream

    def _stop_streaming(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None
