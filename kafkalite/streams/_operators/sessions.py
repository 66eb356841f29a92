"""Aggregates by windows whose bounds come from the records: sessions and sliding windows.

A window's place in its key's timeline is its end and then its start.
"""

from typing import Any

from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.aggregate import Aggregator, Windowing
from kafkalite.streams._operators.base import SKIPPED, Found, Rows, Stateful, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.tables import ids_to_look_up
from kafkalite.streams._operators.topics import LateRecords
from kafkalite.streams._state.bytes import PAGE, pack_time, unpack_time
from kafkalite.streams._state.deadlines import NEVER, Deadlines
from kafkalite.streams._state.timelines import Place, Row, Timeline, Timelines
from kafkalite.streams._windows import Session, Sliding, Windowed

_HELD_BYTES = 300  # for a result that waits for the flush


class TimelineAggregate(Stateful):
    """A window closes once stream time is more than `open_ms` past its end."""

    def __init__(
        self,
        step: Step,
        context: TaskContext,
        aggregator: Aggregator,
        windowing: Windowing,
        open_ms: int,
        needed_ms: int,
    ) -> None:
        super().__init__(step, context)
        self._aggregator, self._is_final = aggregator, windowing.is_final
        self._open_ms, self._kept_ms = open_ms, max(needed_ms, windowing.retention_ms)
        self._needed_ms = needed_ms
        self._late = LateRecords(self, windowing.late)
        self._clock = Clock(self)
        self._lines = Timelines(self.store, self.codec)
        self._unsent, self._kept = Deadlines(self.store, b"w"), Deadlines(self.store)
        self.caches += [self._lines, self._unsent, self._kept]
        self._results: list[tuple[Any, ...]] = []
        self._is_holding = context.caching and not step.sends_every_update
        self._held: dict[tuple[bytes, Place], tuple[Any, ...]] = {}

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_ids(self._usable(rows))
        for id, (key, value, time, origin) in zip(ids, rows.each(), strict=True):
            self._clock.observe(time)
            if not self._add(id, self._lines.load(id), key, value, time, origin):
                self._late.add(key, value, time, origin)
        self._forward_results()

    def _usable(self, rows: Rows) -> Rows:
        return rows

    def _add(
        self, id: bytes, line: Timeline, key: Any, value: Any, time: int, origin: RawRecord | None
    ) -> bool:
        """False if the record is late."""
        raise NotImplementedError

    def first_open_end(self) -> int:
        return max(self._clock.time - self._open_ms, self.notes.values.get("sent", -1) + 1)

    def _with_value(self, key: Any, value: Any, aggregate: Any) -> Any:
        initial, add = self._aggregator.initial, self._aggregator.add
        if aggregate is not None:
            return add(key, value, self.codec.copy(aggregate))
        return self.codec.copy(value) if initial is None else add(key, value, initial())

    def _put(self, id: bytes, line: Timeline, place: Place, key: Any, new: Row) -> None:
        """A value of None removes the window."""
        old = line.rows[place].value if place in line.rows else None
        deadlines, entry = self._unsent if self._is_final else self._kept, id + pack_time(place[1])
        if new.value is not None:
            row = self._lines.change(line, place)
            row.value, row.time, row.origin = new.value, new.time, new.origin
            if old is None:
                deadlines.add(place[0], entry)
        elif old is not None:
            self._lines.remove(line, place)
            deadlines.remove(place[0], entry)
        if self._is_final:
            return
        result = Windowed(key, place[1], place[0]), new.value, new.time, new.origin
        if not self._is_holding:
            self._results.append((*result, old))
            return
        if earlier := self._held.pop((id, place), None):
            old = earlier[-1]
        if new.value is not None or old is not None:  # Else nobody has heard of the window.
            self._held[id, place] = (*result, old)

    def size(self) -> int:
        return super().size() + len(self._held) * _HELD_BYTES

    def flush(self) -> None:
        if self._held:
            self._results += self._held.values()
            self._held = {}
            self._forward_results()
        super().flush()

    def _forward_results(self) -> None:
        rows, self._results = Rows.of(self._results), []
        olds = self._copies(rows.olds or [], rows) if self.step.sends_old else None
        self.forward(rows.with_values(self._copies(rows.values, rows), olds))

    def _copies(self, values: list[Any], rows: Rows) -> list[Any]:
        """Later steps may change what they are given."""
        return self.codec.values(self.codec.encode_all(values, rows.times, rows.origins))

    def tick(self) -> bool:
        time = self._clock.tick(self._clock.latest + self._needed_ms if self._is_final else -1)
        for _ in range(PAGE):
            if due := self._unsent.pop(time - self._open_ms - 1):
                self._close(*due)
            elif due := self._kept.pop(time - self._kept_ms - 1):
                end, entry = due
                self._lines.remove(self._lines.load(entry[:-8]), (end, unpack_time(entry[-8:])))
            else:
                break
        self._forward_results()
        return due is not None

    def _close(self, end: int, entry: bytes) -> None:
        id, start = entry[:-8], unpack_time(entry[-8:])
        row = self._lines.load(id).rows[end, start]
        window = Windowed(self.key.decode(id), start, end)
        self._results.append((window, row.value, row.time, None, None))
        self._kept.add(end, entry)
        self.notes.values["sent"] = end

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        ids = ids_to_look_up(lambda keys: [self.key.encode(key.key) for key in keys], keys)
        last_end = self.notes.values.get("sent", -1) if self._is_final else NEVER
        rows = [
            (key.end <= last_end and self._lines.load(id).rows.get((key.end, key.start))) or Row()
            for id, key in zip(ids, keys, strict=True)
        ]
        return [self.codec.copy(row.value) for row in rows], [row.time for row in rows]


