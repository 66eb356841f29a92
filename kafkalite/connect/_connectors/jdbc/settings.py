"""The settings of both connectors, under Confluent's names."""

import re
from collections.abc import Iterable
from typing import Literal
from zoneinfo import ZoneInfo

from kafkalite.connect import Problem, Settings, setting
from kafkalite.connect._connectors.jdbc.urls import Address, parse_url

LEDGER_TABLE = "kafkalite_connect_offsets"

ColumnRules = tuple[tuple[re.Pattern[str], tuple[str, ...]], ...]

_DIALECTS = {
    "sqlite": ("SqliteDatabaseDialect",),
    "postgresql": ("PostgreSqlDatabaseDialect",),
    "mysql": ("MySqlDatabaseDialect", "MariaDbDatabaseDialect"),
}
_NOT_THE_DRIVERS = ("url", "user", "password", "attempts", "backoff.ms")


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError("Use the name of a time zone, such as UTC or Europe/Oslo.") from None


def _patterns(text: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(one.strip()) for one in text.split(",") if one.strip())


def _column_rules(text: str) -> ColumnRules:
    rules = []
    for rule in filter(str.strip, text.split(",")):
        tables, _, columns = rule.strip().rpartition(":")
        names = tuple(name.strip() for name in columns.strip("[] ").split("|"))
        if not (tables and all(names)):
            raise ValueError("Use REGEX:COLUMN or REGEX:[COLUMN|COLUMN], with commas between.")
        rules.append((re.compile(tables), names))
    return tuple(rules)


class ConnectionSettings(Settings):
    connection_url: str = setting(doc="A JDBC URL of SQLite, PostgreSQL, MariaDB or MySQL.")
    connection_user: str | None = None
    connection_password: str | None = setting(default=None, secret=True)
    connection_attempts: int = setting(
        default=1, at_least=1, doc="Tries to connect, before the worker's own back-off begins."
    )
    connection_backoff_ms: int = setting(default=10_000, at_least=0, doc="The wait between them.")
    connection: dict[str, str] = setting(doc="Further parameters, as the URL would have them.")
    zone: ZoneInfo = setting(
        default=ZoneInfo("UTC"),
        key="db.timezone",
        parse=_zone,
        doc="The time zone of timestamp columns that have none of their own.",
    )
    dialect_name: str | None = setting(default=None, doc="If given, it must match the URL.")
    quote_sql_identifiers: Literal["always", "never"] = setting(
        default="always", doc="With never, PostgreSQL's names are put in lower case, then quoted."
    )

    def address(self) -> Address:
        given = {k: v for k, v in self.connection.items() if k not in _NOT_THE_DRIVERS}
        login = {"user": self.connection_user, "password": self.connection_password}
        given |= {name: text for name, text in login.items() if text is not None}
        return parse_url(self.connection_url, given, self.zone.key)

    def check(self) -> Iterable[Problem]:
        try:
            dialects = _DIALECTS[self.address().product]
        except ValueError as error:
            yield Problem("connection.url", str(error))
            return
        if self.dialect_name and self.dialect_name.rpartition(".")[2] not in dialects:
            yield Problem("dialect.name", f"For this URL, use {dialects[0]} or leave it out.")


