"""SQLite, where any column may hold any value and one connection writes at a time."""

import datetime
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.types import TypeEngine

from kafkalite.connect import ConnectError, DataError, Outage
from kafkalite.connect._connectors.jdbc.databases.base import (
    COMMON_TYPES,
    Column,
    Database,
    Kind,
    Misfit,
    Result,
    Table,
    TableName,
    Writers,
    quoted,
)

_BUSY_TIMEOUT_MS = 5000
_EXACT_DIGITS = 15  # SQLite keeps a fraction as a double, whatever the column's type.
_SECONDS_BELOW = 10**11  # As seconds this is the year 5138, and as milliseconds 1973.
_JULIAN_1970 = 2440587.5
_EPOCH = datetime.datetime(1970, 1, 1)

_OUTAGES = ("BUSY", "LOCKED", "IOERR", "FULL", "NOMEM", "INTERRUPT", "PROTOCOL")
_BAD_ROWS = ("CONSTRAINT", "MISMATCH", "TOOBIG")

# The first that is found in a declared type. From INT on, these are SQLite's own rules.
_DECLARED: Sequence[tuple[str, Kind]] = [
    ("BOOL", "boolean"),
    ("DATETIME|TIMESTAMP", "timestamp"),
    ("DATE", "date"),
    ("TIME", "time"),
    ("DECIMAL|NUMERIC|NUMBER", "decimal"),
    ("INT", "int64"),
    ("CHAR|CLOB|TEXT", "string"),
    ("BLOB", "bytes"),
    ("REAL|FLOA|DOUB", "double"),
    ("^$|^ANY$", "any"),
]
_STORED: Mapping[frozenset[str], Kind] = {
    frozenset(["integer"]): "int64",
    frozenset(["real"]): "double",
    frozenset(["integer", "real"]): "double",
    frozenset(["blob"]): "bytes",
}


