"""One partition of a store: layers of changes in memory, over a file of committed rows.

A change moves down as it becomes surer: written by the task, sealed into a transaction, committed
in Kafka, and at last saved. The changelog already makes it durable, so saving can wait until there
are many changes, which sqlite takes far more cheaply in key order.

Even so, a save of scattered keys rewrites most of the file. A long restore would do that over and
over, so it only appends each sorted buffer as a run, and merges the runs into the rows at its end.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path

import trio

from kafkalite.streams._runtime.disk import DiskTable, Position

Changes = dict[bytes, bytes | None]

_ENTRY_OVERHEAD = 120  # two bytes objects and their place in a dict
_ROWS_PER_TURN = 2048  # saved before other tasks get to run
_FEW = 64
_FAR = 100_000  # offsets left to restore, from which on it saves runs
_BLOCK_ROWS, _BLOCK_BYTES = 1024, 256 * 1024  # A merge has one block of each run in memory.
_BLOCKS_PER_COMMIT = 200
_MOST_RUNS = 100


class Store:
    """The task's view, which includes what is not yet committed."""

    def __init__(self, path: Path) -> None:
        self.disk = DiskTable(path)
        self._saving_turn = trio.Lock()
        self.reload()

    def reload(self) -> None:
        """Drop all that is in memory."""
        self.position = self._saved_position = self.disk.load()
        self._open: Changes = {}
        self.unsealed_bytes = 0
        self._sealed: list[Changes] = []  # the newest first
        self._committed: Changes = {}
        self._saving: Changes = {}
        self._entry_size = 0.0  # the mean, in `_committed`
        self._index: list[bytes] | None = None  # every layer's keys in order, once it is scanned
        self._unindexed: list[bytes] = []
        self._is_far_behind = False

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return self._get_many(self._layers(), keys)

    def scan(self, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        return self._scan(self._layers(), start, stop, limit)

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        self._note_keys(changes)
        self._open.update(changes)
        self.unsealed_bytes += _size(changes)

    def seal(self) -> Changes:
        """What has been written so far goes into a transaction."""
        self.disk.require_sound()
        self._sealed.insert(0, self._open)
        self._open, self.unsealed_bytes = {}, 0
        return self._sealed[0]

    def commit(self, position: Position) -> None:
        """The oldest sealed changes are now in the changelog for good."""
        self._add_committed(self._sealed.pop(), position)

    def roll_back(self) -> None:
        self._open, self._sealed, self._index, self.unsealed_bytes = {}, [], None, 0

    def restore(self, changes: Changes, position: Position, left: int = 0) -> None:
        """Take what was read from the changelog.

        Whoever says how many offsets are `left` must call `merge_runs` before relying on a read.
        """
        self._is_far_behind = left > _FAR
        self._note_keys(changes)
        self._add_committed(changes, position)

    def committed(self) -> "CommittedView":
        return CommittedView(self)

    @property
    def unsaved_bytes(self) -> int:
        return int(len(self._committed) * self._entry_size)

    @property
    def is_saved(self) -> bool:
        return self.position == self._saved_position and not self._committed

    async def save(self) -> None:
        """Put the committed changes on disk with their position, all or nothing."""
        async with self._saving_turn:
            if self.is_saved:
                return
            saving, position = self._committed, self.position
            self._saving, self._committed = saving, {}
            try:
                await self._write(saving)
                self.disk.commit(position)
            except BaseException:
                self.disk.close()
                saving.update(self._committed)
                self._committed = saving
                raise
            finally:
                self._saving, self._index = {}, None
            self._saved_position = position
        if self.disk.runs >= _MOST_RUNS:
            await self.merge_runs()

    async def merge_runs(self) -> None:
        """Move them into the rows. It commits often, since a commit holds up all other tasks."""
        async with self._saving_turn:
            try:
                while self.disk.runs:
                    for changes in _take_lowest(self.disk):
                        keys = sorted(changes)
                        self.disk.write(keys, list(map(changes.__getitem__, keys)))
                        await trio.lowlevel.checkpoint()
                    self.disk.commit(self._saved_position)
            except BaseException:
                self.disk.close()
                raise

    async def replace(self, fill: Callable[[Path], object] | None = None) -> None:
        """Empty it. `fill` may put another file in its place."""
        async with self._saving_turn:
            self.disk.require_sound()
            self.disk.delete()
            if fill:
                fill(self.disk.path)
            self.reload()

    async def _write(self, changes: Changes) -> None:
        is_run = self._is_far_behind or self.disk.runs > 0
        keys, step = sorted(changes), _ROWS_PER_TURN
        if is_run:
            step = max(1, min(_BLOCK_ROWS, int(_BLOCK_BYTES / max(1, self._entry_size))))
        for start in range(0, len(keys), step):
            some = keys[start : start + step]
            values = list(map(changes.__getitem__, some))
            if is_run:
                self.disk.add_block(self.disk.runs, start // step, (some, values))
            else:
                self.disk.write(some, values)
            await trio.lowlevel.checkpoint()

    def _layers(self) -> list[Changes]:
        return [self._open, *self._sealed, self._committed, self._saving]

    def _add_committed(self, changes: Changes, position: Position) -> None:
        if changes:
            size = _size(changes) + self.unsaved_bytes
            self._entry_size = size / (len(changes) + len(self._committed))
            self._committed.update(changes)
        self.position = position

    def _note_keys(self, changes: Mapping[bytes, bytes | None]) -> None:
        if self._index is not None:
            new = list(changes)
            for layer in filter(None, self._layers()):
                new = list(filterfalse(layer.__contains__, new))
            self._unindexed += new

    def _sorted_keys(self) -> list[bytes]:
        if self._index is None:
            self._index = sorted(set[bytes]().union(*self._layers()))
        elif len(self._unindexed) < _FEW:
            for key in self._unindexed:
                insort(self._index, key)
        else:
            self._index += self._unindexed
            self._index.sort()
        self._unindexed = []
        return self._index

    def _get_many(self, layers: list[Changes], keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for layer in filter(None, layers):
            if here := {key: layer[key] for key in filter(layer.__contains__, keys)}:
                found |= {key: value for key, value in here.items() if value is not None}
                keys = list(filterfalse(here.__contains__, keys))
        return found | self.disk.get_many(keys)

    def _scan(
        self, layers: list[Changes], start: bytes, stop: bytes, limit: int
    ) -> list[tuple[bytes, bytes]]:
        index = self._sorted_keys()
        layers = [layer for layer in reversed(layers) if layer]
        found: list[tuple[bytes, bytes]] = []
        page = limit
        while start < stop and len(found) < limit:
            # A page from the disk and one from memory are both complete up to `end`.
            rows = self.disk.scan(start, stop, page)
            end = rows[-1][0] + b"\0" if len(rows) == page else stop
            first, last = bisect_left(index, start), bisect_left(index, end)
            if last - first > page:
                last = first + page
                end = index[last]
            merged: Changes = dict(rows)
            keys = index[first:last]
            for layer in layers:
                merged |= {key: layer[key] for key in keys if key in layer}
            found += sorted((k, v) for k, v in merged.items() if v is not None and k < end)
            start, page = end, max(page, min(2 * page, _ROWS_PER_TURN))
        return found[:limit]


def _take_lowest(disk: DiskTable) -> Iterator[Changes]:
    """Remove the lowest keys from the runs, in rising ranges. A later run's value wins."""
    heads = {run: block for run in range(disk.runs) if (block := disk.take_block(run))}
    for _ in range(_BLOCKS_PER_COMMIT):
        if not heads:
            return
        last = min(keys[-1] for keys, _ in heads.values())
        changes: Changes = {}
        for run, (keys, values) in list(heads.items()):
            count = bisect_right(keys, last)
            changes.update(zip(keys[:count], values[:count], strict=True))
            if count < len(keys):
                del keys[:count], values[:count]
            elif block := disk.take_block(run):
                heads[run] = block
            else:
                del heads[run]
        yield changes
    for run, rest in heads.items():
        disk.add_block(run, 0, rest)


def _size(changes: Mapping[bytes, bytes | None]) -> int:
    payload = sum(map(len, changes)) + sum(map(len, filter(None, changes.values())))
    return payload + len(changes) * _ENTRY_OVERHEAD


class CommittedView:
    """What queries see."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return self._store._get_many(self._store._layers()[-2:], keys)

    def scan(self, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        return self._store._scan(self._store._layers()[-2:], start, stop, limit)

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        raise TypeError("a query cannot write to a store")
