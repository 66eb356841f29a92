"""Tables: the one that stores its rows, and the views that are worked out from another."""

from collections.abc import Callable
from itertools import compress
from typing import Any, TypeVar

from kafkalite.client import BYTES
from kafkalite.streams._columns import encode_all
from kafkalite.streams._errors import Fallback
from kafkalite.streams._graph import Step, reach
from kafkalite.streams._operators.base import (
    SKIPPED,
    Found,
    Function,
    Operator,
    Rows,
    Stateful,
    TaskContext,
)
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.stateless import Calling
from kafkalite.streams._state.bytes import PAGE
from kafkalite.streams._state.deadlines import Deadlines
from kafkalite.streams._state.replaced import ReplacedRows
from kafkalite.streams._state.rows import ROWS, RowCache, RowCodec, time_of, times_of

T = TypeVar("T")

ABSENT = object()  # a join's result that is worth a tombstone only if it replaces a row


class BadKey(Exception):
    """A key to look up does not fit the table's serializer."""


class Stored(Stateful):
    """A step whose results are rows by key."""

    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        self.cache = RowCache(self.store)
        self.caches.append(self.cache)

    def with_row_ids(self, rows: Rows) -> tuple[Rows, list[bytes]]:
        rows, ids = self.with_ids(rows)
        return rows, [ROWS + id for id in ids]

    def row_ids(self, keys: list[Any]) -> list[bytes]:
        return [ROWS + id for id in encode_all(self.key, keys)]

    def find(self, keys: list[Any], times: list[int] | None) -> list[bytes | None]:
        return self.cache.load(ids_to_look_up(self.row_ids, keys))

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        found = self.find(keys, times)
        return self.codec.values(found), times_of(found)

    def values_at(self, keys: list[Any], times: list[int]) -> list[Any]:
        return self.codec.values(self.find(keys, times))


def ids_to_look_up(encode: Callable[[list[Any]], list[bytes]], keys: list[Any]) -> list[bytes]:
    try:
        return encode(keys)
    except Exception as error:
        raise BadKey(f"the key does not fit the table's key serializer: {error}") from error


def look_up_rows(
    asker: Operator, look_up: Callable[[list[Any], list[int]], T], rows: Rows, keys: list[Any]
) -> tuple[Rows, T]:
    """The rows whose keys could be looked up, with what a table has for them."""
    try:
        return rows, look_up(keys, rows.times)
    except BadKey:
        fits = []
    for key, (_, _, time, origin) in zip(keys, rows.each(), strict=True):
        try:
            fits.append(bool(look_up([key], [time])))
        except BadKey as error:
            asker.recover(error, origin)
            fits.append(False)
    rows = rows.where(fits)
    return rows, look_up(list(compress(keys, fits)), rows.times)


class Joinable(Stored):
    """A table that a stream's record meets as it was at the record's time."""

    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        self._replaced = None
        if step.keeps_replaced:
            self._replaced = ReplacedRows(self.store, self.notes, RowCodec(BYTES, self.fatal))
            self.caches.append(self._replaced)

    def is_ahead(self, times: list[int]) -> bool:
        """Whether rows that are replaced at these times may still be asked for."""
        return self._replaced is not None and max(times, default=-1) > self.context.streams_from

    def note_replaced(self, id: bytes, row: bytes | None, time: int) -> None:
        if self._replaced is not None and time > self.context.streams_from:
            self._replaced.add(id, row, time)

    def find(self, keys: list[Any], times: list[int] | None) -> list[bytes | None]:
        ids = ids_to_look_up(self.row_ids, keys)
        rows = self.present(ids)
        return self._replaced.as_of(ids, rows, times) if self._replaced and times else rows

    def present(self, ids: list[bytes]) -> list[bytes | None]:
        return self.cache.load(ids)

    def tick(self) -> bool:
        return self._replaced is not None and self._replaced.forget(self.context.streams_from)


class Table(Joinable):
    def receive(self, rows: Rows) -> None:
        self.forward(self.write(rows, self.step.sends_old))

    def write(self, rows: Rows, reads_old: bool) -> Rows:
        rows, ids = self.with_row_ids(rows)
        encoded, olds = self.codec.encode_all(rows.values, rows.times, rows.origins), None
        is_ahead = self.is_ahead(rows.times)
        if reads_old or is_ahead:
            latest, replaced = dict(zip(ids, self.cache.read(ids), strict=True)), []
            for id, row in zip(ids, encoded, strict=True):
                replaced.append(latest[id])
                latest[id] = row
            if reads_old:
                olds = self.codec.values(replaced)
            if is_ahead:
                for id, row, time in zip(ids, replaced, rows.times, strict=True):
                    self.note_replaced(id, row, time)
        self.cache.write(dict(zip(ids, encoded, strict=True)))
        return rows.with_values(rows.values, olds)


