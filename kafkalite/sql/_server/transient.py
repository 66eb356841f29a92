"""Runs all of an application's tasks here, for as long as someone watches, and commits nothing.

It has no group and no topics of its own: repartitioned records go from task to task in memory. So
nothing is left in Kafka when it ends, even if the process is killed.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

import trio

from kafkalite.client import (
    Admin,
    Batch,
    Consumer,
    KafkaError,
    Producer,
    Record,
    TopicPartition,
    partition_for_key,
)
from kafkalite.streams._app import App
from kafkalite.streams._errors import RawRecord, StreamsError
from kafkalite.streams._runtime.disk import Position
from kafkalite.streams._runtime.inbox import Inbox
from kafkalite.streams._runtime.store import Store
from kafkalite.streams._task import Output, Task

logger = logging.getLogger("kafkalite.sql")

_MIB = 1024 * 1024
# A task is given this many records from each input, or fewer if they take long or give much.
_MAX_SLICE = 500
_SLICE_SECONDS, _SLICE_BYTES = 0.02, _MIB
_TICK = 0.1
_CACHE_BYTES = _WRITE_BUFFER = 8 * _MIB
# A task waits while one that it writes to is full. But that may be waiting for it in turn, so it
# goes on if nothing has moved for this long.
_STUCK = 2.0
_TOPIC_CHECK = 5.0


class TransientRun:
    """State that outgrows memory goes to files in `directory`, which the caller deletes.

    Topics are read from their ends, but for those `from_start`. With `is_bounded`, they are read
    only up to where they now end. What the application writes to topics goes through `producer`.
    """

    def __init__(
        self,
        app: App,
        admin: Admin,
        producer: Producer,
        directory: Path,
        *,
        from_start: Collection[str],
        is_bounded: bool = False,
    ) -> None:
        self._app, self._admin, self._producer = app, admin, producer
        self._directory, self._from_start, self._is_bounded = directory, from_start, is_bounded
        self._tasks: dict[Task, list[Store]] = {}
        self._stores: list[Store] = []
        self._slices: dict[Task, int] = defaultdict(lambda: 1)
        self._destinations: dict[Task, set[TopicPartition]] = defaultdict(set)
        self._inboxes: dict[TopicPartition, Inbox] = {}
        self._sources: list[TopicPartition] = []
        self._written: Counter[TopicPartition] = Counter()
        self._unread_ends: dict[TopicPartition, int] = {}
        self._paused: set[TopicPartition] = set()
        self._worked_at = 0.0

    async def run(self, pass_on: Callable[[], Awaitable[int]]) -> None:
        """`pass_on` is called once the starts are fixed, and after each slice of work.

        It returns how many bytes it passed on. Nothing is processed while it waits, so a slow
        watcher only falls behind.
        """
        counts = await self._partition_counts()
        consumer = Consumer(self._admin, offset_reset="earliest", fetch_size=_MIB)
        try:
            self._make_tasks(counts)
            async with consumer:
                await self._position(consumer)
                await pass_on()
                check_at, has_more = trio.current_time() + _TOPIC_CHECK, False
                while has_more or self._unread_ends or not self._is_bounded:
                    await self._fetch(consumer, 0 if has_more else _TICK)
                    # While no broker answers, inputs that seem quiet may not be.
                    has_more = await self._work(pass_on) if consumer.connected else False
                    if trio.current_time() >= check_at:
                        await self._check_topics(counts)
                        check_at = trio.current_time() + _TOPIC_CHECK
                    has_more |= self._is_bounded and any(self._inboxes.values())
        finally:
            for store in self._stores:
                store.disk.close()

    async def _partition_counts(self) -> dict[str, int]:
        topics = await self._admin.describe_topics(self._app.source_topics)
        return {topic.name: len(topic.partitions) for topic in topics}

    async def _check_topics(self, counts: dict[str, int]) -> None:
        with trio.move_on_after(_TOPIC_CHECK):
            for topic, count in (await self._partition_counts()).items():
                if count != counts[topic]:
                    raise StreamsError(
                        f"The topic {topic} now has {count} partitions. Start again."
                    )

    def _make_tasks(self, counts: dict[str, int]) -> None:
        # What feeds state is always repartitioned. A misplaced key would otherwise mean starting
        # over, and the watcher would see results twice.
        topology = self._app.topology(counts, rerouted=counts)
        self._repartitions = topology.repartition_topics
        cache_bytes = _CACHE_BYTES // sum(part.tasks for part in topology.subtopologies)
        for part in topology.subtopologies:
            for number in range(part.tasks):
                stores = {spec.name: self._new_store() for spec in part.stores}
                task = Task(topology, part, number, stores, now=_now(), cache_bytes=cache_bytes)
                self._tasks[task] = list(stores.values())
                for partition in task.inputs:
                    self._inboxes[partition] = Inbox()
                    if partition.topic in counts:
                        self._sources.append(partition)
                    else:
                        self._hand_over(partition, [])

    def _new_store(self) -> Store:
        self._stores.append(Store(self._directory / f"{len(self._stores)}.sqlite"))
        return self._stores[-1]

    async def _position(self, consumer: Consumer) -> None:
        partitions = self._sources
        ends = await self._admin.list_offsets(partitions, read_committed=True)
        starts = dict(ends)
        if whole := [each for each in partitions if each.topic in self._from_start]:
            starts |= await self._admin.list_offsets(whole, at="earliest")
        if self._is_bounded:
            self._unread_ends = {each: end for each, end in ends.items() if starts[each] < end}
        await consumer.assign(partitions)
        for partition, start in starts.items():
            await consumer.seek(partition, start)

    async def _fetch(self, consumer: Consumer, timeout: float) -> None:
        for batch in await consumer.poll_batches(timeout=timeout, max_records=4 * _MAX_SLICE):
            partition = batch.partition
            if not self._is_bounded:
                self._inboxes[partition].put(batch)
            elif (end := self._unread_ends.get(partition)) is not None:
                records = [record for record in batch.records if record.offset < end]
                following = min(batch.next_offset, end)
                self._inboxes[partition].put(Batch(partition, records, following, end, end, None))
                if following == end:
                    del self._unread_ends[partition]
        full = {partition for partition in self._sources if self._inboxes[partition].is_full}
        if full != self._paused:
            await consumer.pause(full - self._paused)
            await consumer.resume(self._paused - full)
            self._paused = full

    async def _work(self, pass_on: Callable[[], Awaitable[int]]) -> bool:
        """Gives each task a turn. Returns whether any did something."""
        has_worked = False
        now = _now()  # as of the fetch: time spent on the watcher must not pass for quiet input
        is_stuck = trio.current_time() > self._worked_at + _STUCK
        for task in self._tasks:
            is_held = any(self._inboxes[each].is_full for each in self._destinations[task])
            began = time.perf_counter()
            if (is_stuck or not is_held) and await self._step(task, now):
                has_worked, self._worked_at = True, trio.current_time()
                seconds = time.perf_counter() - began
                self._adapt(task, max(seconds / _SLICE_SECONDS, await pass_on() / _SLICE_BYTES))
                await trio.lowlevel.checkpoint()
            else:
                await pass_on()
        while sum(store.unsaved_bytes for store in self._stores) > _WRITE_BUFFER:
            self._directory.mkdir(exist_ok=True)
            await max(self._stores, key=lambda store: store.unsaved_bytes).save()
        return has_worked

    def _adapt(self, task: Task, load: float) -> None:
        """`load` is the last slice's cost, as a share of what one should cost."""
        self._slices[task] = min(_MAX_SLICE, max(1, int(self._slices[task] / max(load, 0.5))))

    async def _step(self, task: Task, now: int) -> bool:
        for partition in task.inputs:
            if inbox := self._inboxes.get(partition):
                for batch in inbox.take(self._slices[task] - task.buffered(partition)):
                    task.add(batch, now)
        has_worked = bool(task.process(now)) or task.blocked
        await task.unblock()
        task.flush(now)
        while task.blocked:
            await task.unblock()
            task.flush(now)
        for store in self._tasks[task]:
            store.seal()
            store.commit(Position(offsets={0: store.position.total + 1}))
        for output in task.take_output():
            has_worked = True
            if output.topic in self._repartitions:
                self._repartition(task, output)
            else:
                await self._producer.send_many(
                    output.topic, output.values, keys=output.keys, on_delivery=_warn_if_lost
                )
        return has_worked

    def _repartition(self, writer: Task, output: Output) -> None:
        topic, count = output.topic, self._repartitions[output.topic]
        shares: dict[TopicPartition, list[RawRecord]] = defaultdict(list)
        for at, key in enumerate(output.keys):
            number = output.partition
            if number is None:
                number = 0 if key is None else partition_for_key(key, count)
            partition = TopicPartition(topic, number)
            offset = self._written[partition] + len(shares[partition])
            stamp, value = output.timestamps[at], output.values[at]
            headers = output.headers[at] if output.headers else ()
            record = Record(topic, number, offset, stamp, key, value, headers, "CreateTime")
            shares[partition].append(record)
        for partition, records in shares.items():
            self._destinations[writer].add(partition)
            self._hand_over(partition, records)

    def _hand_over(self, partition: TopicPartition, records: list[RawRecord]) -> None:
        self._written[partition] += len(records)
        end = self._written[partition]
        self._inboxes[partition].put(Batch(partition, records, end, end, end, None))


def _now() -> int:
    return time.time_ns() // 1_000_000


def _warn_if_lost(outcome: object) -> None:
    if isinstance(outcome, KafkaError):
        logger.warning("%s", outcome)
