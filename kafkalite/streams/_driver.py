"""Runs applications in a test, with no broker and a clock that moves only when told to."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import trio

from kafkalite.client import (
    Batch,
    ContextSerializer,
    LookupNeeded,
    Record,
    SerializerContext,
    TopicPartition,
    partition_for_key,
)
from kafkalite.streams._app import App
from kafkalite.streams._compatibility import incompatibilities
from kafkalite.streams._errors import Misplaced, RawRecord, StreamsError
from kafkalite.streams._graph import reach
from kafkalite.streams._operators.base import Headers, Output
from kafkalite.streams._operators.topics import MAX_LOOKUPS, run_lookup
from kafkalite.streams._serializers import ANY_KEY, ANY_VALUE, AnySerializer
from kafkalite.streams._state.bytes import MemoryStore
from kafkalite.streams._state.readers import Reader
from kafkalite.streams._task import Task
from kafkalite.streams._topology import Subtopology, Topology
from kafkalite.streams._windows import Duration, Windowed, milliseconds

_MOST_ROUNDS = 100_000


class StoreView:
    """All partitions of a store, as they are now."""

    def __init__(self, readers: list[Reader]) -> None:
        self.readers = readers

    def get(self, key: Any) -> Any:
        values = (reader.get(key) for reader in self.readers)
        return next((value for value in values if value is not None), None)

    def get_as_of(self, key: Any, timestamp: int) -> Any:
        values = (reader.get_as_of(key, timestamp) for reader in self.readers)
        return next((value for value in values if value is not None), None)

    def items(self) -> Iterator[tuple[Any, Any]]:
        return chain.from_iterable(reader.items() for reader in self.readers)

    def windows(
        self, key: Any, start: int | None = None, end: int | None = None
    ) -> list[tuple[Windowed[Any], Any]]:
        return [window for reader in self.readers for window in reader.windows(key, start, end)]


class _Running:
    """One application's tasks, stores and positions."""

    def __init__(self, app: App, topology: Topology) -> None:
        self.app = app
        self.rerouted: set[str] = set()
        self.topology = topology
        self.stores: dict[tuple[str, int], MemoryStore] = defaultdict(MemoryStore)
        self.positions: Counter[tuple[bool, TopicPartition]] = Counter()
        self.tasks: dict[Subtopology, list[Task]] = {}

    def start(self, now: int, caching: bool, has_real_clock: bool) -> None:
        for store in self.stores.values():
            store.roll_back()
        self.tasks = {}
        for part in _writers_first(self.topology.subtopologies):
            global_tasks = [tasks[0] for each, tasks in self.tasks.items() if each.is_global]
            self.tasks[part] = [
                Task(
                    self.topology,
                    part,
                    partition,
                    {spec.name: self.stores[spec.name, partition] for spec in part.stores},
                    now=now,
                    global_tasks=global_tasks,
                    caching=caching,
                    reports_progress=False,  # The driver keeps the tasks in step.
                    has_real_clock=has_real_clock,
                )
                for partition in range(part.tasks)
            ]

    def commit(self, part: Subtopology) -> None:
        for partition, task in enumerate(self.tasks[part]):
            for spec in part.stores:
                self.stores[spec.name, partition].commit()
            for source, offset in task.offsets().items():
                self.positions[part.is_global, source] = offset


def _writers_first(parts: list[Subtopology]) -> list[Subtopology]:
    def writers(part: Subtopology) -> list[Subtopology]:
        return [other for other in parts if any(s.topic in part.topics for s in other.written)]

    return sorted(parts, key=lambda part: (not part.is_global, len(reach([part], writers))))


