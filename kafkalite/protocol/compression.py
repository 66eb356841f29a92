"""The codecs that a batch's records may be compressed with, in the forms Kafka's clients read.

cramjam is imported where it is used, as it takes 1.5 MB that many processes have no need of.
"""

import mmap
import struct
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import cast

from zlib_ng import zlib_ng as zlib  # with the same checks as zlib, at twice the speed

from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Buffer


class Compression(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4

    @classmethod
    def from_wire(cls, number: int) -> "Compression":
        try:
            return cls(number)
        except ValueError:
            message = f"There is no codec number {number}."
            raise ApiError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, message) from None


_GZIP_WINDOW = 16 + zlib.MAX_WBITS  # the 16 asks zlib for gzip's header and trailer
_GZIP_ERROR = cast(type[Exception], zlib.error)  # its stub calls it an instance

# Java wraps snappy blocks in the "xerial" framing; librdkafka sends one bare block.
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER = _XERIAL_MAGIC + struct.pack(">ii", 1, 1)
_XERIAL_BLOCK_SIZE = 32 * 1024
_SNAPPY_MAX_RATIO = 22  # at best, three bytes stand for 64

_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_LZ4_INDEPENDENT_BLOCKS = 0x20
_LZ4_BLOCK_CHECKSUMS = 0x10
_LZ4_CONTENT_SIZE = 0x08
_LZ4_CONTENT_CHECKSUM = 0x04
_LZ4_DICTIONARY = 0x01

# Memory that has been used before needs neither clearing nor page faults, which can cost as much
# as a codec does. Whoever uses this room takes it out of the list, so no two threads share it.
_ROOM_BYTES = 4 * 1024 * 1024
_spare_room: list[memoryview] = []
_OUT_OF_ROOM = "whole buffer"  # in its message: cramjam has one exception for every fault


def compress(codec: int, data: Buffer) -> bytes:
    import cramjam

    match Compression(codec):
        case Compression.NONE:
            return bytes(data)
        case Compression.GZIP:
            return zlib.compress(data, wbits=_GZIP_WINDOW)
        case Compression.SNAPPY:
            return _compress_snappy(memoryview(data))
        case Compression.LZ4:
            # Level 0 is the fast compressor; cramjam's default is the far slower LZ4-HC.
            compressor = cramjam.lz4.Compressor(level=0, content_checksum=False, block_linked=False)
            compressor.compress(bytes(data))
            return bytes(compressor.finish())
        case Compression.ZSTD:
            return bytes(cramjam.zstd.compress(data, level=3))


def decompress(codec: int, data: Buffer, limit: int) -> bytes:
    """Expand `data`, which need not be trusted, to at most `limit` bytes.

    Raises ApiError: MESSAGE_TOO_LARGE past the limit, UNSUPPORTED_COMPRESSION_TYPE for an unknown
    codec, and INVALID_RECORD for data that the codec, or Kafka's clients, could not read.
    """
    compression = Compression.from_wire(codec)
    try:
        match compression:
            case Compression.NONE:
                expanded = bytes(data)
            case Compression.GZIP:
                expanded = _decompress_gzip(data, limit)
            case Compression.SNAPPY:
                expanded = _decompress_into(_decompress_snappy, data, limit)
            case Compression.LZ4:
                from cramjam import lz4

                _check_lz4_frame(data)
                expanded = _decompress_into(lz4.decompress_into, data, limit)
            case Compression.ZSTD:
                from cramjam import zstd

                expanded = _decompress_into(zstd.decompress_into, data, limit)
    except (ValueError, struct.error, _GZIP_ERROR) as error:
        message = f"The records are not valid {compression.name.lower()} data: {error}."
        raise ApiError(ErrorCode.INVALID_RECORD, message) from error
    if len(expanded) > limit:
        raise _too_large(limit)
    return expanded


def _too_large(limit: int) -> ApiError:
    return ApiError(ErrorCode.MESSAGE_TOO_LARGE, f"The records expand to over {limit} bytes.")


def _decompress_gzip(data: Buffer, limit: int) -> bytes:
    stream = zlib.decompressobj(_GZIP_WINDOW)
    expanded = stream.decompress(data, limit + 1)
    if len(expanded) <= limit and (not stream.eof or stream.unused_data):
        raise ValueError("the stream does not end where the batch does")
    return expanded


def _compress_snappy(data: memoryview) -> bytes:
    import cramjam

    pieces = [_XERIAL_HEADER]
    for start in range(0, len(data) or 1, _XERIAL_BLOCK_SIZE):
        block = bytes(cramjam.snappy.compress_raw(data[start : start + _XERIAL_BLOCK_SIZE]))
        pieces += len(block).to_bytes(4), block
    return b"".join(pieces)


def _decompress_snappy(data: Buffer, room: memoryview) -> int:
    import cramjam

    end = 0
    for block in _snappy_blocks(memoryview(data)):
        size = cramjam.snappy.decompress_raw_len(block)
        if size > _SNAPPY_MAX_RATIO * len(block):
            raise ValueError("a block claims more bytes than it could hold")
        if end + size > len(room):
            raise cramjam.DecompressionError(_OUT_OF_ROOM)
        end += cramjam.snappy.decompress_raw_into(block, room[end : end + size])
    return end


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield data
        return
    position = len(_XERIAL_HEADER)
    while position != len(data):
        (size,) = struct.unpack_from(">I", data, position)
        position += 4 + size
        if position > len(data):
            raise ValueError("a block is cut off")
        yield data[position - size : position]


def _check_lz4_frame(data: Buffer) -> None:
    """Insist on what Java's consumer can read: a single frame of independent blocks."""
    magic, flags = struct.unpack_from("4sB", data)
    if magic != _LZ4_MAGIC:
        raise ValueError("the frame's magic number is missing")
    if not flags & _LZ4_INDEPENDENT_BLOCKS or flags & _LZ4_DICTIONARY:
        raise ValueError("the blocks must be independent")
    position = 15 if flags & _LZ4_CONTENT_SIZE else 7
    block_overhead = 8 if flags & _LZ4_BLOCK_CHECKSUMS else 4
    while size := struct.unpack_from("<I", data, position)[0]:
        position += block_overhead + (size & 0x7FFFFFFF)  # the top bit marks a stored block
    if position + (8 if flags & _LZ4_CONTENT_CHECKSUM else 4) != len(data):
        raise ValueError("the frame does not end where the batch does")


def _decompress_into(
    expand: Callable[[Buffer, memoryview], int], data: Buffer, limit: int
) -> bytes:
    """Bound a codec that does not know its output's size, by giving it room to fill."""
    try:
        room = _spare_room.pop()
    except IndexError:
        room = _new_room(_ROOM_BYTES)
    try:
        expanded = _fill(expand, data, room[:limit])
    finally:
        _spare_room[:] = [room]
    if expanded is None and limit > _ROOM_BYTES:
        expanded = _fill(expand, data, _new_room(limit))
    if expanded is None:
        raise _too_large(limit)
    return expanded


def _new_room(size: int) -> memoryview:
    """An anonymous mapping takes up memory only where it is written to."""
    return memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))


def _fill(
    expand: Callable[[Buffer, memoryview], int], data: Buffer, room: memoryview
) -> bytes | None:
    import cramjam

    try:
        return bytes(room[: expand(data, room)])
    except cramjam.DecompressionError as error:
        if _OUT_OF_ROOM in str(error):
            return None
        raise ValueError(error) from error
