"""The batches that a broker has most recently accepted, kept for readers that are caught up."""

from collections import deque

from kafkalite.protocol.batch import BatchHeader
from kafkalite.protocol.parts import Buffer

Tail = dict[int, tuple[int, Buffer]]  # one log's batches: base offset -> (next offset, bytes)

_ENTRY_OVERHEAD = 512  # roughly what Python spends on holding one batch
_ALWAYS_COPIED_BYTES = 2048  # a copy of less is cheaper than a view


class TailCache:
    """One budget for all of a broker's logs. The oldest batch goes first, whichever log has it."""

    def __init__(self, max_bytes: int = 8 * 1024 * 1024) -> None:
        self._free = max_bytes
        self._entries: deque[tuple[Tail, int, int]] = deque()

    def add(self, tail: Tail, batches: list[tuple[BatchHeader, Buffer]]) -> None:
        for header, batch in batches:
            size = len(batch)
            # A view keeps its whole request alive, which a small batch does not justify.
            if size < _ALWAYS_COPIED_BYTES or size * 16 < memoryview(memoryview(batch).obj).nbytes:
                batch = bytes(batch)
            tail[header.base_offset] = header.next_offset, batch
            self._entries.append((tail, header.base_offset, size + _ENTRY_OVERHEAD))
            self._free -= size + _ENTRY_OVERHEAD
        while self._free < 0:
            tail, offset, cost = self._entries.popleft()
            tail.pop(offset, None)
            self._free += cost


def read_tail(
    tail: Tail, offset: int, end_offset: int, max_bytes: int, at_least_one: bool
) -> list[Buffer]:
    batches: list[Buffer] = []
    while offset < end_offset and (entry := tail.get(offset)):
        offset, batch = entry
        max_bytes -= len(batch)
        if offset > end_offset or (max_bytes < 0 and (batches or not at_least_one)):
            break
        batches.append(batch)
    return batches