class Sqlite(Database):
    url = "sqlite+pysqlite://"
    paramstyle = "qmark"
    driver_error = sqlite3.Error
    begin = "BEGIN IMMEDIATE"
    has_loose_types = True

    def _open_driver(self) -> sqlite3.Connection:
        path = self.arguments["path"]
        if not (path.is_file() if self.is_source else path.parent.is_dir()):
            raise ConnectError(f"{path if self.is_source else path.parent} does not exist.")
        driver = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # No query may open another file.
        driver.execute(f"PRAGMA busy_timeout = {self._busy_timeout_ms}")
        for pragma in ("foreign_keys", "journal_mode"):
            if pragma in self.arguments:
                driver.execute(f"PRAGMA {pragma} = {self.arguments[pragma]}")
        return driver

    def probe(self) -> None:
        path = self.arguments["path"]
        would_be_created = not (self.is_source or path.exists()) and path.parent.is_dir()
        if not would_be_created:
            self.tables(everywhere=False)

    @property
    def _busy_timeout_ms(self) -> int:
        return int(self.arguments.get("busy_timeout", _BUSY_TIMEOUT_MS))

    def _blame(self, error: Any) -> tuple[type[Exception], str]:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if code.startswith(_BAD_ROWS):
            return DataError, str(error)
        return Outage if code.startswith(_OUTAGES) else ConnectError, f"SQLite: {error}"

    def _cancel(self, driver: Any) -> None:
        driver.interrupt()

    def tables(self, everywhere: bool) -> Mapping[TableName, str]:
        found = self.run("SELECT name, upper(type) FROM sqlite_master WHERE sql IS NOT NULL")
        return {
            TableName(None, name): kind
            for name, kind in found
            if kind in ("TABLE", "VIEW") and not name.startswith("sqlite_")
        }

    def reflect(self, table: TableName) -> Table | None:
        if table.schema not in (None, "main"):
            return None
        query = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden != 1'
        if not (found := self.run(query, table.name)):
            return None
        columns = {
            name: replace(_declared(name, declared), is_nullable=not (is_required or place))
            for name, declared, is_required, place in found
        }
        key = [row[0] for row in sorted(found, key=lambda row: row[3]) if row[3]]
        indexes = self.run('SELECT name FROM pragma_index_list(?) WHERE "unique"', table.name)
        unique = [
            frozenset(name for (name,) in self.run("SELECT name FROM pragma_index_info(?)", index))
            for (index,) in indexes
        ]
        is_view = self.tables(False).get(TableName(None, table.name)) == "VIEW"
        return Table(columns, key, [frozenset(key), *unique], is_view)

    @contextmanager
    def stream(self, select: sa.Select[Any]) -> Iterator[Result]:
        """A reader keeps writers out, so the rows are copied to a temporary file in one go."""
        everything = sa.select(sa.text("*")).select_from(*select.get_final_froms())
        sql, parameters = self.sql(select)
        with self.errors():
            self.run("DROP VIEW IF EXISTS temp.kafkalite_types")
            self.run("BEGIN")
            self.run(f"CREATE TEMP VIEW kafkalite_types AS {self.sql(everything)[0]}")
            declared = dict(self.run("SELECT name, type FROM pragma_table_info('kafkalite_types')"))
            self.run(f"CREATE TEMP TABLE kafkalite_rows AS {sql}", *parameters)
            self.run("COMMIT")
            cursor = self.driver.execute("SELECT * FROM temp.kafkalite_rows")
            names = [name for name, *_ in cursor.description]
            columns = [self._result_column(name, declared.get(name, "")) for name in names]
            yield Result(columns, cursor.fetchmany)
            cursor.close()
            self.run("DROP TABLE temp.kafkalite_rows")

    def _result_column(self, name: str, declared: str) -> Column:
        column = _declared(name, declared)
        if column.kind == "decimal" and column.scale is None:
            column = Column(name, "double")
        elif column.kind in ("any", "other", "bytes"):  # Some versions call an expression a BLOB.
            held = sa.select(sa.func.typeof(sa.column(quoted(name)))).distinct()
            types = {one for (one,) in self.run(held.select_from(sa.text("temp.kafkalite_rows")))}
            if (types := types - {"null"}) or column.kind != "bytes":
                column = Column(name, _STORED.get(frozenset(types), "string"))
        elif column.kind == "decimal":
            return replace(column, load=partial(_load_decimal, scale=column.scale))
        return replace(column, load=_LOADERS.get(column.kind), plain=_PLAIN.get(column.kind))

    def now(self) -> datetime.datetime:
        return datetime.datetime.now(datetime.UTC)

    def writers(self, table: TableName | None, by_time: bool) -> Writers:
        """Ids commit in order. But the one writer may hold the same timestamp as the last row."""
        version = self.run("PRAGMA data_version")

        def still_open() -> str | None:
            if by_time and self.run("PRAGMA data_version") == version and self._is_locked():
                return "the connection that is writing"
            return None

        return still_open

    def _is_locked(self) -> bool:
        self.run("PRAGMA busy_timeout = 0")
        try:
            self.driver.execute("BEGIN IMMEDIATE")
            self.driver.rollback()
        except sqlite3.OperationalError as error:  # A file that is read-only cannot say.
            return error.sqlite_errorname.startswith("SQLITE_BUSY")
        finally:
            self.run(f"PRAGMA busy_timeout = {self._busy_timeout_ms}")
        return False

    def timestamp_key(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """Times are kept as text of several forms, or as numbers."""
        form = "%Y-%m-%d %H:%M:%f"
        seconds = sa.case((sa.func.abs(column) < _SECONDS_BELOW, column), else_=column / 1000.0)
        is_epoch = sa.func.typeof(column) == "integer"
        from_epoch = sa.func.strftime(form, seconds, "unixepoch")
        return sa.case((is_epoch, from_epoch), else_=sa.func.strftime(form, column))

    def timestamp_bound(self, when: datetime.datetime) -> str:
        return when.isoformat(" ", "milliseconds")

    def upsert(
        self, table: sa.Table, values: Mapping[str, Any], key: Sequence[str], changed: Sequence[str]
    ) -> sa.Insert:
        insert, target = sqlite.insert(table).values(values), [table.c[name] for name in key]
        if not changed:
            return insert.on_conflict_do_nothing(target)
        return insert.on_conflict_do_update(target, set_={n: insert.excluded[n] for n in changed})

    def sql_type(self, column: Column, is_key: bool) -> TypeEngine[Any]:
        if column.kind == "decimal" and column.size and column.size <= _EXACT_DIGITS:
            return sa.Numeric(column.size, column.scale)
        if column.kind == "instant":
            return sa.DateTime()
        if column.kind.startswith("int") and column.kind != "interval":
            return sa.Integer()  # It has 64 bits, and as a key it needs no index of its own.
        return COMMON_TYPES.get(column.kind, sa.Text())

    def storer(self, column: Column) -> Callable[[Any], Any] | None:
        return _STORERS.get(column.kind)


def _declared(name: str, declared: str) -> Column:
    kinds = [kind for words, kind in _DECLARED if re.search(words, declared, re.IGNORECASE)]
    kind = kinds[0] if kinds else "other"
    if kind == "decimal" and (digits := re.search(r"\(\s*(\d+)\s*(?:,\s*(\d+))?", declared)):
        return Column(name, kind, int(digits[1]), int(digits[2] or 0))
    return Column(name, kind)


def _only(wanted: type) -> Callable[[Any], Any]:
    def load(value: Any) -> Any:
        if type(value) is not wanted:
            raise TypeError
        return value

    return load


def _load_double(value: Any) -> float:
    if float(value) != value:
        raise TypeError
    return float(value)


def _load_boolean(value: Any) -> bool:
    return {0: False, 1: True, "false": False, "true": True}[value]


def _load_decimal(value: Any, scale: int | None = None) -> Decimal:
    number = Decimal(f"{value:.{_EXACT_DIGITS}g}" if type(value) is float else value)
    if scale is None:
        return number
    if (padded := Decimal(f"{number:.{scale}f}")) != number:
        raise Misfit(f"it has more than {scale} digits after the point")
    return padded


def _load_timestamp(value: Any) -> datetime.datetime:
    if type(value) is str:
        return datetime.datetime.fromisoformat(value)
    if type(value) is float:
        return _EPOCH + datetime.timedelta(milliseconds=round((value - _JULIAN_1970) * 86_400_000))
    milliseconds = value * 1000 if abs(value) < _SECONDS_BELOW else value
    return (_EPOCH + datetime.timedelta(milliseconds=milliseconds)).replace(tzinfo=datetime.UTC)


def _load_date(value: Any) -> datetime.date:
    when = _load_timestamp(value)
    if when.time() != datetime.time():
        raise ValueError
    return when.date()


def _store_decimal(value: Decimal) -> int | float:
    if value == value.to_integral_value() and abs(value) < 2**63:
        return int(value)
    if _load_decimal(float(value)) != value:
        raise Misfit(f"SQLite would round it to {_EXACT_DIGITS} digits; use a TEXT column")
    return float(value)


def _store_other(text: str) -> str:
    """SQLite gives a type that it does not know, such as STRING, the affinity of a number."""
    is_number = re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text)
    if is_number and not re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
        raise Misfit("SQLite would turn it into a number; use a TEXT column")
    return text


_PLAIN: Mapping[Kind, type] = {"int64": int, "double": float, "string": str, "bytes": bytes}
_LOADERS: Mapping[Kind, Callable[[Any], Any]] = {
    "boolean": _load_boolean,
    "int64": _only(int),
    "double": _load_double,
    "string": _only(str),
    "bytes": _only(bytes),
    "date": _load_date,
    "time": datetime.time.fromisoformat,
    "timestamp": _load_timestamp,
}
_STORERS: Mapping[Kind, Callable[[Any], Any]] = {
    "decimal": _store_decimal,
    "date": str,
    "time": str,
    "timestamp": str,
    "other": _store_other,
}
