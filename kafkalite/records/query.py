"""Which records a search is for. Whatever is shown of a record finds that record again."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from kafkalite.client import Record
from kafkalite.records import envelopes, formats
from kafkalite.records.escapes import unescape, visible
from kafkalite.records.registered import Schemas

MAX_TERM = 20_000  # characters

Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Text = Annotated[str, Meta(max_length=MAX_TERM)]

_PUNCTUATION = "[]{}:,"
_TOKENS = re.compile(r"[\[\]{}:,]|[^\[\]{}:,\s]+", re.ASCII)


class Query(Struct, frozen=True):
    topic: str
    partition: int | None = None
    key: Text = ""
    value: Text = ""
    header: Text = ""  # as "name=value"
    exact: bool = False  # whether those three are the whole, or a part in any letter case
    since: Number | None = None
    until: Number | None = None
    read_committed: bool = True  # or else aborted, open and held-back records are included
    key_format: formats.Choice = "auto"
    value_format: formats.Choice = "auto"


def selector(
    query: Query, schemas: Schemas | None = None
) -> Callable[[Sequence[Record]], Sequence[Record]]:
    """A function that picks the records which the query is for."""
    since, until = query.since, query.until
    key = _Term(query.key, query.exact, query.key_format, schemas)
    value = _Term(query.value, query.exact, query.value_format, schemas)
    header = _HeaderTerm(query.header, query.exact)

    def select(records: Sequence[Record]) -> Sequence[Record]:
        if since is not None:
            records = [record for record in records if record.timestamp >= since]
        if until is not None:
            records = [record for record in records if record.timestamp <= until]
        if query.key:
            records = [record for record in records if key.is_in(record.key)]
        if query.header:
            records = [record for record in records if any(map(header.is_in, record.headers))]
        if query.value:
            records = [record for record in records if value.is_in(record.value)]
        return records

    return select


class _Term:
    def __init__(
        self,
        text: str,
        exact: bool,
        format: formats.Choice = "auto",
        schemas: Schemas | None = None,
    ) -> None:
        self._schemas = schemas
        self._text = text
        self._is_exact = exact
        self._format = format
        self._spellings = {text, unescape(text)}
        self._search = re.compile("|".join(map(_pattern, self._spellings)), re.ASCII).search
        self._may_be_from_dump = "  " in text and not exact

    def is_in(self, data: bytes | None) -> bool:
        if data is None:
            return self._text == "null"
        text = data.decode(errors="surrogateescape")
        if self.is_in_text(text):
            return True
        is_shown_as_is = self._format == "auto" and not data.startswith(envelopes.START)
        if is_shown_as_is and (text.isprintable() or formats.is_text(data)):
            return False
        name, reading = formats.read(data, self._format, self._schemas)
        return (
            self.is_in_text(reading)
            or (name == "integer" and self.is_in_text(formats.read(data, "binary")[1]))
            or (name == "binary" and self._is_in_bytes(data, reading))
        )

    def is_in_text(self, text: str) -> bool:
        if self._is_exact:
            return text in self._spellings
        if self._search(_fold(text)):
            return True
        return "\\" in text and any(self._search(_fold(f(text))) for f in (unescape, visible))

    def _is_in_bytes(self, data: bytes, spaced: str) -> bool:
        return self.is_in_text(spaced.replace(" ", "")) or (
            self._may_be_from_dump and self.is_in_text(formats.dump(data))
        )


class _HeaderTerm:
    def __init__(self, text: str, exact: bool) -> None:
        name, _, value = text.partition("=") if "=" in text else ("", "", text)
        self._is_name = exact and "=" not in text
        self._whole = _Term(text, exact)
        self._name = _Term(name, exact)
        self._value = _Term(value, exact)

    def is_in(self, header: tuple[str, bytes | None]) -> bool:
        name, data = header
        if self._is_name:
            return self._whole.is_in_text(name)
        if data is not None and formats.is_text(data):
            return self._whole.is_in_text(f"{name}={data.decode()}")
        return self._whole.is_in_text(f"{name}=") or (
            self._name.is_in_text(name) and self._value.is_in(data)
        )


def _fold(text: str) -> str:
    """Turkish has a dotted capital I and a dotless small one, which `casefold` keeps apart."""
    if text.isascii():
        return text.lower()
    folded = text.casefold().replace("i\u0307", "i").replace("\u0131", "i")
    return unicodedata.normalize("NFC", folded)


def _pattern(text: str) -> str:
    """JSON is shown with other spaces than it was written with, so those do not count."""
    tokens = _TOKENS.findall(_fold(text))
    pattern = re.escape(tokens[0] if tokens else text)
    for before, token in pairwise(tokens):
        is_optional = before in _PUNCTUATION or token in _PUNCTUATION
        pattern += (r"\s*+" if is_optional else r"\s++") + re.escape(token)
    return pattern
