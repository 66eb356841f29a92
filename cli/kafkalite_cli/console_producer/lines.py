"""What the console producer reads: a line of headers, key and value."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

import click

from kafkalite_cli.shared.entries import Entry, Kind, boolean, raw_bytes, read_all

if TYPE_CHECKING:
    from kafkalite.registry import Codec

Headers = list[tuple[str, bytes | None]]


def _separator(text: str) -> bytes:
    if not text:
        raise ValueError("some text")
    return raw_bytes(text)


_SEPARATORS = {
    "key.separator": b"\t",
    "headers.delimiter": b"\t",
    "headers.separator": b",",
    "headers.key.separator": b":",
}
_KINDS: dict[str, Kind[Any]] = {
    **dict.fromkeys(("parse.key", "parse.headers", "ignore.error"), boolean),
    **dict.fromkeys(_SEPARATORS, _separator),
    "null.marker": raw_bytes,
}
_MUST_DIFFER = [
    *combinations(("headers.delimiter", "headers.separator", "headers.key.separator"), 2),
    *(("null.marker", key) for key in _SEPARATORS),
]


class BadLine(Exception):
    """The message completes "Line 7 ..."."""


class LineParser:
    def __init__(self, properties: Mapping[str, Entry]) -> None:
        values = {**_SEPARATORS, **read_all(properties, _KINDS)}
        for one, other in _MUST_DIFFER:
            if values.get(one) == values[other]:
                raise click.UsageError(f"{one} and {other} must differ.")
        self._separators: dict[str, bytes] = {key: values[key] for key in _SEPARATORS}
        self.has_key = values.get("parse.key", False)
        self._has_headers = values.get("parse.headers", False)
        self._is_lenient = values.get("ignore.error", False)
        self._null = values.get("null.marker")
        self.is_plain = not (self.has_key or self._has_headers) and self._null is None
        self._codecs: tuple[Codec | None, Codec | None] | None = None

    def use_codecs(self, key: "Codec | None", value: "Codec | None") -> None:
        """Keys and values are then JSON, to be written by a schema."""
        self._codecs, self.is_plain = (key, value), False

    def is_blank(self, line: bytes) -> bool:
        """A line that should have a key or headers, and has nothing, is no record."""
        if line.strip() or not (self.has_key or self._has_headers):
            return bool(self._codecs) and not line.strip()
        first = "headers.delimiter" if self._has_headers else "key.separator"
        return self._separators[first] not in line

    def parse(self, line: bytes) -> tuple[Headers, bytes | None, bytes | None]:
        headers: Headers = []
        key = None
        if self._has_headers:
            text, line = self._split(line, "headers.delimiter")
            if text and text != self._null:
                pairs = text.split(self._separators["headers.separator"])
                headers = [self._header(pair) for pair in pairs if pair]
        if self.has_key:
            key, line = self._split(line, "key.separator")
        key, value = None if key == self._null else key, None if line == self._null else line
        if self._codecs:
            key, value = map(_encode, ("key", "value"), self._codecs, (key, value))
        return headers, key, value

    def _header(self, pair: bytes) -> tuple[str, bytes | None]:
        name, rest = self._split(pair, "headers.key.separator")
        name, value = (rest, None) if name is None else (name, rest)
        if name == self._null:
            raise BadLine("has null.marker as the name of a header, which cannot be null.")
        return name.decode(errors="surrogateescape"), None if value == self._null else value

    def _split(self, text: bytes, separator_key: str) -> tuple[bytes | None, bytes]:
        mark = self._separators[separator_key]
        before, found, after = text.partition(mark)
        if found:
            return before, after
        if self._is_lenient:
            return None, text
        raise BadLine(
            f"has no {separator_key} ({_quote(mark)}) in {_quote(text)}. "
            f"Set another with --property {separator_key}=X, or add --property ignore.error=true."
        )


def _encode(part: str, codec: "Codec | None", text: bytes | None) -> bytes | None:
    try:
        return codec.from_json(text.removeprefix(BOM_UTF8)) if codec and text is not None else text
    except ValueError as error:
        raise BadLine(f"has a {part} that does not fit its schema: {error}.") from None


def _quote(data: bytes) -> str:
    return repr(data[:80].decode(errors="replace"))
