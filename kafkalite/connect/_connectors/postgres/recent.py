"""The large rows that the log has lately had in full.

An update that leaves a large value out finds it here exactly as it was, even if the table has
changed or lost the row since.
"""

from collections import OrderedDict
from collections.abc import Sequence

from kafkalite.connect._connectors.postgres.pgoutput import UNCHANGED, Change, Row

LARGE_BYTES = 1000  # PostgreSQL moves no value out of a row that is stored in under about 2 kB.
_MOST_BYTES = 8 << 20
_COLUMN_BYTES = 60


class RecentRows:
    def __init__(self) -> None:
        self.rows: OrderedDict[tuple[object, ...], tuple[Row, int]] = OrderedDict()
        self._size = 0

    def clear(self) -> None:
        self.rows.clear()
        self._size = 0

    def follow(self, change: Change, identity: Sequence[int]) -> None:
        """Fills in the new row. While there are `rows`, it must see every change."""
        old, new = change.old or change.new, change.new
        assert old is not None
        former, size = self.rows.pop((change.oid, *(old[at] for at in identity)), (None, 0))
        self._size -= size
        if new is None or change.is_old_whole or not identity:
            return
        if former:
            new[:] = [o if n is UNCHANGED else n for o, n in zip(former, new, strict=True)]
        if UNCHANGED in new or (size := sum(map(len, filter(None, new)))) < LARGE_BYTES:
            return
        size += _COLUMN_BYTES * len(new)
        self.rows[change.oid, *(new[at] for at in identity)] = new.copy(), size
        self._size += size
        while self._size > _MOST_BYTES:
            self._size -= self.rows.popitem(last=False)[1][1]
