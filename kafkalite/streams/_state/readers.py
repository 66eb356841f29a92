"""Queries of a store's bytes. They need no task, so a standby can answer them too."""

from collections.abc import Iterator
from typing import Any

from kafkalite.client import Serializer
from kafkalite.streams._state.bytes import ByteStore, pack_time, scan_prefix, sized, unpack_time
from kafkalite.streams._state.notes import Notes
from kafkalite.streams._state.rows import ROWS
from kafkalite.streams._state.timelines import TIMELINES, pack_place, unpack_place
from kafkalite.streams._state.versions import HORIZON, as_of
from kafkalite.streams._windows import Hopping, Session, Sliding, Windowed

_END_OF_TIME = 2**63 - 1


class Reader:
    """Reads a table, an aggregate, or the state of a custom step."""

    def __init__(self, store: ByteStore, key: Serializer[Any], value: Serializer[Any]) -> None:
        self._store, self._key, self._value = store, key, value

    def get(self, key: Any) -> Any:
        """The key's value, or None."""
        row = self.get_with_timestamp(key)
        return None if row is None else row[0]

    def get_as_of(self, key: Any, timestamp: int) -> Any:
        """The value that the key had then, or None."""
        raise TypeError("this store has no history")

    def get_with_timestamp(self, key: Any) -> tuple[Any, int] | None:
        stored_key = self._stored_key(key)
        data = self._store.get_many([stored_key]).get(stored_key)
        return None if data is None else (self._value.decode(data[8:]), int.from_bytes(data[:8]))

    def items(self) -> Iterator[tuple[Any, Any]]:
        return ((key, value) for key, value, _ in self.items_with_timestamps())

    def items_with_timestamps(self) -> Iterator[tuple[Any, Any, int]]:
        for stored_key, data in scan_prefix(self._store, self._prefix):
            yield (
                self._decode_key(stored_key),
                self._value.decode(data[8:]),
                int.from_bytes(data[:8]),
            )

    def windows(
        self, key: Any, start: int | None = None, end: int | None = None
    ) -> list[tuple[Windowed[Any], Any]]:
        """The key's windows that start from `start` to `end`, both included, in order."""
        first = -_END_OF_TIME if start is None else max(start, -_END_OF_TIME)
        last = _END_OF_TIME - 1 if end is None else min(end, _END_OF_TIME - 1)
        found = self._windows(self._key.encode(key), first, last) if first <= last else []
        return [(self._decode_key(stored), self._value.decode(data[8:])) for stored, data in found]

    _prefix = ROWS

    def _stored_key(self, key: Any) -> bytes:
        return ROWS + self._key.encode(key)

    def _decode_key(self, stored_key: bytes) -> Any:
        return self._key.decode(stored_key[1:])

    def _windows(self, key: bytes, first: int, last: int) -> list[tuple[bytes, bytes]]:
        raise TypeError("this store has no windows")


class VersionedReader(Reader):
    def get_as_of(self, key: Any, timestamp: int) -> Any:
        id, horizon = self._stored_key(key), Notes(self._store).values.get(HORIZON, 0)
        row = as_of(self._store, id[1:], self._store.get_many([id]).get(id), timestamp, horizon)
        return None if row is None else self._value.decode(row[8:])


class HoppingReader(Reader):
    """These windows are stored by their start first, so that those that close lie together."""

    def __init__(
        self, store: ByteStore, key: Serializer[Any], value: Serializer[Any], window: Hopping
    ) -> None:
        super().__init__(store, key, value)
        self._window = window

    def _stored_key(self, key: Any) -> bytes:
        return ROWS + pack_time(key.start) + self._key.encode(key.key)

    def _decode_key(self, stored_key: bytes) -> Any:
        start = unpack_time(stored_key, 1)
        return Windowed(self._key.decode(stored_key[9:]), start, start + self._window.size_ms)

    def _windows(self, key: bytes, first: int, last: int) -> list[tuple[bytes, bytes]]:
        wanted, stop = [], ROWS + pack_time(last + 1)
        while page := self._store.scan(ROWS + pack_time(first), stop, 1):
            start = unpack_time(page[0][0], 1)
            wanted.append(ROWS + pack_time(start) + key)
            first = start + 1
        return sorted(self._store.get_many(wanted).items())


class TimelineReader(Reader):
    """Sessions and sliding windows are stored by key, then end, then start."""

    _prefix = TIMELINES

    def _stored_key(self, key: Any) -> bytes:
        return TIMELINES + sized(self._key.encode(key.key)) + pack_place((key.end, key.start))

    def _decode_key(self, stored_key: bytes) -> Any:
        end, start = unpack_place(stored_key[-16:])
        return Windowed(self._key.decode(stored_key[5:-16]), start, end)

    def _windows(self, key: bytes, first: int, last: int) -> list[tuple[bytes, bytes]]:
        stored = scan_prefix(self._store, TIMELINES + sized(key))
        return [entry for entry in stored if first <= unpack_time(entry[0][-8:]) <= last]


def reader_for(
    store: ByteStore,
    key: Serializer[Any],
    value: Serializer[Any],
    window: Hopping | Sliding | Session | None,
) -> Reader:
    if isinstance(window, Hopping):
        return HoppingReader(store, key, value, window)
    return (Reader if window is None else TimelineReader)(store, key, value)
