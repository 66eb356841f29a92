"""The few values that a step keeps about itself, such as its stream time."""

from typing import Any

import msgspec

from kafkalite.streams._state.bytes import ByteStore

_KEY = b"m"


class Notes:
    def __init__(self, store: ByteStore) -> None:
        self._store = store
        stored = store.get_many([_KEY]).get(_KEY)
        self.values: dict[str, Any] = msgspec.msgpack.decode(stored) if stored else {}
        self._saved = dict(self.values)

    def flush(self) -> None:
        if self.values != self._saved:
            self._store.write({_KEY: msgspec.msgpack.encode(self.values)})
            self._saved = dict(self.values)

    def size(self) -> int:
        return 0

    def evict(self) -> None:
        """They are small, and stay."""
