"""JSON Lines from anywhere. Each object is a record's value, exactly as it was written."""

from collections.abc import Iterable, Iterator
from functools import partial

import msgspec

from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.files import lines
from kafkalite_cli.records.files.layout import Layout

_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])


def read(blocks: Iterable[lines.Block], layout: Layout) -> Iterator[Chunk]:
    for block in blocks:
        yield from lines.chunks(lines.numbered(block), partial(_row, layout))


def _row(layout: Layout, line: bytes) -> lines.Row:
    try:
        fields = _decoder.decode(lines.as_text(line))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(lines.json_problem(line, error)) from None
    key = timestamp = None
    value: bytes | None = line
    if layout.key_column is not None:
        key = _field(fields, layout.key_column)
    if layout.value_column is not None:
        value = _field(fields, layout.value_column)
    if layout.timestamp_column is not None:
        timestamp = layout.timestamp((_field(fields, layout.timestamp_column) or b"").decode())
    return None, None, timestamp, key, value, ()


def _field(fields: dict[str, msgspec.Raw], name: str) -> bytes | None:
    """A string loses its quotes. Anything else stays as written, so no number is rounded."""
    if name not in fields:
        raise ValueError(f"has no field {name!r}, only {lines.quote(', '.join(fields))}.")
    written = bytes(fields[name])
    if written.startswith(b'"'):
        return msgspec.json.decode(written, type=str).encode()
    return None if written == b"null" else written
