"""What a statement learns from the cluster and the registry.

The answers are stored with the statement. When it is replayed they are read back, so it means
the same even if a topic has grown or a schema has changed since.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kafkalite.sql._catalogue.sources import Fields
from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._formats import Format, Schemas, infer_columns
from kafkalite.sql._syntax.parser import parse_type
from kafkalite.sql._types import resolve_type


class TopicShape(NamedTuple):
    partitions: int
    replicas: int
    retention_ms: int | None = None
    """None unless it is set on the topic itself."""


@dataclass(frozen=True)
class Inferred:
    format: Format
    columns: list[tuple[str, str]]
    """Each one's name, and its type as SQL."""


@dataclass
class Facts:
    topics: dict[str, TopicShape] = field(default_factory=dict)
    schemas: dict[str, Inferred] = field(default_factory=dict)
    """Under "key" and "value"."""


class Lookups:
    """Answers from `facts`, and adds to them what only `topics` and `schemas` know."""

    def __init__(
        self, facts: Facts, topics: Mapping[str, TopicShape], schemas: Schemas | None = None
    ) -> None:
        self.facts = facts
        self._topics = topics
        self._schemas = schemas

    def topic(self, name: str) -> TopicShape | None:
        if name in self._topics:
            self.facts.topics[name] = self._topics[name]
        return self.facts.topics.get(name)

    def nearest_topic(self, name: str) -> str:
        return did_you_mean(name, self._topics)

    def columns(self, format: Format, topic: str) -> tuple[Format, Fields]:
        part = "key" if format.is_key else "value"
        if part not in self.facts.schemas:
            if self._schemas is None:
                raise SqlError(f"The format {format.name} needs a schema registry.")
            found, columns = infer_columns(format, topic, self._schemas)
            self.facts.schemas[part] = Inferred(found, [(n, str(type)) for n, type in columns])
        known = self.facts.schemas[part]
        return known.format, tuple((n, resolve_type(parse_type(t), {})) for n, t in known.columns)
