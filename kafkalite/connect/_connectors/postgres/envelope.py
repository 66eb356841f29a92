"""The parts of Debezium's records that no table decides, and the records that belong to none."""

import time
import uuid
from collections.abc import Mapping
from typing import Any

from kafkalite import __version__
from kafkalite.connect import Header, Schema, SourceRecord
from kafkalite.connect._connectors.postgres import columns
from kafkalite.connect._connectors.postgres.pgoutput import LogicalMessage
from kafkalite.connect._connectors.postgres.settings import PostgresSettings

Struct = dict[str, Any]

PREFIX_HEADER = "__debezium.context.connectorLogicalName"

_STRING, _INT64 = Schema("string"), Schema("int64")
_MAYBE_STRING, _MAYBE_INT64 = Schema("string", optional=True), Schema("int64", optional=True)
_PLACES = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"


def _struct(name: str, fields: Mapping[str, Schema], optional: bool = False) -> Schema:
    return Schema.struct(fields, name=name, version=1, optional=optional)


_SOURCE = _struct(
    "io.debezium.connector.postgresql.Source",
    {
        "version": _STRING,
        "connector": _STRING,
        "name": _STRING,
        "ts_ms": _INT64,
        "snapshot": _MAYBE_STRING.replace(
            name="io.debezium.data.Enum",
            version=1,
            parameters={"allowed": _PLACES},
            default="false",
        ),
        "db": _STRING,
        "sequence": _MAYBE_STRING,
        "ts_us": _MAYBE_INT64,
        "ts_ns": _MAYBE_INT64,
        "schema": _STRING,
        "table": _STRING,
        "txId": _MAYBE_INT64,
        "lsn": _MAYBE_INT64,
        "xmin": _MAYBE_INT64,
    },
)
_BLOCK = _struct(
    "event.block",
    {"id": _STRING, "total_order": _INT64, "data_collection_order": _INT64},
    optional=True,
)
_COUNT = _struct("event.collection", {"data_collection": _STRING, "event_count": _INT64}, True)
_TRANSACTION_KEY = _struct("io.debezium.connector.common.TransactionMetadataKey", {"id": _STRING})
_TRANSACTION = _struct(
    "io.debezium.connector.common.TransactionMetadataValue",
    {
        "status": _STRING,
        "id": _STRING,
        "event_count": _MAYBE_INT64,
        "data_collections": Schema.array(_COUNT, optional=True),
        "ts_ms": _INT64,
    },
)
_HEARTBEAT_KEY = _struct("io.debezium.connector.common.ServerNameKey", {"serverName": _STRING})
_HEARTBEAT = _struct("io.debezium.connector.common.Heartbeat", {"ts_ms": _INT64})
_MESSAGE_KEY = _struct("io.debezium.connector.postgresql.MessageKey", {"prefix": _MAYBE_STRING})


def schema_around(row: Schema, name: str) -> Schema:
    fields = {"before": row, "after": row, "source": _SOURCE, "transaction": _BLOCK, "op": _STRING}
    fields |= dict.fromkeys(["ts_ms", "ts_us", "ts_ns"], _MAYBE_INT64)
    return Schema.struct(fields, name=name, version=2)


def blank(op: str, source: Struct | None = None) -> Struct:
    """An envelope that is stamped with the present time. Copying one is quicker than making it."""
    now = time.time_ns()
    empty = {"before": None, "after": None, "source": source, "transaction": None, "op": op}
    return empty | {"ts_ms": now // 1_000_000, "ts_us": now // 1000, "ts_ns": now}


class Envelopes:
    def __init__(self, settings: PostgresSettings) -> None:
        self._settings = settings
        context = {
            PREFIX_HEADER: settings.topic_prefix,
            "__debezium.context.taskId": "0",
            "__debezium.context.connectorName": "postgresql",
            "__debezium.context.runId": str(uuid.uuid4()),
        }
        wanted = context.items() if settings.extended_headers_enabled else ()
        self.headers = tuple(Header(name, value, _STRING) for name, value in wanted)
        content, self._encode = columns.binary(settings)
        message = {"prefix": _MAYBE_STRING, "content": content.replace(optional=True)}
        self._message_schema = _struct(
            "io.debezium.connector.postgresql.MessageValue",
            {
                "op": _STRING,
                "ts_ms": _MAYBE_INT64,
                "source": _SOURCE,
                "transaction": _BLOCK,
                "message": _struct("io.debezium.connector.postgresql.Message", message),
            },
        )

    def source(
        self, schema: str, table: str, time_us: int, xid: int | None, lsn: int, last_commit: int
    ) -> Struct:
        return {
            "version": __version__,
            "connector": "postgresql",
            "name": self._settings.topic_prefix,
            "ts_ms": time_us // 1000,
            "snapshot": "false",
            "db": self._settings.database_dbname,
            "sequence": f'["{last_commit}","{lsn}"]' if last_commit else f'[null,"{lsn}"]',
            "ts_us": time_us,
            "ts_ns": time_us * 1000,
            "schema": schema,
            "table": table,
            "txId": xid,
            "lsn": lsn,
            "xmin": None,
        }

    def heartbeat(self) -> SourceRecord:
        prefix = self._settings.topic_prefix
        topic = self._settings.topic_delimiter.join([self._settings.topic_heartbeat_prefix, prefix])
        value = {"ts_ms": time.time_ns() // 1_000_000}
        return SourceRecord(topic, value, _HEARTBEAT, {"serverName": prefix}, _HEARTBEAT_KEY)

    def transaction(
        self, name: str, time_us: int, counts: Mapping[str, int] | None
    ) -> SourceRecord:
        """The mark of a transaction's start or, with the `counts` of its tables, of its end."""
        value: Struct = {"status": "BEGIN", "id": name, "event_count": None}
        value |= {"data_collections": None, "ts_ms": time_us // 1000}
        if counts is not None:
            each = [{"data_collection": table, "event_count": n} for table, n in counts.items()]
            value |= {
                "status": "END",
                "event_count": sum(counts.values()),
                "data_collections": each,
            }
        topic = self._settings.topic(self._settings.topic_transaction)
        return SourceRecord(topic, value, _TRANSACTION, {"id": name}, _TRANSACTION_KEY)

    def message(self, message: LogicalMessage, source: Struct) -> SourceRecord:
        value = {
            "op": "m",
            "ts_ms": time.time_ns() // 1_000_000,
            "source": source,
            "transaction": None,
            "message": {"prefix": message.prefix, "content": self._encode(message.content)},
        }
        topic, key = self._settings.topic("message"), {"prefix": message.prefix}
        return SourceRecord(topic, value, self._message_schema, key, _MESSAGE_KEY)
