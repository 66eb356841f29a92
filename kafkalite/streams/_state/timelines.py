"""For each key, rows in the order of time: its sessions, its sliding windows, or a join's side."""

from bisect import bisect_left, insort
from itertools import islice
from typing import Any, TypeAlias

from msgspec import Struct

from kafkalite.streams._errors import RawRecord
from kafkalite.streams._state.bytes import ByteStore, pack_time, scan_prefix, sized, unpack_time
from kafkalite.streams._state.rows import RowCodec, time_of

TIMELINES = b"t"

Place: TypeAlias = tuple[int, int]  # a time, and a number that tells rows of one time apart


# Estimates: what a cached row takes without its value, and how much larger objects are than bytes.
_ROW_BYTES, _GROWTH = 250, 4


class Row(Struct, gc=False):
    """A value of None means that there is no such row."""

    value: Any = None
    time: int = -1
    is_stored: bool = False
    origin: RawRecord | None = None  # what last changed it, until the flush


def pack_place(place: Place) -> bytes:
    return pack_time(place[0]) + pack_time(place[1])


def unpack_place(data: bytes) -> Place:
    return unpack_time(data), unpack_time(data, 8)


class Timeline:
    def __init__(self, key: bytes) -> None:
        self.prefix = sized(key)
        self.places: list[Place] = []
        self.rows: dict[Place, Row] = {}

    def between(self, first: int, last: int) -> list[Place]:
        places = self.places
        return places[bisect_left(places, (first,)) : bisect_left(places, (last + 1,))]


class Timelines:
    """A key's timeline is read whole, but only the rows that changed are written."""

    def __init__(self, store: ByteStore, codec: RowCodec, prefix: bytes = TIMELINES) -> None:
        self._store = store
        self._codec = codec
        self._prefix = prefix
        self._lines: dict[bytes, Timeline] = {}
        self._dirty: dict[bytes, Row] = {}
        self._count = 0
        self._row_bytes = _ROW_BYTES

    def load(self, key: bytes) -> Timeline:
        if (line := self._lines.get(key)) is None:
            line = self._lines[key] = Timeline(key)
            for stored_key, data in scan_prefix(self._store, self._prefix + line.prefix):
                row = Row(self._codec.value(data), time_of(data), is_stored=True)
                line.rows[unpack_place(stored_key[-16:])] = row
                self._measure(data)
            line.places = list(line.rows)
            self._count += len(line.places)
        return line

    def change(self, line: Timeline, place: Place) -> Row:
        """The row to set, which is made if it is new."""
        if (row := line.rows.get(place)) is None:
            row = line.rows[place] = self._dirty.get(line.prefix + pack_place(place)) or Row()
            insort(line.places, place)
            self._count += 1
        self._dirty[line.prefix + pack_place(place)] = row
        return row

    def remove(self, line: Timeline, place: Place) -> None:
        row = self._dirty[line.prefix + pack_place(place)] = line.rows.pop(place)
        row.value, row.time = None, -1
        del line.places[bisect_left(line.places, place)]
        self._count -= 1

    def flush(self) -> None:
        changes = {}
        for key, row in self._dirty.items():
            if data := self._codec.encode(row.value, row.time, row.origin):
                self._measure(data)
            if data or row.is_stored:
                changes[self._prefix + key] = data
            row.is_stored, row.origin = data is not None, None
        self._dirty.clear()
        if changes:
            self._store.write(changes)

    def _measure(self, data: bytes) -> None:
        self._row_bytes += (_ROW_BYTES + _GROWTH * len(data) - self._row_bytes) // 16

    def size(self) -> int:
        # One busy key's rows do not count, or it would be evicted and read again for each batch.
        longest = max((len(line.places) for line in self._first_lines()), default=0)
        return (self._count - longest + 2 * len(self._lines)) * self._row_bytes

    def _first_lines(self) -> list[Timeline]:
        return list(islice(self._lines.values(), 16))

    def evict(self) -> None:
        self._lines.clear()
        self._count = 0
