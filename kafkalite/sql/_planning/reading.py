"""FROM: a source's records, with the pseudo-columns and headers that the query uses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from kafkalite.sql._catalogue.sources import PSEUDO_COLUMNS, Fields, Source, TimeColumn
from kafkalite.sql._expressions import Code, Program
from kafkalite.sql._formats import Schemas
from kafkalite.sql._planning.rows import Context, KeyPart, Row, Rows, Step, in_value
from kafkalite.sql._planning.serializers import (
    PACKED,
    RAW,
    AnySerializer,
    in_application,
    key_serializer,
    value_serializer,
)
from kafkalite.sql._syntax.expressions import Column
from kafkalite.sql._syntax.text import quote_name
from kafkalite.sql._types import BIGINT
from kafkalite.streams import App
from kafkalite.system.java.date_parsing import timestamp_parser

Headers = Sequence[tuple[str, bytes | None]]
_PSEUDO_SOURCES = {
    "ROWTIME": "timestamp",
    "ROWPARTITION": "record.partition",
    "ROWOFFSET": "record.offset",
}


class Wiring(NamedTuple):
    app: App
    schemas: Schemas | None


def read(source: Source, used: Sequence[Column], context: Context) -> Rows:
    """A table is read as the stream of its changes. Only steps that need its rows store them."""
    stored = {Column(name, source.name): type for name, type in source.stored_values}
    is_raw = bool(source.keys) and context.has_raw_keys
    columns = key_columns(source, context, is_raw) | in_value(stored)
    extra = {c: source.types[c.name] for c in used if c.source == source.name and c not in columns}
    extras = "".join(f"{_extra(source, column.name, context.program)}, " for column in extra)
    extend = extras and context.function(
        f"None if v is None else v + ({extras})", "k, v, timestamp, record"
    )
    no_key = context.fault("the row of a table has no key, so it is left out")
    has_key = source.kind == "TABLE" and context.function(f"k is not None or {no_key}")
    timestamp = source.time and time_reader(source.time, source.keys, source.stored_values)
    unread = {column.name for column in stored.keys() - used} - {source.time and source.time.name}
    # A registry's id is part of a key's bytes, so equal keys may be in different partitions.
    topic_key = None
    if source.keys and not source.key_format.infers:
        topic_key = RAW if is_raw else key_serializer(source, None)

    def read_key(schemas: Schemas | None) -> AnySerializer:
        plain = RAW if is_raw else key_serializer(source, schemas)
        return in_application(plain, source.key_format)

    def attach(wiring: Wiring) -> Any:
        stream = wiring.app.stream(
            source.topic,
            key=read_key(wiring.schemas),
            value=in_application(
                value_serializer(source, wiring.schemas, unread), source.value_format
            ),
            timestamp=timestamp,
        )
        if has_key:
            stream = stream.filter_nulls(has_key)
        if extend:
            stream = stream.transform_values(extend)
        return stream.serialized(key=topic_key or PACKED, value=PACKED)

    time = f", with the time in {quote_name(source.time.name)}" if source.time else ""
    return Rows(
        Step(f"Read the {source} from the topic {source.topic}{time}", attach),
        source.kind == "TABLE",
        tuple(KeyPart(type, (Column(name, source.name),)) for name, type in source.keys),
        columns | in_value(extra, len(stored)),
        len(stored) + len(extra),
        source.window,
        topic_key,
    )


def key_columns(source: Source, context: Context, is_raw: bool = False) -> dict[Column, Code]:
    in_key = partial(context.key_part, is_raw=is_raw)
    columns = {name: in_key(type, index) for index, (name, type) in enumerate(source.keys)}
    if source.window:
        start, size_ms = len(source.keys), source.window.size_ms
        columns["WINDOWSTART"] = in_key(BIGINT, start)
        columns["WINDOWEND"] = (
            in_key(BIGINT, start + 1)
            if size_ms is None
            else Code(BIGINT, f"(k and k[{start}] + {context.program.constant(size_ms)})")
        )
    return {Column(name, source.name): code for name, code in columns.items()}


def time_reader(time: TimeColumn, keys: Fields, values: Fields) -> Callable[[Row, Row], Any]:
    """A deletion has no value to take a time from. It gives None, and keeps the record's."""
    is_in_key = time.name in dict(keys)
    index = list(dict(keys if is_in_key else values)).index(time.name)
    parse = time.pattern and timestamp_parser(time.pattern, loose=True)

    def read_time(key: Row | None, value: Row | None) -> int | None:
        row = key if is_in_key else value
        if row is None and value is None:
            return None
        if row is None or row[index] is None:
            raise ValueError(f"the TIMESTAMP column {time.name} is NULL")
        milliseconds: int = parse(row[index]) if parse else row[index]
        if milliseconds < 0:
            raise ValueError(f"the TIMESTAMP column {time.name} is before 1970")
        return milliseconds

    return read_time


def _extra(source: Source, name: str, program: Program) -> str:
    if name in PSEUDO_COLUMNS:
        return _PSEUDO_SOURCES[name]
    if (header := source.headers[name]) is None:
        return f"{program.constant(_all_headers)}(record.headers)"
    return f"dict(record.headers).get({program.constant(header)})"


def _all_headers(headers: Headers) -> list[dict[str, Any]]:
    return [{"KEY": name, "VALUE": value} for name, value in headers]
