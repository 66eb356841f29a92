"""The one file in which a node keeps its vote and its log.

After a format version and eight random bytes come frames: those bytes again, a length, a CRC-32 and
msgpack. The first frame is a `Journal`, and each later one a `Change`. Each is synced before the
next is written, so only the last can be torn, and that one was never acted on.
"""

import random
import struct
import zlib

import msgspec
from msgspec import Struct

from kafkalite.store.raft.log import LogChange
from kafkalite.store.raft.messages import Ballot, Entry, Snapshot

FORMAT_VERSION = 1

_MAGIC = b"KLRQ"
_FILE_HEADER = struct.Struct(">4sH8s")
_FRAME_HEADER = struct.Struct(">8sII")


class BadJournal(Exception):
    """The message completes a sentence that begins with the file's name."""


class Journal(Struct):
    cluster_id: str
    node_id: int
    incarnation: str
    snapshot: Snapshot
    ballot: Ballot = Ballot()
    entries: list[Entry] = []
    founding: bytes = b""  # the command that gives a new quorum its first znodes
    migrated_zxid: int = 0  # how far ZooKeeper had got, if those came from there


class Change(Struct):
    ballot: Ballot | None
    log: LogChange | None


class Writer:
    """Encodes one file. Its random bytes let a reader find frames past one that is damaged."""

    def __init__(self, rng: random.Random) -> None:
        self._mark = rng.randbytes(8)

    def start(self, journal: Journal) -> bytes:
        return _FILE_HEADER.pack(_MAGIC, FORMAT_VERSION, self._mark) + self.frame(journal)

    def frame(self, content: Journal | Change) -> bytes:
        body = msgspec.msgpack.encode(content)
        return _FRAME_HEADER.pack(self._mark, len(body), zlib.crc32(body)) + body


def read_journal(data: bytes) -> Journal:
    if len(data) < _FILE_HEADER.size or not data.startswith(_MAGIC):
        raise BadJournal("is damaged")
    _, version, mark = _FILE_HEADER.unpack_from(data)
    if version != FORMAT_VERSION:
        raise BadJournal(f"is in format {version}, and this release reads only {FORMAT_VERSION}")
    bodies, position = [], _FILE_HEADER.size
    while body := _body_at(data, position, mark):
        bodies.append(body)
        position += _FRAME_HEADER.size + len(body)
    if not bodies or data.find(mark, position + 1) >= 0:
        raise BadJournal("is damaged")
    journal = msgspec.msgpack.decode(bodies[0], type=Journal)
    for body in bodies[1:]:
        change = msgspec.msgpack.decode(body, type=Change)
        journal.ballot = change.ballot or journal.ballot
        if change.log:
            kept = change.log.first_index - journal.snapshot.index - 1
            journal.entries[kept:] = change.log.entries
    return journal


def _body_at(data: bytes, position: int, mark: bytes) -> bytes | None:
    if (start := position + _FRAME_HEADER.size) > len(data):
        return None
    found, length, crc = _FRAME_HEADER.unpack_from(data, position)
    body = data[start : start + length]
    return body if (found, len(body), zlib.crc32(body)) == (mark, length, crc) else None
