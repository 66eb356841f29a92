"""The transforms that add, drop, rename, hide and move fields."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from operator import attrgetter
from typing import Any, Literal

from kafkalite.connect._data.logical import EPOCH, timestamp_from_ms
from kafkalite.connect._data.mapping import expected, in_field
from kafkalite.connect._data.plugins import R
from kafkalite.connect._data.records import Record, SinkRecord
from kafkalite.connect._data.schema import INTEGER_BITS, DataError, Schema
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.connect._transforms.base import (
    NullSettings,
    PartTransform,
    Plan,
    field_of,
    names,
    with_fields,
)
from kafkalite.system.java.numbers import parse_decimal

# A name in backticks may hold dots, and a backtick that a dot follows is escaped.
_STEP = re.compile(r"(?:`(.*?)(?<!\\)`|(?!`)([^.]*))(\.|\Z)", re.DOTALL)


def _path(text: str) -> list[str]:
    steps, at = [], 0
    while match := _STEP.match(text, at):
        steps.append(match[2] if match[1] is None else match[1].replace("\\`.", "`."))
        if not match[3]:
            return steps
        at = match.end()
    raise ValueError(f"The backtick at position {at} is never closed.")


class ExtractSettings(NullSettings):
    field: str = setting(doc="The field that takes the place of the whole.")
    field_syntax_version: Literal["V1", "V2"] = setting(
        default="V1", doc="With V2, a.b is the field b inside a."
    )

    @property
    def path(self) -> list[str]:
        return _path(self.field) if self.field_syntax_version == "V2" else [self.field]

    def check(self) -> Iterable[Problem]:
        try:
            self.path  # noqa: B018
        except ValueError as error:
            yield Problem("field", str(error))


class ExtractField(PartTransform):
    """Keeps only the value of one field."""

    settings: ExtractSettings

    def plan(self, schema: Schema | None) -> Plan:
        steps = []
        for name in self.settings.path:
            schema = schema and field_of(schema, name)
            fills = schema and self.settings.replace_null_with_default
            steps.append((name, schema.default if schema and fills else None))

        def extract(value: Any, record: Record) -> Any:
            for name, default in steps:
                if not isinstance(value, dict):
                    raise expected(f"an object with the field {name!r}", value)
                if (value := value.get(name)) is None and (value := default) is None:
                    break
            return value

        return schema, extract


class HoistSettings(Settings):
    field: str = setting(doc="The name of the one field.")


class HoistField(PartTransform):
    """Makes the whole the one field of a new struct."""

    settings: HoistSettings
    takes_struct = False

    def plan(self, schema: Schema | None) -> Plan:
        name = self.settings.field
        return schema and Schema.struct({name: schema}), lambda value, record: {name: value}


class FlattenSettings(NullSettings):
    delimiter: str = setting(default=".", doc="What joins the names of nested fields.")


class Flatten(PartTransform):
    """Puts the fields of nested structs at the top."""

    settings: FlattenSettings

    def plan(self, schema: Schema | None) -> Plan:
        if schema is None:
            return None, lambda value, record: _unique(list(self._plain_leaves(value, "")))
        leaves = list(self._leaves(schema, (), schema.optional, schema.default))
        paths = [(self.settings.delimiter.join(path), path) for path, _ in leaves]
        flat = with_fields(schema, [(self.settings.delimiter.join(p), s) for p, s in leaves])
        defaults = {n: s.default for n, s in flat.fields if self.settings.replace_null_with_default}

        def flatten(value: Any, record: Record) -> dict[str, Any]:
            result = {}
            for name, path in paths:
                item = value
                for step in path:
                    if (item := item.get(step)) is None:
                        item = defaults.get(name)
                        break
                result[name] = item
            return result

        return flat, flatten

    def _leaves(
        self, struct: Schema, path: tuple[str, ...], optional: bool, default: Any
    ) -> Iterator[tuple[tuple[str, ...], Schema]]:
        """A field inside an optional struct is optional, and may take a default from it."""
        for name, part in struct.fields:
            own = part.default if part.default is not None else (default or {}).get(name)
            if part.type == "struct":
                yield from self._leaves(part, (*path, name), optional or part.optional, own)
            else:
                yield (*path, name), part.replace(optional=optional or part.optional, default=own)

    def _plain_leaves(self, value: dict[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, item in value.items():
            if isinstance(item, dict):
                yield from self._plain_leaves(item, f"{prefix}{name}{self.settings.delimiter}")
            else:
                yield f"{prefix}{name}", item


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """One field must not silently take another's place."""
    if len(result := dict(pairs)) < len(pairs):
        name = next(name for name, _ in pairs if result.pop(name, pairs) is pairs)
        raise DataError(f"there would be two fields called {name!r}")
    return result


