"""A global table: every worker reads all of its topic, which also serves as its changelog."""

import trio

from kafkalite.client import Batch, BrokerError, Consumer, Producer, TopicPartition
from kafkalite.streams._runtime.changelog import make_valid
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.disk import Position
from kafkalite.streams._runtime.errors import StartOver
from kafkalite.streams._runtime.sending import send_outputs
from kafkalite.streams._runtime.status import TaskStatus
from kafkalite.streams._task import Task
from kafkalite.streams._topology import Subtopology

_SYNC_INTERVAL = 60.0


class GlobalTable:
    def __init__(self, context: Context, subtopology: Subtopology) -> None:
        (self.spec,) = subtopology.stores
        # Its topic outlives a reset, after which the rows may have other serializers.
        self.store = context.stores.acquire((f"{self.spec.name}-{context.incarnation}", 0))
        self.is_ready = False  # It has read what there was when the worker started.
        self._context = context
        self._subtopology = subtopology
        self._task: Task | None = None
        self._ends: dict[TopicPartition, int] = {}
        self._restored = 0

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """It counts as started when it is ready."""
        context, store = self._context, self.store
        ((topic, count),) = self._subtopology.topics.items()
        self._ends = await context.admin.list_offsets(
            TopicPartition(topic, n) for n in range(count)
        )
        await make_valid(context, store, self._ends)
        stores, now = {self.spec.name: store}, context.host.now_ms()
        cache_bytes = context.options.cache_size // 4
        task = Task(
            context.topology, self._subtopology, 0, stores, now=now, cache_bytes=cache_bytes
        )
        self._task = task
        context.global_tasks.append(task)
        first_ends = dict(self._ends)
        async with Consumer(context.admin, offset_reset="error") as consumer:
            await consumer.assign(first_ends)
            for partition in first_ends:
                await consumer.seek(partition, store.position.offsets[partition.partition])
            while True:
                if not (self.is_ready or self._behind(first_ends)):
                    self.is_ready = True
                    task_status.started()
                batches = await self._poll(consumer)
                await self._apply(task, batches, is_confirmed=not consumer.unconfirmed)
                if len(await consumer.partitions(topic)) > count:
                    raise StartOver(f"Topic {topic!r} has grown.")

    def status(self) -> TaskStatus:
        behind = self._behind(self._ends) if self._task else None
        return TaskStatus(
            self._subtopology.name,
            0,
            role="active",
            state="running" if self.is_ready else "restoring",
            lag=behind,
            restored=self._restored,
            to_restore=0 if self.is_ready else behind,
            counters=dict(self._task.counts) if self._task else {},
        )

    def _behind(self, ends: dict[TopicPartition, int]) -> int:
        offsets = self.store.position.offsets
        return sum(max(0, end - offsets[number]) for (_, number), end in ends.items())

    async def _poll(self, consumer: Consumer) -> list[Batch]:
        try:
            return await consumer.poll_batches(timeout=5, max_records=2000)
        except BrokerError as error:
            if error.code != "OFFSET_OUT_OF_RANGE":
                raise
            await self.store.replace()
            raise StartOver(f"The global table {self.spec.name!r} must be rebuilt.") from error

    async def _apply(self, task: Task, batches: list[Batch], *, is_confirmed: bool) -> None:
        context, old, now = self._context, self.store.position, self._context.host.now_ms()
        for batch in batches:
            task.add(batch, now)
            self._ends[batch.partition] = batch.end_offset
        while task.process(now) or task.blocked:
            if task.blocked:
                await task.unblock()
        task.flush(now)
        if dead_letters := task.take_output():
            async with Producer(context.admin) as producer:
                await send_outputs(producer, [dead_letters])
        offsets = old.offsets | {number: at for (_, number), at in task.offsets().items()}
        is_synced = is_confirmed and all(offsets[n] >= end for (_, n), end in self._ends.items())
        synced_at = (
            now if is_synced and now > old.synced_at + _SYNC_INTERVAL * 1000 else old.synced_at
        )
        self.store.seal()
        self.store.commit(Position(old.topic_id, offsets, synced_at))
        self._restored += 0 if self.is_ready else self.store.position.total - old.total
        await context.stores.relieve()
