"""Avro's container file: a header with the schema, then blocks of the registry's encoding."""

import bz2
import functools
import hashlib
import lzma
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cramjam
from zlib_ng import zlib_ng

from kafkalite import registry
from kafkalite.connect import DataError, Schema
from kafkalite.connect._connectors.storage import plain
from kafkalite.connect._connectors.storage.formats import Format
from kafkalite.connect._converters.avro_schemas import AvroStyle, avro_name, to_avro
from kafkalite.connect._converters.json_values import write_plain
from kafkalite.connect._data.plugins import CACHED_SCHEMAS
from kafkalite.protocol.varint import encode_signed, read_signed

_MAGIC = b"Obj\x01"
_NOTES = '{"type": "map", "values": "bytes"}'  # the header's schema
_SYNC_BYTES = 16
_BLOCK_BYTES = 64_000  # Readers hold one block at a time, and split a file between blocks.
_ROWS_AT_ONCE = 256
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib_ng.compress(data, wbits=-15),
    "snappy": lambda data: (
        bytes(cramjam.snappy.compress_raw(data)) + zlib_ng.crc32(data).to_bytes(4)
    ),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstandard": lambda data: bytes(cramjam.zstd.compress(data, level=3)),
}
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib_ng.decompress(data, wbits=-15),
    "snappy": lambda data: bytes(cramjam.snappy.decompress_raw(data[:-4])),
    "bzip2": bz2.decompress,
    "xz": lzma.decompress,
    "zstandard": lambda data: bytes(cramjam.zstd.decompress(data)),
}

Rows = tuple[int, bytes]  # how many, and their encoding


class _Encoding(NamedTuple):
    text: bytes
    rows: Callable[[list[Any]], list[Rows]]


class Avro(Format):
    extension = ".avro"

    def __init__(self, codec: str) -> None:
        self._codec = codec

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[Any, int]:
        if schema is None:
            return plain.keep(values)
        chunk = _encoding(schema).rows(values)
        return chunk, sum(len(data) + 128 for _, data in chunk)

    def finish(self, schema: Schema | None, chunks: Sequence[Any]) -> bytes:
        if schema is None:
            schema, values = plain.with_schema(chunks, avro_name)
            chunks = [_encoding(schema).rows(values)]
        text, compress = _encoding(schema).text, _COMPRESSORS[self._codec]
        blocks = [encode_signed(count) + _sized(compress(data)) for count, data in _blocks(chunks)]
        # No record can be made to contain a digest of itself.
        marker = hashlib.sha256(b"".join(blocks)).digest()[:_SYNC_BYTES]
        notes = (b"avro.schema", text, b"avro.codec", self._codec.encode())
        header = _MAGIC + encode_signed(len(notes) // 2) + b"".join(map(_sized, notes)) + b"\0"
        return marker.join([header, *blocks, b""])

    def count(self, data: bytes) -> int:
        # The marker ends the header and each block, and a block begins with its count.
        blocks = data.split(data[-_SYNC_BYTES:])[1:-1]
        return sum(read_signed(block, 0, 64)[0] for block in blocks)

    def read(self, data: bytes) -> list[Any]:
        header, *blocks, _ = data.split(data[-_SYNC_BYTES:])
        notes = _decoder(_NOTES)(header.removeprefix(_MAGIC))
        decode = _decoder(f'{{"type": "array", "items": {notes["avro.schema"].decode()}}}')
        decompress = _DECOMPRESSORS[notes.get("avro.codec", b"null").decode()]
        values: list[Any] = []
        for block in blocks:
            count, at = read_signed(block, 0, 64)
            _, at = read_signed(block, at, 64)
            values += decode(encode_signed(count) + decompress(block[at:]) + b"\0") if count else []
        return values


@functools.lru_cache(CACHED_SCHEMAS)
def _decoder(collection: str) -> Callable[[bytes], Any]:
    """For the schema of an array or a map."""
    codecs = registry.MemoryRegistry()
    codec = codecs.codec(codecs.register("file", registry.Schema(collection)))
    prefix = codec.encode({} if collection == _NOTES else [])[: registry.PREFIX_BYTES]
    return lambda data: codec.decode(prefix + data)


def _sized(data: bytes) -> bytes:
    return encode_signed(len(data)) + data


def _blocks(chunks: Sequence[list[Rows]]) -> Iterator[Rows]:
    total, block = 0, bytearray()
    for chunk in chunks:
        for count, data in chunk:
            total += count
            block += data
            if len(block) >= _BLOCK_BYTES:
                yield total, bytes(block)
                total, block = 0, bytearray()
    if total:
        yield total, bytes(block)


@functools.lru_cache(CACHED_SCHEMAS)
def _encoding(schema: Schema) -> _Encoding:
    document, prepare = to_avro(schema, AvroStyle(scrubs_names=True))
    # An array of the values is their count, their encodings in a row, and a zero.
    array = write_plain({"type": "array", "items": document}).decode()
    codecs = registry.MemoryRegistry()
    try:
        encode = codecs.codec(codecs.register("file", registry.Schema(array))).encode
    except registry.RegistryError as error:
        raise DataError(f"Avro cannot describe its schema: {error}") from None

    def some(values: list[Any]) -> Rows:
        data = encode([None if value is None else prepare(value) for value in values])
        return len(values), data[registry.PREFIX_BYTES + len(encode_signed(len(values))) : -1]

    def rows(values: list[Any]) -> list[Rows]:
        starts = range(0, len(values), _ROWS_AT_ONCE)
        return [some(values[at : at + _ROWS_AT_ONCE]) for at in starts]

    return _Encoding(write_plain(document), rows)
