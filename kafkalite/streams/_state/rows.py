"""Values by key, behind a write-back cache. They are encoded only when it is flushed."""

import struct
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kafkalite.client import Serializer
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._state.bytes import ByteStore

ROWS = b"r"

_TIME = struct.Struct(">q")
_IMMUTABLE = frozenset({int, float, str, bytes, bool, type(None)})
# Estimates: what a cached row takes without its value, and how much larger objects are than bytes.
_ROW_BYTES, _GROWTH = 200, 5


class Row(Struct, gc=False):
    """A cached value. None is cached too, and means that there is no such row."""

    value: Any = None
    time: int = -1
    is_stored: bool = False
    origin: RawRecord | None = None  # what last changed it, until the flush
    is_held: bool = False  # An aggregate's update waits for the flush.


class RowCodec:
    """A stored row is its timestamp and then its value."""

    def __init__(
        self, serializer: Serializer[Any], fail: Callable[[Exception, RawRecord | None], Exception]
    ) -> None:
        self._encode, self._decode = serializer.encode, serializer.decode
        self._fail = fail
        self.row_bytes = _ROW_BYTES

    def decode(self, data: bytes) -> Row:
        return Row(self._decode(data[8:]), _TIME.unpack_from(data)[0], True)

    def encode_all(self, prefix: bytes, rows: dict[bytes, Row]) -> dict[bytes, bytes | None]:
        changes: dict[bytes, bytes | None] = {}
        encode, pack = self._encode, _TIME.pack
        for key, row in rows.items():
            if row.value is not None:
                try:
                    changes[prefix + key] = pack(row.time) + encode(row.value)
                except Exception as error:
                    raise self._fail(error, row.origin) from error
            elif row.is_stored:
                changes[prefix + key] = None
            row.is_stored, row.origin = row.value is not None, None
        self.measure(changes)
        return changes

    def measure(self, stored: dict[bytes, Any]) -> None:
        if stored:
            size = sum(map(len, stored)) + _GROWTH * sum(map(len, filter(None, stored.values())))
            self.row_bytes = _ROW_BYTES + size // len(stored)

    def copy(self, value: Any) -> Any:
        """What an aggregator may change in place, without harm to whoever holds `value`."""
        return value if type(value) in _IMMUTABLE else self._decode(self._encode(value))


class RowCache:
    """Whoever changes a row puts it in `dirty`."""

    def __init__(self, store: ByteStore, codec: RowCodec) -> None:
        self._store = store
        self._codec = codec
        self._rows: dict[bytes, Row] = {}
        self.dirty: dict[bytes, Row] = {}

    def load(self, keys: list[bytes]) -> list[Row]:
        """The row of each key, with one read for all that are not cached."""
        rows = self._rows
        try:
            return list(map(rows.__getitem__, keys))
        except KeyError:
            missing = {ROWS + key: key for key in keys if key not in rows}
        found = self._store.get_many(list(missing))
        self._codec.measure(found)
        decode = self._codec.decode
        for stored_key, key in missing.items():
            rows[key] = decode(found[stored_key]) if stored_key in found else Row()
        return list(map(rows.__getitem__, keys))

    def forget(self, keys: list[bytes]) -> None:
        """Deletes stored rows without reading them. Flush first."""
        for key in keys:
            self._rows.pop(key, None)
        self._store.write({ROWS + key: None for key in keys})

    def flush(self) -> None:
        if self.dirty:
            self._store.write(self._codec.encode_all(ROWS, self.dirty))
            self.dirty.clear()

    def size(self) -> int:
        return len(self._rows) * self._codec.row_bytes

    def evict(self) -> None:
        self._rows.clear()
