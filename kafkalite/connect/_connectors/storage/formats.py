"""JSON, bytes and text, and what every format offers. `avro` and `parquet` load when used."""

import contextlib
import functools
import gzip
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import msgspec
from zlib_ng import zlib_ng

from kafkalite.connect import DataError, Schema
from kafkalite.connect._connectors.storage.settings import StorageSettings
from kafkalite.connect._converters import json_values
from kafkalite.connect._data.plugins import CACHED_SCHEMAS
from kafkalite.connect._data.text import java_text

_OBJECT_BYTES = 200
_GZIP = 31  # zlib's name for that framing


class Format(ABC):
    extension: str

    @abstractmethod
    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[Any, int]:
        """A chunk of a file, and the memory that it takes. Raises `DataError` for a bad value."""

    @abstractmethod
    def finish(self, schema: Schema | None, chunks: Sequence[Any]) -> bytes:
        """The whole file. It is too late to reject a value, so none may make this fail."""

    @abstractmethod
    def count(self, data: bytes) -> int:
        """The sum of `weigh` over a file's values."""

    @abstractmethod
    def read(self, data: bytes) -> list[Any]:
        """What a file holds, in a form that does not depend on who wrote it."""

    def weigh(self, value: Any) -> int:
        return 1


class Separated(Format):
    """Values one after another, each followed by a separator."""

    def __init__(self, extension: str, separator: bytes, gzip_level: int | None) -> None:
        self.extension = extension if gzip_level is None else f"{extension}.gz"
        self._separator, self._level = separator, gzip_level

    @abstractmethod
    def _writer(self, schema: Schema | None) -> Callable[[Any], bytes]: ...

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[bytes, int]:
        chunk = self._separator.join([*map(self._writer(schema), values), b""])
        return chunk, len(chunk)

    def finish(self, schema: Schema | None, chunks: Sequence[bytes]) -> bytes:
        data = b"".join(chunks)
        return data if self._level is None else zlib_ng.compress(data, self._level, _GZIP)

    def count(self, data: bytes) -> int:
        return self._count(self._unpacked(data))

    def read(self, data: bytes) -> list[Any]:
        data = self._unpacked(data)
        return data.split(self._separator)[:-1] if self._separator else list(data)

    def _unpacked(self, data: bytes) -> bytes:
        return data if self._level is None else gzip.decompress(data)

    def _count(self, data: bytes) -> int:
        return data.count(self._separator) if self._separator else len(data)


class Json(Separated):
    def __init__(self, settings: StorageSettings) -> None:
        super().__init__(".json", b"\n", settings.gzip_level)
        self._style = json_values.Style(numeric_decimals=settings.json_decimal_format == "NUMERIC")

    def _writer(self, schema: Schema | None) -> Callable[[Any], bytes]:
        return _json_writer(schema, self._style)

    def read(self, data: bytes) -> list[Any]:
        return _decode_lines(self._unpacked(data))

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[bytes, int]:
        if schema is None:
            with contextlib.suppress(TypeError, ValueError, RecursionError):
                chunk = _encode_lines(values)
                # What is not a number needs the converter's spelling. msgspec's is one of these.
                is_plain = not any(word in chunk for word in (b"null", b"NaN", b"Infinity"))
                if is_plain or _decode_lines(chunk) == values:
                    return chunk, len(chunk)
        return super().encode(schema, values)


_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines
_decode_lines = msgspec.json.Decoder().decode_lines
_json_writer = functools.lru_cache(CACHED_SCHEMAS)(json_values.writer)


class Bytes(Separated):
    def __init__(self, settings: StorageSettings) -> None:
        separator = settings.separator
        super().__init__(settings.format_bytearray_extension, separator, settings.gzip_level)

    def _writer(self, schema: Schema | None) -> Callable[[Any], bytes]:
        return _as_bytes

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[bytes, int]:
        try:
            chunk = self._separator.join([*values, b""])
        except TypeError:
            return super().encode(schema, values)
        return chunk, len(chunk)

    def weigh(self, value: Any) -> int:
        return self._count(_as_bytes(value) + self._separator) if type(value) is bytes else 1


def _as_bytes(value: Any) -> bytes:
    if type(value) is bytes:
        return value
    if value is None:
        return b""
    raise DataError(
        f"the ByteArrayFormat takes bytes, and not {type(value).__name__}. Use the converter "
        "org.apache.kafka.connect.converters.ByteArrayConverter"
    )


class Text(Separated):
    def __init__(self, settings: StorageSettings) -> None:
        super().__init__(".txt", b"\n", settings.gzip_level)

    def _writer(self, schema: Schema | None) -> Callable[[Any], bytes]:
        return lambda value: java_text(value, schema).encode()

    def weigh(self, value: Any) -> int:
        return 1 + java_text(value, None).count("\n")


class Keys(Format):
    """Any key may be null, so whether the file's schema allows that is known only at its end."""

    def __init__(self, format: Format) -> None:
        self._format, self.extension = format, format.extension

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[list[Any], int]:
        present = [value for value in values if value is not None]
        size = self._format.encode(schema, present)[1] if present else 0
        return values, size + _OBJECT_BYTES * len(values)

    def finish(self, schema: Schema | None, chunks: Sequence[list[Any]]) -> bytes:
        values = list(chain.from_iterable(chunks))
        schema = schema.replace(optional=True) if schema and None in values else schema
        return self._format.finish(schema, [self._format.encode(schema, values)[0]])

    def count(self, data: bytes) -> int:
        return self._format.count(data)

    def read(self, data: bytes) -> list[Any]:
        return self._format.read(data)


def format_for(name: str, settings: StorageSettings, column: str) -> Format:
    """`column` is the name of the one field in which Parquet holds what is not a struct."""
    if name == "AvroFormat":
        from kafkalite.connect._connectors.storage.avro import Avro

        return Avro(settings.avro_codec)
    if name == "ParquetFormat":
        from kafkalite.connect._connectors.storage.parquet import Parquet

        return Parquet(settings.parquet_codec, column)
    formats: dict[str, Callable[[StorageSettings], Format]] = {
        "JsonFormat": Json,
        "ByteArrayFormat": Bytes,
        "StringFormat": Text,
    }
    return formats[name](settings)
