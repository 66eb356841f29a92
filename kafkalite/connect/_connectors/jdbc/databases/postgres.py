"""PostgreSQL, through psycopg."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.types.string import TextLoader
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import TypeEngine

from kafkalite.connect import ConnectError, DataError, Outage
from kafkalite.connect._connectors.jdbc.databases.base import (
    COMMON_TYPES,
    Column,
    Database,
    Kind,
    Result,
    Table,
    TableName,
    Writers,
)

_SOURCE_NAME = "kafkalite JDBC source"
_MAX_NAME_BYTES = 63  # PostgreSQL would cut a longer name short.

# Classes of SQLSTATE, and single codes.
_BAD_ROWS = ("22", "23", "44", "P0001", "54000")
_OUTAGES = ("08", "40", "53", "57", "58", "55P03", "25006", "25P03")

_KINDS: Mapping[str, Kind] = {
    "bool": "boolean",
    "int2": "int16",
    "int4": "int32",
    "int8": "int64",
    "oid": "int64",
    "float4": "float",
    "float8": "double",
    "numeric": "decimal",
    "text": "string",
    "varchar": "string",
    "bpchar": "string",
    "bytea": "bytes",
    "date": "date",
    "time": "time",
    "timestamp": "timestamp",
    "timestamptz": "instant",
}
_KINDS_WRITTEN: Mapping[str, Kind] = {
    **_KINDS,
    "int2": "int64",
    "int4": "int64",
    "money": "decimal",
    "interval": "interval",
    "json": "json",
    "jsonb": "json",
}
_TABLE_TYPES = {
    "r": "TABLE",
    "p": "PARTITIONED TABLE",
    "v": "VIEW",
    "m": "MATERIALIZED VIEW",
    "f": "FOREIGN TABLE",
}
_TABLES = """
    SELECT nspname, relname, relkind::text
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname !~ '^pg_' AND nspname != 'information_schema'
"""
_TABLE = "to_regclass(concat_ws('.', quote_ident(%s), quote_ident(%s)))"
# Each step goes from a domain to its base type, or from an array to its items.
_COLUMNS = f"""
    WITH RECURSIVE step (place, name, type, modifier, is_array, is_nullable, depth) AS (
        SELECT attnum, attname::text, atttypid, atttypmod, false, NOT attnotnull, 0
        FROM pg_attribute WHERE attrelid = (SELECT id FROM wanted) AND attnum > 0
            AND NOT attisdropped
        UNION ALL SELECT place, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
            greatest(modifier, typtypmod), is_array OR typtype != 'd', is_nullable, depth + 1
        FROM step JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A'
    ), wanted AS (SELECT oid AS id, relkind FROM pg_class WHERE oid = {_TABLE})
    SELECT DISTINCT ON (place) name, typname::text, modifier, is_array, is_nullable, relkind = 'v'
    FROM step JOIN pg_type ON oid = type, wanted ORDER BY place, depth DESC
"""
_UNIQUE_INDEXES = f"""
    SELECT indisprimary, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])
    )
    FROM pg_index WHERE indrelid = {_TABLE} AND indisunique AND indpred IS NULL
"""
_CACHED_SEQUENCE = f"""
    SELECT 1 FROM pg_sequence
    WHERE seqcache > 1 AND seqrelid = pg_get_serial_sequence({_TABLE}::text, %s)::regclass
"""

# Every user may read pg_locks, and every transaction is in it from its start. A snapshot's list
# of transactions would not do: it lacks those that have taken an id or now() but not yet written.
# A session with no user is a vacuum, and a lock with no session is a prepared transaction's.
_LOCKS = """
    SELECT DISTINCT virtualtransaction, pid
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE CASE WHEN pid IS NULL
        THEN database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ELSE datname = current_database() AND usesysid IS NOT NULL
            AND pid != pg_backend_pid() AND application_name != %s END
"""
_TRANSACTIONS = _LOCKS + "AND (locktype = 'virtualxid' OR pid IS NULL)"
# INSERT takes this lock on its table, and nextval on its sequence.
_WRITERS = _LOCKS + "AND mode = 'RowExclusiveLock'"
_WRITERS_OF_TABLE = f"""
    WITH RECURSIVE family AS (
        SELECT pg_class.oid FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = %s AND relname = %s
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
    )
    {_WRITERS} AND relation IN (
        SELECT oid FROM family
        UNION SELECT seqrelid FROM pg_sequence WHERE NOT EXISTS (
            SELECT FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND refclassid = classid AND objid = seqrelid
                AND refobjid NOT IN (SELECT oid FROM family)
                AND refobjid NOT IN (SELECT inhparent FROM pg_inherits)
        )
    )
