"""A `Tree` that is on disk before any change to it is acknowledged.

Its one file holds a format version, then entries: a length, a CRC-32 of that length, a CRC-32 of
the rest, and msgpack. The first entry is the whole tree, and each later one is what a write left.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from kafkalite.store.interface import Op, StoreError
from kafkalite.store.tree import Changes, Tree, Znode
from kafkalite.system.syncing import sync_path

FORMAT_VERSION = 1

_MAGIC = b"KLZK"
_FILE_HEADER = struct.Struct(">4sH")
# The length has a checksum of its own, or damage to it would pass for a write that was cut short.
_ENTRY_HEADER = struct.Struct(">4sII")
_MIN_REWRITE_BYTES = 1024 * 1024


class _Entry(msgspec.Struct):
    zxid: int
    znodes: dict[str, Znode | None]


class DurableTree(Tree):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        if path.exists():
            self._load()
        self._rewrite()

    def apply(self, ops: tuple[Op, ...], session_id: int) -> Changes:
        if changes := super().apply(ops, session_id):
            with self._path.open("ab") as file:
                file.write(self._encode(path for _, path in changes))
                size = file.tell()
            sync_path(self._path)
            if size > self._rewrite_at:
                self._rewrite()
        return changes

    def _load(self) -> None:
        znodes: dict[str, Znode | None] = {}
        for entry in self._entries(self._path.read_bytes()):
            self._zxid = entry.zxid
            znodes |= entry.znodes
        if not znodes:
            raise self._damaged()
        for path, znode in sorted(znodes.items()):
            if znode and not znode.node.ephemeral_owner:  # no session outlives the process
                self._place(path, znode)

    def _entries(self, data: bytes) -> Iterator[_Entry]:
        if len(data) < _FILE_HEADER.size or not data.startswith(_MAGIC):
            raise self._damaged()
        if (version := _FILE_HEADER.unpack_from(data)[1]) > FORMAT_VERSION:
            raise StoreError(
                f"{self._path} is in format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade kafkalite."
            )
        position = _FILE_HEADER.size
        # An append that a crash cut short, or left as zeros, was never acknowledged.
        while (start := position + _ENTRY_HEADER.size) <= len(data):
            length, length_crc, body_crc = _ENTRY_HEADER.unpack_from(data, position)
            if zlib.crc32(length) != length_crc:
                if any(data[position:]):
                    raise self._damaged()
                return
            position = start + int.from_bytes(length)
            if position > len(data):
                return
            if zlib.crc32(data[start:position]) != body_crc:
                raise self._damaged()
            yield msgspec.msgpack.decode(data[start:position], type=_Entry)

    def _damaged(self) -> StoreError:
        return StoreError(f"{self._path} is damaged. Restore it, or start a new cluster elsewhere.")

    def _encode(self, paths: Iterable[str]) -> bytes:
        body = msgspec.msgpack.encode(_Entry(self._zxid, {p: self._znodes.get(p) for p in paths}))
        length = len(body).to_bytes(4)
        return _ENTRY_HEADER.pack(length, zlib.crc32(length), zlib.crc32(body)) + body

    def _rewrite(self) -> None:
        data = _FILE_HEADER.pack(_MAGIC, FORMAT_VERSION) + self._encode(self._znodes)
        draft = self._path.with_suffix(".tmp")
        draft.write_bytes(data)
        sync_path(draft)
        draft.replace(self._path)
        sync_path(self._path.parent)
        self._rewrite_at = max(2 * len(data), _MIN_REWRITE_BYTES)
