"""How synchronous code tells one waiting task that there is work, more cheaply than an Event."""

import math

import trio


class Wakeup:
    """A flag that any code may set and one task waits for. Several `set`s count as one."""

    __slots__ = ("_is_set", "_task")

    def __init__(self) -> None:
        self._is_set = False
        self._task: trio.lowlevel.Task | None = None

    def set(self) -> None:
        self._is_set = True
        if task := self._task:
            self._task = None
            trio.lowlevel.reschedule(task)

    async def wait(self, deadline: float = math.inf) -> bool:
        """Wait for the flag and clear it. Returns False if the deadline came first."""
        if self._is_set:
            await trio.lowlevel.checkpoint()
        elif deadline == math.inf:
            await self._park()
        else:
            with trio.move_on_at(deadline):
                await self._park()
        was_set, self._is_set = self._is_set, False
        return was_set

    async def _park(self) -> None:
        assert self._task is None, "a Wakeup has one waiter"
        self._task = trio.lowlevel.current_task()
        await trio.lowlevel.wait_task_rescheduled(self._abort)

    def _abort(self, _raise_cancel: object) -> trio.lowlevel.Abort:
        self._task = None
        return trio.lowlevel.Abort.SUCCEEDED
