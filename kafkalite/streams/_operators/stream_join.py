"""The join of two streams, whose records meet if they are close enough in time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafkalite.client import BYTES
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import SKIPPED, Function, Rows, Stateful, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.joins import How
from kafkalite.streams._serializers import Known, internal_value
from kafkalite.streams._state.bytes import PAGE, pack_time, unpack_time
from kafkalite.streams._state.deadlines import Deadlines
from kafkalite.streams._state.rows import RowCodec
from kafkalite.streams._state.timelines import Place, Timeline, Timelines

_MATCHED, _UNMATCHED = 0, 1  # A row's place has its timestamp, so its `time` holds one of these.


@dataclass(frozen=True)
class JoinWindow:
    """A right record joins a left one from `before_ms` before it to `after_ms` after it."""

    before_ms: int
    after_ms: int
    grace_ms: int
    is_eager: bool  # An unmatched record is sent at once, as in SQL with no GRACE PERIOD.


class _Side:
    def __init__(self, join: Stateful, name: bytes, value: Known, back: int, ahead: int) -> None:
        self.back_ms, self.ahead_ms = back, ahead  # how far away a partner may be
        self.clock = Clock(join, name.decode())
        self.value = internal_value(value)  # Values wait as bytes, which no joiner can change.
        self.lines = Timelines(join.store, RowCodec(BYTES, join.fatal), b"t" + name)
        self.kept = Deadlines(join.store, b"d" + name)
        self.unmatched = Deadlines(join.store, b"w" + name)
        join.caches += [self.lines, self.kept, self.unmatched]


def _entry(id: bytes, place: Place) -> bytes:
    return id + pack_time(place[1])


class StreamStreamJoin(Stateful):
    """An unmatched record is sent when its window closes, and no partner can come any more."""

    def __init__(
        self,
        step: Step,
        context: TaskContext,
        joiner: Function,
        how: How,
        window: JoinWindow,
        values: tuple[Known, Known],
    ) -> None:
        super().__init__(step, context)
        self._joiner, self._window = joiner, window
        self._stands_alone = how != "inner", how == "outer"
        self._kept_ms = window.before_ms + window.after_ms + window.grace_ms
        self._clock = Clock(self)
        self._sides = (
            _Side(self, b"l", values[0], window.before_ms, window.after_ms),
            _Side(self, b"r", values[1], window.after_ms, window.before_ms),
        )
        self._results: list[tuple[Any, ...]] = []

    def port(self, index: int) -> Callable[[Rows], None]:
        return partial(self._receive, index)

    def _receive(self, side: int, rows: Rows) -> None:
        for key, value, time, origin in rows.each():
            if key is None and value is not None and self._stands_alone[side]:
                self._emit(side, key, value, None, time, origin)
            elif key is None or value is None:
                self.context.counts["dropped"] += 1
            elif (id := self.call(origin, self.key.encode, key)) is not SKIPPED:
                self._clock.observe(time)
                while self._close_one():
                    pass
                self._add(side, id, key, value, time, origin)
        self._forward_results()

    def _add(
        self, side: int, id: bytes, key: Any, value: Any, time: int, origin: RawRecord | None
    ) -> None:
        own, other = self._sides[side], self._sides[1 - side]
        if (data := self.call(origin, own.value.encode, value)) is SKIPPED:
            return
        line = other.lines.load(id)
        first = max(time - own.back_ms, other.clock.time - self._kept_ms)
        partners = line.between(first, time + own.ahead_ms)
        for place in partners:
            values = own.value.decode(data), other.value.decode(line.rows[place].value)
            self._emit(side, key, *values, max(time, place[0]), origin)
            if line.rows[place].time == _UNMATCHED:
                other.lines.change(line, place).time = _MATCHED
                other.unmatched.remove(place[0], _entry(id, place))
        is_closed = time + own.ahead_ms + self._window.grace_ms < self._clock.time
        if is_closed:
            self.context.count_late(self.step, time)
        is_unmatched = self._stands_alone[side] and not partners
        if is_unmatched and (is_closed or self._window.is_eager):
            self._emit(side, key, value, None, time, origin)
            is_unmatched = False
        if time >= own.clock.observe(time) - self._kept_ms:
            line = own.lines.load(id)
            same_time = line.between(time, time)
            place = time, same_time[-1][1] + 1 if same_time else 0
            row = own.lines.change(line, place)
            row.value, row.time, row.origin = data, int(is_unmatched), origin
            own.kept.add(time, _entry(id, place))
            if is_unmatched:
                own.unmatched.add(time, _entry(id, place))

    def _emit(
        self, side: int, key: Any, value: Any, other: Any, time: int, origin: RawRecord | None
    ) -> None:
        result = self.call(origin, self._joiner, *((other, value) if side else (value, other)))
        if result is not SKIPPED:
            self._results.append((key, result, time, origin))

    def _close_one(self) -> bool:
        """Sends the earliest unmatched record whose window has closed, if there is one."""
        closed = self._clock.time - self._window.grace_ms - 1
        left, right = self._sides
        while True:
            is_left_due = left.unmatched.earliest <= closed - left.ahead_ms
            is_right_due = right.unmatched.earliest <= closed - right.ahead_ms
            if not (is_left_due or is_right_due):
                return False
            is_left_first = left.unmatched.earliest < right.unmatched.earliest
            side = 0 if is_left_due and (is_left_first or not is_right_due) else 1
            own = self._sides[side]
            if due := own.unmatched.pop(own.unmatched.earliest):
                line, place = self._find(own, *due)
                row = own.lines.change(line, place)
                row.time = _MATCHED
                key, value = self.key.decode(due[1][:-8]), own.value.decode(row.value)
                self._emit(side, key, value, None, place[0], None)
                self._clock.keep()
                return True

    def _find(self, side: _Side, time: int, entry: bytes) -> tuple[Timeline, Place]:
        return side.lines.load(entry[:-8]), (time, unpack_time(entry[-8:]))

    def _forward_results(self) -> None:
        results, self._results = self._results, []
        self.forward(Rows.of(results))

    def tick(self) -> bool:
        window, clock = self._window, self._clock
        last_close = clock.latest + max(window.before_ms, window.after_ms) + window.grace_ms + 1
        clock.tick(last_close if self._stands_alone[0] and not window.is_eager else -1)
        has_more = all(self._close_one() or self._delete_one() for _ in range(PAGE))
        self._forward_results()
        return has_more

    def _delete_one(self) -> bool:
        for side in self._sides:
            if due := side.kept.pop(side.clock.observe(-1) - self._kept_ms - 1):
                side.lines.remove(*self._find(side, *due))
                return True
        return False
