"""A sparse index of one segment, by offset and by time. It is only a cache of the segment."""

import sys
from array import array
from bisect import bisect_left, bisect_right

from kafkalite.broker.log.saved_index import SavedIndex as SavedIndex
from kafkalite.protocol.batch import NO_TIMESTAMP, BatchHeader

# A lookup reads and walks this much of the segment. Each entry costs 32 bytes of memory.
INTERVAL_BYTES = 16 * 1024
OFFSET_SUM_MODULUS = 2**63 - 1


class Index:
    """Each entry is what `next_offset`, `size` and `max_timestamp` were at one batch boundary.

    A batch's CRC leaves out its offset, which its neighbours vouch for only if compaction has left
    no gap beside it. So each interval also has the sum of the offsets at which its batches end.
    """

    __slots__ = (
        "_offset_sum",
        "_offset_sums",
        "_offsets",
        "_positions",
        "_timestamps",
        "has_empty_batches",
        "has_gaps",
        "max_timestamp",
        "next_offset",
        "size",
    )

    next_offset: int
    size: int
    max_timestamp: int
    _offset_sum: int

    def __init__(self, base_offset: int, saved: SavedIndex | None = None) -> None:
        self._offsets = array("q", saved.offsets if saved else [base_offset])
        self._positions = array("q", saved.positions if saved else [0])
        self._timestamps = array("q", saved.timestamps if saved else [NO_TIMESTAMP])
        sums = saved and saved.offset_sums
        self._offset_sums = array("q", sums or bytes(8 * len(self._offsets)))  # 0: not known
        self.has_empty_batches = saved.has_empty_batches if saved else False
        self.has_gaps = saved.has_gaps if saved else False
        self._resume_from_last_entry()

    def add(self, header: BatchHeader) -> None:
        if not header.record_count:
            self.has_empty_batches = True
        if header.base_offset != self.next_offset:
            self.has_gaps = True
        self.size += header.size
        self.next_offset = header.next_offset
        self._offset_sum += self.next_offset
        if header.max_timestamp > self.max_timestamp:
            self.max_timestamp = header.max_timestamp
        if self.size - self._positions[-1] >= INTERVAL_BYTES:
            self._offsets.append(self.next_offset)
            self._positions.append(self.size)
            self._timestamps.append(self.max_timestamp)
            self._offset_sums.append(self._offset_sum % OFFSET_SUM_MODULUS)
            self._offset_sum = 0

    def rewind(self, offset: int) -> None:
        """Go back to the last entry at or before `offset`. The caller adds what should remain."""
        kept = self._count_up_to(offset)
        del self._offsets[kept:], self._positions[kept:], self._timestamps[kept:]
        del self._offset_sums[kept:]
        self._resume_from_last_entry()

    def entry_before(self, offset: int) -> tuple[int, int]:
        """A position, and the offset that was next there."""
        number = self._count_up_to(offset) - 1
        return self._positions[number], self._offsets[number]

    def position_before_offset(self, offset: int) -> int:
        return self._positions[self._count_up_to(offset) - 1]

    def position_before_time(self, timestamp: int) -> int:
        return self._positions[max(bisect_left(self._timestamps, timestamp) - 1, 0)]

    def boundary_before(self, position: int) -> int:
        return self._positions[bisect_right(self._positions, position) - 1]

    def interval_at(self, position: int) -> tuple[int, int, int]:
        """The entries' positions around this one, and the sum of offsets between them, or 0."""
        after = bisect_right(self._positions, position)
        if after == len(self._positions):
            return self._positions[-1], self.size, self._offset_sum % OFFSET_SUM_MODULUS
        return self._positions[after - 1], self._positions[after], self._offset_sums[after]

    def saved_up_to(self, offset: int) -> SavedIndex:
        kept = self._count_up_to(offset)
        columns = (self._offsets, self._positions, self._timestamps, self._offset_sums)
        offsets, positions, times, sums = (column[:kept].tobytes() for column in columns)
        return SavedIndex(
            offsets, positions, times, sys.byteorder, self.has_empty_batches, self.has_gaps, sums
        )

    def _count_up_to(self, offset: int) -> int:
        return max(bisect_right(self._offsets, offset), 1)

    def _resume_from_last_entry(self) -> None:
        self.next_offset = self._offsets[-1]
        self.size = self._positions[-1]
        self.max_timestamp = self._timestamps[-1]
        self._offset_sum = 0
