"""A stored queue of what falls due when. Only its head is in memory."""

import heapq

from kafkalite.streams._state.bytes import PAGE, ByteStore, after, end_of, pack_time, unpack_time

NEVER = 2**62  # later than any timestamp


class Deadlines:
    """An entry is a time and some bytes. Entries of one time fall due in the order of the bytes."""

    def __init__(self, store: ByteStore, prefix: bytes = b"d") -> None:
        self._store = store
        self._prefix = prefix
        self._changes: dict[bytes, bytes | None] = {}
        self._unstored: set[bytes] = set()
        self._read_head(prefix)

    def _read_head(self, start: bytes) -> None:
        page = self._store.scan(start, end_of(self._prefix), PAGE)
        self._heap = [entry for entry, _ in page]
        self._live = set(self._heap)  # A removed entry stays in the heap until it is reached.
        self._head_end = after(self._heap[-1]) if len(page) == PAGE else end_of(self._prefix)
        self.earliest = unpack_time(self._heap[0], len(self._prefix)) if page else NEVER

    def add(self, time: int, what: bytes, *, is_new: bool = True) -> None:
        """Pass `is_new=False` if the entry might be there already."""
        entry = self._prefix + pack_time(time) + what
        if is_new and entry not in self._changes:
            self._unstored.add(entry)
        self._changes[entry] = b"\1"
        if entry < self._head_end and entry not in self._live:
            self._live.add(entry)
            heapq.heappush(self._heap, entry)
            self.earliest = min(self.earliest, time)

    def remove(self, time: int, what: bytes) -> None:
        self._remove(self._prefix + pack_time(time) + what)

    def _remove(self, entry: bytes) -> None:
        self._live.discard(entry)
        if entry in self._unstored:
            self._unstored.remove(entry)
            del self._changes[entry]
        else:
            self._changes[entry] = None

    def pop(self, now: int) -> tuple[int, bytes] | None:
        """Takes the earliest entry, if its time has come."""
        at = len(self._prefix)
        while self.earliest <= now:
            if not self._heap:
                self._write()
                self._read_head(self._head_end)
                continue
            self.earliest = unpack_time(self._heap[0], at)
            if self.earliest <= now and (entry := heapq.heappop(self._heap)) in self._live:
                self._remove(entry)
                if not self._heap and self._head_end == end_of(self._prefix):
                    self.earliest = NEVER
                return unpack_time(entry, at), entry[at + 8 :]
        return None

    def _write(self) -> None:
        if self._changes:
            self._store.write(self._changes)
            self._changes, self._unstored = {}, set()

    def flush(self) -> None:
        self._write()
        if len(self._heap) > 10 * PAGE:
            self._read_head(self._prefix)

    def size(self) -> int:
        return 150 * len(self._changes)

    def evict(self) -> None:
        """The head is small, and stays."""