class InsertSettings(NullSettings):
    topic_field: str | None = setting(default=None, doc="A field for the topic. NAME! is required.")
    partition_field: str | None = setting(default=None, doc="A field for the partition.")
    offset_field: str | None = setting(default=None, doc="A field for the offset, in a sink.")
    timestamp_field: str | None = setting(default=None, doc="A field for the timestamp.")
    static_field: str | None = setting(default=None, doc="A field for static.value.")
    static_value: str | None = setting(default=None, doc="The text of static.field.")

    def check(self) -> Iterable[Problem]:
        of_record = self.topic_field, self.partition_field, self.offset_field, self.timestamp_field
        if not (self.static_field or any(of_record)):
            others = "topic.field, partition.field, offset.field or timestamp.field"
            yield Problem("static.field", f"Name a field to insert: here, or in {others}.")
        elif self.static_field and self.static_value is None:
            yield Problem("static.value", "This setting is required with static.field.")


def _offset(record: Record) -> int:
    if not isinstance(record, SinkRecord):
        raise DataError("offset.field is for sinks: a source's record has no offset yet")
    return record.offset


def _moment(record: Record) -> datetime.datetime | None:
    return None if record.timestamp is None else timestamp_from_ms(record.timestamp)


class InsertField(PartTransform):
    """Adds fields with the record's topic, partition, offset or timestamp, or with fixed text."""

    settings: InsertSettings

    def plan(self, schema: Schema | None) -> Plan:
        given = self.settings
        sources: list[tuple[str | None, Schema, Callable[[Record], Any]]] = [
            (given.topic_field, Schema("string"), attrgetter("topic")),
            (given.partition_field, Schema("int32"), attrgetter("partition")),
            (given.offset_field, Schema("int64"), _offset),
            (given.timestamp_field, Schema.timestamp(), _moment if schema else _milliseconds),
            (given.static_field, Schema("string"), lambda record: given.static_value),
        ]
        added = [
            (spec[:-1] if spec[-1] in "!?" else spec, part.replace(optional=spec[-1] != "!"), get)
            for spec, part, get in sources
            if spec
        ]

        def insert(value: dict[str, Any], record: Record) -> dict[str, Any]:
            value = value.copy()
            for name, _, get in added:
                if (item := get(record)) is not None or schema:
                    value[name] = item
            return value

        return schema and with_fields(schema, [*schema.fields, *(a[:2] for a in added)]), insert


_milliseconds = attrgetter("timestamp")


class MaskSettings(NullSettings):
    fields: tuple[str, ...] = setting(parse=names, doc="The fields to hide.")
    replacement: str | None = setting(
        default=None, doc="What takes the place of text or a number. Without it: zero or nothing."
    )


_ZEROS = {datetime.datetime: EPOCH, datetime.date: EPOCH.date(), datetime.time: EPOCH.time()}


