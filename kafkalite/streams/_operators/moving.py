"""Moves a source's records, as they were read, to the partitions where murmur2 puts their keys.

This may begin at any time, so the steps behind it must not notice: they get what the source's own
serializers decode, and the record with its first topic, partition and offset.
"""

from contextlib import suppress
from itertools import count
from typing import Any

import msgspec

from kafkalite.client import BYTES, TEXT, Serializer, partition_for_key
from kafkalite.streams._columns import decode_all, encode_all
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Output, Rows, TaskContext
from kafkalite.streams._operators.topics import RepartitionSink, Source
from kafkalite.streams._serializers import Known

_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


def hashed_forms(keys: list[bytes], known: Known) -> list[bytes | None]:
    """As this application would write them, since JSON has many spellings of one key.

    A registry's keys count as they are. None stands for one that is bad, or that means null.
    """
    if known in (TEXT, BYTES) or not isinstance(known, Serializer):
        return list(keys)
    with suppress(Exception):
        return list(map(bytes, encode_all(known, decode_all(known, keys))))
    return [_respelled(key, known) for key in keys]


def _respelled(key: bytes, serializer: Serializer[Any]) -> bytes | None:
    with suppress(Exception):  # The policy for bad records deals with it in its turn.
        if (decoded := serializer.decode(key)) is not None:
            return bytes(serializer.encode(decoded))
    return None


class MovingSink(RepartitionSink):
    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        # Records with no key stay in their partition, and so in their order.
        size = step.partitions or 1
        keys = (b"%d" % number for number in count())
        self._staying = next(
            key for key in keys if partition_for_key(key, size) == context.partition % size
        )

    def _encode(self, rows: Rows) -> Output:
        records = rows.origins
        written = list({record.key for record in records} - {None})
        forms = dict(zip(written, hashed_forms(written, self.step.key), strict=True))
        keys: list[Any] = [
            self._staying if (form := forms.get(r.key)) is None else form for r in records
        ]
        values: list[Any] = [
            _pack((r.partition, r.offset, r.timestamp, r.key, r.value)) for r in records
        ]
        headers = [record.headers for record in records]
        times = list(rows.times)
        return Output(self.step.topic, None, keys, values, times, headers if any(headers) else None)


class MovedSource(Source):
    def decode(self, records: list[RawRecord]) -> Rows:
        rows = super().decode(list(map(self._as_read, records)))
        if self.step.timestamp is not None:  # Otherwise the writer has worked the times out.
            return rows
        return Rows(rows.keys, rows.values, [record.timestamp for record in records], rows.origins)

    def reject(self, error: Exception, record: RawRecord) -> None:
        super().reject(error, self._as_read(record))

    def _as_read(self, record: RawRecord) -> RawRecord:
        partition, offset, timestamp, key, value = _unpack(record.value or b"")
        return msgspec.structs.replace(
            record,
            topic=self.step.inputs[0].topic,
            partition=partition,
            offset=offset,
            timestamp=timestamp,
            key=key,
            value=value,
        )
