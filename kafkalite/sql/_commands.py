"""A statement as it is stored, and what carrying it out does."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from kafkalite.sql._catalogue.definitions import NewTopic
from kafkalite.sql._catalogue.facts import Facts
from kafkalite.sql._catalogue.sources import Source
from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._types import SqlType

VERSION = 1


@dataclass(frozen=True)
class Command:
    """All that a statement's meaning depends on, besides the commands before it."""

    statement: str
    settings: dict[str, Any]
    facts: Facts
    version: int = VERSION

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Command":
        try:
            version = msgspec.json.decode(data, type=dict).get("version")
            if version != VERSION:
                raise SqlError(f"A stored command has version {version}, and not {VERSION}.")
            return msgspec.json.decode(data, type=cls)
        except msgspec.DecodeError as error:
            raise SqlError(f"A stored command cannot be read: {error}.") from None


@dataclass(frozen=True)
class Change:
    """In the three mappings, None removes what has that name."""

    message: str
    sources: dict[str, Source | None] = field(default_factory=dict)
    types: dict[str, SqlType | None] = field(default_factory=dict)
    queries: dict[str, PersistentQuery | None] = field(default_factory=dict)
    new_topic: NewTopic | None = None
    deleted_topic: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.sources or self.types or self.queries)
