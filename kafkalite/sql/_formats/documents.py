"""Keys and values as a test case writes them, which is in JSON whatever the topic's format."""

import contextlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from kafkalite.registry import Reference, Registry, Schema
from kafkalite.sql._formats import json, kafka, registered, row_codec
from kafkalite.sql._formats.format import Format
from kafkalite.sql._types import (
    BIGINT,
    DOUBLE,
    INTEGER,
    STRING,
    ArrayType,
    Columns,
    MapType,
    SqlType,
    StructType,
)
from kafkalite.sql._values.documents import as_string, encode_json, from_document, parse_json


def declare_schema(
    registry: Registry,
    topic: str,
    format: Format,
    schema: Any,
    schema_id: int | None = None,
    references: Sequence[Reference] = (),
) -> None:
    """Register a schema that a case gives. A query may then register any other in its place."""
    type: Any = registered.SCHEMA_TYPES.get(format.name, "JSON")
    text = schema if type == "PROTOBUF" else encode_json(schema).decode()
    subject = registered.subject_of(format, topic)
    registry.set_level("NONE", subject)
    made = Schema(text, type, tuple(references))
    if schema_id is None:
        registry.register(subject, made)
    else:
        registry.set_mode("IMPORT", subject)
        body = {"schema": text, "schemaType": type, "id": schema_id}
        registry._call("POST", "/subjects/{subject}/versions", body, subject=subject)
        registry.set_mode("READWRITE", subject)


def write_document(
    format: Format, columns: Columns, topic: str, registry: Registry, document: Any
) -> bytes | None:
    if document is None:
        return None
    if format.name == "JSON":
        return encode_json(document)
    if format.name == "KAFKA":
        return _write_kafka(columns, document)
    version = format.infers and registered.latest(registry, registered.subject_of(format, topic))
    if format.name == "JSON_SR":
        return (version.id if version else 0).to_bytes(json.PREFIX_BYTES) + encode_json(document)
    if version:
        codec = registered.codec_by_id(format, format.schema_id or version.id, registry)
        shape = registered.shape_of(codec, registry)
        return codec.encode(shape.write(from_document(shape.type)(document)))
    if format.name in ("DELIMITED", "NONE") or not columns:
        return as_string(document).encode()
    value = from_document(format.whole(columns))(document)
    row = tuple(value.values()) if format.wraps(columns) else (value,)
    return row_codec(format, columns, topic, registry).encode(row)


def _write_kafka(columns: Columns, document: Any) -> bytes | None:
    """What the column cannot hold is written as what it is, so a case can have a bad record."""
    own = {int: [INTEGER, BIGINT], Decimal: [DOUBLE], float: [DOUBLE]}.get(type(document), [])
    for each in (*(type for _, type in columns), *own):
        with contextlib.suppress(ValueError):
            return kafka.codec(each).encode((from_document(each)(document),))
    return as_string(document).encode()


def read_document(
    format: Format, columns: Columns, topic: str, registry: Registry, data: bytes | None
) -> Any:
    """A DOUBLE is a float, and any other number with a fraction is a Decimal."""
    if data is None:
        return None
    if format.name in ("DELIMITED", "NONE") or (format.name == "KAFKA" and not columns):
        return data.decode(errors="replace")
    type = format.whole(columns) if columns else STRING
    if format.name in ("JSON", "JSON_SR"):
        text = data[json.PREFIX_BYTES :] if format.infers else data
        return _with_floats(type, parse_json(text))
    if format.infers:
        codec = registry.codec_of(data)
        shape = registered.shape_of(codec, registry)
        type, value = shape.type, registered.value_reader(codec, shape)(data)
    else:
        row = row_codec(format, columns, topic, registry).decode(data) or ()
        value = dict(zip(dict(columns), row, strict=True)) if format.wraps(columns) else row[0]
    return _with_floats(type, parse_json(encode_json(json.to_json(type)(value))))


def _with_floats(type: SqlType | None, document: Any) -> Any:
    match type, document:
        case ArrayType(), list():
            return [_with_floats(type.item, item) for item in document]
        case MapType(), dict():
            return {key: _with_floats(type.value, item) for key, item in document.items()}
        case StructType(), dict():
            types = dict(type.fields)
            return {key: _with_floats(types.get(key), item) for key, item in document.items()}
    return float(document) if type == DOUBLE and isinstance(document, Decimal) else document
