"""Which files a record goes to, and what of it goes in each."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from kafkalite.connect import Header, Schema, SinkRecord
from kafkalite.connect._connectors.storage.formats import Format, Keys, format_for
from kafkalite.connect._connectors.storage.names import Name, digest
from kafkalite.connect._connectors.storage.partitioners import partitioner_for
from kafkalite.connect._connectors.storage.settings import StorageSettings

_HEADER = {"key": Schema("string"), "value": Schema("string", optional=True)}
_HEADERS = Schema.array(Schema.struct(_HEADER, name="Header"))
ANY = Schema("string")  # stands for a null key's schema, since that fits any file


class Part(NamedTuple):
    """Values, keys or headers. Each has a file of its own, with its records in the same order."""

    format: Format
    extension: str
    schema_of: Callable[[SinkRecord], Schema | None]
    take: Callable[[Sequence[SinkRecord]], list[Any]]


class Layout:
    def __init__(self, settings: StorageSettings, location: str) -> None:
        self.settings, self.names = settings, settings.names
        self.partitioner = partitioner_for(settings)
        values = format_for(settings.format_class, settings, "value")
        self.parts = [
            Part(
                values, values.extension, lambda r: r.value_schema, lambda rs: [r.value for r in rs]
            )
        ]
        if settings.store_kafka_keys:
            keys = Keys(format_for(settings.keys_format_class, settings, "key"))
            extension = f".keys{keys.extension}"
            self.parts.append(Part(keys, extension, _key_schema, lambda rs: [r.key for r in rs]))
        if settings.store_kafka_headers:
            headers = format_for(settings.headers_format_class, settings, "headers")
            extension = f".headers{headers.extension}"
            self.parts.append(Part(headers, extension, lambda _: _HEADERS, _headers))
        self._writes_tombstones = settings.behavior_on_null_values == "write"
        placing = (
            location,
            self.names.root,
            self.names.delimiter,
            self.names.width,
            [part.extension for part in self.parts],
            settings.partitioner_class,
            settings.partition_field_name,
            settings.period,
            settings.timezone,
            settings.timestamp_extractor,
            settings.timestamp_field,
            self._writes_tombstones and settings.tombstone_encoded_partition,
        )
        self.digest = digest(msgspec.json.encode(placing).decode())

    def folders(self, records: Sequence[SinkRecord], clock: int) -> list[str]:
        if not self._writes_tombstones:
            return self.partitioner.folders(records, clock)
        living = [record for record in records if record.value is not None]
        others = iter(self.partitioner.folders(living, clock) if living else ())
        return [self._tombstones(r.topic) if r.value is None else next(others) for r in records]

    def runs(self, records: Sequence[SinkRecord]) -> list[int]:
        """The lengths of the runs of records that have the same schemas."""
        schemas: Callable[[SinkRecord], object] = attrgetter("value_schema")
        if self.settings.store_kafka_keys:
            schemas = _both_schemas
        return [len(list(run)) for _, run in groupby(records, schemas)]

    def parts_in(self, topic: str, folder: str) -> list[Part]:
        return self.parts[1:] if self._is_of_tombstones(topic, folder) else self.parts

    def main_part(self, name: Name) -> Part:
        """The one whose file is stored last, and so stands for them all."""
        return self.parts_in(name.topic, name.folder)[0]

    def group(self, topic: str, folder: str) -> str:
        """One name for all the folders that a record in this one might have gone to before."""
        if self.partitioner.uses_clock and not self._is_of_tombstones(topic, folder):
            return topic
        return folder

    def _tombstones(self, topic: str) -> str:
        return self.partitioner.folder(topic, self.settings.tombstone_encoded_partition)

    def _is_of_tombstones(self, topic: str, folder: str) -> bool:
        return self._writes_tombstones and folder == self._tombstones(topic)


def _key_schema(record: SinkRecord) -> Schema | None:
    return ANY if record.key is None else record.key_schema


def _both_schemas(record: SinkRecord) -> object:
    return record.value_schema, record.key is None, record.key_schema


def _headers(records: Sequence[SinkRecord]) -> list[Any]:
    return [[{"key": h.name, "value": _text(h)} for h in record.headers] for record in records]


def _text(header: Header) -> str | None:
    if header.value is None or isinstance(header.value, str):
        return header.value
    plain = msgspec.to_builtins(header.value, str_keys=True)
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
