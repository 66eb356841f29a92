"""A file in memory, from its first record until it is stored."""

from collections.abc import Sequence
from typing import Any

from kafkalite.connect import Schema, SinkRecord
from kafkalite.connect._connectors.storage.layout import ANY, Layout
from kafkalite.connect._connectors.storage.names import Name, digest
from kafkalite.connect._connectors.storage.projection import projection
from kafkalite.connect._data.mapping import Convert, unchanged

_OWN_BYTES = 2048  # what a file costs before it has a record
_CHUNK_BYTES = 64
_KEY_BYTES = 8


class File:
    """It has the schemas of its first record."""

    def __init__(self, layout: Layout, folder: str, record: SinkRecord) -> None:
        self.key = digest(folder, _KEY_BYTES)
        self.first = self.last = -1
        self.size = 0
        self._topic, self._folder, self._partition = record.topic, folder, record.original_partition
        self._compatibility = layout.settings.schema_compatibility
        self._parts = layout.parts_in(record.topic, folder)
        self._schemas = [part.schema_of(record) for part in self._parts]
        self._chunks: list[list[Any]] = []

    def fits(self, record: SinkRecord) -> bool:
        return None not in self._projections(record)

    def encode(self, records: Sequence[SinkRecord]) -> list[tuple[Any, int]]:
        """For `add`. The records fit, and have the same schemas. A bad one raises."""
        encoded = []
        projections = self._projections(records[0])
        schemas = self._schemas_with(records[0])
        for part, schema, project in zip(self._parts, schemas, projections, strict=True):
            assert project
            values = part.take(records)
            values = values if project is unchanged else list(map(project, values))
            encoded.append(part.format.encode(schema, values))
        return encoded

    def add(self, records: Sequence[SinkRecord], encoded: list[tuple[Any, int]]) -> None:
        if not self._chunks:
            self.first, self.size = records[0].offset, _OWN_BYTES
        self.last, self._schemas = records[-1].offset, self._schemas_with(records[0])
        self._chunks.append([chunk for chunk, _ in encoded])
        self.size += sum(size + _CHUNK_BYTES for _, size in encoded)

    def name(self, origin: str) -> Name:
        return Name(self._topic, self._folder, self._partition, self.first, self.last, origin)

    def contents(self) -> dict[str, bytes]:
        """By extension."""
        columns = zip(self._parts, self._schemas, zip(*self._chunks, strict=True), strict=True)
        return {p.extension: p.format.finish(schema, chunks) for p, schema, chunks in columns}

    def _schemas_with(self, record: SinkRecord) -> list[Schema | None]:
        pairs = zip(self._parts, self._schemas, strict=True)
        return [part.schema_of(record) if schema is ANY else schema for part, schema in pairs]

    def _projections(self, record: SinkRecord) -> list[Convert | None]:
        return [
            self._projection(part.schema_of(record), schema)
            for part, schema in zip(self._parts, self._schemas, strict=True)
        ]

    def _projection(self, theirs: Schema | None, ours: Schema | None) -> Convert | None:
        if theirs is ours or theirs is ANY or ours is ANY or theirs == ours:
            return unchanged
        if self._compatibility == "NONE" or not (theirs and ours):
            return None
        if theirs.version is None or ours.version is None or theirs.version == ours.version:
            return None
        is_older = theirs.version < ours.version
        return projection(theirs, ours) if is_older != (self._compatibility == "FORWARD") else None
