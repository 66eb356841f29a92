"""Where records are decoded and encoded: sources, sinks, and both ends of a repartition topic."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

import msgspec
import trio

from kafkalite.client import (
    BYTES,
    TEXT,
    ContextSerializer,
    LookupNeeded,
    Serializer,
    SerializerContext,
)
from kafkalite.streams._columns import decode_all, encode_all
from kafkalite.streams._errors import Failure, ProcessingError, RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Function, Headers, Operator, Output, Rows, TaskContext
from kafkalite.streams._operators.stateless import require_timestamp
from kafkalite.streams._serializers import (
    ANY_KEY,
    ANY_VALUE,
    AnySerializer,
    internal_key,
    internal_value,
)

MAX_LOOKUPS = 100  # for one record, as in the client
WRITER = "__streams.writer"  # the header that tells a sorted topic's writers apart
# Steps that pass on the very key, or the very value, that they were given.
_KEEP_KEYS = {"filter", "peek", "map-values", "transform-values", "flat-map-values"}
_KEEP_VALUES = {"filter", "select-key"}


async def run_lookup(action: Callable[[], object]) -> None:
    results = await trio.to_thread.run_sync(lambda: [action()], abandon_on_cancel=True)
    if isawaitable(results[0]):
        await results[0]


class Lookups:
    """Has the task wait for what a serializer lacks."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._record: object = None
        self._count = 0
        self.is_waiting = False

    def start(self, error: Exception, record: object) -> bool:
        """False if the error is the record's fault, or the serializer is never satisfied."""
        if not isinstance(error, LookupNeeded):
            return False
        self._count = self._count + 1 if record is self._record else 1
        self._record = record
        if self._count <= MAX_LOOKUPS:
            self.is_waiting = True
            self._context.waits.append(partial(self._run, error.action))
        return self.is_waiting

    async def _run(self, action: Callable[[], object]) -> None:
        await run_lookup(action)
        self.is_waiting = False


class Source(Operator):
    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        assert step.key is not None
        assert step.value is not None
        self._key, self._value, self._timestamp = step.key, step.value, step.timestamp

    def decode(self, records: list[RawRecord]) -> Rows:
        keys = self._decode(self._key, [record.key for record in records], records, True)
        values = self._decode(self._value, [record.value for record in records], records, False)
        times = [record.timestamp for record in records]
        if self._timestamp is not None:
            times = list(map(self._event_time, keys, values, times))
        if len(times) < len(records):
            raise RuntimeError("the function raised StopIteration")
        require_timestamp(min(times))
        latest = require_timestamp(max(times))
        if self.step.moves_time and (self.step.kind == "source" or self._timestamp):
            self.context.require_plausible(latest)
        return Rows(keys, values, times, records)

    def _event_time(self, key: Any, value: Any, written: int) -> int:
        """A tombstone has no value to take a time from."""
        assert self._timestamp is not None
        return written if value is None else require_timestamp(self._timestamp(key, value))

    def _decode(
        self,
        serializer: AnySerializer[Any],
        items: list[Any],
        records: list[RawRecord],
        is_key: bool,
    ) -> list[Any]:
        if not isinstance(serializer, ContextSerializer):
            return decode_all(serializer, items)
        contexts = (SerializerContext(r.topic, is_key, list(r.headers)) for r in records)
        return _convert_in_context(serializer.decode, items, contexts)

    def reject(self, error: Exception, record: RawRecord) -> None:
        self.context.report(Failure(error, "decode", self.step.id, record))


class RepartitionSource(Source):
    def __init__(self, step: Step, context: TaskContext) -> None:
        Operator.__init__(self, step, context)
        self._key, self._value = internal_key(step.key), internal_value(step.value)
        self._timestamp = None
        context.publishers[step.topic] = self._as_a_sink_would_write

    def _as_a_sink_would_write(self, record: RawRecord) -> RawRecord:
        key, value = (
            known if isinstance(known, Serializer) else default
            for known, default in ((self.step.key, ANY_KEY), (self.step.value, ANY_VALUE))
        )
        try:
            rows = self.decode([record])
            [key_data], [data] = encode_all(key, rows.keys), encode_all(value, rows.values)
        except Exception:  # JSON cannot hold it, so the internal form is all there is.
            return record
        return msgspec.structs.replace(record, key=key_data, value=data)

    def reject(self, error: Exception, record: RawRecord) -> None:
        """The application wrote this record itself, so skipping it would hide a fault."""
        raise ProcessingError(Failure(error, "decode", self.step.id, record)) from error


def _convert_in_context(convert: Function, items: list[Any], contexts: Any) -> list[Any]:
    pairs = zip(items, contexts, strict=True)
    return [None if item is None else convert(item, context) for item, context in pairs]


def _is_as_read(step: Step, serializer: object, keeping: set[str], part: str) -> bool:
    """Whether the input's bytes can be written in place of encoding the same thing again."""
    if serializer not in (TEXT, BYTES):
        return False  # A function may have changed it in place.
    while (step := step.inputs[0]).kind in keeping:
        pass
    return step.kind == "source" and getattr(step, part) == serializer


