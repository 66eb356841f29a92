"""Finding the records that a later one with the same key supersedes, in bounded memory.

Kafka's cleaner stops when its map of keys is full, rewrites the log and starts again, so its work
grows with the square of the keys. Here a full map is written to a scratch file, in buckets by a
hash of each key. All of one key's entries are then in one bucket, and each bucket is small
enough to be gone through on its own. One that is not is split by another hash.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import msgspec

from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.slices import Slices

_BYTES_PER_KEY = 140  # in a dict, with its number
_LONGEST_KEPT_WHOLE = 30
_KEYS_PER_STEP = 256
_KEYS_PER_WORK = 4  # moving this many costs as much as reading one record

_Entries = dict[bytes, int]  # a key's `identity`, and the number of its latest record
_DECODER = msgspec.msgpack.Decoder(_Entries)


def identity(key: bytes) -> bytes:
    """A long key's hash, which is longer than any key that stands for itself."""
    if len(key) <= _LONGEST_KEPT_WHOLE:
        return key
    return hashlib.blake2b(key, digest_size=_LONGEST_KEPT_WHOLE + 1).digest()


class Scratch:
    """A file that is made when it is first needed, and never synced."""

    def __init__(self, disk: Disk, path: str) -> None:
        self._disk = disk
        self._path = path
        self._size = 0

    def write(self, entries: _Entries) -> range:
        if not self._size:
            self._disk.create(self._path)
        data, start = msgspec.msgpack.encode(entries), self._size
        self._disk.open(self._path).write(start, [data])
        self._size += len(data)
        return range(start, self._size)

    def read(self, place: range) -> _Entries:
        return _DECODER.decode(self._disk.open(self._path).read(place.start, len(place)))

    def remove(self) -> None:
        self._disk.remove(self._path)


@dataclass
class KeyMap:
    """By the end of `finish`, `supersede` has been given every number but the last of each key."""

    supersede: Callable[[int], None]
    max_bytes: int
    scratch: Scratch
    slices: Slices
    depth: int = 0  # which hash chooses a bucket

    def __post_init__(self) -> None:
        # One large dict would hold up the loop whenever it grew, and when it was freed.
        self._buckets: defaultdict[int, _Entries] = defaultdict(dict)
        self._count = 0
        self._written: defaultdict[int, list[range]] = defaultdict(list)

    async def add(self, entries: Iterable[tuple[bytes, int]]) -> None:
        """A few identities at a time, each with a higher number than it has had before."""
        buckets, depth, supersede = self._buckets, self.depth, self.supersede
        for key, number in entries:
            # The first hash is quick. Keys can be made to share it, but not to share the others.
            bucket = buckets[
                hashlib.blake2b(key).digest()[depth] if depth else zlib.crc32(key) % 256
            ]
            if (earlier := bucket.get(key)) is None:
                self._count += 1
            else:
                supersede(earlier)
            bucket[key] = number
        if self._count > max(self.max_bytes // _BYTES_PER_KEY, 1):
            await self._empty(to_file=True)

    async def finish(self) -> None:
        await self._empty(to_file=bool(self._written))
        for places in self._written.values():
            part = replace(self, depth=self.depth + 1)  # it starts empty
            for place in places:
                remaining = iter(self.scratch.read(place).items())
                while entries := list(islice(remaining, _KEYS_PER_STEP)):
                    await part.add(entries)
                    await self.slices.spend(1 + len(entries) // _KEYS_PER_WORK)
            await part.finish()

    async def _empty(self, *, to_file: bool) -> None:
        self._count = 0
        while self._buckets:
            byte, bucket = self._buckets.popitem()
            if to_file:
                self._written[byte].append(self.scratch.write(bucket))
            await self.slices.spend(to_file + len(bucket) // _KEYS_PER_WORK)