class Copy(Table):
    """Stores what it is sent by views, which know a row's old value only by today's functions.

    After a change of code, a view may leave out a row that it once sent. So it tells of each.
    """

    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        for view in reach(step.inputs, lambda each: each.inputs if each.is_view else []):
            if view.is_view:
                context.operators[view].copies.append(self._drop_stale)

    def _drop_stale(self, left_out: Rows) -> None:
        rows, ids = self.with_row_ids(left_out)
        rows = rows.where(self.cache.read(ids))
        if rows.keys:
            values, _ = self.context.operators[self.step.inputs[0]].look_up(rows.keys)
            gone = rows.with_values(values).where([value is None for value in values])
            self.receive(gone)


class JoinResults(Table):
    def receive(self, rows: Rows) -> None:
        results = rows.values
        values = [None if result is ABSENT else result for result in results]
        rows = self.write(rows.with_values(values), reads_old=True)
        pairs = zip(results, rows.olds or (), strict=True)
        self.forward(rows.where([new is not ABSENT or old is not None for new, old in pairs]))


class ExpiringTable(Joinable):
    """A row is deleted, with a tombstone, once stream time is `ttl_ms` past its timestamp."""

    def __init__(self, step: Step, context: TaskContext, ttl_ms: int) -> None:
        super().__init__(step, context)
        self._ttl_ms = ttl_ms
        self._clock = Clock(self)
        self._written = Deadlines(self.store)  # by timestamp, so that the ttl may change
        self.caches.append(self._written)

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_row_ids(rows)
        self.cache.load(ids)
        changes: list[tuple[Any, ...]] = []
        for id, (key, value, time, origin) in zip(ids, rows.each(), strict=True):
            self._clock.observe(time)
            while self._expire_one(changes):
                pass
            if (old := self.cache.get(id)) is not None:
                self._written.remove(time_of(old), id)
            self.note_replaced(id, old, time)
            if value is not None:
                self._written.add(time, id)
            changes.append((key, value, time, origin, self.codec.value(old)))
            self.cache.put(id, self.codec.encode(value, time, origin))
        self.forward(Rows.of(changes))

    def tick(self) -> bool:
        if self.context.stream_time > self._clock.latest and not self.step.is_retimed:
            self._clock.observe(self.context.stream_time)
        self._clock.tick(self._clock.latest + self._ttl_ms)
        changes: list[tuple[Any, ...]] = []
        while len(changes) < PAGE and self._expire_one(changes):
            # Lookups downstream must not see a deletion before they are told of it.
            self.forward(Rows.of(changes[-1:]))
        return super().tick() or len(changes) == PAGE

    def _expire_one(self, changes: list[tuple[Any, ...]]) -> bool:
        if (due := self._written.pop(self._clock.time - self._ttl_ms)) is None:
            return False
        time, id = due
        row, end = self.cache.get(id), time + self._ttl_ms
        self.note_replaced(id, row, end)
        changes.append((self.key.decode(id[1:]), None, end, None, self.codec.value(row)))
        self.cache.put(id, None)
        return True

    def find(self, keys: list[Any], times: list[int] | None) -> list[bytes | None]:
        found = super().find(keys, times)
        if times is None:
            return found
        pairs = zip(found, times, strict=True)
        return [row if now - time_of(row) < self._ttl_ms else None for row, now in pairs]


def again(function: Function, *arguments: Any) -> Any:
    """Repeats a call whose failure, if any, was reported when its row was new."""
    try:
        return function(*arguments)
    except Fallback as fallback:
        return fallback.result
    except Exception:
        return None


class View(Calling):
    """`function(key, value, timestamp, record)` gives a row's value.

    A row for which it fails is absent, so that updates, retractions and lookups all agree.
    """

    def receive(self, rows: Rows) -> None:
        self.forward(rows.with_values(self._new_values(rows), self._old_values(rows)))

    def _new_values(self, rows: Rows) -> list[Any]:
        call, function = self.call, self.function
        values = [None if row[1] is None else call(row[3], function, *row) for row in rows.each()]
        return [None if value is SKIPPED else value for value in values]

    def _old_values(self, rows: Rows) -> list[Any] | None:
        if not (self.step.sends_old or self.step.uses_old):
            return None
        assert rows.olds is not None
        return self._repeat(rows.with_values(rows.olds))

    def _repeat(self, rows: Rows) -> list[Any]:
        return [None if row[1] is None else again(self.function, *row) for row in rows.each()]

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        values, written = super().look_up(keys, times)
        return self._repeat(Rows(keys, values, written, [None] * len(keys))), written


class TableFilter(View):
    """It sends a tombstone only for a row that it had let through."""

    def __init__(self, step: Step, context: TaskContext, predicate: Function) -> None:
        def keep(key: Any, value: Any, *_: object) -> Any:
            try:
                return value if predicate(key, value) else None
            except Fallback as fallback:
                raise Fallback(value if fallback.result else None, fallback.error) from None

        super().__init__(step, context, keep)

    def receive(self, rows: Rows) -> None:
        values, olds = self._new_values(rows), self._old_values(rows) or []
        flags = [new is not None or old is not None for new, old in zip(values, olds, strict=True)]
        self.forward(rows.with_values(values, olds).where(flags))
        for tell in () if all(flags) else self.copies:
            tell(rows.where([not flag for flag in flags]))
