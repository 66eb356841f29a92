"""Connections to the server, and the two things that psycopg has no call for.

Those are a command that can be waited for without blocking, and the reading of COPY data in bulk.
The replication stream is COPY data too.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.rows import TupleRow

from kafkalite.connect import ConnectError, Outage, SourceContext
from kafkalite.connect._connectors.postgres.pgoutput import MalformedMessage
from kafkalite.connect._connectors.postgres.settings import PostgresSettings

Connection = psycopg.Connection[TupleRow]

BATCH_BYTES = 1 << 20

_SESSION = {
    # One way to print each value, whatever the server's and the role's defaults are.
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    # A table is read from its first page to its last, so that a snapshot can resume in it.
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": "0",
    "row_security": "off",  # an error, where a policy would hide rows
    "jit": "off",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
}


def application_name(connector: str) -> str:
    return f"kafkalite {connector}".encode("ascii", "replace").decode()[:63]


def connect(settings: PostgresSettings, connector: str, replication: bool = False) -> Connection:
    return psycopg.connect(
        host=settings.database_hostname,
        port=settings.database_port,
        user=settings.database_user,
        password=settings.database_password,
        dbname=settings.database_dbname,
        sslmode=settings.database_sslmode,
        sslrootcert=settings.database_sslrootcert,
        sslcert=settings.database_sslcert,
        sslkey=settings.database_sslkey,
        sslpassword=settings.database_sslpassword,
        gssencmode="disable",
        replication="database" if replication else None,
        application_name=application_name(connector),
        client_encoding="UTF8",
        options=" ".join(f"-c {name}={value}" for name, value in _SESSION.items()),
        connect_timeout=10,
        # A server that vanishes without a word is noticed in about a minute.
        keepalives_idle=30,
        keepalives_interval=10,
        keepalives_count=3,
        tcp_user_timeout=60_000,
        autocommit=True,
        prepare_threshold=None,
    )


def one_row(db: Connection, query: Any, values: Any = None) -> tuple[Any, ...]:
    [row] = db.execute(query, values).fetchall()
    return row


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Raises the driver's errors as Connect's."""
    try:
        yield
    except psycopg.OperationalError as error:
        raise Outage(f"PostgreSQL: {describe(error)}") from None
    except (psycopg.Error, MalformedMessage) as error:
        raise ConnectError(f"PostgreSQL: {describe(error)}") from None


def describe(error: Exception) -> str:
    return " ".join(str(error).split())


class Command:
    """A command that has been sent. The task can be stopped while it waits for the answer."""

    def __init__(self, db: Connection, context: SourceContext, text: sql.Composable) -> None:
        self._db = db
        self._pq = db.pgconn
        self._context = context
        self.has_ended = False
        self._pq.send_query(text.as_bytes(db))
        while self._pq.flush():
            context.wait(0.01)

    def result(self, patience: float = math.inf) -> pq.abc.PGresult | None:
        """The first result, or None if it does not come in time."""
        deadline = time.monotonic() + patience
        while self._pq.is_busy():
            if time.monotonic() > deadline:
                return None
            self.wait(0.2)
            self._pq.consume_input()
        result = self._pq.get_result()
        if result and result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        return result

    def wait(self, seconds: float) -> None:
        self._context.wait(seconds, self._pq.socket)

    def read(self, most: int) -> list[bytes]:
        """The COPY messages that have arrived, up to a batch's worth."""
        take = self._pq.get_copy_data
        messages: list[bytes] = []
        room, is_drained = BATCH_BYTES, False
        while room > 0 and len(messages) < most:
            size, data = take(1)
            if size > 0:
                messages.append(bytes(data))
                room -= size
                is_drained = False
            elif size < 0:
                self._end()
                break
            elif is_drained:
                break
            else:
                self._pq.consume_input()
                is_drained = True
        return messages

    def write(self, message: bytes) -> None:
        self._pq.put_copy_data(message)
        self._pq.flush()

    def _end(self) -> None:
        self.has_ended = True
        while (result := self.result()) and result.status != pq.ExecStatus.COPY_IN:
            pass
