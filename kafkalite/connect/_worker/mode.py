"""Where a worker's state is kept and its share of the work comes from. Alone, that is memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import trio

from kafkalite.client import Admin
from kafkalite.compacted import Change
from kafkalite.connect._worker.config_state import ConfigState
from kafkalite.connect._worker.statuses import Statuses
from kafkalite.connect._worker.units import Unit, units_of

T = TypeVar("T")


class Mode(ABC):
    def __init__(self, admin: Admin) -> None:
        self.admin = admin
        self.config = ConfigState()
        self.statuses = Statuses()
        self.generation = 0
        self.running: Callable[[], Collection[Unit]] = tuple
        self.on_lost: Callable[[], None] = lambda: None
        self._changed = trio.Event()

    def next_change(self) -> trio.Event:
        """Take it before looking at the state, and wait for it afterwards."""
        return self._changed

    def notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    @abstractmethod
    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        """Reports a start once the state is loaded and the worker has its share."""

    @property
    @abstractmethod
    def share(self) -> Collection[Unit]: ...

    @property
    @abstractmethod
    def obstacle(self) -> str | None:
        """Why a worker that has started can do no work now."""

    @abstractmethod
    async def catch_up(self) -> None:
        """Wait until `config` has every write that has returned, on any worker."""

    @abstractmethod
    async def write(self, decide: Callable[[], tuple[Sequence[Change], T]]) -> T:
        """Store the config records that `decide` gives, as one step with its look at `config`."""

    @abstractmethod
    async def publish(self, records: Sequence[Change]) -> None:
        """Store status records, and return once `statuses` has them."""


class Standalone(Mode):
    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()

    @property
    def share(self) -> Collection[Unit]:
        return units_of(self.config.task_counts())

    @property
    def obstacle(self) -> None:
        return None

    async def catch_up(self) -> None:
        await trio.lowlevel.checkpoint()

    async def write(self, decide: Callable[[], tuple[Sequence[Change], T]]) -> T:
        await trio.lowlevel.checkpoint()
        records, result = decide()
        for key, value in records:
            self.config.apply(key, value, self.config.position)
        self.notify()
        return result

    async def publish(self, records: Sequence[Change]) -> None:
        await trio.lowlevel.checkpoint()
        for key, value in records:
            self.statuses.apply(key, value)
        self.notify()
