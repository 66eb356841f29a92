"""ZooKeeper's multiRead request (since 3.6), which kazoo lacks, in the shape of kazoo's own."""

import struct
from dataclasses import dataclass
from typing import ClassVar

from kazoo.exceptions import EXCEPTIONS, NoNodeError

from kafkalite.store.interface import Node

_GET_DATA, _ERROR = 4, -1
# Each operation's type, whether it marks the end, and an error; then the length of a path or data.
_HEADER = struct.Struct("!i?ii")
_END = struct.pack("!i?i", -1, True, -1)
_STAT = struct.Struct("!qq16xi8xq16x")  # czxid, mzxid, version, ephemeral owner


@dataclass(frozen=True)
class MultiRead:
    type: ClassVar[int] = 22

    paths: list[str]

    def serialize(self) -> bytes:
        names = (path.encode() for path in self.paths)
        reads = (_HEADER.pack(_GET_DATA, False, -1, len(name)) + name + b"\0" for name in names)
        return b"".join(reads) + _END

    def deserialize(self, buffer: bytes, offset: int) -> list[Node | Exception | None]:
        results: list[Node | Exception | None] = []
        for _ in self.paths:
            kind, _, error, size = _HEADER.unpack_from(buffer, offset)
            offset += _HEADER.size
            if kind == _ERROR:
                results.append(None if error == NoNodeError.code else EXCEPTIONS[error]())
                continue
            end = offset + max(size, 0)  # -1 is a node with no data
            czxid, mzxid, version, owner = _STAT.unpack_from(buffer, end)
            results.append(Node(bytes(buffer[offset:end]), version, czxid, mzxid, owner))
            offset = end + _STAT.size
        return results
