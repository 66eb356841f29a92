"""The task: batches and the time go in, and records to send and offsets to commit come out."""

from collections import Counter
from collections.abc import Iterable, Mapping

from kafkalite.client import Batch, TopicPartition
from kafkalite.streams._errors import Misplaced
from kafkalite.streams._graph import reach
from kafkalite.streams._milestones import SETTLE_MS, Settled
from kafkalite.streams._operators.base import Output, Stateful, TaskContext
from kafkalite.streams._operators.sorting import SortingQueue
from kafkalite.streams._operators.stateless import FlatMap, FlatMapValues
from kafkalite.streams._operators.topics import RepartitionSink, Source
from kafkalite.streams._plan.partitioning import roots
from kafkalite.streams._state.bytes import ByteStore, MemoryStore
from kafkalite.streams._state.deadlines import NEVER
from kafkalite.streams._task.cycles import CyclicTables
from kafkalite.streams._task.inputs import Input, SortedInput
from kafkalite.streams._task.progress import Pace, Progress, Reporter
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
        context.idle_ms, context.has_reports = app.idle_ms, reports_progress
        context.output_checks = {topic: each.check for topic, each in topology.sink_rules.items()}
        context.chosen = topology.chosen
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
        self._sorted = [each for each in self._inputs.values() if isinstance(each, SortedInput)]
        self._settled = Settled()
        self._sorted_until = NEVER  # No record is processed before those up to its time have come.
        self._cyclic = CyclicTables.among(list(self._inputs.values()))
        self._stream_limits: dict[Input, int] = {}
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
        streams = reach(joins, lambda step: [] if step.kind == "repartition" else step.inputs)
        tables -= set(streams)
        sources = [operator for operator in self._operators if isinstance(operator, Source)]
        queues = {o.step.inputs[0].topic: o for o in self._operators if isinstance(o, SortingQueue)}
        for topic, count in part.topics.items():
            readers = [source for source in sources if topic in source.step.topics]
            step, is_table = readers[0].step, all(source.step in tables for source in readers)
            for partition in range(count):
                if part.is_global or partition == self._context.partition:
                    place = TopicPartition(topic, partition)
                    is_reported = step.reports_progress and reads_progress
                    writers = Progress(step.writers) if is_reported else None
                    if writers and topic in queues:
                        yield SortedInput(place, readers, writers, is_table, queues[topic])
                    else:
                        yield Input(place, readers, writers, is_table)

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
        """A sorted input always has room, since the report that it waits for may be far on."""
        each = self._inputs[partition]
        return 0 if isinstance(each, SortedInput) else each.buffered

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
        """A step's time moves on only once those before it have sent all that was due by then."""
        for operator in self._operators:
            operator.ticked_limit = self._context.time_limit
            if operator.tick() or self.blocked:
                return True
        return False

    def _set_time(self, now: int) -> None:
        context, idle_ms = self._context, self._topology.app.idle_ms
        context.now = now
        for each, progress in self._progress:
            if not each.buffered and not each.is_lagging:
                progress.settle(now)
        self._follow_writers()
        context.caught_up_at = self._caught_up_at(self._inputs.values())
        if self._sorted:
            self._sorted_until = self._complete_until()
        if self._cyclic:
            self._stream_limits = self._cyclic.limits(now)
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
        if self._progress or self._cyclic:
            limits = [progress.limit for _, progress in self._progress]
            limits += [each.queued_from() for each in self._sorted]
            self._context.time_limit = min(limits, default=NEVER)
            streams = [each for each in self._inputs.values() if not each.is_table]
            times = [min(each.expected_from(), each.queued_from()) for each in streams]
            self._context.streams_from = min(times, default=NEVER)

    def _caught_up_at(self, inputs: Iterable[Input]) -> int:
        now = self._context.now
        return min((each.caught_up_at(now) for each in inputs), default=now)

    def _complete_until(self) -> int:
        """Up to when all records have come, by the writers' times or by their having no lag."""
        times = [each.queue.latest for each in self._sorted]
        times += [max(chunk.rows.times) for i in self._inputs.values() if (chunk := i.head())]
        caught_up_at = min(each.progress.caught_up_at for each in self._sorted)
        settled = self._settled.follow(max(times), self._context.now, caught_up_at)
        return max(settled, min(each.expected_from() for each in self._sorted) - 1)

    def _known_until(self) -> int:
        return min([self._context.now, *(progress.known_until for _, progress in self._progress)])

    def _pace(self) -> Pace:
        if any(each.is_lagging or each.has_records() for each in self._inputs.values()):
            return Pace.LAGGING
        paces = [Pace.CAUGHT_UP for each in self._sorted if each.queue.earliest < NEVER]
        return min(paces + [progress.pace for _, progress in self._progress], default=Pace.IDLE)

    def _choose(self) -> tuple[Input, int] | None:
        """The input with the earliest record, and up to which timestamp it stays the earliest.

        Say a stream has records at 3, 4 and 7, and its table has rows at 2 and 7. The choices are
        the table until 3, the stream until 6, the table until 7, and the stream until NEVER. A
        table wins a tie, so that the record at 7 meets the row of 7. If the table still had lag
        after its row at 2, there would be no choice: its next row might be at 3.
        """
        for sorted_input in self._sorted:
            sorted_input.release(self._sorted_until)
        heads = []
        for order, each in enumerate(self._inputs.values()):
            if chunk := each.head():
                if (time := chunk.rows.times[chunk.at]) <= self._stream_limits.get(each, NEVER):
                    heads.append((time, not each.is_table, order, each, chunk))
            elif self.blocked or (each.is_lagging and not self._is_global):
                return None  # Its next record might be the earliest.
        if not heads:
            return None
        (time, *rank, chosen, chunk), *others = sorted(heads)
        until = self._stream_limits.get(chosen, NEVER)
        if others and not self._is_global:
            until = min(until, others[0][0] - (list(others[0][1:3]) < rank))
        if time < 0:  # a report or a bad record
            return chosen, until
        if self._sorted:
            return (chosen, min(until, self._sorted_until)) if time <= self._sorted_until else None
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
                # Only the inputs that feed it count, or a cycle would never catch up.
                topics = {t for step in roots(reporter.sink.step.inputs) for t in step.topics}
                feeding = (each for each in self._inputs.values() if each.partition.topic in topics)
                moments = self._known_until(), self._caught_up_at(feeding)
                self._context.outputs += reporter.report(pace, *moments)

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
