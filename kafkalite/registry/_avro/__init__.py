"""Avro. In reading order: `types`, `compatibility`, `writing` and `reading`.

fastavro is not used because it changes values that do not fit: it stores 1.9 as the long 1, and
"no" as true. It also takes over twice as long to write a record whose fields may be null.
"""

import re
import struct
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, Self

from kafkalite.registry._avro.compatibility import Comparison
from kafkalite.registry._avro.reading import Input, Read, Readers, Style, read_bytes
from kafkalite.registry._avro.types import AvroType, Parser, Printer, check_names
from kafkalite.registry._avro.writing import Output, Write, Writers, default_bytes
from kafkalite.registry._format import (
    PREFIX_BYTES,
    Codec,
    Misfit,
    Parsed,
    Problem,
    Roles,
    encode_json,
    load_json,
    load_schema,
    too_deep,
)
from kafkalite.registry._model import Schema

# Java's Avro allows comments, and many an .avsc file begins with its licence.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def _blank_comment(found: re.Match[str]) -> str:
    return found[0] if found[0][0] == '"' else re.sub(".", " ", found[0])


class AvroSchema(Parsed):
    def __init__(self, text: str, references: Mapping[str, Self]) -> None:
        referenced = {name: t for each in references.values() for name, t in each.types.items()}
        parser = Parser(referenced)
        self.root = parser.parse(load_schema(_STRING_OR_COMMENT.sub(_blank_comment, text)))
        self._defined = parser.defined
        self.types: dict[str, AvroType] = referenced | parser.defined
        self.text = self._print(normalize=False)

    def _print(self, normalize: bool) -> str:
        return encode_json(Printer(self._defined, normalize).print(self.root)).decode()

    def normalized(self) -> str:
        return self._print(normalize=True)

    def check_new(self) -> None:
        writers = Writers("default")
        for named in self._defined.values():
            check_names(named)
            for field in named.fields:
                try:
                    if field.has_default:
                        default_bytes(field, writers)
                except Misfit as error:
                    raise error.under(field.name) from None

    def problems_reading(self, writer: Self, roles: Roles, lenient: bool) -> list[Problem]:
        return Comparison(roles).problems(self.root, writer.root)

    def codec(self, id: int, schema: Schema, message: str | None = None) -> "AvroCodec":
        return AvroCodec(id, schema, self.root)


class AvroCodec(Codec):
    def __init__(self, id: int, schema: Schema, root: AvroType) -> None:
        super().__init__(id, schema, root)
        self._is_bare = root.kind == "bytes"  # Confluent's serializers leave the length out.
        self._reader: Callable[[Style], Read] = cache(lambda style: Readers(style).of(root, root))

    @cached_property
    def _write(self) -> Write:
        return Writers("python").of(self.definition)

    @cached_property
    def _write_json(self) -> Write:
        return Writers("json").of(self.definition)

    def encode(self, value: Any) -> bytes:
        return self._encode(self._write, value)

    def decode(self, data: bytes, raw: bool = False) -> Any:
        return self._decode(self._reader("raw" if raw else "python"), data)

    def decoder_for(self, reader: AvroType) -> Callable[[bytes], Any]:
        read = Readers("python").of(self.definition, reader)
        return lambda data: self._decode(read, data)

    def to_json(self, data: bytes, *, standard: bool = False) -> str:
        value = self._decode(self._reader("standard" if standard else "json"), data)
        return encode_json(value).decode()

    def from_json(self, text: str | bytes) -> bytes:
        return self._encode(self._write_json, load_json(text, exact=True))

    def _encode(self, write: Write, value: Any) -> bytes:
        out = Output(self._prefix)
        try:
            write(value, out)
        except RecursionError:
            raise too_deep() from None
        if self._is_bare:
            return self._prefix + read_bytes(Input(bytes(out), PREFIX_BYTES))
        return bytes(out)

    def _decode(self, read: Read, data: bytes) -> Any:
        if self._is_bare:
            self._write(data[PREFIX_BYTES:], out := Output(self._prefix))
            data = bytes(out)
        source = Input(data, PREFIX_BYTES)
        try:
            value = read(source)
            if source.at > len(data):
                raise IndexError
        except (IndexError, struct.error, OverflowError):
            raise ValueError(f"the record ends too soon for schema {self.id}") from None
        except RecursionError:
            raise too_deep() from None
        if source.at < len(data):
            raise ValueError(f"the record is longer than schema {self.id} accounts for")
        return value
