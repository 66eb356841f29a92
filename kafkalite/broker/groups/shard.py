"""The groups of one partition of `__consumer_offsets`, for one leader epoch.

The shard gives each event its `Step`, and carries out what the event leaves there.
"""

import heapq
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import trio

from kafkalite.broker.coordination.replay import SLICE_RECORDS
from kafkalite.broker.groups import protocols
from kafkalite.broker.groups.classic.group import ClassicGroup
from kafkalite.broker.groups.offsets import cleanup
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.groups.step import Step, Succession, Write
from kafkalite.broker.groups.writer import PartitionWriter
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker

logger = logging.getLogger(__name__)

T = TypeVar("T")
Event = Callable[[Step, AnyGroup], T]

_GROUP_COST = 5  # a visit to a group takes about as long as this many records


@dataclass(eq=False)
class GroupShard:
    """`_wakeup` is set whenever `poll` has work to do, or `next_deadline` has come nearer."""

    partition: Partition
    groups: dict[str, AnyGroup]
    _new_step: Callable[[], Step]
    _wakeup: Wakeup

    def __post_init__(self) -> None:
        self._writer = PartitionWriter(self.partition, self.groups.values(), self._wakeup)
        # A heap. An alarm that a group no longer has is skipped when its time comes.
        self._alarms: list[tuple[float, str]] = []
        self._is_closed = False

    async def run(self) -> None:
        self.partition.readers[self._wakeup] = None
        await self.visit(_on_loaded)

    @property
    def next_deadline(self) -> float:
        return min(self._alarms[0][0] if self._alarms else math.inf, self._writer.next_deadline)

    def apply(self, group_id: str, event: Event[T]) -> T:
        """A group that does not exist is a blank one, which is kept if the event changes it."""
        self._apply_committed()
        if not (group := self.groups.get(group_id)):
            group = self.groups[group_id] = ClassicGroup(group_id)
        try:
            return self._run(group, event)
        finally:
            self._apply_committed()

    async def visit(self, event: Event[None]) -> None:
        """Apply an event to every group, without holding the broker up."""
        work = 0
        for group_id, group in list(self.groups.items()):
            if self._is_closed:
                return
            self.apply(group_id, event)
            work += _GROUP_COST + len(group.offsets.committed) + len(group.members)
            if work >= SLICE_RECORDS:
                work = 0
                await trio.lowlevel.checkpoint()

    def append_marker(self, marker: Marker) -> None:
        self._writer.append_marker(self._new_step(), marker)
        self._apply_committed()

    def poll(self, now: float) -> None:
        self._writer.time_out(now)
        self._apply_committed()
        while self._alarms and self._alarms[0][0] <= now:
            alarm, group_id = heapq.heappop(self._alarms)
            if (group := self.groups.get(group_id)) and group.alarm == alarm:
                group.alarm = math.inf  # so that the next is set, even if it is for the same time
                self.apply(group_id, protocols.check_deadlines)

    def close(self) -> None:
        """The partition has resigned, which has given every write its outcome."""
        self._apply_committed()
        for group in list(self.groups.values()):
            if group.members:
                self._run(group, protocols.on_unloaded)
        del self.partition.readers[self._wakeup]
        self._is_closed = True

    def _run(self, group: AnyGroup, event: Event[T]) -> T:
        step, alarm = self._new_step(), group.alarm
        try:
            return event(step, group)
        finally:
            if group.alarm not in (alarm, math.inf):
                heapq.heappush(self._alarms, (group.alarm, group.id))
                self._wakeup.set()
            for message in step.log_lines:
                logger.info("Group %r %s", group.id, message)
            for waiter, response in step.replies:
                waiter(response)
            for write in step.writes:
                if (outcome := self._writer.append(step, group, write)) is not None:
                    self._follow_up(group, write, outcome)
            if group.is_blank:
                self._forget(group)
            if step.succession:
                self._hand_over(step, step.succession)

    def _hand_over(self, step: Step, succession: Succession) -> None:
        group = succession.group
        if error := self._writer.append(step, group, Write(succession.entries)):
            raise ApiError(error)
        self.groups[group.id] = group
        self._run(group, lambda step, _group: succession.then(step))

    def _apply_committed(self) -> None:
        """Offsets are visible before their commit is answered."""
        while True:
            for group, entries in self._writer.committed():
                for entry in entries:
                    if isinstance(entry, OffsetEntry):
                        group.offsets.replicated(entry)
                    elif group.is_ended_by(entry):
                        self._forget(group)
                if group.is_blank:
                    self._forget(group)
            if not (outcome := self._writer.next_outcome()):
                return
            self._follow_up(*outcome)

    def _follow_up(self, group: AnyGroup, write: Write, outcome: ErrorCode) -> None:
        if then := write.then:
            self._run(group, lambda step, _group: then(step, outcome))

    def _forget(self, group: AnyGroup) -> None:
        if self.groups.get(group.id) is group:
            del self.groups[group.id]


def _on_loaded(step: Step, group: AnyGroup) -> None:
    protocols.on_loaded(step, group)
    cleanup.drop_orphans(step, group)
