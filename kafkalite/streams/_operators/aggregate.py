"""Aggregates by key, and by tumbling or hopping window."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import repeat
from operator import add
from typing import Any

from msgspec import Struct

from kafkalite.streams._columns import all_unshared, decode_all
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import SKIPPED, Function, Rows, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.tables import Joinable, again
from kafkalite.streams._operators.topics import LateRecords
from kafkalite.streams._state.bytes import PAGE, after, pack_time, unpack_time
from kafkalite.streams._state.rows import ROWS, time_of, times_of
from kafkalite.streams._windows import MAX_WINDOWS_PER_RECORD, Hopping, Windowed

# Estimates: what is held for a key or a record, and how much larger objects are than their bytes.
_HELD_BYTES, _GROWTH = 600, 5


@dataclass(frozen=True)
class Aggregator:
    initial: Callable[[], Any] | None  # With none, a key's first value is its aggregate.
    add: Function
    merge: Function | None = None
    reads_values: bool = True


@dataclass(frozen=True)
class Windowing:
    is_final: bool
    late: Step | None
    retention_ms: int  # how long a window is kept for queries, from its end


class _Held(Struct, gc=False):
    """An aggregate that has been decoded, and is changed in place until the next flush."""

    key: Any
    value: Any
    time: int
    stored: bytes | None
    origin: RawRecord | None = None
    added: list[Any] | None = None  # what `stored` lacks, if a failure might have to be undone


class Aggregate(Joinable):
    """With caching, a key's updates between two flushes become one."""

    def __init__(self, step: Step, context: TaskContext, aggregator: Aggregator) -> None:
        super().__init__(step, context)
        self._add, self._initial = aggregator.add, aggregator.initial
        self._is_holding = context.caching and not step.sends_every_update
        self._reads_values = aggregator.reads_values
        self._is_silent = False
        self._held: dict[bytes, _Held] = {}
        self._undone: dict[bytes, bytes | None] = {}  # the last sound state after a failure
        self._held_records = 0
        self._row_bytes = _HELD_BYTES

    def receive(self, rows: Rows) -> None:
        self._fold(*self.with_row_ids(self.without_nulls(rows, rows.values)))

    def _fold(self, rows: Rows, ids: list[bytes]) -> None:
        if self.is_ahead(rows.times):  # A join may yet ask for any of the results on the way.
            self._release()
            self._fold_and_send(rows, ids)
        else:
            (self._fold_held if self._is_holding else self._fold_and_send)(rows, ids)

    def _with_value(self, key: Any, value: Any, so_far: Any) -> Any:
        if so_far is not None:
            return self._add(key, value, so_far)
        if self._initial is None:
            return self.codec.copy(value)
        return self._add(key, value, self._initial())

    def _fold_and_send(self, rows: Rows, ids: list[bytes]) -> None:
        stored, codec = dict(zip(ids, self.cache.read(ids), strict=True)), self.codec
        changes, updates = {}, []
        for id, (key, value, time, origin) in zip(ids, rows.each(), strict=True):
            old = stored[id]
            new = self.call(origin, self._with_value, key, value, codec.value(old))
            if new is not SKIPPED:
                time = max(time, time_of(old))
                self.note_replaced(id, old, time)
                stored[id] = changes[id] = codec.encode(new, time, origin)
                updates.append((id, key, new, time, origin, old))
        if updates:
            self.cache.write(changes)
            self._send(*map(list, zip(*updates, strict=True)))

    def _fold_held(self, rows: Rows, ids: list[bytes]) -> None:
        add, initial, may_skip = self._add, self._initial, self.context.on_error != "fail"
        self._held_records += len(ids) * may_skip
        # To undo a failure, the values before it are added again, and must be as they were.
        given = all_unshared(rows.values) if may_skip and self._reads_values else rows.values
        for id, held, key, value, as_it_was, time, origin in zip(
            ids,
            self._hold(ids, rows.keys),
            rows.keys,
            given,
            rows.values,
            rows.times,
            rows.origins,
            strict=True,
        ):
            try:
                if held.value is not None:
                    held.value = add(key, value, held.value)
                elif initial is not None:
                    held.value, held.time = add(key, value, initial()), time
                else:
                    held.value, held.time = self.codec.copy(value), time
            except Exception as error:
                if (result := self.recover(error, origin)) is SKIPPED:
                    self._undo(id, held)
                    continue
                held.value = result
            if time > held.time:
                held.time = time
            held.origin = origin
            if may_skip:
                if held.added is None:
                    held.added = []
                held.added.append(as_it_was)

    def _hold(self, ids: list[bytes], keys: list[Any]) -> Iterable[_Held]:
        held = self._held
        try:
            return list(map(held.__getitem__, ids))
        except KeyError:
            missing = {id: key for id, key in zip(ids, keys, strict=True) if id not in held}
        stored = self.cache.read(list(missing))
        rows = map(_Held, missing.values(), self.codec.values(stored), times_of(stored), stored)
        held.update(zip(missing, rows, strict=True))
        return map(held.__getitem__, ids)

    def _undo(self, id: bytes, held: _Held) -> None:
        """The function may have changed the aggregate before it failed, so that is made again."""
        held.value = self.codec.value(self._undone.get(id, held.stored))
        if held.added:
            for value in held.added:
                held.value = again(self._with_value, held.key, value, held.value)
            self._undone[id] = self.codec.encode(held.value, held.time, held.origin)
            held.added = []

    def _release(self) -> None:
        held, self._held, self._undone, self._held_records = self._held, {}, {}, 0
        if self.context.on_error != "fail":
            held = {id: each for id, each in held.items() if each.added is not None}
        if not held:
            return
        ids, rows = list(held), held.values()
        values, times = [each.value for each in rows], [each.time for each in rows]
        origins = [each.origin for each in rows]
        encoded = self.codec.encode_all(values, times, origins)
        self._row_bytes = _HELD_BYTES + _GROWTH * len(encoded[-1] or b"")
        self.cache.write(dict(zip(ids, encoded, strict=True)))
        if not self._is_silent:
            olds = [each.stored for each in rows] if self.step.sends_old else []
            self._send(ids, [each.key for each in rows], values, times, origins, olds)

    def _send(self, *columns: list[Any]) -> None:
        ids, keys, values, times, origins, olds = columns
        replaced = self.codec.values(olds) if self.step.sends_old else None
        self.forward(Rows(self._result_keys(ids, keys), values, times, origins, replaced))

    def _result_keys(self, ids: list[bytes], keys: list[Any]) -> list[Any]:
        return keys

    def present(self, ids: list[bytes]) -> list[bytes | None]:
        pairs = zip(map(self._held.get, ids), self.cache.load(ids), strict=True)
        return [
            row if h is None else self.codec.encode(h.value, h.time, h.origin) for h, row in pairs
        ]

    def size(self) -> int:
        held_bytes = len(self._held) * self._row_bytes + self._held_records * _HELD_BYTES
        return super().size() + held_bytes

    def flush(self) -> None:
        if self._held:
            self._release()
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
        self._is_silent = windowing.is_final
        self._late = LateRecords(self, windowing.late)
        self._clock = Clock(self)
        self._deleted_to = ROWS
        per_turn = MAX_WINDOWS_PER_RECORD * window.advance_ms // window.size_ms
        self.most_records = min(self.most_records, per_turn)
        # Closed windows stay closed, even if the application comes back with a longer grace.
        self._first_open: int = self.notes.values.get("open", 0)

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_ids(rows)
        if not ids:
            return
        window, times = self._window, rows.times
        size = window.size_ms
        if size == window.advance_ms and self._are_on_time(times):
            starts = [time - time % size for time in times]
            self._clock.observe(max(times))
        else:
            rows, ids, starts = self._spread(rows, ids)
        packed = {start: ROWS + pack_time(start) for start in set(starts)}
        self._fold(rows, list(map(add, map(packed.__getitem__, starts), ids)))

    def _are_on_time(self, times: list[int]) -> bool:
        """True only if no record is late, whichever of them moves the time."""
        earliest, latest = min(times), min(max(times), self._clock.limit)
        if earliest < self._open_from(self._clock.time):
            return False
        return earliest >= self._open_from(latest) or times == sorted(times)

    def _open_from(self, time: int) -> int:
        return max(self._first_open, self._window.first_start(time - self._window.grace_ms))

    def first_open_end(self) -> int:
        return self._first_open + self._window.size_ms

    def _spread(self, rows: Rows, ids: list[bytes]) -> tuple[Rows, list[bytes], list[int]]:
        """A row for each open window of each record."""
        window, clock = self._window, self._clock
        first_open = self._open_from(clock.observe(rows.times[0]))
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

    def _result_keys(self, ids: list[bytes], keys: list[Any]) -> list[Any]:
        prefixes, size = [id[:9] for id in ids], self._window.size_ms
        spans = {each: ((start := unpack_time(each, 1)), start + size) for each in set(prefixes)}
        fields = map(add, zip(keys), map(spans.__getitem__, prefixes))
        return list(map(tuple.__new__, repeat(Windowed), fields))  # Calling it would run Python.

    def tick(self) -> bool:
        window, latest = self._window, self._clock.latest
        last_close = latest - latest % window.advance_ms + window.size_ms + window.grace_ms
        time = self._clock.tick(last_close if self._windowing.is_final else -1)
        if (first_open := self._open_from(time)) > self._first_open:
            self.flush()
            self._first_open = self.notes.values["open"] = first_open
        if self._windowing.is_final and self._forward_closed():
            return True
        kept_from = self._window.first_start(time - self._windowing.retention_ms)
        return self._delete_before(min(kept_from, self._first_open))

    def _forward_closed(self) -> bool:
        start, stop = self.notes.values.get("sent", ROWS), ROWS + pack_time(self._first_open)
        if start >= stop or not (page := self.store.scan(start, stop, PAGE)):
            return False
        self.notes.values["sent"] = after(page[-1][0]) if len(page) == PAGE else stop
        ids, stored = map(list, zip(*page, strict=True))
        keys, nulls = decode_all(self.key, [id[9:] for id in ids]), [None] * len(page)
        self._send(ids, keys, self.codec.values(stored), times_of(stored), nulls, nulls)
        return len(page) == PAGE

    def _delete_before(self, start: int) -> bool:
        if self._deleted_to >= (stop := ROWS + pack_time(start)):
            return False
        page = self.store.scan(self._deleted_to, stop, PAGE)
        if page:
            self.cache.write({id: None for id, _ in page})
        self._deleted_to = after(page[-1][0]) if len(page) == PAGE else stop
        return len(page) == PAGE

    def row_ids(self, keys: list[Any]) -> list[bytes]:
        return [ROWS + pack_time(key.start) + self.key.encode(key.key) for key in keys]

    def find(self, keys: list[Any], times: list[int] | None) -> list[bytes | None]:
        found = super().find(keys, times)
        if not self._windowing.is_final:
            return found
        pairs = zip(keys, found, strict=True)
        return [row if key.start < self._first_open else None for key, row in pairs]
