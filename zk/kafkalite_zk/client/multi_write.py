"""ZooKeeper's multi request, in the shape of kazoo's own.

A failover sets thousands of znodes. kazoo takes as long over each as the server does, much of it to
read stats from the reply that nobody has a use for.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kazoo.exceptions import EXCEPTIONS

_CREATE, _SET_DATA, _ERROR = 1, 5, -1
_HEADER = struct.Struct("!i?i")  # each operation's type, whether it marks the end, and an error
_END = _HEADER.pack(-1, True, -1)
_SET_HEADER = _HEADER.pack(_SET_DATA, False, -1)
_INT = struct.Struct("!i")
_STAT_BYTES = 68


def encode_set(path: str, data: bytes, version: int) -> bytes:
    name, pack = path.encode(), _INT.pack
    return b"".join((_SET_HEADER, pack(len(name)), name, pack(len(data)), data, pack(version)))


def encode_other(operation: Any) -> bytes:
    """One of kazoo's."""
    return b"".join((_HEADER.pack(operation.type, False, -1), operation.serialize()))


@dataclass(frozen=True)
class MultiWrite:
    type: ClassVar[int] = 14

    operations: Sequence[bytes]

    def serialize(self) -> bytes:
        return b"".join(self.operations) + _END

    def deserialize(self, buffer: bytes, offset: int) -> list[Exception]:
        """Nothing if the multi has applied. If it has not, an error for each operation."""
        errors = []
        for _ in self.operations:
            kind, _, error = _HEADER.unpack_from(buffer, offset)
            offset += _HEADER.size
            if kind == _SET_DATA:
                offset += _STAT_BYTES
            elif kind == _CREATE:
                offset += _INT.size + _INT.unpack_from(buffer, offset)[0]  # the path
            elif kind == _ERROR:
                errors.append(EXCEPTIONS[error]())
                offset += _INT.size
        return errors
