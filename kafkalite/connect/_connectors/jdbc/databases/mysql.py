"""MariaDB and MySQL, through PyMySQL.

Here a row takes its id and its NOW() within the statement that writes it. So a row that will commit
late either belongs to a statement that is still running, which `writers` waits for, or is in the
table already, where `first_uncommitted` finds it with a dirty read. Neither takes a lock.
"""

import datetime
import re
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pymysql  # type: ignore[import-untyped]
import sqlalchemy as sa
from pymysql.constants import CLIENT, FIELD_TYPE, FLAG  # type: ignore[import-untyped]
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

from kafkalite.connect import ConnectError, DataError, Outage
from kafkalite.connect._connectors.jdbc.databases.base import (
    COMMON_TYPES,
    Column,
    Database,
    Kind,
    Misfit,
    Result,
    Row,
    Table,
    TableName,
    Writers,
    quoted,
)

# Longer than the 50 s for which InnoDB lets a statement wait for a row.
UNSEEN_STATEMENT_S = 60

_BINARY_CHARSET = 63
_NEEDS_PRIVILEGE = 1227
_MAX_NAME_LENGTH = 64
_MAX_KEY_LENGTH = 255
_MAX_DIGITS, _MAX_SCALE = 65, 30

# A value that is missing, malformed or too large, a broken constraint, or a trigger's SIGNAL.
_BAD_ROWS = {1048, 1062, 1118, 1264, 1265, 1292, 1364, 1366, 1367, 1406, 1416, 1451, 1452, 1526}
_BAD_ROWS |= {1644, 1690, 3140, 3819, 4025}
# Full, shutting down, too many connections, read-only, locked, killed, or out of reach.
_OUTAGES = {0, 1021, 1030, 1037, 1038, 1040, 1041, 1047, 1053, 1114, 1180, 1203, 1205, 1213}
_OUTAGES |= {1226, 1290, 1317, 1792, 1836, 1927, 1969, 2002, 2003, 2006, 2013, 2055, 4031}

_INTEGERS: Mapping[int, tuple[Kind, Kind]] = {  # signed and unsigned
    FIELD_TYPE.TINY: ("int8", "int16"),
    FIELD_TYPE.SHORT: ("int16", "int32"),
    FIELD_TYPE.INT24: ("int32", "int32"),
    FIELD_TYPE.YEAR: ("int32", "int32"),
    FIELD_TYPE.LONG: ("int32", "int64"),
    FIELD_TYPE.LONGLONG: ("int64", "decimal"),
}
_DATES: Mapping[int, Kind] = {
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.DATETIME: "timestamp",
    FIELD_TYPE.TIMESTAMP: "instant",
}
_TABLES = """
    SELECT table_schema, table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE')
    FROM information_schema.tables
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')
        AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')
        AND (%s OR DATABASE() IS NULL OR table_schema = DATABASE())
"""
_STATEMENTS = """
    SELECT id, time FROM information_schema.processlist
    WHERE info NOT REGEXP '^[[:space:]]*(SELECT|select)[[:space:]]' AND id != CONNECTION_ID()
"""
_TABLE = "table_schema = COALESCE(%s, DATABASE()) AND table_name = %s"
_ENGINE = f"""
    SELECT table_type = 'VIEW', transactions
    FROM information_schema.tables LEFT JOIN information_schema.engines USING (engine)
    WHERE {_TABLE}
"""
_COLUMNS = f"""
    SELECT column_name, data_type, COALESCE(numeric_precision, character_maximum_length),
        COALESCE(numeric_scale, datetime_precision), is_nullable = 'YES'
    FROM information_schema.columns WHERE {_TABLE} ORDER BY ordinal_position
"""
_UNIQUE_INDEXES = f"""
    SELECT index_name, column_name FROM information_schema.statistics
    WHERE {_TABLE} AND non_unique = 0
"""
_DECLARED: Sequence[tuple[str, Kind]] = [
    ("(tiny|small|medium|big)?int|year", "int64"),
    ("decimal", "decimal"),
    ("float", "float"),
    ("double", "double"),
    (".*(char|text)", "string"),
    (".*(binary|blob)|bit", "bytes"),
    ("date", "date"),
    ("time", "time"),
    ("datetime", "timestamp"),
    ("timestamp", "instant"),
    ("json", "json"),
]
# Strict mode refuses to make a number of this, with a message that repeats it.
_CLASH = "'another row has the same value in a unique column'"


