"""Turns a declared message into bytes and back, at any of its versions."""

import struct
from collections.abc import Callable
from typing import Generic, TypeVar

from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.parts import Buffer, Part
from kafkalite.protocol.reader import READ_ERRORS, TooManyElements, compile_reader
from kafkalite.protocol.writer import compile_writer

Message = TypeVar("Message")

_ANY_NUMBER = 2**30 - 1


class Codec(Generic[Message]):
    """A message with no header or length prefix. Each version is compiled when first used.

    Bad bytes are the peer's fault and raise MalformedMessage. A message that cannot be encoded is
    the caller's, and raises ValueError.
    """

    def __init__(
        self, message_type: type[Message], versions: range, flexible_since: int | None = None
    ) -> None:
        self.message_type = message_type
        self.versions = versions
        self.flexible_since = flexible_since
        self._readers: dict[int, Callable[[memoryview, int, int], tuple[Message, int]]] = {}
        self._writers: dict[int, Callable[[Message, bytearray], list[Part]]] = {}

    def is_flexible(self, version: int) -> bool:
        return self.flexible_since is not None and version >= self.flexible_since

    def encode_versioned(self, message: Message, version: int) -> bytes:
        """With the version in front, as in the records of the internal topics."""
        return b"".join(self.encode_parts(message, version, bytearray(version.to_bytes(2))))

    def decode_versioned(self, data: bytes) -> Message:
        return self.decode(data, int.from_bytes(data[:2], signed=True), 2)

    def decode(self, data: Buffer, version: int, position: int = 0) -> Message:
        return self.decode_within(data, version, position, _ANY_NUMBER)[0]

    def decode_within(
        self, data: Buffer, version: int, position: int, max_elements: int
    ) -> tuple[Message, int]:
        """Also returns how many array elements and tagged fields the message has in all."""
        read = self._readers.get(version)
        if read is None:
            if version not in self.versions:
                raise MalformedMessage(f"There is no {self._title(version)}")
            read = compile_reader(self.message_type, version, self.is_flexible(version))
            self._readers[version] = read
        try:
            message, left = read(memoryview(data), position, max_elements)
        except TooManyElements:
            raise MalformedMessage(
                f"A {self._title(version)} may not have over {max_elements} elements"
            ) from None
        except READ_ERRORS as error:
            reason = error if isinstance(error, ValueError) else "it is cut off"
            raise MalformedMessage(f"Malformed {self._title(version)}: {reason}") from None
        return message, max_elements - left

    def encode(self, message: Message, version: int) -> bytes:
        return b"".join(self.encode_parts(message, version, bytearray()))

    def encode_parts(self, message: Message, version: int, prefix: bytearray) -> list[Part]:
        """Write on from `prefix`, which becomes the first part. Large records are not copied."""
        write = self._writers.get(version)
        if write is None:
            if version not in self.versions:
                raise ValueError(f"There is no {self._title(version)}")
            write = compile_writer(self.message_type, version, self.is_flexible(version))
            self._writers[version] = write
        try:
            return write(message, prefix)
        except (ValueError, struct.error) as error:
            raise ValueError(f"Cannot encode {self._title(version)}: {error}") from error

    def _title(self, version: int) -> str:
        return f"{self.message_type.__name__} v{version}"
