"""A versioned table's past. Its present rows are stored as any table's are.

A key's latest version is its row, or else the time of its deletion, under `x`. Earlier ones are
under `v`, newest first, so that one short scan finds the version that held at any time.
"""

from kafkalite.streams._state.bytes import ByteStore, end_of, pack_time, sized
from kafkalite.streams._state.rows import time_of

DELETED, EARLIER = b"x", b"v"
TOMBSTONE = b"\0"  # shorter than any row
HORIZON = "horizon"  # the note that says from which time on the history is whole


def version_id(key: bytes, time: int) -> bytes:
    return EARLIER + sized(key) + pack_time(-time)


def as_of(store: ByteStore, key: bytes, row: bytes | None, time: int, horizon: int) -> bytes | None:
    """`row` is the present one. Before the horizon, only that can be found."""
    if row is not None and time_of(row) <= time:
        return row
    if time < horizon:
        return None
    if row is None and time_of(store.get_many([DELETED + key]).get(DELETED + key)) <= time:
        return None
    page = store.scan(version_id(key, time), end_of(EARLIER + sized(key)), 1)
    return page[0][1] if page and page[0][1] != TOMBSTONE else None
