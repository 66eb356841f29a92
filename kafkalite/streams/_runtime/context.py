"""What the parts of a running worker share."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import trio

from kafkalite.client import Admin, Consumer
from kafkalite.streams._runtime.directory import Slot
from kafkalite.streams._runtime.gate import Gate
from kafkalite.streams._runtime.options import Host, Options
from kafkalite.streams._runtime.status import WorkerStatus
from kafkalite.streams._runtime.stores import Stores
from kafkalite.streams._task import Task
from kafkalite.streams._topology import Topology


class Alarm:
    """Has the worker's loop take another turn, though no records have come."""

    def __init__(self) -> None:
        self._has_rung = False
        self._scope = trio.CancelScope()

    def ring(self) -> None:
        self._has_rung = True
        self._scope.cancel()

    @contextlib.contextmanager
    def interrupting(self, seconds: float) -> Iterator[float]:
        """Gives the time to wait for, which is none if it has rung since the last wait."""
        seconds, self._has_rung = 0 if self._has_rung else seconds, False
        scope = trio.CancelScope()
        if seconds:
            self._scope = scope
        with scope:
            yield seconds


@dataclass
class Context:
    app_id: str
    incarnation: str  # It is new after a reset.
    topology: Topology
    options: Options
    host: Host
    status: WorkerStatus
    consumed: set[str]  # the topics in which it has committed offsets
    slot: Slot
    stores: Stores
    admin: Admin
    consumer: Consumer  # the group's member, which reads the inputs
    restorer: Consumer
    nursery: trio.Nursery
    alarm: Alarm = field(default_factory=Alarm)
    restores: Gate = field(default_factory=lambda: Gate(4))
    standbys: Gate = field(default_factory=lambda: Gate(2))
    global_tasks: list[Task] = field(default_factory=list)
    stateful_tasks: int = 0  # that are active here, and share the cache
