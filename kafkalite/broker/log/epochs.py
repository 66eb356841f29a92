"""Which leader wrote which part of the log (KIP-101, KIP-279).

Two replicas that hold the same offset under the same leader epoch hold the same batch, and all
the same batches before it. So comparing epochs finds exactly where two logs part ways.
"""

from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter

from kafkalite.protocol.batch import NO_LEADER_EPOCH, BatchHeader

EpochStart = tuple[int, int]  # a leader epoch, and its first offset

_epoch, _start = itemgetter(0), itemgetter(1)


class LeaderEpochs:
    __slots__ = ("_entries",)

    def __init__(self, entries: Iterable[EpochStart] = ()) -> None:
        self._entries = list(entries)

    def begin(self, epoch: int, offset: int) -> None:
        """Note that `epoch` has reached `offset`. It replaces epochs that wrote nothing."""
        entries = self._entries
        if entries and entries[-1][0] == epoch:
            return
        self.truncate(offset)
        if not entries or entries[-1][0] < epoch:
            entries.append((epoch, offset))

    def at(self, offset: int) -> int:
        found = bisect_right(self._entries, offset, key=_start)
        return self._entries[found - 1][0] if found else NO_LEADER_EPOCH

    def agree_with(self, header: BatchHeader) -> bool:
        """Whether a stored batch still has its epoch, which its CRC does not cover."""
        return self.at(header.last_offset) in (header.leader_epoch, NO_LEADER_EPOCH)

    def end_of(self, epoch: int, log_end_offset: int) -> tuple[int, int]:
        """The latest epoch here that is not after `epoch`, and the offset where it ends.

        If epoch 1 began at offset 0 and epoch 4 at offset 50, the answer for epoch 3 is (1, 50).
        """
        entries = self._entries
        later = bisect_right(entries, epoch, key=_epoch)
        if epoch == NO_LEADER_EPOCH or not entries or epoch > entries[-1][0]:
            return NO_LEADER_EPOCH, -1
        if later == len(entries):
            return epoch, log_end_offset
        return (entries[later - 1][0] if later else epoch), entries[later][1]

    def truncate(self, offset: int) -> None:
        while self._entries and self._entries[-1][1] >= offset:
            self._entries.pop()

    def between(self, start_offset: int, end_offset: int) -> list[EpochStart]:
        """The entries that a log with these bounds needs, the last deleted record's included."""
        first = max(bisect_right(self._entries, start_offset - 1, key=_start) - 1, 0)
        return [entry for entry in self._entries[first:] if entry[1] < end_offset]
