"""What the connectors need of a database.

SQLAlchemy writes the statements and quotes the names. Rows pass through the driver's own cursors as
tuples, which spares them SQLAlchemy's conversions: those round without a word.
"""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import NullType, TypeEngine

from kafkalite.connect import ConnectError, DataError, Outage

Kind = Literal[
    "boolean",
    "int8",
    "int16",
    "int32",
    "int64",
    "float",
    "double",
    "decimal",
    "string",
    "bytes",
    "date",
    "time",
    "timestamp",  # a reading of a wall clock, in db.timezone
    "instant",  # a timestamp that the database itself keeps in UTC
    "interval",
    "json",
    "uuid",
    "array",
    "other",  # a type that is written as text, and that the database checks
    "any",  # a column of SQLite's with no declared type
]
Row = tuple[Any, ...]
# Says who is still at work, of those that were when it was made. None means nobody.
Writers = Callable[[], str | None]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    size: int | None = None  # digits of a decimal, or characters of a string
    scale: int | None = None  # digits after the point, also those of a second
    is_nullable: bool = True
    item: "Column | None" = None  # of an array
    load: Callable[[Any], Any] | None = None  # where the driver's value is not yet of this kind
    plain: type | None = None  # Values of this type need no `load`.
    may_load_null: bool = False


class Misfit(ValueError):
    """A value does not suit its column. The message says why, and holds nothing of the value."""


class TableName(NamedTuple):
    schema: str | None  # in MariaDB, the database
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, Column]
    key: Collection[str]
    unique: Sequence[frozenset[str]]  # each set of columns that no two rows share
    is_view: bool
    can_roll_back: bool = True


class Result(NamedTuple):
    columns: Sequence[Column]
    fetch: Callable[[int], Sequence[Row]]  # Fewer rows than were asked for are the last.


def quoted(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, True)


def bound(value: Any, name: str | None = None) -> sa.BindParameter[Any]:
    """A parameter with no type, so that the database gives it that of its column."""
    return sa.bindparam(name, value, type_=NullType())


def table_clause(table: TableName, columns: Sequence[sa.Column[Any] | str] = ()) -> sa.Table:
    made = (sa.Column(quoted(one)) if isinstance(one, str) else one for one in columns)
    schema = quoted(table.schema) if table.schema else None
    return sa.Table(quoted(table.name), sa.MetaData(), *made, schema=schema)


