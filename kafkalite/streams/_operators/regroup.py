"""Turns a table's changes into what each group gains and loses."""

from typing import Any

from kafkalite.streams._graph import Step, reach
from kafkalite.streams._operators.aggregate import HoppingAggregate
from kafkalite.streams._operators.base import SKIPPED, Function, Rows, TaskContext
from kafkalite.streams._operators.sessions import TimelineAggregate
from kafkalite.streams._operators.stateless import as_pair
from kafkalite.streams._operators.tables import Copy
from kafkalite.streams._serializers import Known, internal_key, internal_value
from kafkalite.streams._state.bytes import PAGE, pack_time
from kafkalite.streams._state.rows import ROWS


def windows_before(table: Step) -> list[Step]:
    """The aggregates whose windows are the table's keys, if a closed one never changes again."""
    before = reach([table], lambda step: [] if step.kind == "repartition" else step.inputs)
    if any(step.kind in ("foreign-key-join", "to-stream") for step in before):
        return []
    return [step for step in before if step.layout and step.layout.window]


class Regroup(Copy):
    """Sends `[added, subtracted]` to each group that a row's update touches.

    It stores each row's group and share as bytes, and later subtracts just that. To work them out
    again from the old row would be wrong once any function on the way had been changed.
    """

    def __init__(
        self,
        step: Step,
        context: TaskContext,
        function: Function,
        group: Known,
        share: Known,
    ) -> None:
        super().__init__(step, context)
        self._function = function
        self._group, self._share = internal_key(group), internal_value(share)
        before = [context.operators[each] for each in windows_before(step.inputs[0])]
        self._windows = [o for o in before if isinstance(o, HoppingAggregate | TimelineAggregate)]
        self._closed_to = self._forgotten_to = -1

    def receive(self, rows: Rows) -> None:
        members = [None if row[1] is None else self._member(*row) for row in rows.each()]
        rows = self.write(rows.with_values(members), reads_old=True)
        group, share = self._group.decode, self._share.decode
        changes: list[tuple[Any, ...]] = []
        for (_, joins, time, origin), leaves in zip(rows.each(), rows.olds or (), strict=True):
            if joins and leaves and _is_same(joins[0], leaves[0]):
                changes.append((group(joins[0]), [share(joins[1]), share(leaves[1])], time, origin))
                continue
            if leaves:
                changes.append((group(leaves[0]), [None, share(leaves[1])], time, origin))
            if joins:
                changes.append((group(joins[0]), [share(joins[1]), None], time, origin))
        self.forward(Rows.of(changes))

    def _member(self, key: Any, value: Any, time: int, origin: Any) -> list[bytes] | None:
        pair = self.call(origin, self._function, key, value)
        member = pair and pair is not SKIPPED and self.call(origin, self._encode, pair)
        return member if isinstance(member, list) else None

    def _encode(self, pair: Any) -> list[bytes] | None:
        group, share = as_pair(pair)
        if group is None or share is None:
            return None
        return [self._group.encode(group), self._share.encode(share)]

    def with_row_ids(self, rows: Rows) -> tuple[Rows, list[bytes]]:
        """Windows are stored by their ends, so that those that close lie together."""
        if not self._windows:
            return super().with_row_ids(rows)
        encode = self.key.encode
        return rows, [
            ROWS + pack_time(k.end) + pack_time(k.start) + encode(k.key) for k in rows.keys
        ]

    def tick(self) -> bool:
        self._closed_to = min((each.first_open_end() for each in self._windows), default=-1)
        return super().tick()

    def flush(self) -> None:
        """A closed window gets no tombstone, and by now has sent its last update."""
        if self._closed_to > self._forgotten_to:
            self._forgotten_to, stop = self._closed_to, ROWS + pack_time(self._closed_to)
            while page := self.store.scan(ROWS, stop, PAGE):
                self.cache.write({id: None for id, _ in page})
        super().flush()


def _is_same(group: bytes, other: bytes) -> bool:
    return group == other