class MySql(Database):
    url = "mysql+pymysql://"
    driver_error = pymysql.Error

    isolation = "READ COMMITTED"

    def _open_driver(self) -> Any:
        arguments = dict(self.arguments)
        arguments.pop("zero_dates_are_null", None)
        tls, authority = arguments.pop("tls"), arguments.pop("authority", None)
        if tls == "DISABLED":
            arguments["ssl_disabled"] = True
        elif tls != "PREFERRED":
            arguments["ssl"] = _tls_context(tls, authority)
        # As UTF-8, since the driver would take a string's password to be Latin-1.
        arguments["password"] = arguments.get("password", "").encode()
        driver = pymysql.connect(**arguments, autocommit=True, client_flag=CLIENT.FOUND_ROWS)
        # In UTC a TIMESTAMP has no hour that comes twice. The server must wait while Kafka is slow.
        driver.query("SET time_zone = '+00:00', net_write_timeout = 3600")
        driver.query(f"SET SESSION TRANSACTION ISOLATION LEVEL {self.isolation}")
        if self.is_source:
            driver.query("SET SESSION TRANSACTION READ ONLY")
        else:
            driver.query("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'")
        return driver

    def _blame(self, error: Any) -> tuple[type[Exception], str]:
        number, message = error.args if len(error.args) == 2 else (0, str(error))
        if number in _BAD_ROWS:
            return DataError, _CLASH.strip("'") if _CLASH in message else message
        return (
            Outage if number in _OUTAGES else ConnectError,
            message or "The connection is closed.",
        )

    def _cancel(self, driver: Any) -> None:
        if connected := driver._sock:  # PyMySQL has no call for this.
            connected.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if dirty := vars(self).pop("_dirty", None):
            dirty.close()
        super().close()

    def run_many(self, sql: str, rows: Sequence[Row]) -> int:
        # Where PyMySQL joins rows into one INSERT, it garbles a "%" in a name after them.
        if "%%" in sql:
            with self.errors():
                return sum(self.driver.cursor().execute(sql, row) for row in rows)
        return super().run_many(sql, rows)

    def tables(self, everywhere: bool) -> Mapping[TableName, str]:
        found = self.run(_TABLES, everywhere)
        return {TableName(schema, name): kind for schema, name, kind in found}

    def reflect(self, table: TableName) -> Table | None:
        if not (found := self.run(_ENGINE, *table)):
            return None
        is_view, transactions = found[0]
        columns = {row[0]: _declared(*row) for row in self.run(_COLUMNS, *table)}
        indexes: dict[str, frozenset[str]] = defaultdict(frozenset)
        for index, name in self.run(_UNIQUE_INDEXES, *table):
            indexes[index] |= {name}
        unique = list(indexes.values())
        return Table(columns, indexes["PRIMARY"], unique, bool(is_view), transactions != "NO")

    @contextmanager
    def stream(self, select: sa.Select[Any]) -> Iterator[Result]:
        with self.errors():
            cursor = self.driver.cursor(pymysql.cursors.SSCursor)
            cursor.execute(*self.sql(select))
            result = cursor._result  # The public description lacks signs and character sets.
            try:
                yield Result(list(map(self._result_column, result.fields)), cursor.fetchmany)
            finally:
                if result.unbuffered_active:  # Closing the cursor would read all the rest.
                    result.unbuffered_active = False
                    Database.close(self)

    def _result_column(self, field: Any) -> Column:
        name, code, is_unsigned = field.name, field.type_code, bool(field.flags & FLAG.UNSIGNED)
        if code in _INTEGERS:
            return Column(name, _INTEGERS[code][is_unsigned], size=20, scale=0)
        if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
            digits = field.length - bool(field.scale) - (not is_unsigned)
            return Column(name, "decimal", digits, field.scale)
        if code in (FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE):
            return Column(name, "float" if code == FIELD_TYPE.FLOAT else "double")
        if code in _DATES:
            may_be_null = bool(self.arguments.get("zero_dates_are_null"))
            return Column(name, _DATES[code], load=self._load_date, may_load_null=may_be_null)
        if code == FIELD_TYPE.TIME:
            return Column(name, "time", load=_load_time)
        if code == FIELD_TYPE.BIT and field.length == 1:
            return Column(name, "boolean", load=any)
        is_binary = field.charsetnr == _BINARY_CHARSET and code != FIELD_TYPE.JSON
        return Column(name, "bytes" if is_binary else "string")

    def _load_date(self, value: Any) -> Any:
        if type(value) is not str:  # PyMySQL leaves as text what the calendar lacks.
            return value
        if value.startswith("0000-00-00") and self.arguments.get("zero_dates_are_null"):
            return None
        raise Misfit("zeroDateTimeBehavior=convertToNull in the URL reads 0000-00-00 as NULL")

    def now(self) -> datetime.datetime:
        now: datetime.datetime = self.run("SELECT UTC_TIMESTAMP(6)")[0][0]
        return now.replace(tzinfo=datetime.UTC)

    @cached_property
    def _sees_other_users(self) -> bool:
        """Without the PROCESS privilege the process list just shrinks, but this table refuses."""
        with self.errors():
            try:
                self.driver.query("SELECT 1 FROM information_schema.innodb_trx LIMIT 1")
            except pymysql.Error as error:
                if error.args[0] != _NEEDS_PRIVILEGE:
                    raise
                return False
        return True

    def writers(self, table: TableName | None, by_time: bool) -> Writers:
        waiting = set(dict(self.run(_STATEMENTS))) if self._sees_other_users else set()
        since = time.monotonic()

        def by_the_list() -> str | None:
            waited_s = int(time.monotonic() - since)
            running = self.run(_STATEMENTS) if waiting else ()
            waiting.intersection_update(one for one, age_s in running if age_s >= waited_s)
            return f"the statement of connection {min(waiting)}" if waiting else None

        def by_the_count() -> str | None:
            """Anyone may see how many statements run. When this is the only one, all have ended."""
            [(_, running)] = self.run("SHOW GLOBAL STATUS LIKE 'Threads_running'")
            if int(running) <= 1:
                return None
            if time.monotonic() - since > UNSEEN_STATEMENT_S:
                raise ConnectError(
                    f"the server has been busy for {UNSEEN_STATEMENT_S} s with statements that "
                    "this user cannot see, and one may yet write an earlier row. Use GRANT PROCESS "
                    "ON *.*, or accept missing such rows with wait.for.open.transactions=false"
                )
            return "a moment when no other statement is running"

        return by_the_list if self._sees_other_users else by_the_count

    @cached_property
    def _dirty(self) -> "MySql":
        dirty = MySql(self.arguments, is_source=True)
        dirty.isolation = "READ UNCOMMITTED"
        return dirty

    def first_uncommitted(
        self, select: sa.Select[Any], keys: Sequence[sa.ColumnElement[Any]], ordered: int
    ) -> Row | None:
        checksum = sa.func.crc32(sa.func.concat_ws(",", *keys))
        summary = select.with_only_columns(sa.func.count(), sa.func.sum(checksum))
        if self._dirty.run(summary) == self.run(summary):
            return None
        listing = select.with_only_columns(*keys[:ordered], checksum)
        listing = listing.order_by(*keys[:ordered], checksum)
        with self._dirty.stream(listing) as dirty, self.stream(listing) as clean:
            committed = _rows(clean)
            for row in _rows(dirty):
                # Committed rows that the dirty read lacks are being deleted, and are no danger.
                if next((one for one in committed if _order(one) >= _order(row)), None) != row:
                    return row[:ordered]
        return None

    def cautions(self) -> Iterator[str]:
        if not self._sees_other_users:
            yield (
                "This user lacks the PROCESS privilege, so each poll waits until the server is "
                f"idle. If that takes over {UNSEEN_STATEMENT_S} s, the task fails."
            )
        if self.run("SELECT @@read_only")[0][0] not in (0, "OFF"):
            yield "A replica cannot see the primary's open transactions, so rows could be missed."

    def upsert(
        self, table: sa.Table, values: Mapping[str, Any], key: Sequence[str], changed: Sequence[str]
    ) -> sa.Insert:
        """Any unique index can be the duplicate. If it is not the key's, the row is refused."""
        insert, first = mysql.insert(table).values(values), table.c[key[0]]
        # SQLAlchemy's own `inserted` doubles a "%" in a name.
        given = {name: sa.func.values(sa.column(quoted(name))) for name in values}
        is_same_row = sa.and_(*(table.c[name] == given[name] for name in key))
        # With a column in it, the cast is not worked out ahead of time.
        clash = sa.func.concat(sa.literal_column(_CLASH), sa.func.left(first, sa.text("0")))
        guard = sa.case((is_same_row, first), (sa.cast(clash, sa.Integer) == sa.text("0"), first))
        changes = [(key[0], guard), *((name, given[name]) for name in changed)]
        return insert.on_duplicate_key_update(changes)

    def sql_type(self, column: Column, is_key: bool) -> TypeEngine[Any]:
        if column.kind == "decimal":
            scale = _MAX_SCALE if column.scale is None else min(column.scale, _MAX_SCALE)
            return sa.Numeric(min(column.size or _MAX_DIGITS, _MAX_DIGITS), scale)
        if column.kind == "bytes":
            return sa.VARBINARY(_MAX_KEY_LENGTH) if is_key else mysql.LONGBLOB()
        own: Mapping[Kind, TypeEngine[Any]] = {
            "float": sa.Double(),  # A FLOAT is read back with only six digits.
            "time": mysql.TIME(fsp=6),
            "timestamp": mysql.DATETIME(fsp=6),
            "instant": mysql.DATETIME(fsp=6),
        }
        if column.kind != "string" and (known := {**COMMON_TYPES, **own}.get(column.kind)):
            return known
        if not is_key:
            return mysql.LONGTEXT(charset="utf8mb4")
        # Under the usual collation, the keys "a", "A" and "a " would be one row.
        is_mariadb = "MariaDB" in self.driver.get_server_info()
        exact = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
        return mysql.VARCHAR(_MAX_KEY_LENGTH, collation=exact)

    def is_valid_name(self, name: str) -> bool:
        is_plain = super().is_valid_name(name) and max(name) <= "\uffff"
        return is_plain and len(name) <= _MAX_NAME_LENGTH and not name.endswith(" ")


def _declared(name: str, type_name: str, size: int, scale: int, is_nullable: bool) -> Column:
    kinds = [kind for names, kind in _DECLARED if re.fullmatch(names, type_name)] or ["other"]
    if type_name == "bit":
        return Column(name, "boolean" if size == 1 else "bytes", is_nullable=bool(is_nullable))
    return Column(name, kinds[0], size, scale, bool(is_nullable))


def _tls_context(mode: str, authority: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise ConnectError(f"serverSslCert must be a file of PEM certificates: {error}") from None
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if mode == "REQUIRED":
        context.verify_mode = ssl.CERT_NONE
    return context


def _rows(result: Result) -> Iterator[Row]:
    while rows := result.fetch(1000):
        yield from rows


def _order(row: Row) -> Row:
    """A date such as 0000-00-00 comes as text, and sorts first."""
    return (type(row[0]) is not str, *row)


def _load_time(value: datetime.timedelta) -> datetime.time:
    if value.days:
        raise Misfit("it is not a time of day")
    return (datetime.datetime.min + value).time()
