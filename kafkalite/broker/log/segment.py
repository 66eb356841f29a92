"""One `OFFSET.log` file: record batches, back to back, exactly as they travel on the wire."""

import contextlib
from collections.abc import Iterator, Sequence

from mypy_extensions import mypyc_attr

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.epochs import LeaderEpochs
from kafkalite.broker.log.index import INTERVAL_BYTES, OFFSET_SUM_MODULUS, Index, SavedIndex
from kafkalite.protocol.batch import (
    HEADER_SIZE,
    MAGIC,
    BatchHeader,
    intact_run,
    is_intact,
    read_header,
)
from kafkalite.protocol.parts import Buffer

LOG_SUFFIX = ".log"
INDEX_SUFFIX = ".idx"  # not Kafka's .index, whose format differs

_OFFSET_SIZE = 8

Batch = tuple[BatchHeader, Buffer]


@mypyc_attr(native_class=False)
class DamagedSegment(OSError):
    def __init__(self, path: str, position: int) -> None:
        super().__init__(f"{path} has no valid record batch at byte {position}")
        self.advice = (
            f"{self}. The partition will be copied again from a healthy replica if there is one. "
            "Until then, what is damaged cannot be read. If other replicas exist but are behind, "
            "move this partition's directory away and accept the loss with kl-leader-election. "
            "With no other replica, restore the file "
            f"from a backup, or give up everything from there on: stop the broker, cut the file to "
            f"{position} bytes and remove the later segments."
        )


