"""A table's earlier rows, for the records of a join that are still on their way.

The tasks that write a repartition topic do not keep in step, so a table may be hours of event time
ahead of a record when that arrives. That a key had no row is kept too.
"""

from bisect import bisect_right

from kafkalite.streams._state.bytes import PAGE, ByteStore
from kafkalite.streams._state.deadlines import NEVER, Deadlines
from kafkalite.streams._state.notes import Notes
from kafkalite.streams._state.rows import RowCodec, time_of
from kafkalite.streams._state.timelines import Timeline, Timelines

_NO_ROW = b""


class ReplacedRows:
    """Each is kept under the time at which it was replaced or deleted."""

    def __init__(self, store: ByteStore, notes: Notes, as_bytes: RowCodec) -> None:
        self._notes = notes.values
        self._lines = Timelines(store, as_bytes)
        self._kept = Deadlines(store, b"w")

    def add(self, id: bytes, row: bytes | None, until: int) -> None:
        if row is not None and time_of(row) >= until:
            return
        line = self._lines.load(id)
        if row is not None:
            self._drop_gap(line, id, time_of(row))
        elif line.places and line.places[-1][0] >= until:
            return  # It is out of order, and the key may well have had a row then.
        kept = self._lines.change(line, (until, 0))
        if kept.value is None:
            kept.value, kept.time = row or _NO_ROW, until
            self._kept.add(until, id)
        self._notes["replaced"] = max(until, self._notes.get("replaced", -1))

    def _drop_gap(self, line: Timeline, id: bytes, time: int) -> None:
        """A row that came out of order shows that its key had one at this time after all."""
        at = bisect_right(line.places, (time, 0))
        if at < len(line.places) and line.rows[place := line.places[at]].value == _NO_ROW:
            self._lines.remove(line, place)
            self._kept.remove(place[0], id)

    def as_of(
        self, ids: list[bytes], rows: list[bytes | None], times: list[int]
    ) -> list[bytes | None]:
        """`rows` are the present ones."""
        latest = self._notes.get("replaced", -1)
        if self._kept.earliest == NEVER or min(times) >= latest:
            return rows
        return [
            row if time >= (time_of(row) if row else latest) else self._find(id, time, row)
            for id, row, time in zip(ids, rows, times, strict=True)
        ]

    def _find(self, id: bytes, time: int, present: bytes | None) -> bytes | None:
        line = self._lines.load(id)
        at = bisect_right(line.places, (time, 0))
        return (line.rows[line.places[at]].value or None) if at < len(line.places) else present

    def forget(self, until: int) -> bool:
        """Drops some of those that were replaced by then. True if there may be more."""
        for _ in range(PAGE):
            if (due := self._kept.pop(min(until, NEVER - 1))) is None:
                return False
            self._lines.remove(self._lines.load(due[1]), (due[0], 0))
        return True

    def flush(self) -> None:
        self._lines.flush()
        self._kept.flush()

    def size(self) -> int:
        return self._lines.size() + self._kept.size()

    def evict(self) -> None:
        self._lines.evict()
