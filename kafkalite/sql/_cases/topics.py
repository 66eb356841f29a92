"""A case's topics: their schemas, and their records between JSON and bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kafkalite.client import BYTES
from kafkalite.registry import Reference
from kafkalite.sql._cases.model import CaseRecord, SchemaReference, Topic
from kafkalite.sql._catalogue.sources import Source
from kafkalite.sql._formats import Format, Schemas
from kafkalite.sql._formats.documents import declare_schema, read_document, write_document
from kafkalite.streams import Windowed, windowed_serializer


class RawRecord(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: Sequence[tuple[str, bytes | None]]


def declare(topic: Topic, schemas: Schemas) -> None:
    for is_key, format, schema, id, references in (
        (
            True,
            topic.key_format,
            topic.key_schema,
            topic.key_schema_id,
            topic.key_schema_references,
        ),
        (
            False,
            topic.value_format,
            topic.value_schema,
            topic.value_schema_id,
            topic.value_schema_references,
        ),
    ):
        if schema is not None:
            declared = [_declare_reference(each, schemas) for each in references]
            made = Format((format or "AVRO").upper(), is_key)
            declare_schema(schemas, topic.name, made, schema, id, declared)


def _declare_reference(reference: SchemaReference, schemas: Schemas) -> Reference:
    inner = [_declare_reference(each, schemas) for each in reference.references]
    format = Format(reference.format.upper())
    declare_schema(schemas, reference.name, format, reference.schema, None, inner)
    return Reference(reference.name, f"{reference.name}-value", 1)


class Documents:
    """Reads and writes the records of one source's topic."""

    def __init__(self, source: Source, schemas: Schemas) -> None:
        self._source = source
        self._key = (source.key_format, source.keys, source.topic, schemas)
        self._value = (source.value_format, source.stored_values, source.topic, schemas)

    @property
    def window_type(self) -> str:
        window = self._source.window
        return "session" if window and window.kind == "SESSION" else "time"

    def write(self, record: CaseRecord) -> RawRecord:
        key = write_document(*self._key, record.key)
        if key is not None and (window := record.window):
            size = None if window.is_session else 1
            key = windowed_serializer(BYTES, size).encode(Windowed(key, window.start, window.end))
        value = write_document(*self._value, record.value)
        headers = [header.pair() for header in record.headers]
        return RawRecord(record.topic, key, value, record.timestamp or 0, headers)

    def read_key(self, data: bytes | None) -> tuple[Any, tuple[int, int] | None]:
        """The key, and its window's start and end."""
        window = self._source.window
        if data is None or window is None:
            return read_document(*self._key, data), None
        size = window.size_ms and window.size_ms / 1000
        key = windowed_serializer(BYTES, size).decode(data)
        return read_document(*self._key, key.key), (key.start, key.end)

    def read_value(self, data: bytes | None) -> Any:
        return read_document(*self._value, data)

    def typed_key(self, key: Any) -> Any:
        """A case may write the STRING key '1' as the number 1, as it may in an input."""
        return read_document(*self._key, write_document(*self._key, key))
