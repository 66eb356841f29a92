"""kafkalite's own small files: a format version, a CRC-32 of the rest, then msgpack."""

import posixpath
import struct
import zlib
from typing import TypeVar

import msgspec

from kafkalite.broker.log.disk import Disk

FORMAT_VERSION = 1
TEMPORARY_SUFFIX = ".tmp"

_MAGIC = b"KL"
_HEADER = struct.Struct(">2sHI")

T = TypeVar("T")


class UnusableData(Exception):
    """The broker must not start on what is on disk. The message has the cause and the remedy."""


def check_version(path: str, version: int, newest: int) -> None:
    if version > newest:
        raise UnusableData(
            f"{path} is in format {version}, and this release reads up to {newest}. "
            "Upgrade kafkalite."
        )


def encode(state: msgspec.Struct) -> bytes:
    body = msgspec.msgpack.encode(state)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def load(disk: Disk, path: str, kind: type[T]) -> T | None:
    """The file's contents, or None if it is missing or damaged."""
    data = disk.read(path) or b""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        return None
    _, version, crc = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    check_version(path, version, FORMAT_VERSION)  # first, as a newer file may be checked otherwise
    if crc != zlib.crc32(body):
        return None
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except msgspec.DecodeError:
        return None


async def overwrite(disk: Disk, path: str, data: bytes) -> None:
    """For a full disk, since it takes no new block. A crash may leave the file damaged."""
    file = disk.open(path)
    file.write(0, [data])
    file.truncate(len(data))
    await disk.sync(path)


async def replace(disk: Disk, path: str, data: bytes) -> None:
    """After a crash at any point, the file holds all of the old data or all of the new."""
    disk.create(path + TEMPORARY_SUFFIX, data)
    await disk.sync(path + TEMPORARY_SUFFIX)
    disk.rename(path + TEMPORARY_SUFFIX, path)
    await disk.sync(posixpath.dirname(path))