class MaskField(PartTransform):
    """Hides the values of some fields."""

    settings: MaskSettings

    def plan(self, schema: Schema | None) -> Plan:
        parts = [(name, schema and schema.by_name.get(name)) for name in self.settings.fields]

        def mask(value: dict[str, Any], record: Record) -> dict[str, Any]:
            value = value.copy()
            for name, part in parts:
                if (item := value.get(name)) is not None:
                    try:
                        value[name] = self._masked(type(item), part)
                    except (DataError, ValueError) as error:
                        raise in_field(name, error) from None
            return value

        return schema, mask

    def _masked(self, kind: type, schema: Schema | None) -> Any:
        text = self.settings.replacement
        if schema and schema.type == "struct":
            raise DataError("a struct cannot be masked. Drop it with ReplaceField")
        if text is None:
            return _ZEROS[kind] if kind in _ZEROS else kind()
        if kind is str:
            return text
        if kind not in (int, float, Decimal):
            raise DataError(f"a replacement is for text and numbers, and this is {kind.__name__}")
        number = parse_decimal(text)
        limit = 2 ** (INTEGER_BITS.get(schema.type, 64) - 1) if schema else 2**63
        if kind is int and not -limit - 1 < number < limit:
            raise DataError(f"the replacement {text} is out of range")
        return kind(number)


def _renames(text: str) -> dict[str, str]:
    pairs = [[name.strip() for name in pair.split(":")] for pair in names(text)]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise ValueError(f"{text!r} is not allowed. Use pairs such as old:new,foo:bar.")
    return dict(map(tuple, pairs))  # type: ignore[arg-type]


class ReplaceSettings(NullSettings):
    include: tuple[str, ...] = setting(default=(), aliases=["whitelist"], doc="Keep only these.")
    exclude: tuple[str, ...] = setting(default=(), aliases=["blacklist"], doc="Drop these.")
    renames: dict[str, str] | None = setting(default=None, parse=_renames, doc="Pairs of old:new.")


class ReplaceField(PartTransform):
    """Drops and renames fields."""

    settings: ReplaceSettings

    def plan(self, schema: Schema | None) -> Plan:
        include, exclude = set(self.settings.include), set(self.settings.exclude)
        renames = self.settings.renames or {}

        def kept(pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
            return [
                (renames.get(name, name), item)
                for name, item in pairs
                if name not in exclude and (not include or name in include)
            ]

        if schema is None:
            return None, lambda value, record: _unique(kept(value.items()))
        sources = kept((name, name) for name in schema.by_name)
        result = with_fields(schema, kept(schema.fields))
        return result, lambda value, record: {new: value.get(old) for new, old in sources}


class MetadataSettings(NullSettings):
    schema_name: str | None = setting(default=None, doc="The schema's new name.")
    schema_version: int | None = setting(
        default=None, at_least=-(2**31), at_most=2**31 - 1, doc="The schema's new version."
    )

    def check(self) -> Iterable[Problem]:
        if self.schema_name is None and self.schema_version is None:
            yield Problem("schema.name", "Give this, or schema.version, or both.")


class SetSchemaMetadata(PartTransform):
    """Sets the name and the version of the schema."""

    settings: MetadataSettings
    takes_struct = False

    def plan(self, schema: Schema | None) -> Plan:
        if schema is None:
            raise DataError("SetSchemaMetadata needs a schema, and this record has none")
        name, version = self.settings.schema_name, self.settings.schema_version
        named = schema.replace(
            name=name or schema.name, version=schema.version if version is None else version
        )
        if named.logical != schema.logical:
            raise DataError("another name would change what this schema's values mean")
        return named, self.filling(schema, lambda value, record: value)


class KeySettings(NullSettings):
    fields: tuple[str, ...] = setting(parse=names, doc="The value's fields that make the key.")


class ValueToKey(PartTransform):
    """Makes the key out of some of the value's fields."""

    settings: KeySettings

    def plan(self, schema: Schema | None) -> Plan:
        fields = self.settings.fields
        key_schema = schema and Schema.struct((name, field_of(schema, name)) for name in fields)
        return key_schema, lambda value, record: {name: value.get(name) for name in fields}

    def apply(self, record: R) -> R | None:
        if record.value is None:
            # Its old key would delete another row, or none.
            raise DataError("a tombstone has no fields for ValueToKey. Skip it with a predicate")
        return super().apply(record)

    def with_part(self, record: R, schema: Schema | None, value: Any) -> R:
        return record.replace(key_schema=schema, key=value)
