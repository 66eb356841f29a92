"""What is known of a stream or a table: its topic, and how the records there become rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._formats import Format
from kafkalite.sql._syntax.statements import Kind, Name, WindowKind
from kafkalite.sql._syntax.text import quote_name, quote_string
from kafkalite.sql._types import BIGINT, BYTES, INTEGER, STRING, ArrayType, SqlType, StructType

PSEUDO_COLUMNS = {"ROWTIME": BIGINT, "ROWPARTITION": INTEGER, "ROWOFFSET": BIGINT}
WINDOW_BOUNDS = {"WINDOWSTART": BIGINT, "WINDOWEND": BIGINT}
RESERVED_COLUMNS = PSEUDO_COLUMNS | WINDOW_BOUNDS
HEADERS_TYPE = ArrayType(StructType((("KEY", STRING), ("VALUE", BYTES))))

Fields = tuple[tuple[str, SqlType], ...]


class KeyWindow(NamedTuple):
    """The kind of window that follows each key in a topic."""

    kind: WindowKind
    size_ms: int | None
    """None for sessions, whose keys hold their end as well as their start."""


class TimeColumn(NamedTuple):
    """The column that gives a record its time, and the pattern to read it by if it is text."""

    name: str
    pattern: str | None


@dataclass(frozen=True)
class Source:
    name: str
    kind: Kind
    topic: str
    keys: Fields
    values: Fields
    """All columns but the key's, those read from headers too."""
    key_format: Format
    value_format: Format
    headers: Mapping[str, str | None] = field(default_factory=dict)
    """The header that a column is read from, or None for the column that has them all."""
    window: KeyWindow | None = None
    time: TimeColumn | None = None
    read_only: bool = False
    derived: bool = False
    """Whether CREATE ... AS SELECT made it."""
    statement: str = ""

    @cached_property
    def stored_values(self) -> Fields:
        """The columns in a record's value."""
        return tuple(column for column in self.values if column[0] not in self.headers)

    @cached_property
    def types(self) -> Mapping[str, SqlType]:
        """Every column that a query can name."""
        bounds = WINDOW_BOUNDS if self.window else {}
        return {**PSEUDO_COLUMNS, **dict(self.keys), **bounds, **dict(self.values)}

    def role(self, column: str) -> str:
        """What follows a column's type in CREATE, or ""."""
        if column in self.headers:
            header = self.headers[column]
            return "HEADERS" if header is None else f"HEADER({quote_string(header)})"
        if column in dict(self.keys):
            return "KEY" if self.kind == "STREAM" else "PRIMARY KEY"
        return ""

    @property
    def schema(self) -> str:
        columns = (*self.keys, *self.values)
        return ", ".join(f"{quote_name(n)} {type} {self.role(n)}".rstrip() for n, type in columns)

    def __str__(self) -> str:
        return f"{self.kind.lower()} {quote_name(self.name)}"


def find_source(sources: Mapping[str, Source], name: Name, kind: Kind | None = None) -> Source:
    source = sources.get(name.text)
    if source is None:
        hint = did_you_mean(name.text, map(quote_name, sources))
        what = kind.lower() if kind else "stream or table"
        raise SqlError(f"There is no {what} {quote_name(name.text)}.{hint}", name.at)
    if kind and source.kind != kind:
        message = f"{quote_name(source.name)} is a {source.kind.lower()}, not a {kind.lower()}."
        raise SqlError(message, name.at)
    return source
