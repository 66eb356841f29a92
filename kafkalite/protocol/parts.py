"""The pieces that an encoded message is made of, so that records need never be copied into it."""

from typing import TypeAlias

Buffer: TypeAlias = bytes | bytearray | memoryview
Part: TypeAlias = Buffer
