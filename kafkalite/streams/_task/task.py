"""The task: batches and the time go in, and records to send and offsets to commit come out."""

from collections import Counter
from collections.abc import Iterable, Mapping

from kafkalite.client import Batch, TopicPartition
from kafkalite.streams._errors import Misplaced
from kafkalite.streams._operators.base import Output, Stateful, TaskContext
from kafkalite.streams._operators.stateless import FlatMap, FlatMapValues
from kafkalite.streams._operators.topics import RepartitionSink, Source
from kafkalite.streams._plan.partitioning import roots
from kafkalite.streams._state.bytes import ByteStore, MemoryStore
from kafkalite.streams._state.deadlines import NEVER
from kafkalite.streams._task.inputs import Input
from kafkalite.streams._task.progress import SETTLE_MS, Pace, Progress, Reporter
from kafkalite.streams._task.wiring import build_operators
from kafkalite.streams._topology import Subtopology, Topology

_MOST_FLATTENED = 50_000  # rows in one turn, since a record may give any number of them


class Task:
    """After an exception it is of no more use, and its stores must be rolled back."""

    def __init__(
        self,
        topology: Topology,
        subtopology: Subtopology,
        partition: int,
        stores: Mapping[str, ByteStore],
        *,
        now: int,
        global_tasks: Iterable["Task"] = (),
        cache_bytes: int = 32 * 2**20,
        caching: bool | None = None,
        reports_progress: bool = True,
        has_real_clock: bool = True,
    ) -> None:
        app = topology.app
        self._topology, self._cache_bytes = topology, cache_bytes
        # A store with fewer partitions than there are tasks stays empty in the others.
        absent = {s.name: MemoryStore() for s in subtopology.stores if partition >= s.partitions}
        caching = app.caching if caching is None else caching
        context = TaskContext(partition, {**stores, **absent}, app.on_error, caching, now)
        context.idle_ms = app.idle_ms
        context.output_checks = {topic: each.check for topic, each in topology.sink_rules.items()}
        context.max_ahead_ms = app.max_ahead_ms if has_real_clock else None
        self._context = context
        for task in global_tasks:
            context.operators |= task._context.operators
        self._operators = build_operators(topology, subtopology, context)
        # Global tables count too, since it is this task's lookups that fill their caches.
        joined = [context.operators[table] for step in subtopology.steps for table in step.tables]
        stateful = dict.fromkeys(self._operators + joined)
        self._stateful = [each for each in stateful if isinstance(each, Stateful)]
        self._reporters = [
            Reporter(operator, app.idle_ms)
            for operator in self._operators
            if isinstance(operator, RepartitionSink) and operator.step.reports_progress
            if reports_progress
        ]
        self._inputs = {
            each.partition: each for each in self._make_inputs(subtopology, reports_progress)
        }
        self._progress = [(i, i.progress) for i in self._inputs.values() if i.progress]
        self._is_global = subtopology.is_global
        self._most = min(operator.most_records for operator in self._operators)
        fans_out = any(isinstance(each, FlatMap | FlatMapValues) for each in self._operators)
        self._turn = 1 if fans_out else self._most  # how many records the next one takes
        self._active_at = now
        self.inputs: list[TopicPartition] = list(self._inputs)
        self.counts: Counter[str] = context.counts

    def _make_inputs(self, part: Subtopology, reads_progress: bool) -> Iterable[Input]:
        joins = [step for step in part.steps if step.kind == "table-join"]
        tables = set(roots(table for step in joins for table in step.tables))
        tables -= set(roots(step.inputs[0] for step in joins))
        sources = [operator for operator in self._operators if isinstance(operator, Source)]
        for topic, count in part.topics.items():
            readers = [source for source in sources if source.step.topic == topic]
            step, is_table = readers[0].step, all(source.step in tables for source in readers)
            for partition in range(count):
                if part.is_global or partition == self._context.partition:
                    is_reported = step.reports_progress and reads_progress
                    progress = Progress(step.writers) if is_reported else None
                    yield Input(TopicPartition(topic, partition), readers, progress, is_table)

    @property
    def stream_time(self) -> int:
        return self._context.stream_time

    @property
    def blocked(self) -> bool:
        """Whether it needs `unblock` before it can go on."""
        return bool(self._context.waits)

    async def unblock(self) -> None:
        """Runs the calls of async steps, and the lookups of serializers."""
        while self._context.waits:
            await self._context.waits[0]()
            del self._context.waits[0]

    def add(self, batch: Batch[bytes, bytes], now: int) -> None:
        """Takes a batch as it was fetched. One with no records still tells of the lag."""
        if not self._is_global and self._topology.is_misplaced(batch):
            raise Misplaced(batch.partition.topic)
        self._inputs[batch.partition].add(batch, now)

    def buffered(self, partition: TopicPartition) -> int:
        return self._inputs[partition].buffered

    def process(self, now: int) -> int:
        """Does a bounded amount of work. Returns 0 if there was none that it could do."""
        if self.blocked:
            return 0
        self._set_time(now)
        done = 1 if self._tick() else self._process_records(now)
        if sum(each.size() for each in self._stateful) > self._cache_bytes:
            self._flush_operators()
            for each in self._stateful:
                each.evict()
        return done

    def _process_records(self, now: int) -> int:
        done = self._context.flattened = 0
        while done < self._turn and not self.blocked and (choice := self._choose()):
            processed = self.counts["processed"]
            done += choice[0].run(choice[1], self._turn - done)
            if self.counts["processed"] > processed:
                self._active_at, self._context.quiet_ms = now, 0
            self._follow_writers()
        if done:
            fitting = done * _MOST_FLATTENED // (self._context.flattened or 1)
            self._turn = max(1, min(self._most, 2 * self._turn, fitting))
        if done and not self.blocked:
            self._tick()
        return done

    def _tick(self) -> bool:
        has_more = False
        for operator in self._operators:
            has_more |= operator.tick()
        return has_more

    def _set_time(self, now: int) -> None:
        context, idle_ms = self._context, self._topology.app.idle_ms
        context.now = now
        for each, progress in self._progress:
            if not each.buffered and not each.is_lagging:
                progress.settle(now)
        self._follow_writers()
        # Lag only holds the quiet up: each report's own transaction is lag for a moment.
        if (pace := self._pace()) == Pace.CAUGHT_UP:
            self._active_at = now
        context.known_until = self._known_until()
        context.reached = -1
        if pace != Pace.LAGGING:
            is_limited = context.time_limit < NEVER
            context.reached = context.time_limit if is_limited else context.stream_time
        quiet_ms = context.known_until - self._active_at if pace == Pace.IDLE else 0
        context.quiet_ms = quiet_ms if idle_ms is not None and quiet_ms >= idle_ms else 0

    def _follow_writers(self) -> None:
        if self._progress:
            self._context.time_limit = min(progress.limit for _, progress in self._progress)
            streams = [each.expected_from() for each in self._inputs.values() if not each.is_table]
            self._context.streams_from = min(streams, default=NEVER)

    def _known_until(self) -> int:
        return min([self._context.now, *(progress.known_until for _, progress in self._progress)])

    def _pace(self) -> Pace:
        if any(each.is_lagging or each.has_records() for each in self._inputs.values()):
            return Pace.LAGGING
        return min((progress.pace for _, progress in self._progress), default=Pace.IDLE)

    def _choose(self) -> tuple[Input, int] | None:
        """The input with the earliest record, and up to which timestamp it stays the earliest."""
        heads = []
        for order, each in enumerate(self._inputs.values()):
            if chunk := each.head():
                heads.append((chunk.rows.times[chunk.at], not each.is_table, order, each, chunk))
            elif self.blocked or (each.is_lagging and not self._is_global):
                return None  # Its next record might be the earliest.
        if not heads:
            return None
        (time, *rank, chosen, chunk), *others = sorted(heads)
        until = NEVER
        if others and not self._is_global:
            until = others[0][0] - (list(others[0][1:3]) < rank)
        if time < 0:
            return chosen, until
        if chosen.is_table:
            return self._behind_streams(chosen, time, until)
        is_young = chunk.fresh_at is not None and self._context.now < chunk.fresh_at + SETTLE_MS
        return self._behind_tables(chosen, time, until, is_young)

    def _behind_tables(
        self, stream: Input, time: int, until: int, is_young: bool
    ) -> tuple[Input, int] | None:
        """Rows of a table that are older than the stream's record may still be upstream."""
        for table, progress in self._progress:
            if not table.is_table or (table.buffered and progress.has_one_writer):
                continue
            if progress.pace == Pace.LAGGING or is_young or table.buffered:
                if time >= progress.limit or (is_young and progress.limit == NEVER):
                    return (table, NEVER) if table.buffered else None
                until = min(until, progress.limit - 1)
        return stream, until

    def _behind_streams(self, table: Input, time: int, until: int) -> tuple[Input, int] | None:
        """In a replay, a table must not run ahead of a stream that is still upstream."""
        for stream, progress in self._progress:
            if not stream.is_table and not stream.buffered and progress.pace == Pace.LAGGING:
                until = min(until, progress.limit)
        return (table, until) if time <= until else None

    def flush(self, now: int) -> None:
        """Makes all that was processed reach the outputs and the stores, unless it gets blocked."""
        self._context.now = now
        self._flush_operators()
        if self._reporters and not self.blocked:
            pace = self._pace()
            for reporter in self._reporters:
                self._context.outputs += reporter.report(pace, self._known_until())

    def _flush_operators(self) -> None:
        for operator in self._operators:
            operator.flush()

    def take_output(self) -> list[Output]:
        outputs = self._context.outputs[:]
        self._context.outputs.clear()
        return outputs

    def offsets(self) -> dict[TopicPartition, int]:
        """What to commit, after a flush that left it unblocked."""
        offsets = {partition: each.offset() for partition, each in self._inputs.items()}
        return {partition: offset for partition, offset in offsets.items() if offset is not None}
