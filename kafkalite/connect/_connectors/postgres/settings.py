"""Debezium's settings for PostgreSQL."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal

from kafkalite.connect import Problem, Settings, setting
from kafkalite.system.java.regexes import java_regex


class Patterns:
    """Regular expressions, separated by commas. Each must match a whole name, in any case."""

    def __init__(self, text: str) -> None:
        pieces = (piece.strip().replace("\\,", ",") for piece in re.split(r"(?<!\\),", text))
        self._patterns = [java_regex(f"(?i){piece}") for piece in pieces if piece]

    def match(self, name: str) -> bool:
        return any(pattern.fullmatch(name, timeout=5) for pattern in self._patterns)


def allows(include: Patterns | None, exclude: Patterns | None, name: str) -> bool:
    return (not include or include.match(name)) and not (exclude and exclude.match(name))


class KeyColumns:
    """As in `public.orders:id,region; public.lines:order_id`."""

    def __init__(self, text: str) -> None:
        self.rules: list[tuple[Patterns, list[Patterns]]] = []
        for rule in filter(str.strip, text.split(";")):
            table, _, columns = rule.rpartition(":")
            if not (table.strip() and columns.strip()):
                raise ValueError("Write SCHEMA.TABLE:COLUMN,COLUMN, with ; between tables.")
            self.rules.append((Patterns(table), [Patterns(one) for one in columns.split(",")]))

    def of(self, table: str, columns: list[str]) -> tuple[str, ...] | None:
        """None if no rule names the table."""
        wanted = [one for tables, named in self.rules if tables.match(table) for one in named]
        found = [name for pattern in wanted for name in columns if pattern.match(name)]
        return tuple(dict.fromkeys(found)) if wanted else None


def _matching(form: str, allowed: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(form, text):
            raise ValueError(f"{text[:100]!r} is not allowed. Use {allowed}.")
        return text

    return parse


def _patterns(doc: str, *aliases: str) -> Any:
    return setting(default=None, parse=Patterns, doc=doc, aliases=aliases)


_TOPIC = _matching(r"[a-zA-Z0-9._-]{1,200}", "letters, digits, dots, hyphens and underscores")
_NO_SIGNALS = (
    "Signals and incremental snapshots are not supported. "
    "A table that is added to table.include.list gets its snapshot without them."
)
_NO_JAVA = "It names Java classes, which cannot run here."
Adjustment = Literal["none", "avro"]
SnapshotMode = Literal["initial", "always", "initial_only", "no_data", "never", "when_needed"]


class PostgresSettings(Settings):
    database_hostname: str = setting(doc="The server's host name or address.")
    database_port: int = setting(default=5432, at_least=1, at_most=65535, doc="The server's port.")
    database_user: str = setting(doc="A role with the REPLICATION attribute.")
    database_password: str | None = setting(default=None, secret=True, doc="The role's password.")
    database_dbname: str = setting(doc="The database whose changes are captured.")
    database_sslmode: Literal[
        "disable", "allow", "prefer", "require", "verify-ca", "verify-full"
    ] = setting(default="prefer", doc="Whether to use TLS, and what to verify.")
    database_sslrootcert: str | None = setting(default=None, doc="A PEM file of trusted CAs.")
    database_sslcert: str | None = setting(default=None, doc="The client's certificate file.")
    database_sslkey: str | None = setting(default=None, doc="The client's key file.")
    database_sslpassword: str | None = setting(default=None, secret=True, doc="The key's password.")

    topic_prefix: str = setting(parse=_TOPIC, doc="Topics are named PREFIX.SCHEMA.TABLE.")
    topic_delimiter: str = setting(default=".", parse=_TOPIC, doc="Joins a topic name's parts.")
    plugin_name: Literal["pgoutput"] = setting(default="pgoutput", doc="The decoding plugin.")
    slot_name: str = setting(
        default="debezium",
        parse=_matching(r"[a-z0-9_]{1,63}", "up to 63 small letters, digits and underscores"),
        doc="The replication slot. Each connector needs its own.",
    )
    slot_drop_on_stop: bool = setting(default=False, doc="Drop the slot when the task stops.")
    slot_failover: bool = setting(default=False, doc="Make a slot that standbys keep in step.")
    offset_mismatch_strategy: Literal["trust_offset", "trust_slot", "trust_greater_lsn"] = setting(
        default="trust_offset", doc="The last two accept a slot that is past the stored offset."
    )
    publication_name: str = setting(
        default="dbz_publication",
        parse=_matching(r"[ -~]{1,63}", "up to 63 ASCII characters"),
        doc="The publication that lists the captured tables.",
    )
    publication_autocreate_mode: Literal["all_tables", "filtered", "no_tables", "disabled"] = (
        setting(default="all_tables", doc="Whether the publication is made and added to.")
    )
    publish_via_partition_root: bool = setting(
        default=False, doc="Send the rows of partitions to the topic of the partitioned table."
    )

    schema_include_list: Patterns | None = _patterns("Schemas to capture.", "schema.whitelist")
    schema_exclude_list: Patterns | None = _patterns("Schemas to leave out.", "schema.blacklist")
    table_include_list: Patterns | None = _patterns("SCHEMA.TABLE to capture.", "table.whitelist")
    table_exclude_list: Patterns | None = _patterns("SCHEMA.TABLE to leave out.", "table.blacklist")
    column_include_list: Patterns | None = _patterns("SCHEMA.TABLE.COLUMN to put in values.")
    column_exclude_list: Patterns | None = _patterns("SCHEMA.TABLE.COLUMN to leave out of values.")
    column_mask_with: dict[str, str] = setting(doc="N.chars: text columns to send as N asterisks.")
    column_truncate_to: dict[str, str] = setting(doc="N.chars: columns to cut to that length.")
    message_key_columns: KeyColumns | None = setting(
        default=None, parse=KeyColumns, doc="Keys other than the primary key: TABLE:COLUMN,..."
    )
    message_prefix_include_list: Patterns | None = _patterns("Logical messages to capture.")
    message_prefix_exclude_list: Patterns | None = _patterns("Logical messages to leave out.")
    table_poll_interval_ms: int = setting(
        default=10_000, at_least=10, doc="How often to look for new tables."
    )

    snapshot_mode: SnapshotMode = setting(default="initial", doc="When present rows are read.")
    snapshot_include_collection_list: Patterns | None = _patterns("Tables that get a snapshot.")
    tombstones_on_delete: bool = setting(default=True, doc="Follow each delete with a tombstone.")
    skipped_operations: tuple[Literal["c", "u", "d", "t", "none"], ...] | None = setting(
        default=None, doc="Changes to leave out. Unset, a truncate sends only tombstones."
    )
    skip_messages_without_change: bool = setting(
        default=False, doc="Leave out updates that change no captured column."
    )
    provide_transaction_metadata: bool = setting(
        default=False, doc="Number each transaction's records, and mark its start and end."
    )
    topic_transaction: str = setting(default="transaction", parse=_TOPIC, doc="Ends their topic.")
    heartbeat_interval_ms: int = setting(default=0, at_least=0, doc="0 sends no heartbeats.")
    heartbeat_action_query: str | None = setting(default=None, doc="SQL to run at each heartbeat.")
    topic_heartbeat_prefix: str = setting(
        default="__debezium-heartbeat", parse=_TOPIC, doc="Begins the heartbeats' topic name."
    )
    extended_headers_enabled: bool = setting(default=True, doc="Add __debezium.context headers.")
    status_update_interval_ms: int = setting(
        default=10_000, at_least=1, doc="How often the offset moves on while tables are idle."
    )
    max_batch_size: int = setting(default=2048, at_least=1, doc="The most changes in a batch.")

    decimal_handling_mode: Literal["precise", "double", "string"] = setting(
        default="precise", doc="The form of numeric and money."
    )
    time_precision_mode: Literal[
        "adaptive",
        "adaptive_time_microseconds",
        "connect",
        "isostring",
        "microseconds",
        "nanoseconds",
    ] = setting(default="adaptive", doc="The form of date, time and timestamp.")
    binary_handling_mode: Literal["bytes", "base64", "base64-url-safe", "hex"] = setting(
        default="bytes", doc="The form of bytea."
    )
    interval_handling_mode: Literal["numeric", "string"] = setting(
        default="numeric", doc="Microseconds, or ISO 8601 text."
    )
    hstore_handling_mode: Literal["json", "map"] = setting(default="json", doc="hstore's form.")
    money_fraction_digits: int | None = setting(
        default=None, at_least=0, at_most=10, doc="money's scale. By default the server's."
    )
    include_unknown_datatypes: bool = setting(
        default=False, doc="Send the text of other types as bytes, and not as a string."
    )
    event_converting_failure_handling_mode: Literal["fail", "warn", "skip"] = setting(
        default="fail", doc="The last two send null for a value that its schema cannot hold."
    )
    unavailable_value_placeholder: str = setting(
        default="__debezium_unavailable_value", doc="Stands for a large value whose row is gone."
    )
    schema_name_adjustment_mode: Adjustment = setting(
        default="none", doc="avro replaces what Avro forbids in the names of schemas."
    )
    field_name_adjustment_mode: Adjustment = setting(
        default="none", doc="avro replaces what Avro forbids in the names of fields."
    )

    # They tune Debezium's threads, queues, locks and retries, or have no effect on PostgreSQL.
    ignored = (
        *("max.queue.size*", "poll.interval.ms", "*.fetch.size", "snapshot.max.threads"),
        *("snapshot.lock*", "snapshot.delay.ms", "streaming.delay.ms", "snapshot.isolation.mode"),
        *("slot.max.retries", "slot.retry.delay.ms", "retriable.restart.connector.wait.ms"),
        *("errors.max.retries", "database.tcpKeepAlive", "database.query.timeout.ms"),
        *("schema.refresh.mode", "schema.history.internal*", "database.history*"),
        *("include.schema.changes", "database.server.id", "custom.metric.tags", "topic.cache.size"),
        *("lsn.flush.timeout.*", "connection.validation.timeout.ms", "incremental.snapshot.*"),
    )
    refused: ClassVar[Mapping[str, str]] = {
        "database.server.name": "Debezium 2 renamed it. Use topic.prefix.",
        "signal.*": _NO_SIGNALS,
        "notification.*": "Notifications are not supported. The task's status shows its progress.",
        "converters": _NO_JAVA,
        "topic.naming.strategy": f"{_NO_JAVA} Use topic.delimiter, or the RegexRouter transform.",
        "post.processors": f"{_NO_JAVA} Unchanged large values are read again without one.",
        "database.sslfactory": f"{_NO_JAVA} Use database.sslmode and database.sslrootcert.",
        "column.mask.hash.*": "Hashing is not supported. Use column.mask.with.N.chars.",
        "*.propagate.source.type": "Source types are not added to schemas.",
        "snapshot.select.statement.overrides*": (
            "It is not supported. A publication's row filter applies to the snapshot too."
        ),
        "replica.identity.autoset.values": (
            "The connector alters no table. Run ALTER TABLE ... REPLICA IDENTITY yourself."
        ),
        "database.initial.statements": "It is not supported. Use ALTER ROLE ... SET.",
        "*flush.*": "The connector always confirms what Kafka has stored, and nothing more.",
        "slot.stream.params": "The connector chooses pgoutput's options itself.",
        "xmin.fetch.interval.ms": "The slot's xmin is not reported.",
    }

    def check(self) -> Iterable[Problem]:
        for kind in ("schema", "table", "column", "message_prefix"):
            if getattr(self, f"{kind}_include_list") and getattr(self, f"{kind}_exclude_list"):
                key = kind.replace("_", ".")
                yield Problem(f"{key}.exclude.list", f"Give this or {key}.include.list, not both.")
        rules = {"column.mask.with": self.column_mask_with}
        rules["column.truncate.to"] = self.column_truncate_to
        for prefix, rule in rules.items():
            for ending, columns in rule.items():
                try:
                    lengths({ending: columns})
                except ValueError as error:
                    yield Problem(f"{prefix}.{ending}", str(error))

    def includes(self, schema: str, table: str) -> bool:
        return allows(self.schema_include_list, None, schema) and allows(
            self.table_include_list, None, f"{schema}.{table}"
        )

    def excludes(self, schema: str, table: str) -> bool:
        return not (
            allows(None, self.schema_exclude_list, schema)
            and allows(None, self.table_exclude_list, f"{schema}.{table}")
        )

    def topic(self, *parts: str) -> str:
        name = self.topic_delimiter.join([self.topic_prefix, *parts])
        return re.sub(r"[^a-zA-Z0-9._-]", "_", name)[:249]


def lengths(rules: Mapping[str, str]) -> list[tuple[int, Patterns]]:
    """Reads the settings that end in `.N.chars`."""
    if not all(re.fullmatch(r"[0-9]{1,7}\.chars", ending) for ending in rules):
        raise ValueError("The key must end in a length and .chars, as in .12.chars.")
    return sorted(
        ((int(ending.split(".")[0]), Patterns(text)) for ending, text in rules.items()),
        key=lambda rule: rule[0],
    )
