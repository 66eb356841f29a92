"""`import` with schemas. Keys and values are read as JSON, and written in the wire format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from kafkalite.registry import AvroType, Codec, json_schema_parts
from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from kafkalite_cli.shared import schemas

Encode = Callable[[bytes], bytes]


def with_codecs(layout: Layout, topic: str, key_file: str | None, value_file: str | None) -> Layout:
    registry = schemas.open_registry({}, is_needed=True)
    assert registry

    def encoder(part: str, file: str | None, has_cells: bool) -> Encode:
        if file is None:
            return bytes
        schema = None if file == "latest" else schemas.schema_in_file(Path(file))
        codec = schemas.codec_for(registry, f"{topic}-{part}", schema)
        if has_cells:
            return _from_cells(codec)
        if _is_text(codec.linked):  # A column's text has no quotes.
            return lambda text: codec.from_json(msgspec.json.encode(text.decode()))
        return codec.from_json

    is_row = layout.format == "csv" and layout.value_column is None
    key, value = encoder("key", key_file, False), encoder("value", value_file, is_row)
    return replace(layout, encode=lambda chunks: _encode_all(chunks, key, value))


def _encode_all(chunks: Iterator[Chunk], key: Encode, value: Encode) -> Iterator[Chunk]:
    for chunk in chunks:
        keys: list[bytes | None] = []
        values: list[bytes | None] = []
        for number, *parts in zip(chunk.places, chunk.keys, chunk.values, strict=True):
            for name, encode, data, out in zip(
                ("key", "value"), (key, value), parts, (keys, values), strict=True
            ):
                try:
                    out.append(None if data is None else encode(data))
                except ValueError as error:
                    raise BadLine(number, f"has a {name} that does not fit: {error}.") from None
        yield chunk._replace(keys=keys, values=values)


def _from_cells(codec: Codec) -> Encode:
    """Every cell of a table is text, so the schema says which are numbers, and which are absent."""
    definition = codec.linked
    nulls = set()
    if isinstance(definition, AvroType):
        fields = {each.name: each.type for each in definition.fields}
        nulls = {each.name for each in definition.fields if not each.has_default}
    elif codec.schema.type == "PROTOBUF":
        fields = dict(definition.fields_by_name)
    else:
        fields = {
            n: f
            for part in json_schema_parts(definition)
            for n, f in part.get("properties", {}).items()
        }
    typed = {name for name, field in fields.items() if not _is_text(field)}
    decimals = {name for name in typed if _is_decimal(fields[name])}

    def encode(data: bytes) -> bytes:
        row = msgspec.json.decode(data, type=dict[str, Any])
        for name in typed & row.keys():
            if cell := row[name].strip():
                row[name] = _as_number(name, cell) if name in decimals else _as_json(cell)
            elif name in nulls:
                row[name] = None
            else:
                del row[name]
        return codec.from_json(msgspec.json.encode(row))

    return encode


def _as_json(cell: str) -> object:
    """As written, so that no number is rounded. What is not JSON, such as a date, stays text."""
    try:
        spelt = cell.lower() if cell.lower() in ("true", "false") else cell
        return msgspec.json.decode(spelt, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return cell


def _as_number(name: str, cell: str) -> object:
    """Avro's JSON would take any text for the bytes of a decimal."""
    try:
        return msgspec.json.decode(cell if cell == "null" else str(Decimal(cell)), type=msgspec.Raw)
    except (ArithmeticError, ValueError):
        raise ValueError(f"field {name}: {cell!r:.40} is not a decimal number") from None


def _is_decimal(node: Any) -> bool:
    if not isinstance(node, AvroType):
        return False
    return node.logical == "decimal" or any(map(_is_decimal, node.branches))


def _is_text(node: Any) -> bool:
    if isinstance(node, AvroType):
        return node.kind in ("string", "enum") or any(map(_is_text, node.branches))
    if isinstance(node, dict):
        parts = json_schema_parts(node)
        if types := [each["type"] for each in parts if "type" in each]:
            return any("string" in each for each in types)
        return not any("properties" in each for each in parts)
    return getattr(node, "type", None) == getattr(node, "TYPE_STRING", 0)