class Database(ABC):
    """One connection. Its failures are `Outage`, `DataError` or any other `ConnectError`."""

    url: ClassVar[str]  # SQLAlchemy's name for the dialect and driver
    paramstyle: ClassVar[str] = "format"
    driver_error: ClassVar[type[Exception]]
    begin: ClassVar[str] = "BEGIN"
    has_infinity: ClassVar[bool] = False  # and NaN
    has_loose_types: ClassVar[bool] = False  # A column may hold what its type does not say.
    folds_to_lower_case: ClassVar[bool] = False

    def __init__(self, arguments: Mapping[str, Any], is_source: bool) -> None:
        self.arguments = arguments
        self.is_source = is_source
        self._connection: sa.Connection | None = None
        self._driver: Any = None

    # The connection

    @abstractmethod
    def _open_driver(self) -> Any:
        """A connection of the driver's, which commits each statement unless told to begin."""

    @abstractmethod
    def _blame(self, error: Any) -> tuple[type[Exception], str]:
        """Whether a driver's error is an outage or a bad row, and its message."""

    def connect(self) -> None:
        if self._connection is None:
            engine = sa.create_engine(
                self.url,
                creator=self._open_driver,
                poolclass=sa.NullPool,
                pool_reset_on_return=None,
                paramstyle=self.paramstyle,
                isolation_level="AUTOCOMMIT",
            )
            with self.errors():
                self._connection = engine.connect()
            self._driver = self._connection.connection.driver_connection

    def probe(self) -> None:
        """Raises `ConnectError` if connecting would fail. It changes nothing."""
        self.connect()

    @property
    def connection(self) -> sa.Connection:
        self.connect()
        assert self._connection
        return self._connection

    @property
    def driver(self) -> Any:
        self.connect()
        return self._driver

    def close(self) -> None:
        connection, self._connection, self._driver = self._connection, None, None
        if connection:
            connection.invalidate()  # Unlike close, it says nothing to a server that may be gone.

    def interrupt(self) -> None:
        """From another thread, end the statement that is running."""
        with suppress(self.driver_error, OSError):
            if driver := self._driver:
                self._cancel(driver)

    @abstractmethod
    def _cancel(self, driver: Any) -> None: ...

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, self.driver_error) as error:
            kind, message = self._blame(getattr(error, "orig", error))
            if kind is Outage:
                self.close()
            raise kind(message) from None
        except OverflowError as error:
            raise DataError(str(error)) from None
        except UnicodeEncodeError:
            raise DataError("a string holds half of a surrogate pair") from None

    # Statements

    def compile(self, statement: sa.ClauseElement) -> tuple[str, dict[str, Any], Sequence[str]]:
        """The SQL, its parameters by name, and the order in which it takes them."""
        compiled = statement.compile(dialect=self.connection.dialect)
        if not isinstance(compiled, SQLCompiler):
            return str(compiled), {}, ()
        return str(compiled), dict(compiled.params), compiled.positiontup or ()

    def sql(self, statement: sa.ClauseElement) -> tuple[str, Row]:
        sql, parameters, order = self.compile(statement)
        return sql, tuple(parameters[name] for name in order)

    def run(self, statement: sa.ClauseElement | str, *parameters: Any) -> Sequence[Any]:
        sql, values = (statement, parameters) if isinstance(statement, str) else self.sql(statement)
        with self.errors():
            cursor = self.driver.cursor()
            cursor.execute(sql, values)
            return cursor.fetchall() if cursor.description else ()

    def run_many(self, sql: str, rows: Sequence[Row]) -> int:
        """Returns how many rows the statements found."""
        with self.errors():
            cursor = self.driver.cursor()
            cursor.executemany(sql, rows)
            return int(cursor.rowcount)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run(self.begin)
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            if self._driver:
                with self.errors():
                    self._driver.rollback()
            raise

    # Tables

    @property
    def catalog(self) -> str | None:
        """What JDBC puts before the schema in a table's full name."""
        return None

    @abstractmethod
    def tables(self, everywhere: bool) -> Mapping[TableName, str]:
        """Each table's JDBC type. `everywhere` looks beyond the database of the URL."""

    @abstractmethod
    def reflect(self, table: TableName) -> Table | None:
        """From the catalogue itself. SQLAlchemy loses the digits of a domain, and some names."""

    # For the source

    @abstractmethod
    def stream(self, select: sa.Select[Any]) -> AbstractContextManager[Result]:
        """Rows from one snapshot, without holding them all in memory."""

    @abstractmethod
    def now(self) -> datetime.datetime:
        """By the database's clock, which is the one that stamps its rows."""

    @abstractmethod
    def writers(self, table: TableName | None, by_time: bool) -> Writers:
        """Those who may have taken an id, or a timestamp, for a row that has not committed."""

    def first_uncommitted(
        self, select: sa.Select[Any], keys: Sequence[sa.ColumnElement[Any]], ordered: int
    ) -> Row | None:
        """For a database whose `writers` leave out idle transactions: their lowest row's keys.

        It returns the first `ordered` of them, which are timestamps or numbers.
        """
        return None

    def hands_out_blocks(self, table: TableName, column: str) -> bool:
        """Whether each session has ids in reserve, so that later rows may get lower ones."""
        return False

    def cautions(self) -> Iterator[str]:
        """What limits `writers` here. Raises `ConnectError` if it cannot work at all."""
        yield from ()

    def timestamp_key(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """An expression that sorts as time does."""
        return column

    def timestamp_bound(self, when: datetime.datetime) -> Any:
        """A value to compare with that expression."""
        return when

    # For the sink

    @abstractmethod
    def upsert(
        self, table: sa.Table, values: Mapping[str, Any], key: Sequence[str], changed: Sequence[str]
    ) -> sa.Insert: ...

    @abstractmethod
    def sql_type(self, column: Column, is_key: bool) -> TypeEngine[Any]:
        """For a new column."""

    def storer(self, column: Column) -> Callable[[Any], Any] | None:
        """From a value of the column's kind to what the driver takes, if they differ."""
        return None

    def is_valid_name(self, name: str) -> bool:
        # SQLAlchemy would take the last for a parameter.
        return bool(name) and name.isprintable() and "%(" not in name

    def add_column(self, table: TableName, column: Column) -> None:
        added = sa.Column(quoted(column.name), self.sql_type(column, is_key=False))
        dialect = self.connection.dialect
        name = dialect.identifier_preparer.format_table(table_clause(table, [added]))
        definition = sa.schema.CreateColumn(added).compile(dialect=dialect)
        self.run(f"ALTER TABLE {name} ADD COLUMN {definition}")

    def create_table(self, table: TableName, columns: Sequence[Column], key: Sequence[str]) -> None:
        made = [
            sa.Column(quoted(one.name), self.sql_type(one, one.name in key), autoincrement=False)
            for one in columns
        ]
        clause = table_clause(table, made)
        clause.append_constraint(sa.PrimaryKeyConstraint(*key))
        try:
            self.run(sa.schema.CreateTable(clause))
        except (ConnectError, DataError) as error:
            # Another task may have been quicker.
            if isinstance(error, Outage):
                raise
            if not self.reflect(table):
                raise ConnectError(f"The table {table} cannot be created: {error}") from None


COMMON_TYPES: Mapping[Kind, TypeEngine[Any]] = {
    "boolean": sa.Boolean(),
    "int8": sa.SmallInteger(),
    "int16": sa.SmallInteger(),
    "int32": sa.Integer(),
    "int64": sa.BigInteger(),
    "float": sa.REAL(),
    "double": sa.Double(),
    "string": sa.Text(),
    "bytes": sa.LargeBinary(),
    "date": sa.Date(),
    "time": sa.Time(),
    "timestamp": sa.DateTime(),
}
