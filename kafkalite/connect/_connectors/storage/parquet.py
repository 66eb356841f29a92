"""Parquet, through pyarrow."""

import functools
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kafkalite.connect import DataError, Schema
from kafkalite.connect._connectors.storage import plain
from kafkalite.connect._connectors.storage.formats import Format
from kafkalite.connect._data.mapping import Convert, mapper, or_null
from kafkalite.connect._data.plugins import CACHED_SCHEMAS

_TYPES = {
    "boolean": pa.bool_(),
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "bytes": pa.binary(),
    "Date": pa.date32(),
    "Time": pa.time32("ms"),
    "Timestamp": pa.timestamp("ms", "UTC"),
}
_USUAL_DIGITS, _MAX_DIGITS = 38, 76
_BUFFER_BYTES = 256  # what each of an array's buffers costs besides its contents


class Parquet(Format):
    def __init__(self, codec: str, column: str) -> None:
        self._codec = "none" if codec == "uncompressed" else codec
        self._column = column
        infix = {"none": "", "gzip": ".gz", "brotli": ".br"}.get(self._codec, f".{codec}")
        self.extension = f"{infix}.parquet"

    def encode(self, schema: Schema | None, values: list[Any]) -> tuple[Any, int]:
        if schema is None:
            return plain.keep(values)
        batch = self._batch(schema, values)
        buffers = sum(len(column.buffers()) for column in batch.columns)
        return batch, batch.get_total_buffer_size() + _BUFFER_BYTES * buffers

    def finish(self, schema: Schema | None, chunks: Sequence[Any]) -> bytes:
        if schema is None:
            chunks = [self._batch(*plain.with_schema(chunks))]
        out = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_batches(chunks), out, compression=self._codec)
        return bytes(out.getvalue().to_pybytes())

    def count(self, data: bytes) -> int:
        return int(pq.read_metadata(pa.BufferReader(data)).num_rows)

    def read(self, data: bytes) -> list[Any]:
        return list(pq.ParquetFile(pa.BufferReader(data)).read().to_pylist())

    def _batch(self, schema: Schema, values: list[Any]) -> Any:
        kind, prepare = _conversion(schema)
        try:
            array = pa.array(list(map(prepare, values)) if prepare else values, kind)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise DataError(f"Parquet cannot hold it: {error}") from None
        if pa.types.is_struct(kind):
            return pa.record_batch(array.flatten(), names=list(schema.by_name))
        return pa.record_batch([array], names=[self._column])


@functools.lru_cache(CACHED_SCHEMAS)
def _conversion(schema: Schema) -> tuple[Any, Convert | None]:
    return _type(schema), or_null(mapper(schema, _as_text))


def _type(schema: Schema) -> Any:
    if _is_text(schema):
        return pa.string()
    if schema.logical == "Decimal":
        digits = _digits(schema)
        return (pa.decimal128 if digits <= _USUAL_DIGITS else pa.decimal256)(digits, schema.scale)
    if schema.type == "struct":
        return pa.struct([(name, _type(part)) for name, part in schema.fields])
    if schema.keys and schema.values:
        return pa.map_(_type(schema.keys), _type(schema.values))
    return (
        pa.list_(_type(schema.values)) if schema.values else _TYPES[schema.logical or schema.type]
    )


def _digits(schema: Schema) -> int:
    return schema.precision or _USUAL_DIGITS


def _is_text(schema: Schema) -> bool:
    """Parquet has no struct without fields, and only some decimals."""
    if schema.logical == "Decimal":
        return not 0 <= schema.scale <= _digits(schema) <= _MAX_DIGITS
    return schema.type == "struct" and not schema.fields


def _as_text(schema: Schema, inner: Convert | None) -> Convert | None:
    return str if _is_text(schema) else inner
