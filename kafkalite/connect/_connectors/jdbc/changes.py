"""From records to changes of rows, by `pk.mode`. Nothing here knows the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from kafkalite.connect import DataError, Schema, SinkRecord
from kafkalite.connect._connectors.jdbc.databases.base import Column
from kafkalite.connect._connectors.jdbc.fields import Placeholder, column_for
from kafkalite.connect._connectors.jdbc.settings import SinkSettings

_KAFKA_FIELDS = ("__connect_topic", "__connect_partition", "__connect_offset")

_column_for = lru_cache(maxsize=4096)(column_for)


class Values(NamedTuple):
    """One field of several records. `column` is what its schema says, if it has one."""

    column: Column | None
    values: Sequence[Any]


@dataclass(frozen=True)
class Change:
    """Neighbouring records that one statement can write. `fields` begin with the key's."""

    topic: str
    key: Sequence[str]
    fields: dict[str, Values]
    is_delete: bool = False
    unavailable: Sequence[str] = ()  # fields that held the placeholder, and are left out


def changes_of(records: Sequence[SinkRecord], settings: SinkSettings) -> Iterator[Change]:
    """In the records' order. Raises `DataError`."""
    placeholder = Placeholder(settings.unavailable_value_placeholder)
    for _, alike in groupby(records, _shape):
        run = list(alike)
        change = _change(run, settings)
        suspects = [
            name
            for name, field in change.fields.items()
            if name not in change.key and placeholder.is_among(field.values)
        ]
        yield from _without_placeholders(change, suspects, placeholder) if suspects else [change]


def _shape(record: SinkRecord) -> tuple[Any, ...]:
    key, value = record.key, record.value
    key_schema, schema = record.key_schema, record.value_schema
    return (
        record.topic,
        key_schema,
        schema,
        # With no struct to list its fields, each record has its own.
        key.keys() if type(key) is dict and not (key_schema and key_schema.fields) else type(key),
        value.keys() if type(value) is dict and not (schema and schema.fields) else type(value),
    )


def _change(run: Sequence[SinkRecord], settings: SinkSettings) -> Change:
    first = run[0]
    if first.value is None:
        if not settings.delete_enabled:
            raise DataError(
                "the value is null. To delete its row, set delete.enabled=true and "
                "pk.mode=record_key"
            )
        key = _key(run, {}, settings)
        return Change(first.topic, list(key), key, is_delete=True)
    if type(first.value) is not dict:
        raise DataError(
            f"the value is a {type(first.value).__name__}, and a row needs named fields. "
            "If it is JSON, set value.converter to JsonConverter"
        )
    fields = _fields([record.value for record in run], first.value_schema, settings)
    key = _key(run, fields, settings)
    wanted = settings.fields_whitelist or fields
    rest = {name: one for name, one in fields.items() if name in wanted and name not in key}
    if not (key or rest):
        raise DataError("the value has no field to write")
    return Change(first.topic, list(key), key | rest)


def _fields(
    structs: Sequence[dict[Any, Any]], schema: Schema | None, settings: SinkSettings
) -> dict[str, Values]:
    if not (schema and schema.type == "struct"):
        if not all(type(name) is str for name in structs[0]):
            raise DataError("a row's fields need strings as their names")
        return {name: Values(None, [one.get(name) for one in structs]) for name in structs[0]}
    fields = {}
    for name, member in schema.fields:
        values = [one.get(name) for one in structs]
        if settings.replace_null_with_default and member.default is not None:
            values = [member.default if one is None else one for one in values]
        fields[name] = Values(_column_for(name, member), values)
    return fields


def _key(
    run: Sequence[SinkRecord], fields: dict[str, Values], settings: SinkSettings
) -> dict[str, Values]:
    first, names = run[0], settings.pk_fields
    if settings.pk_mode == "none":
        return {}
    if settings.pk_mode == "kafka":
        topic, partition, offset = names or _KAFKA_FIELDS
        return {
            topic: Values(Column(topic, "string"), [one.original_topic for one in run]),
            partition: Values(Column(partition, "int32"), [one.original_partition for one in run]),
            offset: Values(Column(offset, "int64"), [one.offset for one in run]),
        }
    if settings.pk_mode == "record_key":
        keys, schema = [record.key for record in run], first.key_schema
        if first.key is None:
            raise DataError("the key is null, and pk.mode is record_key")
        if type(first.key) is dict:
            fields = _fields(keys, schema, settings)
        elif len(names) == 1:
            fields = {names[0]: Values(_column_for(names[0], schema) if schema else None, keys)}
        else:
            raise DataError("the key has no fields, so pk.fields must name one column for it")
    for name in names or fields:
        if name not in fields or None in fields[name].values:
            raise DataError(f"the key's field {name} is missing or null")
    if not fields:
        raise DataError("the key has no fields")
    return {name: fields[name] for name in names or fields}


def _without_placeholders(
    change: Change, suspects: Sequence[str], placeholder: Placeholder
) -> Iterator[Change]:
    def unavailable(index: int) -> list[str]:
        return [n for n in suspects if placeholder.is_among([change.fields[n].values[index]])]

    for names, alike in groupby(range(len(change.fields[suspects[0]].values)), unavailable):
        indexes = list(alike)
        fields = {
            name: Values(field.column, field.values[indexes[0] : indexes[-1] + 1])
            for name, field in change.fields.items()
            if name not in names
        }
        yield Change(change.topic, change.key, fields, unavailable=names)
