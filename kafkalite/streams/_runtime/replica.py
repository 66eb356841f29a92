"""A worker's copy of a task's state, which it follows as a standby or restores in order to run."""

from collections import Counter
from collections.abc import Awaitable, Callable

import trio

from kafkalite.client import TopicPartition
from kafkalite.streams._runtime.active import ActiveTask
from kafkalite.streams._runtime.assignor import TaskId
from kafkalite.streams._runtime.changelog import Changelog
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.retries import logger, persist
from kafkalite.streams._runtime.status import TaskStatus
from kafkalite.streams._task import Task
from kafkalite.streams._topology import Subtopology

_FOLLOW_INTERVAL = 0.5  # A standby that reads its arrears in less is warm.


class Replica:
    """It begins with no role. Call `activate` or `stand_by`."""

    def __init__(
        self,
        context: Context,
        subtopology: Subtopology,
        task_id: TaskId,
        inputs: list[TopicPartition],
    ) -> None:
        self.id = task_id
        self.inputs = inputs
        self.is_active = False
        self.is_following = False
        self.running: ActiveTask | None = None
        self.changelogs = {
            spec.name: Changelog(
                context,
                TopicPartition(spec.changelog, task_id.partition),
                context.stores.acquire((spec.name, task_id.partition)),
            )
            for spec in subtopology.stores
            if spec.changelog and task_id.partition < spec.partitions
        }
        self._context = context
        self._subtopology = subtopology
        self._job = trio.CancelScope()
        self._earlier_counts: Counter[str] = Counter()

    async def activate(self) -> None:
        """Start from the last commit, whoever made it. Work that is not committed is dropped."""
        await self._context.consumer.pause(self.inputs)
        self._begin(self._restore)
        self.is_active = True

    def stand_by(self) -> None:
        self._begin(self._follow)
        self.is_active = False

    def close(self) -> None:
        self._stop()
        for name in self.changelogs:
            self._context.stores.release((name, self.id.partition))

    def status(self) -> TaskStatus:
        changelogs, running = self.changelogs.values(), self.running
        left = [0 if running else c.end and max(0, c.end - c.offset) for c in changelogs]
        counts = self._earlier_counts + (running.task.counts if running else Counter())
        return TaskStatus(
            *self.id,
            role="active" if self.is_active else "standby",
            state="running" if (running if self.is_active else self.is_following) else "restoring",
            lag=running.lag() if running else None,
            restored=sum(changelog.restored for changelog in changelogs),
            to_restore=None if None in left else sum(filter(None, left)),
            counters=dict(counts),
        )

    def _stop(self) -> None:
        self._job.cancel()
        if self.running:
            self._earlier_counts += self.running.task.counts
            self.running.discard()
            self.running = None

    def _begin(self, job: Callable[[], Awaitable[None]]) -> None:
        async def run(scope: trio.CancelScope) -> None:
            with scope:
                await persist(job)

        self._stop()
        self._job = trio.CancelScope()
        self._context.nursery.start_soon(run, self._job)

    async def _catch_up(self) -> dict[TopicPartition, int]:
        """Returns the offsets of the inputs that the stores then stand for."""
        context, consumer = self._context, self._context.consumer
        # This waits for a commit of the last owner's that is under way. Any later one is refused,
        # so all that it will ever commit lies before the ends that are asked for next.
        starts: dict[TopicPartition, int] = dict(await consumer.committed(self.inputs))
        if new := [partition for partition in self.inputs if partition not in starts]:
            starts |= await context.admin.list_offsets(new, at="earliest")
        asked_at, ends = context.host.now_ms(), await self._check()
        for changelog in self.changelogs.values():
            await changelog.read_to(ends[changelog.partition], asked_at)
        return {partition: int(starts[partition]) for partition in self.inputs}

    async def _restore(self) -> None:
        context, consumer = self._context, self._context.consumer
        async with context.restores.entered():
            starts = await self._catch_up()
        await trio.lowlevel.checkpoint_if_cancelled()
        task = Task(
            context.topology,
            self._subtopology,
            self.id.partition,
            {name: changelog.store for name, changelog in self.changelogs.items()},
            now=context.host.now_ms(),
            global_tasks=context.global_tasks,
            cache_bytes=context.options.cache_size // max(1, context.stateful_tasks),
        )
        for partition, offset in starts.items():
            await consumer.seek(partition, offset)
        await consumer.resume(self.inputs)
        self.is_following = False
        self.running = ActiveTask(context, task, list(self.changelogs.values()), starts)
        context.alarm.ring()
        restored = sum(changelog.restored for changelog in self.changelogs.values())
        logger.info(
            "Running task %s of %r, after %d restored offsets.", self.id, context.app_id, restored
        )

    async def _follow(self) -> None:
        """Only a task that is to run must wait for open transactions."""
        context = self._context
        async with context.standbys.entered():
            partitions = list(await self._check())
        while partitions:
            async with context.standbys.entered():
                began_at, asked_at = trio.current_time(), context.host.now_ms()
                ends = await context.admin.list_offsets(partitions, read_committed=True)
                for changelog in self.changelogs.values():
                    await changelog.read_to(ends[changelog.partition], asked_at)
            self.is_following = trio.current_time() - began_at < _FOLLOW_INTERVAL
            if self.is_following:
                await trio.sleep(_FOLLOW_INTERVAL)

    async def _check(self) -> dict[TopicPartition, int]:
        """Returns where the changelogs end, with any open transactions."""
        partitions = [changelog.partition for changelog in self.changelogs.values()]
        ends = await self._context.admin.list_offsets(partitions) if partitions else {}
        for changelog in self.changelogs.values():
            await changelog.check(ends[changelog.partition])
        return ends
