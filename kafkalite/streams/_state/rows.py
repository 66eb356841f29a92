"""Rows by key. They are cached as bytes, so a function that changes its argument harms none."""

import struct
from collections.abc import Callable
from operator import add
from typing import Any

from kafkalite.client import Serializer
from kafkalite.streams._columns import decode_all, encode_all
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._state.bytes import ByteStore

ROWS = b"r"

_TIME = struct.Struct(">q")
_IMMUTABLE = frozenset({int, float, str, bytes, bool, type(None)})
_ENTRY_BYTES = 130  # two bytes objects and their place in a dict


class RowCodec:
    """A stored row is its timestamp and then its value. None stands for no row."""

    def __init__(
        self, serializer: Serializer[Any], fail: Callable[[Exception, RawRecord | None], Exception]
    ) -> None:
        self._serializer = serializer
        self._fail = fail

    def encode(self, value: Any, time: int, origin: RawRecord | None) -> bytes | None:
        try:
            return None if value is None else _TIME.pack(time) + self._serializer.encode(value)
        except Exception as error:
            raise self._fail(error, origin) from error

    def encode_all(self, values: list[Any], times: list[int], origins: list[Any]) -> list[Any]:
        try:
            return list(map(add, map(_TIME.pack, times), encode_all(self._serializer, values)))
        except Exception:  # A value is None, or is at fault.
            return list(map(self.encode, values, times, origins))

    def value(self, row: bytes | None) -> Any:
        return None if row is None else self._serializer.decode(row[8:])

    def values(self, rows: list[bytes | None]) -> list[Any]:
        return decode_all(self._serializer, [row and row[8:] for row in rows])

    def copy(self, value: Any) -> Any:
        """What a function may change in place, without harm to whoever holds `value`."""
        if type(value) in _IMMUTABLE:
            return value
        return self._serializer.decode(self._serializer.encode(value))


def time_of(row: bytes | None) -> int:
    return -1 if row is None else int.from_bytes(row[:8])


def times_of(rows: list[bytes | None]) -> list[int]:
    unpack = _TIME.unpack_from
    return [-1 if row is None else unpack(row)[0] for row in rows]


class RowCache:
    """A step changes rows either in bulk with `write`, or singly with `put`."""

    def __init__(self, store: ByteStore) -> None:
        self._store = store
        self._rows: dict[bytes, bytes | None] = {}
        self._changes: dict[bytes, bytes | None] = {}
        self._bytes = 0

    def read(self, ids: list[bytes]) -> list[bytes | None]:
        """For rows that are about to be replaced, and so are not worth caching."""
        return list(map(self._store.get_many(ids).get, ids))

    def write(self, changes: dict[bytes, bytes | None]) -> None:
        self._store.write(changes)
        for id in changes.keys() & self._rows.keys():
            self._replace(id, changes[id])

    def load(self, ids: list[bytes]) -> list[bytes | None]:
        """With one read for all that are not cached."""
        rows = self._rows
        try:
            return list(map(rows.__getitem__, ids))
        except KeyError:
            missing = [id for id in dict.fromkeys(ids) if id not in rows]
        found = self._store.get_many(missing)
        rows.update(zip(missing, map(found.get, missing), strict=True))
        self._bytes += sum(map(len, missing)) + sum(map(len, found.values()))
        return list(map(rows.__getitem__, ids))

    def get(self, id: bytes) -> bytes | None:
        return self._rows[id] if id in self._rows else self.load([id])[0]

    def put(self, id: bytes, row: bytes | None) -> None:
        if row != self.get(id):
            self._replace(id, row)
            self._changes[id] = row

    def _replace(self, id: bytes, row: bytes | None) -> None:
        self._bytes += len(row or b"") - len(self._rows[id] or b"")
        self._rows[id] = row

    def flush(self) -> None:
        if self._changes:
            self._store.write(self._changes)
            self._changes = {}

    def size(self) -> int:
        return self._bytes + len(self._rows) * _ENTRY_BYTES

    def evict(self) -> None:
        self._rows.clear()
        self._bytes = 0