class SourceSettings(ConnectionSettings):
    mode: Literal["bulk", "incrementing", "timestamp", "timestamp+incrementing"] = setting(
        doc="How new rows are found."
    )
    incrementing_column_name: str | None = setting(
        default=None, doc="A column of rising whole numbers. By default, the table's integer key."
    )
    timestamp_column_name: tuple[str, ...] = setting(
        default=(), doc="When a row last changed. Of several, the first that is not NULL counts."
    )
    incrementing_column_mapping: ColumnRules | None = setting(
        default=None, parse=_column_rules, doc="REGEX:COLUMN, for tables that differ."
    )
    timestamp_columns_mapping: ColumnRules | None = setting(
        default=None, parse=_column_rules, doc="REGEX:[COLUMN|COLUMN], for tables that differ."
    )
    validate_non_null: bool = setting(default=True, doc="Refuse such columns if they allow NULL.")
    table_whitelist: tuple[str, ...] = setting(default=(), doc="Names of the tables to copy.")
    table_blacklist: tuple[str, ...] = setting(default=(), doc="Names of tables to leave out.")
    table_include_list: tuple[re.Pattern[str], ...] | None = setting(
        default=None, parse=_patterns, doc="Regular expressions for the tables to copy."
    )
    table_exclude_list: tuple[re.Pattern[str], ...] | None = setting(
        default=None, parse=_patterns, doc="Regular expressions for tables to leave out."
    )
    table_types: tuple[
        Literal["TABLE", "VIEW", "PARTITIONED TABLE", "MATERIALIZED VIEW", "FOREIGN TABLE"], ...
    ] = ("TABLE",)
    catalog_pattern: str | None = setting(default=None, doc="A LIKE pattern for databases.")
    schema_pattern: str | None = setting(default=None, doc="A LIKE pattern for schemas.")
    query: str | None = setting(default=None, doc="A SELECT to copy, in place of tables.")
    query_suffix: str = setting(default="", doc="SQL to put after each SELECT that reads rows.")
    topic_prefix: str = setting(
        default="", doc="Goes before a table's name, or is a query's topic."
    )
    poll_interval_ms: int = setting(default=5000, at_least=0)
    table_poll_interval_ms: int = setting(default=60_000, at_least=1)
    batch_max_rows: int = setting(default=1000, at_least=1, at_most=1_000_000)
    wait_for_open_transactions: bool = setting(
        default=True, doc="Hold rows back while an earlier one may still commit."
    )
    timestamp_delay_interval_ms: int = setting(
        default=0, at_least=0, at_most=10**12, doc="How old a timestamp must be before it is read."
    )
    timestamp_initial: int | None = setting(
        default=None,
        at_least=-1,
        at_most=10**14,
        doc="Where to start, in ms since 1970. -1 is now.",
    )
    timestamp_granularity: Literal[
        "connect_logical",
        "micros_long",
        "micros_string",
        "micros_iso_datetime_string",
        "nanos_long",
        "nanos_string",
        "nanos_iso_datetime_string",
    ] = "connect_logical"
    numeric_mapping: (
        Literal["none", "precision_only", "best_fit", "best_fit_eager_double"] | None
    ) = None
    numeric_precision_mapping: bool = setting(default=False, doc="The older precision_only.")
    transaction_isolation_mode: Literal["DEFAULT", "READ_COMMITTED", "REPEATABLE_READ"] = setting(
        default="DEFAULT", doc="These are alike here: each read is one statement of committed rows."
    )
    query_retry_attempts: int = setting(
        default=-1, at_least=-1, at_most=-1, doc="A failed task is always started again."
    )

    def check(self) -> Iterable[Problem]:
        yield from super().check()
        lists = {
            "table.whitelist": self.table_whitelist,
            "table.blacklist": self.table_blacklist,
            "table.include.list": self.table_include_list,
            "table.exclude.list": self.table_exclude_list,
        }
        for key in (key for key, given in lists.items() if given and self.query):
            yield Problem(key, "Give either a query or tables, not both.")
        if self.query and not self.topic_prefix:
            yield Problem("topic.prefix", "A query needs this, as the whole name of its topic.")
        has_timestamp = self.timestamp_column_name or self.timestamp_columns_mapping
        if "timestamp" in self.mode and not has_timestamp:
            yield Problem("timestamp.column.name", f"mode={self.mode} needs this.")
        if any(len(names) > 1 for _, names in self.incrementing_column_mapping or ()):
            yield Problem("incrementing.column.mapping", "Name one column for each table.")
        if self.mode != "bulk":
            unseen = "updated or deleted" if self.mode == "incrementing" else "deleted"
            advice = "To follow every change in PostgreSQL, use PostgresConnector."
            yield Problem("mode", f"Polling does not see rows that are {unseen}. {advice}", True)


class SinkSettings(ConnectionSettings):
    insert_mode: Literal["insert", "upsert", "update"] = "insert"
    pk_mode: Literal["none", "kafka", "record_key", "record_value"] = setting(
        default="none", doc="Where a row's key comes from."
    )
    pk_fields: tuple[str, ...] = setting(default=(), doc="The columns of that key.")
    delete_enabled: bool = setting(default=False, doc="A null value deletes the row of its key.")
    auto_create: bool = setting(default=False, doc="Create a table that is missing.")
    auto_evolve: bool = setting(default=False, doc="Add columns that are missing.")
    table_name_format: str = setting(default="${topic}", doc="TABLE or SCHEMA.TABLE.")
    table_types: tuple[Literal["TABLE", "PARTITIONED TABLE", "VIEW"], ...] = ("TABLE",)
    fields_whitelist: tuple[str, ...] = setting(default=(), doc="The value's fields to write.")
    batch_size: int = setting(default=3000, at_least=1, doc="The most records in a transaction.")
    max_retries: int | None = setting(
        default=None, at_least=0, doc="Tries during an outage, before the task fails and restarts."
    )
    retry_backoff_ms: int = setting(
        default=0, at_least=0, doc="A wait before each, on top of the worker's own."
    )
    replace_null_with_default: bool = False
    unavailable_value_placeholder: str = setting(
        default="__debezium_unavailable_value", doc="A value that leaves its column as it is."
    )
    offsets_table_name: str = setting(
        default=LEDGER_TABLE, doc="Keeps replays from being written twice. Empty turns it off."
    )

    ignored = ("mssql.*",)

    def check(self) -> Iterable[Problem]:
        yield from super().check()
        if self.pk_mode == "none" and self.insert_mode != "insert":
            choices = "record_key, record_value or kafka"
            yield Problem("pk.mode", f"insert.mode={self.insert_mode} needs a key: use {choices}.")
        if self.pk_mode == "none" and self.pk_fields:
            yield Problem("pk.fields", "This has no effect while pk.mode is none.", True)
        if self.pk_mode == "kafka" and len(self.pk_fields) not in (0, 3):
            yield Problem("pk.fields", "Name three columns: for the topic, partition and offset.")
        if self.delete_enabled and self.pk_mode != "record_key":
            yield Problem("delete.enabled", "Deleting needs pk.mode=record_key.")
        if not all(self.table_name_format.split(".")) or self.table_name_format.count(".") > 2:
            yield Problem("table.name.format", "Use TABLE or SCHEMA.TABLE, perhaps with ${topic}.")
