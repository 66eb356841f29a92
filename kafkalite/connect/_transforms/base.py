"""What the transforms of a key or a value share."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar

from msgspec.structs import replace

from kafkalite.connect._data.mapping import expected, fill_defaults
from kafkalite.connect._data.plugins import CACHED_SCHEMAS, R, Transform
from kafkalite.connect._data.records import Record
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._settings import Settings, setting

Change = Callable[[Any, Any], Any]  # from an old value and its record to the new value
Plan = tuple[Schema | None, Change]  # with the new schema


class NullSettings(Settings):
    replace_null_with_default: bool = setting(
        default=False, doc="Put a field's default in place of its null."
    )


class PartTransform(Transform):
    """Transforms the value, as Java's `$Value`. Each subclass gets a `Key`, which is `$Key`.

    A subclass makes a plan for each schema. A null stays null, so a tombstone is still one.
    """

    Key: ClassVar[type["PartTransform"]]
    is_key: ClassVar[bool] = False
    takes_struct = True  # and not just any value

    def __init_subclass__(cls) -> None:
        if not cls.is_key:
            cls.Key = type(cls.__name__, (cls,), {"is_key": True, "__doc__": cls.__doc__})

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self._plan = lru_cache(CACHED_SCHEMAS)(self._checked_plan)

    @abstractmethod
    def plan(self, schema: Schema | None) -> Plan: ...

    def _checked_plan(self, schema: Schema | None) -> Plan:
        if not self.takes_struct:
            return self.plan(schema)
        if schema and schema.type != "struct":
            raise DataError(f"{type(self).__name__} needs a struct, and this is {schema.type}")
        result, change = self.plan(schema)
        return result, self.filling(schema, change)

    def filling(self, schema: Schema | None, change: Change) -> Change:
        fills = isinstance(self.settings, NullSettings) and self.settings.replace_null_with_default
        if fills and schema and (fill := fill_defaults(schema, None)):
            return lambda value, record: change(fill(value), record)
        return change

    def part_of(self, record: Record) -> tuple[Schema | None, Any]:
        if self.is_key:
            schema, value = record.key_schema, record.key
        else:
            schema, value = record.value_schema, record.value
        if self.takes_struct and not isinstance(value, dict) and value is not None:
            raise expected(f"a struct or a JSON object for {type(self).__name__}", value)
        return schema, value

    def with_part(self, record: R, schema: Schema | None, value: Any) -> R:
        if self.is_key:
            return replace(record, key_schema=schema, key=value)
        return replace(record, value_schema=schema, value=value)

    def apply(self, record: R) -> R | None:
        schema, value = self.part_of(record)
        if value is None:
            return record
        schema, change = self._plan(schema)
        return self.with_part(record, schema, change(value, record))


def with_fields(schema: Schema, fields: Any) -> Schema:
    """Another struct of the same name. The old default would not fit it."""
    return schema.replace(fields=Schema.struct(fields).fields, default=None)


def field_of(schema: Schema, name: str) -> Schema:
    if name not in schema.by_name:
        raise DataError(f"there is no field {name!r}. There are: {', '.join(schema.by_name)[:500]}")
    return schema.by_name[name]


def names(text: str) -> tuple[str, ...]:
    """Reads a list that may not be empty."""
    if not (found := tuple(name.strip() for name in text.split(",") if name.strip())):
        raise ValueError("Give at least one name.")
    return found