class TestDriver:
    """Each `send` is processed to the end, and committed, before it returns.

    With `caching`, an aggregate sends one update for each key and each `send` or `send_many`.
    """

    __test__ = False  # for pytest

    def __init__(
        self,
        app: App | Iterable[App],
        *,
        partitions: int | Mapping[str, int] = 1,
        caching: bool = False,
        now: int = 0,
    ) -> None:
        self.now = now
        self.counts: Counter[str] = Counter()
        self._options = caching, now != 0
        every = partitions if isinstance(partitions, int) else 1
        self._usual_partitions = every
        self._partitions: dict[str, int] = defaultdict(lambda: every)
        self._given = {} if isinstance(partitions, int) else partitions
        self._logs: dict[TopicPartition, list[RawRecord]] = defaultdict(list)
        self._unread: dict[str, list[RawRecord]] = defaultdict(list)
        self._running: list[_Running] = []
        self.restart(app)

    def restart(self, app: App | Iterable[App] | None = None) -> None:
        """Starts again from the stores alone, and perhaps with new code, as a worker would."""
        known = {running.app.id: running for running in self._running}
        if app is None:
            app = [running.app for running in self._running]
        apps = [app] if isinstance(app, App) else list(app)
        for each in apps:
            self._partitions |= {topic: n for topic, n in each.sink_topics.items() if n}
        self._partitions |= self._given
        plans = []
        for each in apps:
            running = known.get(each.id) or _Running(each, self._first_plan(each))
            topology = running.topology
            if each.id in known:
                topology = each.topology(self._partitions, running.rerouted, topology.widths)
                if reasons := incompatibilities(running.topology.describe(), topology.describe()):
                    raise StreamsError(f"{each.id} cannot use its state: {'; '.join(reasons)}")
            plans.append((running, each, topology))
        for running, running.app, running.topology in plans:
            self._partitions |= running.topology.repartition_topics
            running.topology.chosen.prepare = self._create
            running.start(self.now, *self._options)
        self._running = [running for running, _, _ in plans]
        self._settle()

    def _first_plan(self, app: App) -> Topology:
        """A pattern with no topic yet counts as having the usual number of partitions."""
        unmatched = [
            s.topic for s in app.topology(self._partitions).steps if s.pattern and not s.matched
        ]
        return app.topology(self._partitions, (), dict.fromkeys(unmatched, self._usual_partitions))

    async def _create(self, topic: str, partitions: int | None) -> None:
        if partitions:
            self._partitions.setdefault(topic, partitions)

    def send(
        self,
        topic: str,
        key: Any,
        value: Any,
        *,
        timestamp: int | None = None,
        headers: Headers = (),
        partition: int | None = None,
    ) -> None:
        """Writes a record with its source's serializers. `timestamp` defaults to `now`."""
        key, value, headers = self._encode(topic, key, value, headers)
        self.send_bytes(
            topic, key, value, timestamp=timestamp, headers=headers, partition=partition
        )

    def send_bytes(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        *,
        timestamp: int | None = None,
        headers: Headers = (),
        partition: int | None = None,
    ) -> None:
        time = self.now if timestamp is None else timestamp
        self._append([Output(topic, partition, [key], [value], [time], [headers])])
        self._settle()

    def send_many(self, records: Iterable[tuple[str, Any, Any, int]]) -> None:
        """Writes `(topic, key, value, timestamp)` records, which are then read as a backlog."""
        for topic, key, value, timestamp in records:
            key, value, headers = self._encode(topic, key, value, ())
            self._append([Output(topic, None, [key], [value], [timestamp], [headers])])
        self._settle()

    def advance(self, duration: Duration) -> None:
        """Moves the wall clock, for timers and for closing windows when the input is idle."""
        self.now += milliseconds("the duration", duration)
        self._settle()

    def read_bytes(self, topic: str) -> list[RawRecord]:
        """The records written to a topic since it was last read."""
        return self._unread.pop(topic, [])

    def read(self, topic: str) -> list[Record[Any, Any]]:
        """As `read_bytes`, decoded by the sink's serializers."""
        key, value = self._serializers("sink", topic)
        return [
            msgspec.structs.replace(
                record,
                key=_convert(key, "decode", record.key, topic, True, list(record.headers)),
                value=_convert(value, "decode", record.value, topic, False, list(record.headers)),
            )
            for record in self.read_bytes(topic)
        ]

    def pairs(self, topic: str) -> list[tuple[Any, Any]]:
        return [(record.key, record.value) for record in self.read(topic)]

    def store(self, name: str) -> StoreView:
        specs = {n: (r, spec) for r in self._running for n, spec in r.topology.stores.items()}
        if name not in specs or not specs[name][1].queryable:
            names = ", ".join(each for each, (_, spec) in specs.items() if spec.queryable)
            raise KeyError(f"no store named {name} can be read; there are: {names or 'none'}")
        running, spec = specs[name]
        return StoreView([spec.reader(running.stores[name, p]) for p in range(spec.partitions)])

    def _serializers(self, kind: str, topic: str) -> tuple[AnySerializer[Any], AnySerializer[Any]]:
        steps = [step for running in self._running for step in running.app._steps]
        steps += [step.late for step in steps if step.late]
        for step in steps:
            if step.reads(topic) if kind == "source" else (step.kind, step.topic) == (kind, topic):
                return step.key or ANY_KEY, step.value or ANY_VALUE
        if kind == "sink" and (choosing := [step for step in steps if step.chooses_topic]):
            pairs = [(step.key or ANY_KEY, step.value or ANY_VALUE) for step in choosing]
            if len({(key.decode, value.decode) for key, value in pairs}) > 1:
                raise ValueError(f"sinks with unlike serializers may write {topic}; use read_bytes")
            return pairs[0]
        topics = ", ".join(sorted({step.topic for step in steps if step.kind == kind}))
        raise ValueError(f"no {kind} has the topic {topic}; there are: {topics or 'none'}")

    def _encode(
        self, topic: str, key: Any, value: Any, headers: Headers
    ) -> tuple[Any, Any, Headers]:
        for_key, for_value = self._serializers("source", topic)
        headers = list(headers)
        key = _convert(for_key, "encode", key, topic, True, headers)
        return key, _convert(for_value, "encode", value, topic, False, headers), headers

    def _append(self, *writers: list[Output]) -> None:
        """Writes as tasks would that are all at the same event time."""
        for time, output, at in heapq.merge(*map(_each_record, writers), key=itemgetter(0)):
            topic, partition, key = output.topic, output.partition, output.keys[at]
            count = self._partitions[topic]
            if partition is None:
                partition = 0 if key is None else partition_for_key(key, count)
            elif not 0 <= partition < count:
                raise ValueError(f"{topic} has {count} partitions, so none is {partition}")
            log = self._logs[TopicPartition(topic, partition)]
            value, headers = output.values[at], output.headers[at] if output.headers else ()
            log.append(Record(topic, partition, len(log), time, key, value, headers, "CreateTime"))
            self._unread[topic].append(log[-1])

    def _settle(self) -> None:
        for _ in range(_MOST_ROUNDS):
            has_worked = False
            for running in self._running:
                if running.app.matching(self._partitions) != running.topology.matched_topics:
                    return self.restart()
                try:
                    has_worked |= any([self._run(running, part) for part in running.tasks])  # noqa: C419
                except Misplaced as error:
                    running.rerouted.add(error.topic)
                    return self.restart()
                except Exception:
                    running.start(self.now, *self._options)
                    raise
            if not has_worked:
                return None
        raise StreamsError("the application keeps feeding its own input, and would never end")

    def _run(self, running: _Running, part: Subtopology) -> bool:
        tasks, has_worked = running.tasks[part], False
        for task in tasks:
            for partition in task.inputs:
                log, start = self._logs[partition], running.positions[part.is_global, partition]
                end = len(log)
                task.add(Batch(partition, log[start:], end, end, end, "committed"), self.now)
        for task in tasks:
            has_worked |= self._finish(task)
        running.commit(part)
        for task in tasks:
            self.counts.update(task.counts)
            task.counts.clear()
        outputs = [task.take_output() for task in tasks]
        self._append(*outputs)
        return has_worked or any(outputs)

    def _finish(self, task: Task) -> bool:
        has_worked = False
        while True:
            while task.process(self.now):
                has_worked = True
            task.flush(self.now)
            if not task.blocked:
                return has_worked
            _wait(task.unblock)


def _each_record(outputs: list[Output]) -> Iterator[tuple[int, Output, int]]:
    return ((time, each, at) for each in outputs for at, time in enumerate(each.timestamps))


def _wait(action: Callable[[], Awaitable[None]]) -> None:
    """On a thread, since an async test has a loop running on its own."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(trio.run, action).result()


def _convert(
    serializer: AnySerializer[Any], way: str, item: Any, topic: str, is_key: bool, headers: Any
) -> Any:
    if item is None:
        return None
    context = [SerializerContext(topic, is_key, headers)] * isinstance(
        serializer, ContextSerializer
    )
    for _ in range(MAX_LOOKUPS):
        try:
            return getattr(serializer, way)(item, *context)
        except LookupNeeded as needed:
            _wait(partial(run_lookup, needed.action))
    raise StreamsError("a serializer keeps raising LookupNeeded")
