"""The trace that a record leaves when a query cannot read, evaluate or write it."""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from kafkalite.sql._expressions import explain
from kafkalite.sql._syntax.text import quote_name, quote_string
from kafkalite.sql._values.text import base64_text
from kafkalite.streams import Failure

_MAX_MESSAGE = 1000
_MAX_RECORD_BYTES = 100_000  # An entry that the broker refused would stop the query.
_KEPT = 100
# ksqlDB's number and name for each kind.
_KINDS = {
    "decode": (0, "deserializationError"),
    "process": (1, "recordProcessingError"),
    "encode": (3, "serializationError"),
}
_MORE = {"decode": ", topic STRING, recordB64 STRING"}


class Entry(NamedTuple):
    query_id: str
    stage: str
    """decode, process or encode."""
    message: str
    topic: str | None = None
    partition: int | None = None
    offset: int | None = None


class ProcessingLog:
    """Counts failures for each query. With a `topic`, queries write them there as they commit."""

    def __init__(self, topic: str | None = None) -> None:
        self.topic = topic
        self.counts: Counter[str] = Counter()
        self.recent: deque[Entry] = deque(maxlen=_KEPT)

    def handler(
        self, query_id: str, copies_records: bool = False
    ) -> Callable[[Failure], list[tuple[str, None, bytes]]]:
        def on_error(failure: Failure) -> list[tuple[str, None, bytes]]:
            record = failure.record
            position = (record.topic, record.partition, record.offset) if record else ()
            entry = Entry(query_id, failure.stage, explain(failure.error)[:_MAX_MESSAGE], *position)
            self.counts[query_id] += 1
            self.recent.append(entry)
            # A query that fails on the log's own records would else feed itself for ever.
            if not self.topic or self.topic == entry.topic:
                return []
            value = record.value if record and copies_records else None
            return [(self.topic, None, _encoded(entry, value))]

        return on_error

    def create_statement(self, name: str = "KSQL_PROCESSING_LOG") -> str:
        """Declares the log as a stream, so that it can be queried."""
        assert self.topic
        errors = ", ".join(
            f"{kind} STRUCT<errorMessage STRING, cause ARRAY<STRING>{_MORE.get(stage, '')}>"
            for stage, (_, kind) in _KINDS.items()
        )
        return (
            f"CREATE STREAM IF NOT EXISTS {quote_name(name)} (logger STRING, level STRING, "
            "time BIGINT, message STRUCT<type INT, topic STRING, partition INT, offset BIGINT, "
            f"{errors}>) WITH (KAFKA_TOPIC={quote_string(self.topic)}, VALUE_FORMAT='JSON');"
        )


def _encoded(entry: Entry, value: bytes | None) -> bytes:
    number, kind = _KINDS[entry.stage]
    position = {"topic": entry.topic, "partition": entry.partition, "offset": entry.offset}
    text = entry.message.encode(errors="replace").decode()
    details: dict[str, object] = {"errorMessage": text, "cause": [text]}
    if entry.stage == "decode":
        copy = None if value is None else base64_text(value[:_MAX_RECORD_BYTES])
        details |= {"topic": entry.topic, "recordB64": copy}
    return msgspec.json.encode(
        {
            "logger": f"processing.{entry.query_id}",
            "level": "ERROR",
            "time": time.time_ns() // 1_000_000,
            "message": {"type": number, **position, kind: details},
        }
    )