"""


class Postgres(Database):
    url = "postgresql+psycopg://"
    driver_error = psycopg.Error
    # A worker that freezes must not keep its locks from the task that replaces it.
    begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'"
    has_infinity = True
    folds_to_lower_case = True

    def _open_driver(self) -> psycopg.Connection[Any]:
        arguments: dict[str, Any] = {
            "application_name": _SOURCE_NAME if self.is_source else "kafkalite JDBC sink",
            "client_encoding": "UTF8",
            "keepalives_idle": 30,  # so that a server that vanishes is an outage, not a hang
            "keepalives_interval": 10,
            **self.arguments,
        }
        if arguments.get("prepare_threshold") == 0:  # JDBC's "never" is psycopg's "always".
            arguments["prepare_threshold"] = None
        driver = psycopg.connect(**arguments, autocommit=True)
        if self.is_source:
            driver.execute("SET TIME ZONE 'UTC'; SET DateStyle = ISO; SET extra_float_digits = 3")
        return driver

    def _blame(self, error: Any) -> tuple[type[Exception], str]:
        # The detail is left out, since it may repeat the whole row.
        state, message = error.sqlstate or "", error.diag.message_primary or str(error).strip()
        if state.startswith(_BAD_ROWS) or isinstance(error, psycopg.DataError):
            return DataError, message
        is_lost = not state and isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        return Outage if is_lost or state.startswith(_OUTAGES) else ConnectError, message

    def _cancel(self, driver: Any) -> None:
        driver.cancel_safe(timeout=1)

    @property
    def catalog(self) -> str:
        return str(self.driver.info.dbname)

    def tables(self, everywhere: bool) -> Mapping[TableName, str]:
        return {
            TableName(schema, name): _TABLE_TYPES[kind]
            for schema, name, kind in self.run(_TABLES)
            if kind in _TABLE_TYPES
        }

    def reflect(self, table: TableName) -> Table | None:
        if not (found := self.run(_COLUMNS, *table)):
            return None
        columns = {row[0]: _declared(*row[:-1]) for row in found}
        indexes = self.run(_UNIQUE_INDEXES, *table)
        key = next((names for is_primary, names in indexes if is_primary), ())
        return Table(columns, key, [frozenset(names) for _, names in indexes], found[0][-1])

    @contextmanager
    def stream(self, select: sa.Select[Any]) -> Iterator[Result]:
        with self.errors(), self.driver.transaction(), self.driver.cursor("rows") as cursor:
            # Types that Connect has no match for stay as PostgreSQL prints them.
            for known in self.driver.adapters.types:
                if known.name not in _KINDS:
                    cursor.adapters.register_loader(known.oid, TextLoader)
            # For this transaction only, since a pooler may lend the session to others.
            self.run("SET TRANSACTION READ ONLY; SET LOCAL cursor_tuple_fraction = 1")
            cursor.execute(*self.sql(select))
            yield Result(list(map(self._result_column, cursor.description)), cursor.fetchmany)

    def _result_column(self, described: psycopg.Column) -> Column:
        known = self.driver.adapters.types.get(described.type_code)
        kind = _KINDS.get(known.name if known else "", "string")
        column = Column(described.name, kind, described.precision, described.scale)
        if known and described.type_code == known.array_oid:
            return Column(described.name, "array", item=column)
        return column

    def now(self) -> datetime.datetime:
        now: datetime.datetime = self.run("SELECT now()")[0][0]
        return now

    def writers(self, table: TableName | None, by_time: bool) -> Writers:
        """now() is when a transaction began, so by time even one that has only read counts."""
        if table and not by_time:
            waiting = dict(self.run(_WRITERS_OF_TABLE, *table, _SOURCE_NAME))
        else:
            waiting = dict(self.run(_TRANSACTIONS if by_time else _WRITERS, _SOURCE_NAME))

        def still_open() -> str | None:
            for transaction, pid in self.run(_TRANSACTIONS, _SOURCE_NAME) if waiting else ():
                if transaction in waiting:
                    return f"the transaction of process {pid}" if pid else "a prepared transaction"
            return None

        return still_open

    def hands_out_blocks(self, table: TableName, column: str) -> bool:
        return bool(self.run(_CACHED_SEQUENCE, *table, column))

    def cautions(self) -> Iterator[str]:
        if self.run("SELECT pg_is_in_recovery()")[0][0]:
            raise ConnectError(
                "A standby cannot see the primary's open transactions, so rows could be missed. "
                "Poll the primary, or set wait.for.open.transactions=false."
            )
        yield from ()

    def upsert(
        self, table: sa.Table, values: Mapping[str, Any], key: Sequence[str], changed: Sequence[str]
    ) -> sa.Insert:
        insert, target = postgresql.insert(table).values(values), [table.c[name] for name in key]
        if not changed:
            return insert.on_conflict_do_nothing(index_elements=target)
        changes = {name: insert.excluded[name] for name in changed}
        return insert.on_conflict_do_update(index_elements=target, set_=changes)

    def sql_type(self, column: Column, is_key: bool) -> TypeEngine[Any]:
        if column.item:
            return postgresql.ARRAY(self.sql_type(column.item, is_key))
        if column.kind == "decimal":
            return sa.Numeric(column.size, column.scale) if column.size else sa.Numeric()
        own: Mapping[Kind, TypeEngine[Any]] = {
            "instant": sa.DateTime(timezone=True),
            "interval": postgresql.INTERVAL(),
            "json": postgresql.JSONB(),
            "uuid": postgresql.UUID(),
        }
        return {**COMMON_TYPES, **own}[column.kind]

    def is_valid_name(self, name: str) -> bool:
        return super().is_valid_name(name) and len(name.encode()) <= _MAX_NAME_BYTES


def _declared(
    name: str, type_name: str, modifier: int, is_array: bool, is_nullable: bool
) -> Column:
    """`modifier` packs the numbers in the type's brackets, and is -1 if it has none."""
    column = Column(name, _KINDS_WRITTEN.get(type_name, "other"))
    if type_name == "money":
        column = replace(column, scale=2)
    elif modifier < 0:
        pass
    elif column.kind == "string":
        column = replace(column, size=modifier - 4)
    elif column.kind == "decimal":
        digits, scale = divmod(modifier - 4, 2**16)
        column = replace(column, size=digits, scale=(scale ^ 1024) - 1024)
    elif column.kind in ("time", "timestamp", "instant", "interval"):
        column = replace(column, scale=min(modifier % 2**16, 6))
    if is_array:
        column = Column(name, "array", item=column)
    return replace(column, is_nullable=is_nullable)
