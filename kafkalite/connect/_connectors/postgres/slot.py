"""The replication slot, which keeps the log that has not reached Kafka yet.

It is confirmed only up to an offset that Kafka has stored. So a slot that is past the stored
offset was made anew or read by somebody else, and the changes in between are gone.
"""

import contextlib
import time
import uuid
from collections.abc import Iterator
from typing import NamedTuple

from psycopg import sql

from kafkalite.connect import ConnectError, Outage
from kafkalite.connect._connectors.postgres.connection import (
    Command,
    Connection,
    application_name,
    one_row,
)
from kafkalite.connect._connectors.postgres.pgoutput import format_lsn, parse_lsn
from kafkalite.connect._connectors.postgres.session import Session

_RELEASE_S = 5.0  # for the server to notice that a slot's reader has gone
_LOG_END = """case when pg_is_in_recovery() then pg_last_wal_replay_lsn()
    else pg_current_wal_insert_lsn() end"""


class Slot(NamedTuple):
    is_ours: bool  # of this database, and for pgoutput
    is_lost: bool
    confirmed_lsn: int
    retained_bytes: int
    lag_bytes: int
    reader_pid: int | None
    reader_name: str | None


def find(db: Connection, name: str) -> Slot | None:
    row = db.execute(
        f"""select (s.database = current_database() and s.plugin = 'pgoutput') is true,
            s.wal_status = 'lost' or to_jsonb(s) ->> 'conflicting' = 'true' is true,
            coalesce(s.confirmed_flush_lsn - '0/0', 0)::int8,
            greatest({_LOG_END} - s.restart_lsn, 0)::int8,
            greatest({_LOG_END} - s.confirmed_flush_lsn, 0)::int8, s.active_pid, a.application_name
        from pg_replication_slots s left join pg_stat_activity a on a.pid = s.active_pid
        where s.slot_name = %s""",
        [name],
    ).fetchone()
    return Slot(*row) if row else None


def log_end(db: Connection) -> int:
    return int(one_row(db, f"select {_LOG_END} - '0/0'")[0])


def fault(slot: Slot, name: str, connector: str) -> str | None:
    if not slot.is_ours:
        return f"The slot {name} is for another database or plugin. Choose another slot.name."
    if slot.reader_pid and slot.reader_name != application_name(connector):
        return (
            f"The slot {name} is in use by {slot.reader_name or 'another client'} "
            f"(process {slot.reader_pid}). Each connector needs its own slot.name."
        )
    return None


def show(session: Session) -> None:
    if slot := find(session.db, session.settings.slot_name):
        figures = {"retained_bytes": slot.retained_bytes, "lag_bytes": slot.lag_bytes}
        session.context.figures.update(figures)


def claim(session: Session, evict: bool = False) -> Slot | None:
    """Waits until nobody reads the slot.

    With `evict`, it ends the connection of an earlier task of this connector, whose worker may
    be frozen or cut off.
    """
    name, connector = session.settings.slot_name, session.context.name
    deadline = time.monotonic() + _RELEASE_S
    while (slot := find(session.db, name)) and (slot.reader_pid or not slot.is_ours):
        reason = fault(slot, name, connector)
        if not slot.is_ours:
            raise ConnectError(reason)
        if time.monotonic() > deadline:
            raise Outage(reason or f"Another task of this connector still reads the slot {name}.")
        if evict and not reason:
            session.db.execute("select pg_terminate_backend(%s)", [slot.reader_pid])
        session.context.wait(0.02)
    return slot


def identify(replication: Connection) -> str:
    system, timeline, *_ = one_row(replication, "IDENTIFY_SYSTEM")
    return f"{system}:{timeline}"


def is_past(session: Session, slot: Slot) -> bool:
    return slot.confirmed_lsn > max(session.progress.commit_lsn, session.progress.slot_may_reach)


def gap(session: Session, slot: Slot | None, replication: Connection) -> str | None:
    """Why the log cannot be followed from the stored offset, if it cannot."""
    settings, progress = session.settings, session.progress
    name, stored = settings.slot_name, max(progress.commit_lsn, progress.slot_may_reach)
    if slot is None:
        return f"The slot {name} no longer exists."
    if slot.is_lost:
        return f"The server has invalidated the slot {name}, and discarded log that it needed."
    if is_past(session, slot) and settings.offset_mismatch_strategy == "trust_offset":
        return (
            f"The slot {name} is at {format_lsn(slot.confirmed_lsn)}, past the stored offset "
            f"{format_lsn(stored)}: it was made anew, or another client has read from it."
        )
    if stored > log_end(session.db) or not _shares_history(replication, progress.server, stored):
        return (
            f"This server's log does not lead to the stored offset {format_lsn(stored)}: "
            "it is another server, or was restored or promoted from an earlier point."
        )
    return None


def _shares_history(replication: Connection, earlier: str | None, lsn: int) -> bool:
    now = identify(replication)
    if earlier is None or earlier == now:
        return True
    (system, timeline), (old_system, old_timeline) = now.split(":"), earlier.split(":")
    if system != old_system or int(timeline) < int(old_timeline):
        return False
    history = one_row(replication, f"TIMELINE_HISTORY {int(timeline)}")[1]
    forks = [line.split("\t") for line in history.splitlines()]
    return any(fork[0] == old_timeline and parse_lsn(fork[1]) >= lsn for fork in forks)


def drop(db: Connection, name: str) -> None:
    db.execute("select pg_drop_replication_slot(%s)", [name])


def release(session: Session) -> None:
    """Drops the slot as the task ends, if the settings ask for that."""
    settings, deadline = session.settings, time.monotonic() + _RELEASE_S
    if not (session.has_slot and settings.slot_drop_on_stop):
        return
    while time.monotonic() < deadline and (slot := find(session.db, settings.slot_name)):
        if not slot.reader_pid:
            drop(session.db, settings.slot_name)
        time.sleep(0.01)


def create(session: Session, replication: Connection) -> int:
    """Returns the LSN from which it has every transaction."""
    settings = session.settings
    options = "(SNAPSHOT 'nothing', FAILOVER)" if settings.slot_failover else "NOEXPORT_SNAPSHOT"
    made = _create(session, replication, settings.slot_name, f"LOGICAL pgoutput {options}")
    assert made
    return made[0]


@contextlib.contextmanager
def exported_snapshot(session: Session, patience: float) -> Iterator[tuple[int, str] | None]:
    """An LSN, and the name of a snapshot that has just the transactions that committed before it.

    Only a new slot gives that, so a temporary one is made. None if that takes too long.
    """
    with contextlib.closing(session.connect(replication=True)) as replication:
        name = f"kafkalite_snapshot_{uuid.uuid4().hex}"
        kind = "TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"
        yield _create(session, replication, name, kind, patience)


def _create(
    session: Session, replication: Connection, name: str, kind: str, patience: float = float("inf")
) -> tuple[int, str] | None:
    session.context.figures["phase"] = "waiting for open transactions to end"
    text = sql.SQL("CREATE_REPLICATION_SLOT {} {}").format(sql.Identifier(name), sql.SQL(kind))
    result = None
    try:
        command = Command(replication, session.context, text)
        result = command.result(patience)
    finally:
        if result is None:  # The server would go on waiting, even with the connection closed.
            replication.cancel_safe(timeout=2)
    if result is None:
        return None
    command.result()
    lsn, snapshot = ((result.get_value(0, column) or b"").decode() for column in (1, 2))
    return parse_lsn(lsn), snapshot
