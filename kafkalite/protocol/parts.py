"""The pieces that an encoded message is made of, so that records need never be copied into it."""

from abc import ABC, abstractmethod
from typing import TypeAlias


class Deferred(ABC):
    """Bytes of a known length that the sender supplies later, such as a region of a file."""

    __slots__ = ()

    @abstractmethod
    def __len__(self) -> int: ...


Buffer: TypeAlias = bytes | bytearray | memoryview
Part: TypeAlias = bytes | bytearray | memoryview | Deferred
