"""Aggregates by key, and by tumbling or hopping window."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import Any

from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import SKIPPED, Found, Function, Rows, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.tables import Stored
from kafkalite.streams._operators.topics import LateRecords
from kafkalite.streams._state.bytes import PAGE, after, pack_time, unpack_time
from kafkalite.streams._state.rows import ROWS, Row
from kafkalite.streams._windows import Hopping, Windowed


@dataclass(frozen=True)
class Aggregator:
    initial: Callable[[], Any] | None  # With none, a key's first value is its aggregate.
    add: Function
    merge: Function | None = None


@dataclass(frozen=True)
class Windowing:
    is_final: bool
    late: Step | None
    retention_ms: int  # how long a window is kept for queries, from its end


class Aggregate(Stored):
    """With caching, a key's updates between two flushes become one.

    An aggregate that has been forwarded is never changed again: the aggregator gets a copy.
    """

    def __init__(self, step: Step, context: TaskContext, aggregator: Aggregator) -> None:
        super().__init__(step, context)
        self._aggregator = aggregator
        self._is_holding = context.caching and not step.sends_every_update
        self._held: list[tuple[bytes, Any, Row, Any]] = []  # id, key, row and old value

    def receive(self, rows: Rows) -> None:
        self._fold(*self.with_ids(self.without_nulls(rows, rows.keys, rows.values)))

    def _fold(self, rows: Rows, ids: list[bytes]) -> None:
        initial, add_value, copy = self._aggregator.initial, self._aggregator.add, self.codec.copy
        held, is_holding = self._held, self._is_holding
        updates: list[tuple[Any, ...]] = []
        for id, row, key, value, time, origin in zip(
            ids, self.cache.load(ids), rows.keys, rows.values, rows.times, rows.origins, strict=True
        ):
            old = row.value
            try:
                if old is not None:
                    new = add_value(key, value, old if row.is_held else copy(old))
                else:
                    new = copy(value) if initial is None else add_value(key, value, initial())
            except Exception as error:
                if (new := self.recover(error, origin)) is SKIPPED:
                    continue
            if time > row.time or old is None:
                row.time = time
            row.value, row.origin = new, origin
            if not is_holding:
                self.cache.dirty[id] = row
                updates.append((self._result_key(id, key), new, row.time, origin, old))
            elif not row.is_held:
                row.is_held = True
                held.append((id, key, row, old))
        if updates:
            self.forward(Rows.of(updates))

    def _result_key(self, id: bytes, key: Any) -> Any:
        return key

    def _release(self) -> Rows:
        held, self._held = self._held, []
        rows = [row for _, _, row, _ in held]
        for id, _, row, _ in held:
            row.is_held, self.cache.dirty[id] = False, row
        return Rows(
            self._result_keys(held),
            [row.value for row in rows],
            [row.time for row in rows],
            [row.origin for row in rows],
            [old for _, _, _, old in held],
        )

    def _result_keys(self, held: list[tuple[bytes, Any, Row, Any]]) -> list[Any]:
        return [key for _, key, _, _ in held]

    def flush(self) -> None:
        if self._held:
            self.forward(self._release())
        super().flush()


class HoppingAggregate(Aggregate):
    """A row's id is its window's start and then its key, so windows close in the store's order."""

    def __init__(
        self,
        step: Step,
        context: TaskContext,
        aggregator: Aggregator,
        window: Hopping,
        windowing: Windowing,
    ) -> None:
        super().__init__(step, context, aggregator)
        self._window, self._windowing = window, windowing
        self._is_holding |= windowing.is_final
        self._late = LateRecords(self, windowing.late)
        self._clock = Clock(self)
        self._deleted_to = ROWS
        # Closed windows stay closed, even if the application comes back with a longer grace.
        self._first_open: int = self.notes.values.get("open", 0)

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_ids(self.without_nulls(rows, rows.keys))
        if not ids:
            return
        window, times = self._window, rows.times
        size = window.size_ms
        if size == window.advance_ms and self._are_on_time(times):
            starts = [time - time % size for time in times]
            self._clock.observe(max(times))
        else:
            rows, ids, starts = self._spread(rows, ids)
        packed = {start: pack_time(start) for start in set(starts)}
        self._fold(rows, list(map(add, map(packed.__getitem__, starts), ids)))

    def _are_on_time(self, times: list[int]) -> bool:
        """True only if no record is late, whichever of them moves the time."""
        earliest, latest = min(times), min(max(times), self.context.time_limit)
        if earliest < self._open_from(self._clock.time):
            return False
        return earliest >= self._open_from(latest) or times == sorted(times)

    def _open_from(self, time: int) -> int:
        return max(self._first_open, self._window.first_start(time - self._window.grace_ms))

    def _spread(self, rows: Rows, ids: list[bytes]) -> tuple[Rows, list[bytes], list[int]]:
        """A row for each open window of each record."""
        window, clock = self._window, self._clock
        first_open = self._open_from(clock.time)
        picks, starts = [], []
        for at, time in enumerate(rows.times):
            if time > clock.time:
                first_open = self._open_from(clock.observe(time))
            if (first := window.first_start(time)) < first_open:
                self._late.add(rows.keys[at], rows.values[at], time, rows.origins[at])
                first = first_open
            for start in range(first, time + 1, window.advance_ms):
                picks.append(at)
                starts.append(start)
        columns: list[list[Any]] = [rows.keys, rows.values, rows.times, rows.origins, ids]
        keys, values, times, origins, ids = ([column[at] for at in picks] for column in columns)
        return Rows(keys, values, times, origins), ids, starts

    def _result_key(self, id: bytes, key: Any) -> Any:
        start = unpack_time(id)
        return Windowed(key, start, start + self._window.size_ms)

    def _result_keys(self, held: list[tuple[bytes, Any, Row, Any]]) -> list[Any]:
        if self._windowing.is_final:
            return []
        return [self._result_key(id, key) for id, key, _, _ in held]

    def flush(self) -> None:
        if self._windowing.is_final:
            self._release()
        super().flush()

    def tick(self) -> bool:
        time = self._clock.tick(runs_when_idle=self._windowing.is_final)
        if (first_open := self._open_from(time)) > self._first_open:
            self.flush()
            self._first_open = first_open
            if self._clock.latest >= self.notes.values.get("open", 0):  # or none was open
                self.notes.values["open"] = first_open
        if self._windowing.is_final and self._forward_closed():
            return True
        kept_from = self._window.first_start(time - self._windowing.retention_ms)
        return self._delete_before(min(kept_from, self._first_open))

    def _forward_closed(self) -> bool:
        start, stop = self.notes.values.get("sent", ROWS), ROWS + pack_time(self._first_open)
        if start >= stop or not (page := self.store.scan(start, stop, PAGE)):
            return False
        self.notes.values["sent"] = after(page[-1][0]) if len(page) == PAGE else stop
        keys = [self._result_key(key[1:], self.key.decode(key[9:])) for key, _ in page]
        rows = [self.codec.decode(data) for _, data in page]
        nulls = [None] * len(page)
        self.forward(Rows(keys, [r.value for r in rows], [r.time for r in rows], nulls, nulls))
        return len(page) == PAGE

    def _delete_before(self, start: int) -> bool:
        if self._deleted_to >= (stop := ROWS + pack_time(start)):
            return False
        page = self.store.scan(self._deleted_to, stop, PAGE)
        if page:
            self.cache.forget([key[1:] for key, _ in page])
        self._deleted_to = after(page[-1][0]) if len(page) == PAGE else stop
        return len(page) == PAGE

    def row_id(self) -> Function:
        return lambda key: pack_time(key.start) + self.key.encode(key.key)

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        values, written = super().look_up(keys, times)
        if self._windowing.is_final:
            pairs = zip(keys, values, strict=True)
            values = [value if key.start < self._first_open else None for key, value in pairs]
        return values, written
