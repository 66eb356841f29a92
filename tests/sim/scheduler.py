"""Running trio the same way every time, on virtual time. All use of its internals is here."""

import contextvars

import trio
import trio.testing
from trio._core import _run

# The simulated process that a task belongs to. Its children inherit it.
current_process = contextvars.ContextVar("current_process", default=None)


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


def run(seed, main):
    """Run `main(freezer)`. The seed decides the order of tasks that are runnable together."""
    freezer = Freezer()
    before = _run._ALLOW_DETERMINISTIC_SCHEDULING
    _run._ALLOW_DETERMINISTIC_SCHEDULING = True
    _run._r.seed(seed)
    try:
        clock = trio.testing.MockClock(autojump_threshold=0)
        return trio.run(main, freezer, clock=clock, instruments=[freezer])
    finally:
        _run._ALLOW_DETERMINISTIC_SCHEDULING = before
