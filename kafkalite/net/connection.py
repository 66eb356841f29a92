"""Kafka's framing: each message is a 4-byte length followed by that many bytes."""

import struct
from collections import deque
from collections.abc import Callable, Iterable
from typing import Self

from kafkalite.net.network import Buffer, FileRegion, Socket
from kafkalite.protocol.parts import Part

MAX_FRAME_BYTES = 2**31 - 1
_LENGTH = struct.Struct(">I")
_FRAME_OVERHEAD = 96  # roughly what Python spends on holding one frame


class BadFrame(ConnectionError):
    """The peer is not speaking the protocol, so the connection is of no more use."""


def frame_cost(frame: bytearray) -> int:
    """How much of what `charge` was told is due to this frame."""
    return 4 + len(frame) + _FRAME_OVERHEAD


class Connection:
    """Frames over a socket. One task may receive while another sends."""

    def __init__(
        self,
        socket: Socket,
        max_frame_bytes: int = MAX_FRAME_BYTES,
        charge: Callable[[int], None] | None = None,
    ) -> None:
        """`charge` is told how much memory each read from the socket takes up."""
        self._charge = charge
        self.peer = socket.peer
        self._socket = socket
        self.max_frame_bytes = max_frame_bytes
        self._frames: deque[bytearray] = deque()
        # Grows as bytes arrive, so that a declared length allocates nothing by itself.
        self._partial = bytearray()
        self._missing = 4
        self._reading_length = True
        self._fault: BadFrame | None = None

    @property
    def has_frame(self) -> bool:
        return bool(self._frames)

    async def receive(self) -> bytearray:
        """The next frame, which is the caller's to keep. Waits only if none has arrived yet."""
        while not self._frames:
            if self._fault:
                raise self._fault
            data = await self._socket.receive()
            if not data:
                raise ConnectionResetError("the peer closed the connection")
            self._split(memoryview(data))
            if self._charge:
                self._charge(len(data) + len(self._frames) * _FRAME_OVERHEAD)
        return self._frames.popleft()

    def _split(self, data: memoryview) -> None:
        position = self._take_whole_frames(data) if self._reading_length else 0
        while position + self._missing <= len(data):
            piece = self._partial
            piece += data[position : position + self._missing]
            position += self._missing
            self._partial = bytearray()
            if self._reading_length:
                self._missing = int.from_bytes(piece)
                if self._missing > self.max_frame_bytes:
                    self._fault = BadFrame(
                        f"a frame of {self._missing} bytes is above the limit "
                        f"of {self.max_frame_bytes}"
                    )
                    return
            else:
                self._frames.append(piece)
                self._missing = 4
            self._reading_length = not self._reading_length
        if position < len(data):
            self._partial += data[position:]
            self._missing -= len(data) - position

    def _take_whole_frames(self, data: memoryview) -> int:
        """The common case, which needs no state. Returns how far it got."""
        position, size = 0, 0 if self._partial else len(data)
        while position + 4 <= size:
            (length,) = _LENGTH.unpack_from(data, position)
            end = position + 4 + length
            if end > size or length > self.max_frame_bytes:
                break
            self._frames.append(bytearray(data[position + 4 : end]))
            position = end
        return position

    async def send(self, parts: Iterable[Part]) -> None:
        """Send encoded frames. If this is cancelled, the connection must be closed."""
        buffers: list[Buffer] = []
        for part in parts:
            if isinstance(part, (bytes, bytearray, memoryview)):
                buffers.append(part)
            else:
                assert isinstance(part, FileRegion)
                await self._socket.send(buffers)
                await self._socket.send_file(part)
                buffers = []
        await self._socket.send(buffers)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
        # A traceback may refer to this object until the next garbage collection.
        self._frames.clear()
        self._partial = bytearray()
