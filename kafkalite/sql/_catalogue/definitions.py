"""Turns CREATE and ALTER statements into sources."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kafkalite.sql._catalogue.checks import check_key_type, check_names, check_source, check_time
from kafkalite.sql._catalogue.facts import Lookups, TopicShape
from kafkalite.sql._catalogue.properties import Properties, placed, topic_name
from kafkalite.sql._catalogue.sources import HEADERS_TYPE, Fields, KeyWindow, Source
from kafkalite.sql._errors import SqlError
from kafkalite.sql._formats import Format
from kafkalite.sql._settings import (
    KEY_FORMAT,
    TOPIC_PREFIX,
    VALUE_FORMAT,
    WRAP_SINGLE_VALUES,
    Settings,
)
from kafkalite.sql._syntax.statements import Alter, ColumnDefinition, CreateAs, CreateSource, Window
from kafkalite.sql._syntax.text import quote_name
from kafkalite.sql._types import BYTES, SqlType, resolve_type

_SHAPE = ("PARTITIONS", "REPLICAS", "RETENTION_MS")
_FOREVER = -1


class NewTopic(NamedTuple):
    name: str
    partitions: int
    replicas: int | None
    """None for the cluster's default."""
    configs: dict[str, str]


class Result(NamedTuple):
    """What a query gives, and the source in its FROM, from which a sink takes its formats."""

    keys: Fields
    values: Fields
    window: KeyWindow | None
    origin: Source


def declared_source(
    statement: CreateSource,
    properties: Properties,
    types: Mapping[str, SqlType],
    settings: Settings,
    lookups: Lookups,
) -> Source:
    """For `CREATE STREAM name (columns) WITH (...)`."""
    topic = properties.get("KAFKA_TOPIC")
    if topic is None:
        raise SqlError("Name the topic, as in WITH (KAFKA_TOPIC='orders').")
    keys, values, headers = _columns(statement, types)
    key_format = properties.format("KEY", settings[KEY_FORMAT])
    value_format = properties.format("VALUE", settings[VALUE_FORMAT])
    has_values = len(values) > len(headers)
    for part, format, declared in ("KEY", key_format, keys), ("VALUE", value_format, has_values):
        if declared and format.schema_id is not None:
            message = f"{part}_SCHEMA_ID supplies the {part.lower()}'s columns, so list none."
            raise SqlError(message, properties.at(f"{part}_SCHEMA_ID"))

    if not keys and key_format.infers:
        try:
            key_format, keys = lookups.columns(key_format, topic)
        except SqlError:
            # A stream whose columns are listed, with no KEY among them, needs no key.
            if statement.kind == "TABLE" or not has_values or key_format.schema_id is not None:
                raise
    if not has_values and value_format.infers:
        value_format, inferred = lookups.columns(value_format, topic)
        values += inferred
    if not keys and not values:
        raise SqlError(f"List the columns: the format {value_format.name} has no schema to ask.")
    check_names((name, None) for name, _ in (*keys, *values))

    source = Source(
        statement.name.text,
        statement.kind,
        topic,
        keys,
        values,
        key_format,
        value_format,
        headers,
        properties.window(),
        read_only=statement.read_only,
        statement=statement.text,
    )
    return _finished(source, properties, settings)


def derived_source(
    statement: CreateAs,
    properties: Properties,
    result: Result,
    settings: Settings,
    lookups: Lookups,
) -> Source:
    """For `CREATE STREAM name AS SELECT ...`."""
    topic = properties.get("KAFKA_TOPIC", settings[TOPIC_PREFIX] + statement.name.text)
    try:
        topic_name(topic)
    except ValueError as error:
        message = f"A topic's name {error}, unlike {topic!r}. Give one with KAFKA_TOPIC."
        raise SqlError(message, statement.name.at) from None
    origin = result.origin
    usual_key_format = origin.key_format.name
    if not result.keys and statement.query.partition_by:
        usual_key_format = "NONE"
    elif result.keys and usual_key_format == "NONE":
        usual_key_format = settings[KEY_FORMAT]
    key_format = properties.format("KEY", usual_key_format, origin.key_format)
    value_format = properties.format("VALUE", origin.value_format.name, origin.value_format)
    source = Source(
        statement.name.text,
        statement.kind,
        topic,
        result.keys,
        result.values,
        _fitted(key_format, result.keys, topic, lookups),
        _fitted(value_format, result.values, topic, lookups),
        window=result.window,
        derived=True,
        statement=statement.text,
    )
    return _finished(source, properties, settings)


