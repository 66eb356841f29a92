"""Running trio the same way every time, on virtual time. All use of its internals is here."""

import contextvars
import heapq
import itertools
import math
import random
import threading

import trio
from trio._core import _run

# The simulated process that a task belongs to. Its children inherit it.
current_process = contextvars.ContextVar("current_process", default=None)


class VirtualClock(trio.abc.Clock):
    """Jumps to the next event whenever every task is waiting.

    It also runs the network's and the store's callbacks, which takes half the time that trio's
    `MockClock` and a timer task do.
    """

    def __init__(self):
        self._now = 0.0
        self._stalls = 0
        self._pending = []
        self._order = itertools.count()

    def start_clock(self):
        pass

    def current_time(self):
        return self._now

    def call_at(self, when, callback):
        heapq.heappush(self._pending, (when, next(self._order), callback))

    def deadline_to_sleep_time(self, deadline):
        pending = self._pending
        deadline = min(deadline, pending[0][0]) if pending else deadline
        if deadline == math.inf:
            self._stalls += 1
            if self._stalls > 10:
                raise RuntimeError("the simulation is deadlocked")
            return 0.1  # trio wakes itself through a real socket, as when it shuts down
        self._now = max(self._now, deadline)
        while pending and pending[0][0] <= self._now:
            heapq.heappop(pending)[2]()
        return 0


class Freezer(trio.abc.Instrument):
    """SIGSTOP for a simulated process: its tasks are held back as they become runnable."""

    def __init__(self):
        self._held = {}

    def freeze(self, process):
        queue = _run.GLOBAL_RUN_CONTEXT.runner.runq
        self._held[process] = [t for t in queue if t.context.get(current_process) is process]
        for task in self._held[process]:
            queue.remove(task)

    def thaw(self, process):
        _run.GLOBAL_RUN_CONTEXT.runner.runq.extend(self._held.pop(process, ()))

    def task_scheduled(self, task):
        if self._held and (held := self._held.get(task.context.get(current_process))) is not None:
            held.append(_run.GLOBAL_RUN_CONTEXT.runner.runq.pop())


class _OwnRandom(threading.local):
    """All of trio's loops draw from one generator, and a fixture's thread may be running one."""

    def __init__(self, seed):
        self._rng = random.Random(seed)

    def __getattr__(self, name):
        return getattr(self._rng, name)


def run(seed, main):
    """Run `main(freezer)`. The seed decides the order of tasks that are runnable together."""
    freezer = Freezer()
    before = _run._ALLOW_DETERMINISTIC_SCHEDULING, _run._r
    _run._ALLOW_DETERMINISTIC_SCHEDULING, _run._r = True, _OwnRandom(seed)
    try:
        return trio.run(main, freezer, clock=VirtualClock(), instruments=[freezer])
    finally:
        _run._ALLOW_DETERMINISTIC_SCHEDULING, _run._r = before
