"""The controller's queue. Jobs run one at a time, and a failover goes before all else.

Work on many partitions is done in steps. Between two steps, bulk work calls `give_way`, which runs
the more urgent jobs that have come meanwhile. Those change leaders and ISRs, and may finish moves.
They never add or remove a topic, so bulk work finds the same topics afterwards.
"""

import enum
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

import trio

from kafkalite.net.wakeup import Wakeup
from kafkalite.system.chunks import chunks

T = TypeVar("T")
Job = Callable[[], Awaitable[None]]

STEP = 128  # partitions. ZooKeeper stores this many in about ten milliseconds
TOPIC_WEIGHT = 4  # a topic's own znodes cost about as much as this many partitions
# After a failover, clients and followers have to find the new leaders, which takes the brokers'
# time too. So bulk work rests for this many seconds.
_REST = 0.2


class Priority(enum.IntEnum):
    FAILOVER = 0  # brokers that come and go, and disks that fail
    REPLICATION = 1  # changes of ISR, and producer ids
    BULK = 2  # topics, settings, moves, and elections that nothing waits for


def in_steps(items: Iterable[T], weigh: Callable[[T], int] = lambda _: 1) -> Iterator[list[T]]:
    return chunks(items, weigh, STEP)


def partitions_in_steps(items: Iterable[T], topic_of: Callable[[T], str]) -> Iterator[list[T]]:
    """For items about one partition each. The first of each topic bears the weight of the topic."""
    last = None

    def weigh(item: T) -> int:
        nonlocal last
        before, last = last, topic_of(item)
        return 1 if before == last else TOPIC_WEIGHT

    return in_steps(items, weigh)


class Jobs:
    def __init__(self, publish: Callable[[], None]) -> None:
        self._publish = publish
        # Each is in order, and a job that is already waiting is not added.
        self._queues: list[dict[Job, None]] = [{} for _ in Priority]
        self._delayed: dict[Job, tuple[float, Priority]] = {}
        self._has_jobs = Wakeup()
        self.resting_until = -math.inf

    @property
    def rest_left(self) -> float:
        return max(self.resting_until - trio.current_time(), 0.0)

    def rest(self) -> None:
        """A failover has begun, or may be about to."""
        self.resting_until = trio.current_time() + _REST

    def add(self, job: Job, priority: Priority = Priority.BULK, *, delay: float = 0.0) -> None:
        if delay:
            self._delayed.setdefault(job, (trio.current_time() + delay, priority))
        else:
            self._queues[priority][job] = None
        self._has_jobs.set()

    async def run_next(self) -> None:
        await trio.lowlevel.checkpoint()
        while True:
            is_resting = self.rest_left > 0
            if await self._run_one(before=Priority.BULK if is_resting else len(Priority)):
                return
            next_due = min((due for due, _ in self._delayed.values()), default=math.inf)
            await self._has_jobs.wait(self.resting_until if is_resting else next_due)

    async def give_way(self) -> None:
        """For bulk work to call, and only where all that has been stored is fit to be published."""
        self._publish()
        await trio.lowlevel.checkpoint()
        while True:
            if await self._run_one(before=Priority.BULK):
                continue
            if not self.rest_left:
                return
            await self._has_jobs.wait(self.resting_until)

    async def _run_one(self, before: int) -> bool:
        for job, (due, priority) in list(self._delayed.items()):
            if due <= trio.current_time():
                del self._delayed[job]
                self.add(job, priority)
        for queue in self._queues[:before]:
            if queue:
                del queue[job := next(iter(queue))]
                await job()
                self._publish()
                return True
        return False
