"""The folder that each record goes to."""

import datetime
import functools
import math
from collections.abc import Sequence
from typing import Any

from kafkalite.connect import DataError, SinkRecord
from kafkalite.connect._connectors.storage.settings import StorageSettings
from kafkalite.system.java.date_patterns import formatter
from kafkalite.system.java.times import from_datetime, to_datetime
from kafkalite.system.java.zones import zone

_REMEMBERED_FOLDERS = 4096
_MINUTE_MS = 60_000


class Partitioner:
    """A folder for each of Kafka's partitions. A record that fits none raises `DataError`."""

    uses_clock = False

    def __init__(self, settings: StorageSettings) -> None:
        self._settings = settings
        self._names = settings.names
        self.folder = functools.lru_cache(_REMEMBERED_FOLDERS)(self._names.folder)

    def folders(self, records: Sequence[SinkRecord], clock: int) -> list[str]:
        """The records are of one partition."""
        steps = f"partition={records[0].original_partition}"
        return self._all_in(records, steps)

    def _all_in(self, records: Sequence[SinkRecord], steps: str) -> list[str]:
        topics = [record.topic for record in records]
        if topics.count(topics[0]) == len(topics):
            return [self.folder(topics[0], steps)] * len(topics)
        return [self.folder(topic, steps) for topic in topics]

    def times(self, records: Sequence[SinkRecord]) -> list[int] | None:
        """The records' own times, if folders go by those."""
        return None

    def period(self, time: int) -> str:
        """The steps that a time adds to a path."""
        return ""


class FieldPartitioner(Partitioner):
    def __init__(self, settings: StorageSettings) -> None:
        super().__init__(settings)
        self._cached = functools.lru_cache(_REMEMBERED_FOLDERS, typed=True)(self._folder_of)

    def folders(self, records: Sequence[SinkRecord], clock: int) -> list[str]:
        names = self._settings.partition_field_name
        columns = [[_field(record, name) for record in records] for name in names]
        try:
            return list(map(self._cached, [record.topic for record in records], *columns))
        except TypeError:  # from the cache, for a list or a dict
            raise _not_a_name(names) from None

    def _folder_of(self, topic: str, *values: Any) -> str:
        names, steps = self._settings.partition_field_name, []
        for name, value in zip(names, values, strict=True):
            if value is None or isinstance(value, bool):
                value = {None: "null", True: "true", False: "false"}[value]
            elif type(value) not in (str, int, datetime.date):
                raise _not_a_name([name])
            steps.append(self._names.escape(f"{name}={value}"))
        return self._names.folder(topic, "/".join(steps))


class TimePartitioner(Partitioner):
    def __init__(self, settings: StorageSettings, duration: int, pattern: str) -> None:
        super().__init__(settings)
        self.uses_clock = settings.timestamp_extractor == "Wallclock"
        self._duration, self._format = duration, formatter(pattern)
        self._zone = zone(settings.timezone)
        self._grain = math.gcd(duration, _MINUTE_MS)  # Zones differ by whole minutes.
        self._cached = functools.lru_cache(_REMEMBERED_FOLDERS)(self._period_of)

    def folders(self, records: Sequence[SinkRecord], clock: int) -> list[str]:
        if not (times := self.times(records)):
            return self._all_in(records, self.period(clock))
        return list(map(self.folder, [r.topic for r in records], map(self.period, times)))

    def times(self, records: Sequence[SinkRecord]) -> list[int] | None:
        if self.uses_clock:
            return None
        if self._settings.timestamp_extractor == "Record":
            return [_timestamp(record) for record in records]
        name = self._settings.timestamp_field
        return [_milliseconds(_field(record, name), name) for record in records]

    def period(self, time: int) -> str:
        return self._cached(time - time % self._grain)

    def _period_of(self, time: int) -> str:
        """Periods are counted on the zone's own clock, so that a day begins at its midnight."""
        local = from_datetime(to_datetime(time, self._zone).replace(tzinfo=None))
        return self._format(to_datetime(local - local % self._duration)).strip("/")


def partitioner_for(settings: StorageSettings) -> Partitioner:
    if settings.period:
        return TimePartitioner(settings, *settings.period)
    is_by_field = settings.partitioner_class == "FieldPartitioner"
    return FieldPartitioner(settings) if is_by_field else Partitioner(settings)


def _field(record: SinkRecord, name: str) -> Any:
    """Dots lead into structs, unless a field has the whole name."""
    value, schema = record.value, record.value_schema
    if type(value) is not dict:
        raise DataError(f"its value has no fields, so {name!r} cannot choose its folder")
    if name in value:
        return value[name]
    for step in name.split("."):
        if schema and schema.type == "struct" and not (schema := schema.by_name.get(step)):
            raise DataError(f"it has no field {name!r} to choose its folder by")
        value = value.get(step) if type(value) is dict else None
    return value


def _not_a_name(fields: Sequence[str]) -> DataError:
    kinds = "a string, a whole number, a boolean or a date"
    return DataError(f"only {kinds} can name a folder, and {' or '.join(fields)} is none of those")


def _timestamp(record: SinkRecord) -> int:
    if record.timestamp is None or record.timestamp < 0:
        raise DataError("it has no timestamp to choose its folder by")
    return record.timestamp


def _milliseconds(value: Any, name: str) -> int:
    if type(value) is int:
        return value
    try:
        is_text = type(value) in (str, datetime.date)
        return from_datetime(datetime.datetime.fromisoformat(str(value)) if is_text else value)
    except (ValueError, AttributeError, TypeError):
        kinds = "a timestamp, milliseconds since 1970 or an ISO 8601 time"
        raise DataError(f"its field {name!r} is not {kinds}") from None
