"""The store that a task is given."""

import struct
from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

PAGE = 1000

_UINT64 = struct.Struct(">Q")


class ByteStore(Protocol):
    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The values of those keys that exist."""

    def scan(self, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        """The first `limit` entries with `start <= key < stop`, in order."""

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        """None deletes. Reads see the changes at once, though they are not yet committed."""


class MemoryStore:
    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}
        self._order: list[bytes] = []
        self._undo: dict[bytes, bytes | None] = {}

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        values = self.values
        return {key: values[key] for key in keys if key in values}

    def scan(self, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        first = bisect_left(self._order, start)
        last = min(bisect_left(self._order, stop), first + limit)
        return [(key, self.values[key]) for key in self._order[first:last]]

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        for key, value in changes.items():
            old = self.values.pop(key, None)
            self._undo.setdefault(key, old)
            if value is not None:
                self.values[key] = value
                if old is None:
                    insort(self._order, key)
            elif old is not None:
                del self._order[bisect_left(self._order, key)]

    def commit(self) -> None:
        self._undo = {}

    def roll_back(self) -> None:
        self.write(dict(self._undo))
        self.commit()


def scan_all(store: ByteStore, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
    while True:
        page = store.scan(start, stop, PAGE)
        yield from page
        if len(page) < PAGE:
            return
        start = after(page[-1][0])


def scan_prefix(store: ByteStore, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
    return scan_all(store, prefix, end_of(prefix))


def after(key: bytes) -> bytes:
    """The very next key."""
    return key + b"\0"


def end_of(prefix: bytes) -> bytes:
    """The first key above all those that begin with `prefix`."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1])


def sized(key: bytes) -> bytes:
    """The key behind its length, so that it is the prefix of no other."""
    return len(key).to_bytes(4) + key


def pack_time(time: int) -> bytes:
    """Eight bytes that sort as the numbers do."""
    return _UINT64.pack(time + 2**63)


def unpack_time(data: bytes, at: int = 0) -> int:
    return int.from_bytes(data[at : at + 8]) - 2**63