class Sink(Operator):
    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        self._key, self._value = self._serializers()
        self._keeps_key = _is_as_read(step, step.key, _KEEP_KEYS, "key")
        self._keeps_value = _is_as_read(step, self._value, _KEEP_VALUES, "value")
        self._waiting: deque[Rows] = deque()
        self._lookups = Lookups(context)

    def _serializers(self) -> tuple[AnySerializer[Any], AnySerializer[Any]]:
        return self.step.key or ANY_KEY, self.step.value or ANY_VALUE

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def receive(self, rows: Rows) -> None:
        self._waiting.append(rows)
        self.tick()

    def tick(self) -> bool:
        while self._waiting and not self._lookups.is_waiting:
            rows = self._waiting.popleft()
            try:
                self._send(rows, self._encode(rows))
            except Exception as error:
                if (count := len(rows.keys)) > 1:  # Halving finds the row at fault.
                    self._waiting.extendleft(
                        [rows.part(count // 2, count), rows.part(0, count // 2)]
                    )
                elif self._lookups.start(error, rows):
                    self._waiting.appendleft(rows)
                else:
                    self.recover(error, rows.origins[0], "encode")
        return False

    def flush(self) -> None:
        self.tick()

    def _encode(self, rows: Rows) -> Output:
        headers: list[Headers] = [() if r is None else r.headers for r in rows.origins]
        if isinstance(self._key, ContextSerializer) or isinstance(self._value, ContextSerializer):
            headers = list(map(list, headers))
        if self._keeps_key:
            keys = [record.key for record in rows.origins]
        else:
            keys = self._column(self._key, rows.keys, headers, True)
        if self._keeps_value:
            values = [record.value for record in rows.origins]
        else:
            values = self._column(self._value, rows.values, headers, False)
        topic, times = self.step.topic, list(rows.times)
        output = Output(topic, None, keys, values, times, headers if any(headers) else None)
        if check := self.context.output_checks.get(topic):
            check(output)
        return output

    def _column(
        self, serializer: AnySerializer[Any], items: list[Any], headers: list[Any], is_key: bool
    ) -> list[Any]:
        if isinstance(serializer, ContextSerializer):
            contexts = (SerializerContext(self.step.topic, is_key, each) for each in headers)
            encoded = _convert_in_context(serializer.encode, items, contexts)
        else:
            encoded = encode_all(serializer, items)
        if wrong := set(map(type, encoded)) - {bytes, type(None)}:
            raise TypeError(f"a serializer must give bytes, not {wrong.pop().__name__}")
        return encoded

    def _send(self, rows: Rows, output: Output) -> None:
        """Small batches in a row become one, since each costs the producer a call."""
        outputs = self.context.outputs
        last = outputs[-1] if outputs else None
        if last is None or _destination(last) != _destination(output):
            outputs.append(output)
            return
        last.keys += output.keys
        last.values += output.values
        last.timestamps += output.timestamps
        if last.headers is not None:
            last.headers += output.headers or ()


def _destination(output: Output) -> tuple[str, int | None, bool]:
    return output.topic, output.partition, output.headers is None


class RepartitionSink(Sink):
    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        self.latest = -1  # timestamp written
        self.written_at: int | None = None

    def _serializers(self) -> tuple[AnySerializer[Any], AnySerializer[Any]]:
        return internal_key(self.step.key), internal_value(self.step.value)

    def receive(self, rows: Rows) -> None:
        if self.step.drops_null_keys:
            rows = self.without_nulls(rows, rows.keys)
        if rows.keys and not self.step.is_addressed:
            super().receive(rows)
            return
        partitions = [value[0] for value in rows.values]
        for partition in set(partitions):
            super().receive(rows.where([each == partition for each in partitions]))

    def _send(self, rows: Rows, output: Output) -> None:
        if self.step.is_addressed:
            output.partition = rows.values[0][0]
        if self.step.is_sorted and self.context.has_reports:
            writer = WRITER, b"%d" % self.context.partition
            output.headers = [[*each, writer] for each in output.headers or [()] * len(rows.keys)]
        self.latest, self.written_at = max(self.latest, *rows.times), self.context.now
        super()._send(rows, output)


class LateRecords:
    """Counts the records that came after their window closed, and sends them on to a sink."""

    def __init__(self, owner: Operator, sink: Step | None) -> None:
        self._owner = owner
        self._sink = None
        if sink is not None:
            step = replace(sink, id=owner.step.id, inputs=[owner.step])
            self._sink = Sink(step, owner.context)
            owner.helpers.append(self._sink)

    def add(self, key: Any, value: Any, time: int, origin: RawRecord | None) -> None:
        self._owner.context.count_late(self._owner.step, time)
        if self._sink is not None:
            self._sink.receive(Rows([key], [value], [time], [origin]))
