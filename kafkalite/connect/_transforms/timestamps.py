"""TimestampConverter, between text, numbers and Connect's dates and times."""

import datetime
from collections.abc import Iterable
from typing import Any, Literal

from kafkalite.connect._data.logical import EPOCH, from_stored, timestamp_from_ms, timestamp_to_ms
from kafkalite.connect._data.mapping import expected, of_fields, unchanged
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import setting
from kafkalite.connect._transforms.base import NullSettings, PartTransform, Plan, with_fields
from kafkalite.system.java.simple_dates import SimpleDateFormat

_SCHEMAS = {
    "string": Schema("string"),
    "unix": Schema("int64"),
    "Date": Schema.date(),
    "Time": Schema.time(),
    "Timestamp": Schema.timestamp(),
}
_NANOSECONDS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 1000, "nanoseconds": 1}
_MILLISECOND = _NANOSECONDS["milliseconds"]


class TimestampSettings(NullSettings):
    field: str = setting(default="", doc="The field with the time. Without it: the whole.")
    target_type: Literal["string", "unix", "Date", "Time", "Timestamp"] = setting(
        doc="What the time becomes."
    )
    format: SimpleDateFormat | None = setting(
        default=None, parse=SimpleDateFormat, doc="A SimpleDateFormat pattern, for text."
    )
    unix_precision: Literal["seconds", "milliseconds", "microseconds", "nanoseconds"] = setting(
        default="milliseconds", doc="The unit of a number."
    )

    def check(self) -> Iterable[Problem]:
        if self.target_type == "string" and not self.format:
            yield Problem("format", "This setting is required when target.type is string.")


def _rescale(count: int, unit: int, new_unit: int) -> int:
    """It rounds toward zero, as Java does."""
    return abs(count) * unit // new_unit * (-1 if count < 0 else 1)


class TimestampConverter(PartTransform):
    """Changes the form of a time. It works in UTC, and to the millisecond."""

    settings: TimestampSettings

    def __init__(self, settings: TimestampSettings) -> None:
        super().__init__(settings)
        self.takes_struct = bool(settings.field)

    def plan(self, schema: Schema | None) -> Plan:
        name = self.settings.field
        if schema and name and name not in schema.by_name:
            return schema, lambda value, record: value
        old = schema.by_name[name] if schema and name else schema
        new = old and _SCHEMAS[self.settings.target_type].replace(optional=old.optional)
        if old and old.type not in ("string", "int64") and old.logical not in ("Date", "Time"):
            raise DataError(f"a time is a string, an int64 or a date, and this is {old.type}")

        def convert(value: Any) -> Any:
            if old and old.logical and type(value) is int:
                value = from_stored(old)(value)
            return self._write(self._read(value))

        if not name:
            return new, lambda value, record: convert(value)
        change = of_fields([(name, convert, True)]) or unchanged
        result = schema and with_fields(schema, {**schema.by_name, name: new})
        return result, lambda value, record: change(value)

    def _read(self, value: Any) -> int:
        match value:
            case str():
                if not self.settings.format:
                    raise DataError("TimestampConverter needs the setting format to read text")
                try:
                    return self.settings.format.parse(value)
                except ValueError as error:
                    raise DataError(str(error)) from None
            case int() if type(value) is int:
                return _rescale(value, _NANOSECONDS[self.settings.unix_precision], _MILLISECOND)
            case datetime.datetime():
                return timestamp_to_ms(value)
            case datetime.date():
                return timestamp_to_ms(datetime.datetime.combine(value, datetime.time()))
            case datetime.time():
                return timestamp_to_ms(datetime.datetime.combine(EPOCH, value))
        raise expected("a time as text, a whole number or a date", value)

    def _write(self, ms: int) -> Any:
        target = self.settings.target_type
        if target == "unix":
            return _rescale(ms, _MILLISECOND, _NANOSECONDS[self.settings.unix_precision])
        moment = timestamp_from_ms(ms)
        if target == "string":
            assert self.settings.format
            return self.settings.format.format(moment)
        return moment.date() if target == "Date" else moment.time() if target == "Time" else moment
