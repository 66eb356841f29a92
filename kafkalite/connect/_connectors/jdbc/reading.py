"""From the rows of a result to Connect's schema and values."""

import datetime
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any, cast

from kafkalite.connect import DataError, Schema, SourceRecord
from kafkalite.connect._connectors.jdbc.databases.base import Column, Misfit, Row
from kafkalite.connect._connectors.jdbc.settings import SourceSettings
from kafkalite.connect._data.logical import EPOCH
from kafkalite.connect._data.schema import Type

Convert = Callable[[Any], Any]

MICROSECOND = datetime.timedelta(microseconds=1)

_UNLIMITED_SCALE = 127  # for a NUMERIC that declares none, as in Confluent's connector
_DIGITS_IN_INT64 = 18
_INTEGERS: Sequence[tuple[int, Type]] = [(2, "int8"), (4, "int16"), (9, "int32"), (18, "int64")]


class RowReader:
    """Makes the records of one result. Values after those of `columns` are left out."""

    def __init__(
        self,
        columns: Sequence[Column],
        required: Collection[str],
        name: str | None,
        settings: SourceSettings,
    ) -> None:
        self._topic = settings.topic_prefix + (name or "")
        self._names = [column.name for column in columns]
        self._steps: list[tuple[Column, Convert]] = []
        fields = []
        for column in columns:
            schema, convert = _field(column, settings)
            is_optional = column.name not in required or column.may_load_null
            fields.append((column.name, schema.replace(optional=is_optional)))
            self._steps += [(column, step) for step in (column.load, convert) if step]
        self.schema = Schema.struct(fields, name=name)

    def records(self, rows: Sequence[Row]) -> list[SourceRecord]:
        names, topic, schema = self._names, self._topic, self.schema
        values = [dict(zip(names, row)) for row in rows]  # noqa: B905 (strict= is slow)
        for column, convert in self._steps:
            name, held = column.name, None
            if column.plain and convert is column.load and _are_all(column.plain, name, values):
                continue
            try:
                for value in values:
                    if (held := value[name]) is not None:
                        value[name] = convert(held)
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                why = f" ({error})" if isinstance(error, Misfit) else ""
                raise DataError(
                    f"the column {name} holds {str(held)[:40]!r}, which is no {column.kind}{why}. "
                    "Correct the row, or CAST the column to text in a query"
                ) from None
        return [SourceRecord(topic, value, schema) for value in values]


def _are_all(wanted: type, name: str, values: Sequence[dict[str, Any]]) -> bool:
    """Quicker than a call for each value."""
    return set(map(type, map(itemgetter(name), values))) <= {wanted, type(None)}


def _field(column: Column, settings: SourceSettings) -> tuple[Schema, Convert | None]:
    if column.item:
        items, convert = _field(column.item, settings)
        return Schema.array(items.replace(optional=True)), _each(convert)
    if column.kind == "decimal":
        return _decimal(column, settings)
    if column.kind in ("timestamp", "instant"):
        return _timestamp(column, settings)
    if column.kind in ("date", "time"):
        return Schema.date() if column.kind == "date" else Schema.time(), None
    return Schema(cast(Type, column.kind)), None


def _each(convert: Convert | None) -> Convert:
    def each(items: list[Any]) -> list[Any]:
        if items and type(items[0]) is list:
            raise Misfit("it has several dimensions")
        return [one if one is None or not convert else convert(one) for one in items]

    return each


def _decimal(column: Column, settings: SourceSettings) -> tuple[Schema, Convert]:
    older = "precision_only" if settings.numeric_precision_mapping else "none"
    mapping = settings.numeric_mapping or older
    scale = _UNLIMITED_SCALE if column.scale is None else column.scale
    digits = column.size - min(scale, 0) if column.size else None
    is_small = digits is not None and digits <= _DIGITS_IN_INT64
    if mapping != "none" and digits and is_small and scale <= 0:
        return Schema(next(kind for most, kind in _INTEGERS if digits <= most)), _whole
    if scale > 0 and (mapping == "best_fit_eager_double" or (mapping == "best_fit" and is_small)):
        return Schema("double"), float

    def checked(value: Decimal | int) -> Decimal:
        if not (number := Decimal(value)).is_finite():
            raise ValueError
        return number

    return Schema.decimal(scale, column.size), checked


def _whole(value: Decimal) -> int:
    if int(value) != value:
        raise ValueError
    return int(value)


def _timestamp(column: Column, settings: SourceSettings) -> tuple[Schema, Convert]:
    zone = settings.zone if column.kind == "timestamp" else datetime.UTC
    unit, _, form = settings.timestamp_granularity.partition("_")
    zeros = "000" if unit == "nanos" else ""
    factor = 1000 if unit == "nanos" else 1

    def instant(value: datetime.datetime) -> datetime.datetime:
        return (value if value.tzinfo else value.replace(tzinfo=zone)).astimezone(datetime.UTC)

    def number(value: datetime.datetime) -> int:
        return (instant(value) - EPOCH) // MICROSECOND * factor

    def iso(value: datetime.datetime) -> str:
        local = instant(value).astimezone(settings.zone).replace(tzinfo=None)
        return local.isoformat(timespec="microseconds") + zeros

    forms: dict[str, tuple[Schema, Convert]] = {
        "logical": (Schema.timestamp(), instant),
        "long": (Schema("int64"), number),
        "string": (Schema("string"), lambda value: str(number(value))),
        "iso_datetime_string": (Schema("string"), iso),
    }
    return forms[form]
