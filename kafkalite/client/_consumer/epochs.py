"""Which leaders wrote the records that a consumer has fetched from one partition (KIP-320).

An unclean election can cut a log short, and the new leader then gives the same offsets to other
records. So a fetch in another epoch names that of the record before it, and a leader whose log is
different there answers with where that epoch, or the last one before it, really ends.
"""

from collections import deque

from kafkalite.protocol.batch import NO_LEADER_EPOCH

_REMEMBERED = 100


class Epochs:
    def __init__(self, start: int = 0, epoch: int = NO_LEADER_EPOCH) -> None:
        """Reading starts at `start`, an offset that the log had in `epoch`."""
        self._start = start
        # Each epoch with its first offset, in order.
        self._entries = deque([(epoch, start - 1)], _REMEMBERED)

    def add(self, epoch: int, offset: int) -> None:
        """The records from `offset` on are of this epoch."""
        entries = self._entries
        while entries and entries[-1][0] > epoch:
            entries.pop()
        if not entries or entries[-1][0] < epoch:
            entries.append((epoch, offset))

    def before(self, offset: int) -> int:
        earlier = (epoch for epoch, first in reversed(self._entries) if first < offset)
        return next(earlier, NO_LEADER_EPOCH)

    def divergence(self, epoch: int, end_offset: int) -> int:
        """Where we part ways with a log in which `epoch` ends so, and our later ones are absent."""
        firsts = [max(first, self._start) for later, first in self._entries if later > epoch]
        return min([end_offset, *firsts])

    def truncate(self, offset: int, epoch: int | None = None) -> None:
        """Forget the records from `offset` on, and any epoch after `epoch`."""
        entries = self._entries
        self._start = min(self._start, offset)
        while entries and entries[-1][1] >= offset:
            entries.pop()
        if epoch is not None and not 0 <= self.before(offset) <= epoch:
            self.add(epoch, offset - 1)