class Segment:
    """A segment's base offset is where the one before it ends, so a lost tail always shows."""

    __slots__ = ("_disk", "_index", "_index_is_saved", "base_offset", "path", "size")

    def __init__(
        self, disk: Disk, directory: str, base_offset: int, size: int = 0, suffix: str = LOG_SUFFIX
    ) -> None:
        self.base_offset = base_offset
        self.path = f"{directory}/{base_offset:020d}{suffix}"
        self.size = size
        self._disk = disk
        self._index: Index | None = None
        self._index_is_saved = True

    @classmethod
    def create(
        cls, disk: Disk, directory: str, base_offset: int, suffix: str = LOG_SUFFIX
    ) -> "Segment":
        segment = cls(disk, directory, base_offset, suffix=suffix)
        disk.create(segment.path)
        return segment

    @property
    def index(self) -> Index:
        """Loaded on first use, so that a restart does not grow with the log."""
        if self._index is None:
            index = self._load_index()
            self._index_is_saved = self.size - index.size < INTERVAL_BYTES
            for _, header in self.headers(index.size):
                index.add(header)
            self._index = index
        return self._index

    def oldest_time_ms(self) -> int:
        return self._or_file_time(next(self.headers())[1].max_timestamp)

    def newest_time_ms(self) -> int:
        return self._or_file_time(self.index.max_timestamp)

    def _or_file_time(self, timestamp: int) -> int:
        """Records need not have timestamps."""
        return timestamp if timestamp >= 0 else self._disk.modified_ms(self.path)

    def headers(self, position: int = 0, offset: int = 0) -> Iterator[tuple[int, BatchHeader]]:
        """Each batch's position and header, from the boundary at which `offset` is next."""
        chunk, chunk_start, offset = b"", position, max(offset, self.base_offset)
        while position < self.size:
            if position + HEADER_SIZE > chunk_start + len(chunk):
                chunk, chunk_start = self.read(position, INTERVAL_BYTES + HEADER_SIZE), position
                if len(chunk) < HEADER_SIZE:
                    raise DamagedSegment(self.path, position)
            header = read_header(chunk, position - chunk_start)
            if (
                header.magic != MAGIC
                or not HEADER_SIZE <= header.size <= self.size - position
                or not offset <= header.base_offset <= header.last_offset
            ):
                raise DamagedSegment(self.path, position)
            yield position, header
            position, offset = position + header.size, header.next_offset

    def batches(self, position: int, offset: int = 0) -> Iterator[Batch]:
        """Each batch from a boundary on, checked, leaving out those that end before `offset`."""
        chunk, chunk_start, checked_to = b"", position, position
        for start, header in self.headers(position):
            if start >= checked_to:
                checked_to = self._check_offsets(start)
            if header.last_offset >= offset:
                end = start + header.size
                if end > chunk_start + len(chunk):
                    chunk, chunk_start = self.read(start, max(header.size, INTERVAL_BYTES)), start
                    chunk = chunk[: self.size - start]
                if not is_intact(batch := chunk[start - chunk_start : end - chunk_start], header):
                    raise DamagedSegment(self.path, start)
                yield header, batch

    def read(self, position: int, size: int) -> bytes:
        return self._disk.open(self.path).read(position, size)

    def is_cached(self, position: int) -> bool:
        """Whether a read that ends there would be spared a wait for the disk."""
        return not position or self._disk.open(self.path).is_cached(position - 1)

    async def prefetch(self, position: int, size: int) -> None:
        if position < self.size:
            await self._disk.open(self.path).prefetch(position, min(size, self.size - position))

    def read_verified(self, region: range, epochs: LeaderEpochs) -> memoryview:
        """The region's whole batches, as far as they are intact. The first must be.

        These very bytes are what is sent. Kafka has the kernel send from the file, and so serves
        whatever the disk has made of them.
        """
        # The CRC leaves a batch's offset out, so each is checked against the one after it.
        data = memoryview(self.read(region.start, len(region) + _OFFSET_SIZE))
        size, limit = 0, min(len(data), self._with_true_offsets(region))
        while True:
            last_start, end = intact_run(data, size, limit)
            if end == size:
                break
            first = read_header(data, size)
            last = read_header(data, last_start) if last_start > size else first
            following = data[end : end + _OFFSET_SIZE]
            next_offset = (
                int.from_bytes(following, signed=True) if following else self.index.next_offset
            )
            if last.next_offset > next_offset or not epochs.agree_with(last):
                limit = last_start
            elif first is last or epochs.agree_with(first):
                size = end
            else:
                break
        if not size:
            raise DamagedSegment(self.path, region.start)
        return data[:size]

    def _with_true_offsets(self, region: range) -> int:
        """How much of the region passes `_check_offsets`."""
        position = region.start
        with contextlib.suppress(DamagedSegment):
            while position < region.stop:
                position = self._check_offsets(position)
        return min(position, region.stop) - region.start

    def _check_offsets(self, position: int) -> int:
        """Hold the batches in one interval of the index to its sum. Returns where that ends."""
        if not (self._index and self._index.has_gaps and position < self._index.size):
            return self.size
        start, end, expected = self._index.interval_at(position)
        if expected:
            total = 0
            for at, header in self.headers(start):
                total += header.next_offset
                if at + header.size >= end:
                    break
            if total % OFFSET_SUM_MODULUS != expected:
                raise DamagedSegment(self.path, start)
        return end

    def find(self, offset: int) -> tuple[int, BatchHeader] | None:
        """The batch that holds `offset` or, where compaction has left a gap, the next one."""
        if self.size and offset < self.index.next_offset:
            passed = None
            for position, header in self.headers(*self.index.entry_before(offset)):
                if header.last_offset >= offset:
                    break
                passed = position
            else:
                raise DamagedSegment(self.path, passed or 0)
            if header.base_offset > offset and passed is not None:
                next(self.batches(passed))  # or damage that shortens that one would pass for a gap
            return position, header
        return None

    def position_of(self, offset: int) -> int:
        found = self.find(offset)
        return found[0] if found else self.size

    def region(
        self, offset: int, end_offset: int, max_bytes: int, at_least_one: bool
    ) -> range | None:
        """Where the batches are, from `offset` up to `end_offset`. The last one may be cut off."""
        if not (found := self.find(offset)):
            return None
        start, first = found
        if first.next_offset > end_offset:
            self.read_verified(range(start, start + first.size), LeaderEpochs())  # is it really?
            return None
        if first.size > max_bytes and not at_least_one:
            return None
        # Readers throw a cut-off batch away, so stop at a boundary where one is known.
        end = start + max_bytes
        if end < self.size:
            end = max(self.index.boundary_before(end), start + first.size)
            if max_bytes < 2 * INTERVAL_BYTES:
                end = max(end, start + max_bytes)
        if self.index.position_before_offset(end_offset) < end and (last := self.find(end_offset)):
            end = min(end, last[0])
        return range(start, min(end, self.size))

    def append(self, batches: Sequence[Batch]) -> None:
        index, file = self.index, self._disk.open(self.path)
        try:
            file.write(self.size, [data for _, data in batches])
        except OSError:
            file.truncate(self.size)
            raise
        for header, _ in batches:
            index.add(header)
        self.size = index.size
        self._index_is_saved = False

    def truncate(self, offset: int) -> None:
        """Drop the batch that holds `offset`, and all after it."""
        if found := self.find(offset):
            self.index.rewind(offset)
            self.cut_at(found[0])
            for _, header in self.headers(self.index.size):
                self.index.add(header)

    def cut_at(self, position: int) -> None:
        self._disk.remove(self._index_path)
        self._index_is_saved = False
        self._disk.open(self.path).truncate(position)
        self.size = position

    def index_for_recovery(self, offset: int) -> Index:
        """The index as far as `offset`. Recovery adds each later batch once it has checked it."""
        self._index = self._load_index()
        self._index.rewind(offset)
        self._index_is_saved = False
        return self._index

    def save_index(self, synced_offset: int) -> None:
        if self._index and not self._index_is_saved and self.size >= INTERVAL_BYTES:
            saved = self._index.saved_up_to(synced_offset)
            self._disk.remove(self._index_path)  # ext4 would write an overwritten file out at once
            self._disk.create(self._index_path, state_file.encode(saved))
            self._index_is_saved = synced_offset >= self._index.next_offset

    def delete(self) -> None:
        self._disk.remove(self._index_path)
        self._disk.remove(self.path)

    @property
    def _index_path(self) -> str:
        return self.path.removesuffix(LOG_SUFFIX) + INDEX_SUFFIX

    def _load_index(self) -> Index:
        if self.size >= INTERVAL_BYTES:
            saved = state_file.load(self._disk, self._index_path, SavedIndex)
            if saved and saved.fits(self.size):
                return Index(self.base_offset, saved)
        return Index(self.base_offset)
