"""JsonConverter: plain JSON, or the envelope `{"schema": ..., "payload": ...}`."""

import codecs
import contextlib
import re
import typing
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import msgspec

from kafkalite.connect._converters.json_values import (
    Style,
    decode_plain,
    encode,
    read_plain,
    reader,
    writer,
)
from kafkalite.connect._data.plugins import CACHED_SCHEMAS, Bad, Converter, Decoder, Encoder
from kafkalite.connect._data.schema import DataError, Schema, Type
from kafkalite.connect._settings import Settings, setting

_TYPES = typing.get_args(Type)
_BACKSLASH = ord("\\")
_ESCAPES = re.compile(rb"\\\\|\\u00..|[\xf0-\xf4]...")


class JsonSettings(Settings):
    ignored = ("schemas.cache.size", "schema.registry.url", "converter.type")

    schemas_enable: bool = setting(
        default=True, doc="Write each value with its schema, and read a value that has one by it."
    )
    decimal_format: Literal["BASE64", "NUMERIC"] = setting(
        default="BASE64", doc="How a decimal is written. Both forms are read."
    )
    replace_null_with_default: bool = setting(
        default=False, doc="Put a field's default in place of its null."
    )


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: msgspec.Raw


class _Node(msgspec.Struct):
    """A schema, as the envelope has it."""

    type: Type
    optional: bool | None = None
    name: str | None = None
    version: int | None = None
    doc: str | None = None
    parameters: dict[str, str] | None = None
    default: msgspec.Raw = msgspec.Raw(b"null")
    field: str | None = None
    fields: "list[_Node] | None" = None
    items: "_Node | None" = None
    keys: "_Node | None" = None
    values: "_Node | None" = None


_split = msgspec.json.Decoder(_Envelope).decode


class JsonConverter(Converter):
    """JSON, with or without its schema."""

    settings: JsonSettings

    @property
    def _style(self) -> Style:
        return Style(
            numeric_decimals=self.settings.decimal_format == "NUMERIC",
            fills_defaults=self.settings.replace_null_with_default,
            java_doubles=self.is_key,
        )

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        write = writer(schema, self._style)
        head, tail = b"", b""
        if self.settings.schemas_enable:
            head = _like_java(_head(encode(schema and schema_to_json(schema, self._style))))
            tail = b"}"
        if self.is_key:
            return lambda value: b"".join((head, _like_java(write(value)), tail))
        return (lambda value: b"".join((head, write(value), tail))) if head else write

    def decoder(self, topic: str) -> Decoder:
        if not self.settings.schemas_enable:
            return lambda data: (None, read_plain(data.removeprefix(codecs.BOM_UTF8)))
        return _EnvelopeReader(self._style).decode

    def decode_all(
        self, topic: str, encoded: Sequence[bytes | None]
    ) -> tuple[list[tuple[Schema | None, Any]], Bad]:
        """A batch of nothing but good, plain JSON is read without a Python call for each record."""
        present = [data for data in encoded if data is not None]
        may_have_envelope = self.settings.schemas_enable and any(
            b'"payload"' in b"".join(some) for some in (present[:1], present)
        )
        if len(present) == len(encoded) and not may_have_envelope:
            with contextlib.suppress(ValueError, ArithmeticError, RecursionError):
                return list(zip(repeat(None), map(decode_plain, present), strict=False)), {}
        return super().decode_all(topic, encoded)


def _like_java(text: bytes) -> bytes:
    """Java escapes emoji, and has capitals in its escapes. A key's bytes choose its partition."""
    return text if text.isascii() and _BACKSLASH not in text else _ESCAPES.sub(_java_escape, text)


def _java_escape(match: re.Match[bytes]) -> bytes:
    if match[0].startswith(b"\\"):
        return match[0][:2] + match[0][2:].upper()
    halves = match[0].decode().encode("utf-16-be").hex().upper().encode()
    return b"\\u%b\\u%b" % (halves[:4], halves[4:])


def _head(schema_text: bytes) -> bytes:
    return b'{"schema":%b,"payload":' % schema_text


class _EnvelopeReader:
    """Most of a record is its schema. If it begins as the last one did, that part is skipped."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._head = _head(b"null")
        self._schema: Schema | None = None
        self._read: Callable[[bytes], Any] = read_plain

    def decode(self, data: bytes) -> tuple[Schema | None, Any]:
        if data.startswith(self._head) and data.endswith(b"}"):
            try:
                return self._schema, self._read(data[len(self._head) : -1])
            except DataError:
                pass  # There may be a third member, which makes it plain JSON.
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            envelope = _split(data) if b'"payload"' in data else None
        except ValueError:
            envelope = None
        if not envelope or not (found := _prepare(text := bytes(envelope.schema), self._style)):
            return None, read_plain(data)
        self._head, (self._schema, self._read) = _head(text), found
        return self._schema, self._read(bytes(envelope.payload))


@lru_cache(CACHED_SCHEMAS)
def _prepare(text: bytes, style: Style) -> tuple[Schema | None, Callable[[bytes], Any]] | None:
    """None if it does not even name a type: that is a user's own member called "schema"."""
    document = read_plain(text)
    if document is None:
        return None, read_plain
    if not isinstance(document, dict) or document.get("type") not in _TYPES:
        return None
    try:
        schema = _from_node(msgspec.json.decode(text, type=_Node))
        return schema, reader(schema, style)
    except (ValueError, DataError) as error:
        raise DataError(
            f"its schema is not valid ({error}). If this is plain JSON, set schemas.enable=false"
        ) from None


def _from_node(node: _Node) -> Schema:
    schema = Schema(node.type)
    if node.type == "struct":
        if node.fields is None or any(each.field is None for each in node.fields):
            raise ValueError('a struct needs "fields", each with its name in "field"')
        schema = Schema.struct((str(each.field), _from_node(each)) for each in node.fields)
    elif node.type == "array":
        if not node.items:
            raise ValueError('an array needs "items"')
        schema = Schema.array(_from_node(node.items))
    elif node.type == "map":
        if not (node.keys and node.values):
            raise ValueError('a map needs "keys" and "values"')
        schema = Schema.map(_from_node(node.keys), _from_node(node.values))
    schema = schema.replace(
        optional=bool(node.optional),
        name=node.name,
        version=node.version,
        doc=node.doc,
        parameters=node.parameters or {},
    )
    if (default := bytes(node.default)) == b"null":
        return schema
    return schema.replace(default=reader(schema)(default))


def schema_to_json(schema: Schema, style: Style) -> dict[str, Any]:
    """The members are in Java's order, so that a key has the same bytes, and so its partition."""
    node: dict[str, Any] = {"type": schema.type}
    if schema.type == "struct":
        node["fields"] = [schema_to_json(s, style) | {"field": name} for name, s in schema.fields]
    elif schema.values:
        if schema.keys:
            node["keys"] = schema_to_json(schema.keys, style)
        node["values" if schema.keys else "items"] = schema_to_json(schema.values, style)
    said = {
        "optional": schema.optional,
        "name": schema.name,
        "version": schema.version,
        "doc": schema.doc,
        "parameters": dict(schema.parameters) or None,
    }
    node |= {name: each for name, each in said.items() if each is not None}
    if schema.default is not None:
        node["default"] = msgspec.Raw(writer(schema, style)(schema.default))
    return node
