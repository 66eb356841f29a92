"""What the readers of Avro's, JSON Schema's and Protobuf's schemas share."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from kafkalite.connect._data.schema import Schema

# A type that is used twice is written out twice, so a short schema can stand for a huge one.
MAX_PARTS = 20_000


class Inexpressible(Exception):
    """Connect has no schema for this, so the record is read as plain data."""


class Walk:
    """One pass over another format's schema."""

    def __init__(self) -> None:
        self._inside: set[Hashable] = set()
        self._parts = 0

    @contextmanager
    def into(self, part: Hashable) -> Iterator[None]:
        self._parts += 1
        if part in self._inside or self._parts > MAX_PARTS:
            raise Inexpressible
        self._inside.add(part)
        yield
        self._inside.remove(part)


def marks(schema: Schema) -> dict[str, Any]:
    """The properties in which Confluent's converters keep what a format has no word for."""
    said = {
        "connect.version": schema.version,
        "connect.parameters": dict(schema.parameters) or None,
    }
    return {name: each for name, each in said.items() if each is not None}


def marked(schema: Schema, properties: dict[str, Any], name: Any, doc: Any) -> Schema:
    version, parameters = properties.get("connect.version"), properties.get("connect.parameters")
    given = parameters if isinstance(parameters, dict) else {}
    return schema.replace(
        name=schema.name if schema.logical or not isinstance(name, str) else name,
        doc=doc if isinstance(doc, str) else None,
        version=version if type(version) is int else schema.version,
        parameters={key: str(each) for key, each in given.items()} | dict(schema.parameters),
    )
