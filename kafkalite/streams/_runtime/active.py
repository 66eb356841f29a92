"""A restored task at work: it is fed in slices, and what it makes is held until a commit."""

import trio

from kafkalite.client import TopicPartition
from kafkalite.streams._runtime.changelog import Changelog
from kafkalite.streams._runtime.committer import Offsets, Piece
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.inbox import MOST_BYTES, Inbox
from kafkalite.streams._task import Output, Task

_MAX_SLICE = 2048
# The fewest records in a slice, and the seconds that it should take.
_PLAIN_PACE = 1, 0.05
_ASYNC_PACE = 256, 1.0  # Fewer would hold down the step's concurrency.
_RECORD_OVERHEAD = 120
_ALL_INBOXES = 16 * MOST_BYTES


class ActiveTask:
    def __init__(
        self, context: Context, task: Task, changelogs: list[Changelog], starts: Offsets
    ) -> None:
        self.task = task
        room = min(MOST_BYTES, _ALL_INBOXES // len(context.consumer.assignment))
        self.inboxes = {partition: Inbox(room) for partition in starts}
        self.committed = dict(starts)
        self.is_due = False  # It processes no more until it has been sealed.
        self._context = context
        self._changelogs = changelogs
        self._sealed_at = dict(starts)
        self._outputs: list[Output] = []
        self._output_bytes = 0
        self._has_stepped = False  # since it was last sealed
        self._slice = 1
        self._waiting: trio.CancelScope | None = None
        self._unblocked = trio.Event()

    def step(self, now: int) -> bool:
        """Process a slice. Returns whether another might follow at once."""
        if self._waiting or self.is_due:
            return False
        task, began_at, self._has_stepped = self.task, trio.current_time(), True
        for partition, inbox in self.inboxes.items():
            for batch in inbox.take(self._slice - task.buffered(partition)) if inbox else ():
                task.add(batch, now)
        processed = task.process(now)
        self._collect()
        if task.blocked:
            self._slice = max(self._slice, _ASYNC_PACE[0])
            self._unblock_soon()
            return False
        self._adapt(processed, trio.current_time() - began_at, *_PLAIN_PACE)
        return processed > 0 or any(i and not task.buffered(p) for p, i in self.inboxes.items())

    def seal(self, now: int) -> Piece | None:
        """All that it has done since the last time. If it must wait first, it stays `is_due`."""
        if not self._has_stepped:  # A flush would tell other tasks of a pace that it cannot know.
            return None
        self.is_due = True
        if self._waiting:
            return None
        self.task.flush(now)
        if self.task.blocked:
            self._unblock_soon()
            return None
        self.is_due = self._has_stepped = False
        self._collect()
        # Even offsets that have not moved go in, as they are what lets the group fence us.
        offsets = self._sealed_at | self.task.offsets()
        if not self.held_bytes and offsets == self._sealed_at:
            for changelog in self._changelogs:
                changelog.note_synced(now)
            return None
        for changelog in self._changelogs:
            if changes := changelog.store.seal():
                values, times = list(changes.values()), [now] * len(changes)
                self._outputs.append(Output(*changelog.partition, [*changes], values, times, None))
        piece = Piece(self._outputs, offsets, lambda ends: self._on_commit(offsets, ends, now))
        self._outputs, self._output_bytes, self._sealed_at = [], 0, offsets
        return piece

    @property
    def held_bytes(self) -> int:
        return self._output_bytes + sum(each.store.unsealed_bytes for each in self._changelogs)

    @property
    def is_waiting(self) -> bool:
        return self._waiting is not None

    async def wait_until_unblocked(self) -> None:
        if self._waiting:
            await self._unblocked.wait()

    def discard(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        for changelog in self._changelogs:
            changelog.store.roll_back()

    def lag(self) -> int | None:
        ends = {partition: inbox.end_offset for partition, inbox in self.inboxes.items()}
        lags = [max(0, end - self.committed[p]) for p, end in ends.items() if end is not None]
        return sum(lags) if len(lags) == len(ends) else None

    def _on_commit(self, offsets: dict[TopicPartition, int], ends: Offsets, now: int) -> None:
        self.committed = offsets
        for changelog in self._changelogs:
            end = ends.get(changelog.partition)
            store = changelog.store
            store.commit(store.position if end is None else changelog.position_at(end, now))
            changelog.note_synced(now)
        self._context.stores.note_growth()

    def _collect(self) -> None:
        for output in self.task.take_output():
            self._outputs.append(output)
            self._output_bytes += len(output.values) * _RECORD_OVERHEAD
            self._output_bytes += sum(map(len, filter(None, output.values)))

    def _adapt(self, processed: int, seconds: float, least: int, target: float) -> None:
        if seconds > 2 * target:
            self._slice = max(least, int(min(processed, self._slice) * target / seconds))
        elif seconds < target / 2 and processed >= self._slice:
            self._slice = min(2 * self._slice, _MAX_SLICE)

    def _unblock_soon(self) -> None:
        self._waiting, self._unblocked = trio.CancelScope(), trio.Event()
        self._context.nursery.start_soon(self._unblock, self._waiting)

    async def _unblock(self, scope: trio.CancelScope) -> None:
        began_at = trio.current_time()
        with scope:
            await self.task.unblock()
        self._adapt(self._slice, trio.current_time() - began_at, *_ASYNC_PACE)
        self._waiting = None
        self._unblocked.set()
        self._context.alarm.ring()
