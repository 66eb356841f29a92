"""A standalone worker's offsets, in the file that Java's worker keeps: a serialized `HashMap`.

Only that one shape is read, a map of byte arrays, so no class is ever loaded from it.
"""

import fcntl
import struct
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from kafkalite.connect._errors import ConnectError
from kafkalite.system.syncing import sync_path

# From the Java Object Serialization Specification, chapter 6.
_MAP = (
    b"\xac\xed\x00\x05sr\x00\x11java.util.HashMap\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03"
    b"\x00\x02F\x00\x0aloadFactorI\x00\x09thresholdxp"
)
_SIZES = struct.Struct(">fi2sii")  # load factor, threshold, `_BLOCK`, buckets, entries
_BLOCK = b"w\x08"
_FIRST_ARRAY = b"ur\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00xp"
_LATER_ARRAY = b"uq\x00\x7e\x00\x02"  # refers to the first one's class
_NULL, _END = b"p", b"x"


def encode(entries: Mapping[bytes, bytes]) -> bytes:
    parts = [_MAP, _SIZES.pack(0.75, 12, _BLOCK, 16, len(entries))]
    for index, array in enumerate(array for pair in entries.items() for array in pair):
        parts += _LATER_ARRAY if index else _FIRST_ARRAY, len(array).to_bytes(4), array
    return b"".join([*parts, _END])


def decode(data: bytes) -> dict[bytes, bytes]:
    """Raises `ValueError`."""
    if not data.startswith(_MAP):
        raise ValueError("It does not begin as a worker's offsets do")
    arrays: list[bytes | None] = []
    at = len(_MAP) + _SIZES.size
    count = int.from_bytes(data[at - 4 : at])
    while len(arrays) < 2 * count:
        if data.startswith(_NULL, at):
            arrays.append(None)
            at += 1
        elif data.startswith((_FIRST_ARRAY, _LATER_ARRAY), at):
            start = at + len(_FIRST_ARRAY if data.startswith(_FIRST_ARRAY, at) else _LATER_ARRAY)
            at = start + 4 + int.from_bytes(data[start : start + 4])
            arrays.append(data[start + 4 : at])
        else:
            break
    if len(arrays) < 2 * count or data[at:] != _END:
        raise ValueError(f"It is damaged or cut short, near byte {min(at, len(data))}")
    return {k: v for k, v in zip(arrays[::2], arrays[1::2], strict=True) if k and v}


class OffsetFile:
    def __init__(self, path: Path) -> None:
        self.entries: Mapping[bytes, bytes] = {}  # replaced whole, so any thread may read it
        self._path = path.resolve()
        self._writing = threading.Lock()
        self._lock_file: IO[bytes] | None = None

    def open(self) -> None:
        path = self._path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock_file = path.with_name(f"{path.name}.lock").open("ab")
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            data = path.read_bytes() if path.exists() else b""
            self.entries = decode(data) if data else {}
        except (OSError, ValueError) as error:
            self.close()
            cause = "Another worker is using it" if isinstance(error, BlockingIOError) else error
            raise ConnectError(
                f"Cannot use {path} (offset.storage.file.filename). {cause}. It was left as it is."
            ) from None

    def close(self) -> None:
        with self._writing:
            if self._lock_file:
                self._lock_file.close()
            self._lock_file = None

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        """Returns once they would outlast a power cut."""
        with self._writing:
            if not self._lock_file:
                raise ConnectError(f"{self._path} is not open.")
            entries = {key: value for key, value in {**self.entries, **changes}.items() if value}
            draft = self._path.with_name(f"{self._path.name}.tmp")
            draft.write_bytes(encode(entries))
            sync_path(draft)
            draft.replace(self._path)
            sync_path(self._path.parent)
            self.entries = entries
