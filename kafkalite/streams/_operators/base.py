"""Rows, and what all operators share."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from msgspec import Struct

from kafkalite.streams._columns import encode_all, has_null
from kafkalite.streams._errors import (
    DeadLetter,
    ErrorPolicy,
    Failure,
    Fallback,
    ProcessingError,
    RawRecord,
    Stage,
    StreamsError,
)
from kafkalite.streams._graph import Step
from kafkalite.streams._serializers import internal_key, internal_value
from kafkalite.streams._state.bytes import ByteStore
from kafkalite.streams._state.deadlines import NEVER
from kafkalite.streams._state.notes import Notes
from kafkalite.streams._state.rows import RowCodec

if TYPE_CHECKING:
    from kafkalite.streams._operators.choosing import ChosenTopics

Headers: TypeAlias = Sequence[tuple[str, bytes | None]]
Function: TypeAlias = Callable[..., Any]
Found: TypeAlias = tuple[list[Any], list[int]]  # a table's values, and their timestamps

MOST_RECORDS = 2000  # in one turn of a task, so that it does not hold up the others
SKIPPED: Any = object()  # in place of the result of a function that failed

_log = logging.getLogger("kafkalite.streams")


class Rows(Struct):
    """Records as columns, which are shared among steps and so never changed.

    A step that changes one column runs as a loop in C over that column, and passes the rest on.
    """

    keys: list[Any]
    values: list[Any]
    times: list[int]
    origins: list[Any]  # the raw input records, for their headers and positions
    olds: list[Any] | None = None  # in a table, the values that these replace

    @staticmethod
    def of(rows: Sequence[tuple[Any, ...]]) -> Rows:
        return Rows(*map(list, zip(*rows, strict=True))) if rows else Rows([], [], [], [])

    def with_values(self, values: list[Any], olds: list[Any] | None = None) -> Rows:
        return Rows(self.keys, values, self.times, self.origins, olds)

    def where(self, flags: Sequence[object]) -> Rows:
        return Rows(
            list(compress(self.keys, flags)),
            list(compress(self.values, flags)),
            list(compress(self.times, flags)),
            list(compress(self.origins, flags)),
            self.olds and list(compress(self.olds, flags)),
        )

    def part(self, start: int, stop: int) -> Rows:
        at = slice(start, stop)
        olds = self.olds and self.olds[at]
        return Rows(self.keys[at], self.values[at], self.times[at], self.origins[at], olds)

    def each(self) -> Iterable[tuple[Any, Any, int, Any]]:
        return zip(self.keys, self.values, self.times, self.origins, strict=True)


class Output(Struct):
    """Records to send. With no `partition`, each goes where murmur2 puts its key."""

    topic: str
    partition: int | None
    keys: list[bytes | None]
    values: list[bytes | None]
    timestamps: list[int]
    headers: list[Headers] | None = None


@dataclass
class TaskContext:
    """What a task shares with its operators."""

    partition: int
    stores: Mapping[str, ByteStore]
    on_error: ErrorPolicy
    caching: bool
    now: int
    operators: dict[Step, Operator] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)
    waits: list[Callable[[], Awaitable[object]]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # For each repartition topic, what gives its records in a form that other programs can read.
    publishers: dict[str, Callable[[RawRecord], RawRecord]] = field(default_factory=dict)
    output_checks: dict[str, Callable[[Output], None]] = field(default_factory=dict)  # by topic
    chosen: ChosenTopics | None = None
    flattened: int = 0  # rows that flat maps have made in this turn
    stream_time: int = -1  # the latest timestamp of any input
    time_limit: int = NEVER  # Tasks upstream may still send records as early as this.
    streams_from: int = NEVER  # Records that are yet to meet a table may be as early as this.
    quiet_ms: int = 0  # how long there has been no input and no lag, once that counts as idle
    idle_ms: int | None = None
    known_until: int = 0  # by the wall clock: until then, nothing has been held up upstream
    reached: int = -1  # If there is no lag, the event time that the task's input has reached.
    has_reports: bool = True  # False in the test driver, which keeps the tasks in step itself
    caught_up_at: int = -1  # by the wall clock: all that the sources had then has come through
    max_ahead_ms: int | None = None

    def require_plausible(self, timestamp: int) -> int:
        """One timestamp from the far future would make all other records late, for good."""
        if self.max_ahead_ms is not None and timestamp > self.now + self.max_ahead_ms:
            raise ValueError(
                f"the timestamp {timestamp} is further ahead of the clock ({self.now}) than the "
                "application's max_ahead; timestamps are in milliseconds"
            )
        return timestamp

    def count_late(self, step: Step, timestamp: int) -> None:
        self.counts["late"] += 1
        if (count := self.counts["late"]).bit_count() == 1:
            _log.warning(
                "a record is late, %d so far: timestamp %d, in step %s", count, timestamp, step.id
            )

    def report(self, failure: Failure) -> None:
        """Returns if the policy is to go on."""
        policy = self.on_error
        if policy == "fail":
            raise ProcessingError(failure) from failure.error
        if isinstance(policy, DeadLetter):
            record = failure.record
            if record is not None and record.topic in self.publishers:
                failure = replace(failure, record=self.publishers[record.topic](record))
            self.outputs.append(_dead_letter(policy.topic, failure, self.now))
        elif callable(policy):
            try:
                reports = list(policy(failure) or ())
            except Exception as error:
                raise ProcessingError(failure) from error
            for topic, key, value in reports:
                if self.chosen and self.chosen.is_matched(topic):
                    raise StreamsError(f"on_error writes {topic}, which a source's pattern matches")
                self.outputs.append(Output(topic, None, [key], [value], [self.now]))
        self.counts["skipped"] += 1
        if policy == "skip" and (count := self.counts["skipped"]).bit_count() == 1:
            _log.warning("skipped a record, %d so far: %s", count, failure)


def _dead_letter(topic: str, failure: Failure, now: int) -> Output:
    record = failure.record
    facts: dict[str, object] = {
        "exception": type(failure.error).__name__,
        "message": str(failure.error)[:1000],
        "step": failure.step,
    }
    if record is not None:
        facts |= {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    cause = [(f"__streams.errors.{k}", str(v).encode(errors="replace")) for k, v in facts.items()]
    if record is None:
        return Output(topic, None, [None], [None], [now], [cause])
    return Output(topic, None, [record.key], [record.value], [now], [[*record.headers, *cause]])


class Operator:
    def __init__(self, step: Step, context: TaskContext) -> None:
        self.step = step
        self.context = context
        self.helpers: list[Operator] = []  # that it feeds itself
        self.copies: list[Callable[[Rows], None]] = []  # of a view: told of what it leaves out
        self.most_records = MOST_RECORDS
        self.ticked_limit = NEVER  # the task's `time_limit` at this step's last tick
        self.stirred_at = -1  # when, with the task's input quiet, an earlier step last fed it
        self.forward: Callable[[Rows], None] = lambda rows: None

    @property
    def time_limit(self) -> int:
        return min(self.ticked_limit, self.context.time_limit)

    def port(self, index: int) -> Callable[[Rows], None]:
        """What takes the rows of the step's input of that number."""
        return self.receive

    def receive(self, rows: Rows) -> None:
        self.forward(rows)

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        """A table's rows. Given `times`, it leaves out those that have expired by then."""
        return self.context.operators[self.step.inputs[0]].look_up(keys, times)

    def values_at(self, keys: list[Any], times: list[int]) -> list[Any]:
        """As `look_up`, without the rows' timestamps."""
        return self.look_up(keys, times)[0]

    def tick(self) -> bool:
        """Does some of what time or a finished wait has made due. True if there is more."""
        return False

    def flush(self) -> None:
        """Forwards what it has held back, and writes its state."""

    def recover(self, error: Exception, origin: RawRecord | None, stage: Stage = "process") -> Any:
        """Reports a function's exception, and gives what stands in for its result."""
        result = SKIPPED
        if isinstance(error, Fallback):
            result, error = error.result, error.error
        self.context.report(Failure(error, stage, self.step.id, origin))
        return result

    def call(self, origin: RawRecord | None, function: Function, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            return self.recover(error, origin)

    def apply(self, rows: Rows, function: Function, *columns: list[Any]) -> tuple[Rows, list[Any]]:
        """The rows for which `function` gave a result, and those results."""
        results: list[Any] = []
        calls, has_failed = map(function, *columns), False
        while True:
            try:
                results.extend(calls)  # It keeps what came before an exception.
                if len(results) < len(rows.keys):
                    raise RuntimeError("the function raised StopIteration")
                break
            except Exception as error:
                results.append(self.recover(error, rows.origins[len(results)]))
                has_failed = True
        if not has_failed:
            return rows, results
        flags = [result is not SKIPPED for result in results]
        return rows.where(flags), list(compress(results, flags))

    def without_nulls(self, rows: Rows, *columns: list[Any]) -> Rows:
        """Drops and counts the rows that are null in any of the columns."""
        if not any(has_null(column) for column in columns):
            return rows
        flags = [all(item is not None for item in row) for row in zip(*columns, strict=True)]
        self.context.counts["dropped"] += flags.count(False)
        return rows.where(flags)


class Cache(Protocol):
    def flush(self) -> None: ...
    def size(self) -> int: ...
    def evict(self) -> None: ...


class Stateful(Operator):
    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        assert step.layout is not None
        self.store = context.stores[step.id]
        self.key = internal_key(step.layout.key)
        self.codec = RowCodec(internal_value(step.layout.value), self.fatal)
        self.notes = Notes(self.store)
        self.caches: list[Cache] = [self.notes]

    def fatal(self, error: Exception, origin: RawRecord | None) -> Exception:
        """State that cannot be written has already had effects, so no policy can skip it."""
        return ProcessingError(Failure(error, "encode", self.step.id, origin))

    def with_ids(self, rows: Rows) -> tuple[Rows, list[bytes]]:
        """Drops null keys. Keys are the same if their bytes are, so they need not be hashable."""
        with suppress(Exception):
            if None not in (ids := encode_all(self.key, rows.keys)):
                return rows, ids
        rows = self.without_nulls(rows, rows.keys)
        rows, ids = self.apply(rows, self.key.encode, rows.keys)
        # A serializer may take some keys for null.
        return self.without_nulls(rows, ids), [id for id in ids if id is not None]

    def size(self) -> int:
        return sum(cache.size() for cache in self.caches)

    def evict(self) -> None:
        for cache in self.caches:
            cache.evict()

    def flush(self) -> None:
        for cache in self.caches:
            cache.flush()
