"""A batch's way through transforms and converters, in either direction. It may be repeated."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from kafkalite import client
from kafkalite.connect._data.plugins import Converter
from kafkalite.connect._data.records import Header, Record, SinkRecord
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.failures import Failure, Stage

R = TypeVar("R", bound=Record)
Failures = dict[int, Failure]  # by the record's index in its batch
RawHeaders = Sequence[tuple[str, bytes | None]]

_KEY, _VALUE, _HEADERS = attrgetter("key"), attrgetter("value"), attrgetter("headers")
_STAGES: Mapping[str, Stage] = {
    "key.converter": "KEY_CONVERTER",
    "value.converter": "VALUE_CONVERTER",
    "header.converter": "HEADER_CONVERTER",
}


class Encoded(NamedTuple):
    """Columns of one length. `records` are as the transforms left them."""

    records: Sequence[Record]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[RawHeaders]

    def only(self, indexes: Sequence[int]) -> "Encoded":
        columns: list[Any] = [[column[index] for index in indexes] for column in self]
        return Encoded(*columns)


class Pipeline:
    def __init__(self, configured: Configured, *, is_dry_run: bool = False) -> None:
        parts = configured.converters
        self._names = {_STAGES[key]: part.plugin.name for key, part in parts.items()}
        self._keys: Converter = parts["key.converter"].make(is_key=True)
        self._values: Converter = parts["value.converter"].make(is_key=False)
        self._headers: Converter = parts["header.converter"].make(is_key=False)
        for converter in self._keys, self._values, self._headers:
            converter.is_dry_run = is_dry_run
        self._steps = [
            (part.plugin.name, part.make(), predicate and predicate.make(), negate)
            for _, part, predicate, negate in configured.steps
        ]

    def close(self) -> None:
        for converter in self._keys, self._values, self._headers:
            converter.close()

    def transform(self, records: Sequence[R | None], failures: Failures) -> Sequence[R | None]:
        for name, transform, predicate, negate in self._steps:
            records, bad = transform.apply_all(records, predicate, negate)
            for index, error in bad.items():
                failures.setdefault(index, Failure("TRANSFORMATION", name, error))
        return records

    def topic_for(self, record: Record) -> str | None:
        failures: Failures = {}
        (routed,) = self.transform([record], failures)
        if failures:
            raise failures[0].error
        return routed.topic if routed else None

    def encode(
        self, given: Sequence[Record], *, is_encoded: bool
    ) -> tuple[Encoded, list[tuple[Record, Failure]]]:
        """The good records that no transform dropped, and the bad ones."""
        if is_encoded:
            raw = [[(header.name, header.value) for header in one.headers] for one in given]
            return Encoded(given, list(map(_KEY, given)), list(map(_VALUE, given)), raw), []
        failures: Failures = {}
        records, bad = given, []
        if self._steps:
            records = [one for one in self.transform(given, failures) if one is not None]
            bad = [(given[index], failure) for index, failure in failures.items()]
            failures = {}
        keys: list[Any] = list(map(_KEY, records))
        if keys != [None] * len(keys):
            keys = self._note("KEY_CONVERTER", self._keys.encode_all(records), failures)
        values = self._note("VALUE_CONVERTER", self._values.encode_all(records), failures)
        headers: list[Any] = list(map(_HEADERS, records))
        if any(headers):
            headers = self._convert_headers(self._encode_header, records, failures)
        encoded = Encoded(records, keys, values, headers)
        if failures:
            bad += [(records[index], failures[index]) for index in sorted(failures)]
            encoded = encoded.only([at for at in range(len(records)) if at not in failures])
        return encoded, bad

    def decode(self, given: Sequence[client.Record]) -> tuple[list[SinkRecord], Failures]:
        """The same for records of one partition, of which there is at least one."""
        failures: Failures = {}
        topic, partition = given[0].topic, given[0].partition
        keys: Any = list(map(_KEY, given))
        if keys.count(None) < len(keys):
            keys = self._note("KEY_CONVERTER", self._keys.decode_all(topic, keys), failures)
        else:
            keys = repeat((None, None))
        values = self._values.decode_all(topic, list(map(_VALUE, given)))
        records: list[Any] = [
            SinkRecord(
                topic, value, value_schema, key, key_schema, partition, raw.timestamp, (),
                raw.offset, topic, partition,
            )
            for raw, (key_schema, key), (value_schema, value) in zip(
                given, keys, self._note("VALUE_CONVERTER", values, failures), strict=False
            )
        ]  # fmt: skip
        if any(map(_HEADERS, given)):
            headers = self._convert_headers(self._decode_header, given, failures)
            for record, own in zip(records, headers, strict=True):
                record.headers = own
        if not (failures or self._steps):
            return records, failures
        for index in failures:
            records[index] = None
        return [one for one in self.transform(records, failures) if one is not None], failures

    def _note(self, stage: Stage, result: tuple[Any, Mapping[int, Any]], failures: Failures) -> Any:
        converted, bad = result
        for index, error in bad.items():
            failures.setdefault(index, Failure(stage, self._names[stage], error))
        return converted

    def _convert_headers(self, convert: Any, records: Sequence[Any], failures: Failures) -> Any:
        """Neighbours that share their headers share the result, which the producer encodes once."""
        converted: list[Any] = []
        bad, shared, topic = {}, None, None
        for index, record in enumerate(records):
            if record.headers is shared and record.topic == topic:
                converted.append(converted[-1])
                continue
            try:
                converted.append(tuple(convert(record.topic, *one) for one in record.headers))
                shared, topic = record.headers, record.topic
            except DataError as error:
                converted.append(())
                bad[index], shared = error, None
        return self._note("HEADER_CONVERTER", (converted, bad), failures)

    def _encode_header(self, topic: str, name: str, value: Any, schema: Any = None) -> Any:
        (data,), bad = self._headers.encode_all([Record(topic, value, schema)])
        if bad:
            raise bad[0]
        return name, data

    def _decode_header(self, topic: str, name: str, data: bytes | None) -> Header:
        ((schema, value),), bad = self._headers.decode_all(topic, [data])
        if bad:
            raise bad[0]
        return Header(name, value, schema)
