"""What a record's field means to a table: the column that would hold it, and its plain value."""

import base64
import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from kafkalite.connect import DataError, Schema, infer_schema
from kafkalite.connect._connectors.jdbc.databases.base import Column, Kind, Misfit
from kafkalite.connect._data.logical import date_from_days, decimal_from_bytes

_EPOCH = datetime.datetime(1970, 1, 1)
# Debezium's numbers for PostgreSQL's infinite timestamps and dates are beyond these.
_ENDLESS_TIMESTAMP = 9_223_372_036_000_000_000
_ENDLESS_DATE = 2_140_000_000

_LOGICAL: Mapping[str | None, Kind] = {"Date": "date", "Time": "time", "Timestamp": "timestamp"}


def _microseconds(count: int, per_second: int) -> datetime.timedelta:
    whole, rest = divmod(count * 1_000_000, per_second)
    if rest:
        raise Misfit("it has nanoseconds, which no column holds")
    return datetime.timedelta(microseconds=whole)


def _timestamp(per_second: int) -> Callable[[int], Any]:
    def load(count: int) -> datetime.datetime | str:
        if abs(count) > _ENDLESS_TIMESTAMP:
            return "infinity" if count > 0 else "-infinity"
        return _EPOCH + _microseconds(count, per_second)

    return load


def _time(per_second: int) -> Callable[[int], Any]:
    def load(count: int) -> datetime.time | str:
        if not (since := _microseconds(count, per_second)).days:
            return (_EPOCH + since).time()
        if since == datetime.timedelta(days=1):
            return "24:00:00"
        raise Misfit("it is not a time of day")

    return load


def _date(days: int) -> datetime.date | str:
    if abs(days) > _ENDLESS_DATE:
        return "infinity" if days > 0 else "-infinity"
    return date_from_days(days)


_DEBEZIUM: Mapping[str | None, tuple[Kind, Callable[[Any], Any] | None]] = {
    "io.debezium.time.Date": ("date", _date),
    "io.debezium.time.Time": ("time", _time(10**3)),
    "io.debezium.time.MicroTime": ("time", _time(10**6)),
    "io.debezium.time.NanoTime": ("time", _time(10**9)),
    "io.debezium.time.Timestamp": ("timestamp", _timestamp(10**3)),
    "io.debezium.time.MicroTimestamp": ("timestamp", _timestamp(10**6)),
    "io.debezium.time.NanoTimestamp": ("timestamp", _timestamp(10**9)),
    "io.debezium.time.ZonedTimestamp": ("instant", None),
    "io.debezium.time.MicroDuration": ("interval", lambda count: _microseconds(count, 10**6)),
    "io.debezium.data.Json": ("json", None),
    "io.debezium.data.Uuid": ("uuid", None),
    "io.debezium.data.VariableScaleDecimal": (
        "decimal",
        lambda number: decimal_from_bytes(number["value"], number["scale"]),
    ),
}


def column_for(name: str, schema: Schema) -> Column:
    """Its `load` makes a date, say, of the number that Debezium sends for one."""
    if schema.name in _DEBEZIUM:
        kind, load = _DEBEZIUM[schema.name]
        return Column(name, kind, load=load)
    if schema.logical == "Decimal":
        scale = max(schema.scale, 0)
        digits = schema.precision and max(schema.precision + scale - schema.scale, scale)
        return Column(name, "decimal", digits, scale)
    if schema.logical:
        return Column(name, _LOGICAL[schema.logical])
    if schema.type == "array" and schema.values:
        item = column_for(name, schema.values)
        if schema.values.type not in ("array", "map") and (
            item.kind != "json" or schema.values.name
        ):
            return Column(name, "array", item=item, load=_each(item.load))
    if schema.type in ("array", "map", "struct"):
        return Column(name, "json")
    return Column(name, cast(Kind, schema.type))


def _each(load: Callable[[Any], Any] | None) -> Callable[[Any], Any] | None:
    if load is None:
        return None
    return lambda items: [None if one is None else load(one) for one in items]


def inferred_column(name: str, values: Sequence[Any]) -> Column | None:
    """For plain JSON. Null alone says nothing of a type."""
    if any(type(value) in (dict, list) for value in values):
        return Column(name, "json")
    try:
        schema = infer_schema(values)
    except DataError:
        return Column(name, "string")
    if schema is None:
        return None
    column = column_for(name, schema)
    # Later numbers may have more digits than these.
    return replace(column, scale=None) if column.kind == "decimal" else column


class Placeholder:
    """The forms of the value that Debezium sends for a large column that did not change."""

    def __init__(self, text: str) -> None:
        data = text.encode()
        self._forms: dict[type, Sequence[Any]] = {
            str: [text, base64.b64encode(data).decode(), f'{{"{text}":"{text}"}}'],
            bytes: [data],
            list: [[text], [data], list(data)],
            dict: [{text: text}],
        }
        if not text:
            self._forms = {}

    def is_among(self, values: Sequence[Any]) -> bool:
        kinds = set(map(type, values))
        return any(form in values for kind in kinds for form in self._forms.get(kind, ()))
