"""A worker's loop, for as long as it is in the group with one topology: poll, process, commit."""

import trio

from kafkalite.client import Batch, KafkaError, TopicPartition
from kafkalite.streams._runtime import matches
from kafkalite.streams._runtime.active import ActiveTask
from kafkalite.streams._runtime.assignor import TaskId
from kafkalite.streams._runtime.committer import Committer
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.global_table import GlobalTable
from kafkalite.streams._runtime.member import Member
from kafkalite.streams._runtime.retries import logger

_TICK = 0.1  # how often the timers of a quiet task are looked at
_TURN = 0.05
_POLL_RECORDS = 2048
_MAX_HELD_BYTES = 8 * 1024 * 1024  # of output, which brings the commit forward
_COMMIT_PASSES = 6  # of the scheduler after each slice: a round trip takes several
_PURGE_INTERVAL = 30.0


class Session:
    def __init__(self, context: Context, revision: int) -> None:
        self.member = Member(context, revision)
        self.global_tables = [
            GlobalTable(context, each) for each in context.topology.subtopologies if each.is_global
        ]
        self._context = context
        self._committer = Committer(context)
        self._paused: set[TopicPartition] = set()
        self._commit_at = 0.0
        self._turns = 0
        self._is_ending = False
        self._starting = trio.CancelScope()

    def end(self) -> None:
        self._is_ending = True
        self._starting.cancel()
        self._context.alarm.ring()

    async def run(self) -> None:
        """Returns when it has been ended, or the group has moved on to another topology."""
        context, member = self._context, self.member
        context.nursery.start_soon(self._committer.run)
        context.nursery.start_soon(context.stores.run)
        context.nursery.start_soon(self._purge)
        if context.topology.matched_topics:
            context.nursery.start_soon(self._follow_patterns)
        with self._starting:
            for table in self.global_tables:
                await context.nursery.start(table.run)
            if not member.readers:
                member.is_joining = False
                await trio.sleep_forever()
            await context.consumer.subscribe(
                sorted(member.readers),
                on_assign=member.on_assign,
                on_revoke=self._on_revoke,
                on_lose=self._on_lose,
            )
        has_more = False
        while not (self._is_ending or member.is_outdated):
            await self._receive(await self._poll(has_more))
            await member.claim_warm_tasks()
            has_more = await self._work()
        await self._commit_for_good(list(member.replicas))

    def close(self) -> None:
        """The consumer outlives it by a moment, and may still call back."""
        self.member.is_closed = True

    def _running(self) -> list[ActiveTask]:
        return [replica.running for replica in self.member.replicas.values() if replica.running]

    async def _poll(self, has_more: bool) -> list[Batch]:
        wait = 0.0 if has_more else _TICK
        if self._committer.is_idle:
            wait = max(0.0, min(wait, self._commit_at - trio.current_time()))
        with self._context.alarm.interrupting(wait) as timeout:
            consumer = self._context.consumer
            return await consumer.poll_batches(timeout=timeout, max_records=_POLL_RECORDS)
        return []

    async def _receive(self, batches: list[Batch]) -> None:
        if self._committer.has_failed:
            await self._go_back()
            return
        consumer, member = self._context.consumer, self.member
        for batch in batches:
            topic, number = batch.partition
            running = member.replicas[TaskId(member.readers[topic], number)].running
            assert running
            running.inboxes[batch.partition].put(batch)
        inboxes = {p: inbox for task in self._running() for p, inbox in task.inboxes.items()}
        full = {partition for partition, inbox in inboxes.items() if inbox.is_full}
        if full != self._paused:
            await consumer.pause(full - self._paused)
            await consumer.resume((self._paused - full) & inboxes.keys())
            self._paused = full

    async def _go_back(self) -> None:
        """Whether or not that commit got through, a restore ends at the last one that did."""
        self._committer.has_failed = False
        self._paused.clear()
        for replica in self.member.replicas.values():
            if replica.is_active:
                await replica.activate()

    async def _work(self) -> bool:
        """Returns whether there is more to do at once."""
        context, committer, tasks = self._context, self._committer, self._running()
        now, has_more = context.host.now_ms(), False
        held = sum(task.held_bytes for task in tasks)
        if held < _MAX_HELD_BYTES and not (committer.needs_the_loop or context.status.paused):
            began_at, has_more = trio.current_time(), self._step(tasks, now)
            committer.note_work(trio.current_time() - began_at)
        if committer.is_idle and not committer.has_failed:
            if trio.current_time() >= self._commit_at or held >= _MAX_HELD_BYTES:
                self._commit_at = trio.current_time() + context.options.commit_interval
            else:
                tasks = [task for task in tasks if task.is_due]
            was_due = any(task.is_due and not task.is_waiting for task in tasks)
            has_more |= was_due or held >= _MAX_HELD_BYTES
            if pieces := [piece for task in tasks if (piece := task.seal(now))]:
                committer.submit(pieces)
        if has_more and not committer.is_idle:
            for _ in range(_COMMIT_PASSES):
                await trio.lowlevel.checkpoint()
        return has_more

    def _step(self, tasks: list[ActiveTask], now: int) -> bool:
        """Tasks take turns, until it is time to see to the network and to queries."""
        # An input that seems quiet may only be out of reach, and then no window may close.
        unconfirmed = set(self._context.consumer.unconfirmed)
        deadline, has_more = trio.current_time() + _TURN, False
        for _ in tasks:
            if trio.current_time() > deadline:
                return True
            self._turns += 1
            if unconfirmed.isdisjoint((task := tasks[self._turns % len(tasks)]).inboxes):
                has_more |= task.step(now)
        return has_more

    async def _on_revoke(self, partitions: list[TopicPartition]) -> None:
        if not self.member.is_closed:
            await self._commit_for_good(self.member.tasks_of(partitions))
            self.member.let_go(partitions)

    async def _on_lose(self, partitions: list[TopicPartition]) -> None:
        """Others may be running these tasks already."""
        if not self.member.is_closed:
            self.member.peers = {}
            self._committer.cancel()
            self.member.let_go(partitions)
            await self._committer.wait_until_idle()

    async def _commit_for_good(self, task_ids: list[TaskId]) -> None:
        """Commit all that these tasks have done. If that fails, their next owner does it again."""
        committer, replicas = self._committer, self.member.replicas
        tasks = [r.running for r in replicas.values() if r.running and r.id in task_ids]
        with trio.move_on_after(self._context.options.transaction_timeout):
            pieces = []
            await committer.wait_until_idle()
            for task in tasks:
                while not (piece := task.seal(self._context.host.now_ms())) and task.is_due:
                    await task.wait_until_unblocked()
                pieces += [piece] if piece else []
            if not committer.has_failed:
                committer.submit(pieces)  # Even an empty one tells the consumer that none is lost.
                await committer.wait_until_idle()
        committer.cancel()
        await committer.wait_until_idle()

    async def _follow_patterns(self) -> None:
        """The next session has a plan with the topics that match by then."""
        await matches.wait_for_change(self._context.admin, self._context.topology)
        self.end()

    async def _purge(self) -> None:
        """Repartition topics keep their records until they are processed and committed."""
        purged: dict[TopicPartition, int] = {}
        while True:
            await trio.sleep(_PURGE_INTERVAL)
            for partition, offset in [
                i for task in self._running() for i in task.committed.items()
            ]:
                is_ours = partition.topic in self._context.topology.repartition_topics
                if is_ours and offset > purged.get(partition, 0):
                    try:
                        await self._context.admin.delete_records(partition, before=offset)
                        purged[partition] = offset
                    except KafkaError as error:
                        logger.warning("%s It will be purged later.", error)