class SessionAggregate(TimelineAggregate):
    def __init__(
        self,
        step: Step,
        context: TaskContext,
        aggregator: Aggregator,
        window: Session,
        windowing: Windowing,
    ) -> None:
        open_ms = window.gap_ms + window.grace_ms
        super().__init__(step, context, aggregator, windowing, open_ms, open_ms + 1)
        self._gap_ms = window.gap_ms

    def _add(
        self, id: bytes, line: Timeline, key: Any, value: Any, time: int, origin: RawRecord | None
    ) -> bool:
        first_open = self.first_open_end()
        later = line.between(max(time - self._gap_ms, first_open), NEVER)
        near = [place for place in later if place[1] <= time + self._gap_ms]
        merged = max([time, *(end for end, _ in near)]), min([time, *(start for _, start in near)])
        if merged[0] < first_open:
            return False
        parts = [line.rows[place].value for place in near]
        if (aggregate := self.call(origin, self._merged, key, value, parts)) is SKIPPED:
            return True
        if merged != (time, time):
            for place in near:
                self._put(id, line, place, key, Row(None, place[0], origin=origin))
        self._put(id, line, merged, key, Row(aggregate, merged[0], origin=origin))
        return True

    def _merged(self, key: Any, value: Any, parts: list[Any]) -> Any:
        merge = self._aggregator.merge
        assert merge is not None
        aggregate = parts[0] if parts else None
        for part in parts[1:]:
            aggregate = merge(key, self.codec.copy(aggregate), self.codec.copy(part))
        return self._with_value(key, value, aggregate)


class SlidingAggregate(TimelineAggregate):
    """A window ends at each record, and one starts just after each record unless it is empty.

    No records are kept. A new window takes the aggregate of a neighbour with the same records.
    """

    def __init__(
        self,
        step: Step,
        context: TaskContext,
        aggregator: Aggregator,
        window: Sliding,
        windowing: Windowing,
    ) -> None:
        needed_ms = window.size_ms + window.grace_ms + 1
        super().__init__(step, context, aggregator, windowing, window.grace_ms, needed_ms)
        self._size_ms = window.size_ms

    def _usable(self, rows: Rows) -> Rows:
        return self.without_nulls(rows, rows.values)

    def _add(
        self, id: bytes, line: Timeline, key: Any, value: Any, time: int, origin: RawRecord | None
    ) -> bool:
        size, first_open = self._size_ms, self.first_open_end()
        holding = [(place, line.rows[place]) for place in line.between(time, time + size)][::-1]
        changes = []
        for place, row in holding + self._new_windows(line, time):
            if place[0] >= first_open:
                aggregate = self.call(origin, self._with_value, key, value, row.value)
                if aggregate is SKIPPED:
                    return True
                changes.append((place, Row(aggregate, max(row.time, time), origin=origin)))
        following = time + 1 + size, time + 1
        if holding and following[0] > first_open and following not in line.rows:
            last = holding[0][1]  # Before this record, it held just what the following one will.
            if last.time > time:
                changes.append((following, Row(last.value, last.time, origin=origin)))
        for place, row in changes:
            self._put(id, line, place, key, row)
        return time >= first_open

    def _new_windows(self, line: Timeline, time: int) -> list[tuple[Place, Row]]:
        """Those that the record starts and is in, each with what it holds besides."""
        size, new = self._size_ms, []
        before = line.between(time - size, time)
        own = time, time - size
        if own in line.rows and line.rows[own].time == time:
            return []
        previous = line.rows[before[-1]] if before else Row()
        if previous.value is None or previous.time < time - size:
            previous = Row()
        elif (after_previous := (previous.time + 1 + size, previous.time + 1)) not in line.rows:
            new.append((after_previous, Row()))
        if own not in line.rows:
            new.append((own, previous))
        return new
