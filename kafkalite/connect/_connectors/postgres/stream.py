"""Follows the log, and turns its transactions into batches of records."""

import collections
import math
import time
from collections.abc import Iterator

from psycopg import sql

from kafkalite.connect import Outage, SourceBatch, SourceRecord
from kafkalite.connect._connectors.postgres import pgoutput, slot
from kafkalite.connect._connectors.postgres.connection import BATCH_BYTES, Command
from kafkalite.connect._connectors.postgres.pgoutput import (
    Begin,
    Change,
    Commit,
    Keepalive,
    LogicalMessage,
    Relation,
    Truncate,
)
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.topics import Topics
from kafkalite.connect._connectors.postgres.transactions import Transactions

_STATUS_S = 1.0
_LINGER_S = 0.005  # A busy server fills a batch in this time, and a quiet one is hardly delayed.


class Stream:
    """One replication connection, which begins where the session's progress stands."""

    def __init__(self, session: Session, transactions: Transactions) -> None:
        self._session = session
        self._transactions = transactions
        self._waiting: collections.deque[bytes] = collections.deque()
        self._received = 0
        self._status_at = 0.0
        self._confirmed = 0
        self._stored = session.progress.commit_lsn, session.progress.xid
        self._stored_at = self._beat_at = time.monotonic()
        self._db = session.connect(replication=True)

    def start(self) -> None:
        session, settings = self._session, self._session.settings
        slot.claim(session)
        text = sql.SQL(
            "START_REPLICATION SLOT {} LOGICAL {} "
            "(proto_version '1', publication_names '{}', messages 'true')"
        ).format(
            sql.Identifier(settings.slot_name),
            sql.SQL(pgoutput.format_lsn(session.progress.commit_lsn)),
            # The command has its own grammar, in which a backslash is no escape.
            sql.SQL(sql.Identifier(settings.publication_name).as_string().replace("'", "''")),
        )
        self._copy = Command(self._db, session.context, text)
        self._copy.result()
        # The slot was free until now. The server would pass over a gap without a word.
        held = slot.find(session.db, settings.slot_name)
        if held is None or slot.is_past(session, held):
            raise Outage(f"Another client has moved the slot {settings.slot_name}.")

    def close(self) -> None:
        self._db.close()

    def follow(
        self, topics: Topics, until_lsn: float = math.inf, until_time: float = math.inf
    ) -> Iterator[SourceBatch]:
        """Ends between transactions: before the first to commit at `until_lsn`, or at a time."""
        session, transactions = self._session, self._transactions
        session.context.figures["phase"] = "streaming"
        while transactions.is_open or not (
            session.progress.commit_lsn >= until_lsn or time.monotonic() >= until_time
        ):
            self.confirm(ask=until_lsn < math.inf)
            if not self._waiting:
                self._receive(until_time)
            truncate = self._take(until_lsn, until_time)
            yield from self._batch(transactions.records())
            if truncate:
                for batch in transactions.truncated(truncate, topics):
                    self.confirm()
                    yield batch
                self._stored = session.progress.commit_lsn, session.progress.xid

    def _receive(self, until_time: float) -> None:
        most, context = self._session.settings.max_batch_size, self._session.context
        messages = self._copy.read(most)
        if not messages and not self._copy.has_ended:
            self._copy.wait(max(0.0, min(0.1, until_time - time.monotonic())))
            messages = self._copy.read(most)
        is_small = 0 < len(messages) < most // 4 and sum(map(len, messages)) < BATCH_BYTES // 4
        if is_small and not self._copy.has_ended:
            context.wait(_LINGER_S)
            messages += self._copy.read(most - len(messages))
        if self._copy.has_ended:
            raise Outage("PostgreSQL has ended the replication stream.")
        self._waiting += messages

    def _take(self, until_lsn: float, until_time: float) -> Truncate | None:
        """Takes in a batch's worth of messages. A truncate must wait until those are in Kafka."""
        transactions, waiting, decode = self._transactions, self._waiting, pgoutput.decode
        while waiting:
            data = waiting.popleft()
            message = decode(data)
            if type(message) is Change:
                if transactions.change(message, len(data)):
                    break
            elif type(message) is Begin:
                if message.commit_lsn >= until_lsn:
                    self._session.progress.pass_to(int(until_lsn))
                    waiting.appendleft(data)
                    break
                transactions.begin(message)
            elif type(message) is Commit:
                transactions.commit(message)
                # A transaction that spans batches ends one, for `transaction.boundary=connector`.
                is_long = self._stored[1] is not None
                if is_long or message.end_lsn >= until_lsn or time.monotonic() >= until_time:
                    break
            elif type(message) is Keepalive:
                self._keepalive(message, until_lsn)
            elif type(message) is Relation:
                transactions.relation(message)
            elif type(message) is LogicalMessage:
                transactions.message(message, until_lsn)
            elif type(message) is Truncate:
                return message
        return None

    def _keepalive(self, message: Keepalive, until_lsn: float) -> None:
        self._received = max(self._received, message.lsn)
        progress = self._session.progress
        if not self._transactions.is_open:
            # This is what lets the slot move on while only other tables are written.
            progress.commit_lsn = max(progress.commit_lsn, int(min(message.lsn, until_lsn)))
        if message.wants_reply:
            # A server that shuts down waits until all is confirmed, unless nothing is.
            self._send_status(confirmed=0, ask=False)

    def _batch(self, records: list[SourceRecord]) -> Iterator[SourceBatch]:
        session, settings, now = self._session, self._session.settings, time.monotonic()
        if 0 < settings.heartbeat_interval_ms / 1000 <= now - self._beat_at:
            self._beat_at = now
            if settings.heartbeat_action_query:
                session.db.execute(settings.heartbeat_action_query)
            records.append(self._transactions.envelopes.heartbeat())
        place = session.progress.commit_lsn, session.progress.xid
        is_due = now - self._stored_at >= settings.status_update_interval_ms / 1000
        if records or (place != self._stored and (is_due or self._stored[1] is not None)):
            self._stored, self._stored_at = place, now
            yield session.batch(records)

    def confirm(self, ask: bool = False) -> None:
        """Tells the server what Kafka has stored, and that the connector is alive."""
        durable, quiet = self._session.durable_lsn, time.monotonic() - self._status_at
        if durable > self._confirmed or quiet >= (0.05 if ask else _STATUS_S):
            self._confirmed, self._status_at = durable, time.monotonic()
            self._send_status(durable, ask)

    def _send_status(self, confirmed: int, ask: bool) -> None:
        received = max(self._received, self._session.progress.commit_lsn)
        now_us = time.time_ns() // 1000
        self._copy.write(pgoutput.status_update(received, confirmed, now_us, ask))
