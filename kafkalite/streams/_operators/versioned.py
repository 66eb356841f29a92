"""A table that orders each key's rows by their timestamps, and keeps the earlier ones."""

from typing import Any

from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Rows, TaskContext
from kafkalite.streams._operators.clock import Clock
from kafkalite.streams._operators.tables import Stored, ids_to_look_up
from kafkalite.streams._state.bytes import PAGE
from kafkalite.streams._state.deadlines import Deadlines
from kafkalite.streams._state.rows import ROWS, time_of
from kafkalite.streams._state.versions import DELETED, HORIZON, TOMBSTONE, as_of, version_id


class VersionedTable(Stored):
    """It forwards only a key's latest version, so later steps see an ordinary table."""

    def __init__(self, step: Step, context: TaskContext, history_ms: int) -> None:
        super().__init__(step, context)
        self._history_ms = history_ms
        self._horizon: int = self.notes.values.get(HORIZON, 0)
        self._clock = Clock(self)
        self._obsolete = Deadlines(self.store)  # each under the time of a version that is newer
        self.caches.append(self._obsolete)

    def receive(self, rows: Rows) -> None:
        rows, ids = self.with_ids(rows)
        self.cache.load([prefix + id for id in ids for prefix in (ROWS, DELETED)])
        earlier: dict[bytes, bytes | None] = {}
        changes: list[tuple[Any, ...]] = []
        for id, (key, value, time, origin) in zip(ids, rows.each(), strict=True):
            if time < max(self._horizon, self._clock.observe(time) - self._history_ms):
                self.context.count_late(self.step, time)
                continue
            row, old = self.codec.encode(value, time, origin), self.cache.get(ROWS + id)
            latest = time_of(old or self.cache.get(DELETED + id))
            if latest not in (-1, time):
                version = version_id(id, min(time, latest))
                earlier[version] = (row if time < latest else old) or TOMBSTONE
                self._obsolete.add(max(time, latest), version, is_new=False)
            if time >= latest:
                self.cache.put(ROWS + id, row)
                self.cache.put(DELETED + id, None if row else time.to_bytes(8))
                if row is None:  # It sorts after the key's versions, and so outlives them.
                    self._obsolete.add(time, DELETED + id, is_new=False)
                old_value = self.codec.value(old) if self.step.sends_old else None
                changes.append((key, value, time, origin, old_value))
        self.store.write(earlier)
        self.cache.flush()
        self._move_horizon()
        self.forward(Rows.of(changes))

    def _move_horizon(self) -> None:
        """A joined stream that is still on its way holds it back."""
        horizon = min(self._clock.observe(-1), self.context.streams_from) - self._history_ms
        if horizon > self._horizon:
            self._horizon = self.notes.values[HORIZON] = horizon

    def tick(self) -> bool:
        self._move_horizon()
        gone: dict[bytes, bytes | None] = {}
        while len(gone) < PAGE and (due := self._obsolete.pop(self._horizon)):
            time, id = due
            if not id.startswith(DELETED) or time_of(self.cache.get(id)) == time:
                gone[id] = None
        if gone:
            self.cache.write(gone)
        return len(gone) == PAGE

    def find(self, keys: list[Any], times: list[int] | None) -> list[bytes | None]:
        ids = ids_to_look_up(self.row_ids, keys)
        rows = self.cache.load(ids)
        if times is None:
            return rows
        asked = zip(ids, rows, times, strict=True)
        return [as_of(self.store, id[1:], row, time, self._horizon) for id, row, time in asked]