def altered_source(statement: Alter, source: Source, types: Mapping[str, SqlType]) -> Source:
    if source.read_only:
        raise SqlError(f"The {source} is read-only.", statement.name.at)
    if source.derived:
        message = f"A query fills the {source}. Change it with CREATE OR REPLACE."
        raise SqlError(message, statement.name.at)
    present = [(name, None) for name, _ in (*source.keys, *source.values)]
    check_names([*present, *((column.name, column.at) for column in statement.added)])
    added = tuple((column.name, resolve_type(column.type, types)) for column in statement.added)
    altered = dataclasses.replace(source, values=source.values + added)
    check_source(altered)
    return altered


def topic_for(
    source: Source,
    properties: Properties,
    usual: TopicShape | None,
    lookups: Lookups,
    window: Window | None = None,
) -> NewTopic | None:
    """The topic to create, unless it is there. `usual` stands in for what WITH leaves out."""
    partitions, replicas = properties.get("PARTITIONS"), properties.get("REPLICAS")
    retention_ms = properties.get("RETENTION_MS", usual and usual.retention_ms)
    if window and window.retention_ms and retention_ms != _FOREVER:
        retention_ms = max(retention_ms or 0, window.retention_ms)
    if found := lookups.topic(source.topic):
        wanted = partitions, replicas, retention_ms
        for name, ours, actual in zip(_SHAPE, wanted, found, strict=True):
            if properties.get(name) is not None and actual is not None and ours != actual:
                message = f"The topic {source.topic} exists, and has {name}={actual}."
                raise SqlError(message, properties.at(name))
        return None
    if usual:
        partitions, replicas = partitions or usual.partitions, replicas or usual.replicas
    if partitions is None:
        raise SqlError(
            f"There is no topic {source.topic}.{lookups.nearest_topic(source.topic)} "
            "To create it, add PARTITIONS=1 to the WITH clause.",
            properties.at("KAFKA_TOPIC"),
        )
    configs = {}
    if source.kind == "TABLE":
        configs["cleanup.policy"] = "compact,delete" if source.window else "compact"
    if retention_ms is not None and configs.get("cleanup.policy") != "compact":
        configs["retention.ms"] = str(retention_ms)
    return NewTopic(source.topic, partitions, replicas, configs)


def _columns(
    statement: CreateSource, types: Mapping[str, SqlType]
) -> tuple[Fields, Fields, dict[str, str | None]]:
    check_names((column.name, column.at) for column in statement.columns)
    key_role = "KEY" if statement.kind == "STREAM" else "PRIMARY KEY"
    keys, values = [], []
    headers: dict[str, str | None] = {}
    for column in statement.columns:
        type = resolve_type(column.type, types)
        if column.role.endswith("KEY"):
            if column.role != key_role:
                message = f"In a {statement.kind.lower()}, write {key_role} for {column.role}."
                raise SqlError(message, column.at)
            check_key_type(type, column.at)
            keys.append((column.name, type))
            continue
        if column.role != "VALUE":
            _check_header(column, type, list(headers.values()))
            headers[column.name] = column.header
        values.append((column.name, type))
    return tuple(keys), tuple(values), headers


def _check_header(column: ColumnDefinition, type: SqlType, earlier: Sequence[str | None]) -> None:
    wanted = HEADERS_TYPE if column.header is None else BYTES
    if type != wanted:
        raise SqlError(f"A {column.role} column must be {wanted}.", column.at)
    if earlier and (column.header is None or None in earlier or column.header in earlier):
        raise SqlError("Another column already holds this header.", column.at)


def _fitted(format: Format, columns: Fields, topic: str, lookups: Lookups) -> Format:
    """With a schema's id, a query's columns must be that schema's first ones."""
    if format.schema_id is None:
        return format
    found, expected = lookups.columns(format, topic)
    if format.is_key and len(columns) == len(expected) == 1:
        expected = ((columns[0][0], expected[0][1]),)  # The name of a lone key is not written.
    if columns != (expected if format.is_key else expected[: len(columns)]):
        theirs, ours = (
            ", ".join(f"{quote_name(name)} {type}" for name, type in each)
            for each in (expected, columns)
        )
        raise SqlError(f"Schema {format.schema_id} has ({theirs}), but the query gives ({ours}).")
    return found


def _finished(source: Source, properties: Properties, settings: Settings) -> Source:
    format = source.value_format
    if len(source.stored_values) == 1 and format.wrap is None and format.can_choose_wrapping:
        format = dataclasses.replace(format, wrap=settings[WRAP_SINGLE_VALUES])
    source = dataclasses.replace(source, value_format=format, time=properties.time())
    check_source(source)
    with placed(properties.at("TIMESTAMP")):
        check_time(source)
    if properties.get("RETENTION_MS") is not None and source.kind == "TABLE" and not source.window:
        message = "A table's topic is compacted, so only a windowed one takes RETENTION_MS."
        raise SqlError(message, properties.at("RETENTION_MS"))
    return source
