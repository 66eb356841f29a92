"""Kafka's framing: each message is a 4-byte length followed by that many bytes."""

import struct
from collections import deque
from collections.abc import Sequence
from typing import Self

from mypy_extensions import mypyc_attr

from kafkalite.net.budget import Account
from kafkalite.net.network import Buffer, Callback, Socket
from kafkalite.protocol.parts import Part

MAX_FRAME_BYTES = 2**31 - 1
_LENGTH = struct.Struct(">I")
_FRAME_OVERHEAD = 96  # roughly what Python spends on holding one frame
_MIN_RESERVED_BYTES = 64 * 1024
_MAX_RESERVED_BYTES = 8 * 1024 * 1024  # so that no one frame takes all that a budget can spare
_MAX_RESERVED_RATIO = 32  # to what has arrived, so that a declared length alone allocates nothing


@mypyc_attr(native_class=False)
class BadFrame(ConnectionError):
    """The peer is not speaking the protocol, so the connection is of no more use."""


def frame_cost(frame: Buffer) -> int:
    """How much of what the account was charged is due to this frame."""
    return 4 + len(frame) + _FRAME_OVERHEAD


class Connection:
    """Frames over a socket. One task may receive while another sends."""

    def __init__(
        self, socket: Socket, max_frame_bytes: int = MAX_FRAME_BYTES, account: Account | None = None
    ) -> None:
        """`account` is charged the memory that each read from the socket takes up."""
        self._account = account
        self.peer = socket.peer
        self.is_closed = False
        self._socket = socket
        self.max_frame_bytes = max_frame_bytes
        self._frames: deque[bytearray] = deque()
        self._partial = bytearray()  # a length, or a frame, that has not all arrived
        self._missing = 4
        self._reading_length = True
        self._is_reserved = False  # whether `_partial` already has room for what is missing
        self._fault: ConnectionError | None = None

    @property
    def has_more(self) -> bool:
        """Whether `receive_now` has a frame to return or a fault to raise, without a read."""
        return bool(self._frames) or self._fault is not None or self._socket.has_ended

    def watch(self, on_readable: Callback) -> None:
        self._socket.watch(on_readable)

    def unwatch(self) -> None:
        self._socket.unwatch()

    def receive_now(self) -> bytearray | None:
        """As `receive`, or None if one read from the socket does not complete a frame."""
        if not self._frames and not self._fault:
            if self._is_reserved:
                with memoryview(self._partial)[-self._missing :] as space:
                    is_open = self._take(self._socket.receive_now(space))
            else:
                is_open = self._take(self._socket.receive_now())
            if not is_open or (not self._frames and self._socket.has_ended):
                raise ConnectionResetError("the peer closed the connection")
        if self._frames:
            return self._frames.popleft()
        if self._fault:
            raise self._fault
        return None

    def send_now(self, parts: Sequence[Part]) -> Sequence[Part] | None:
        """None if all has gone. Otherwise the next call must be `send`, with what this returns."""
        return self._socket.send_now(parts)

    async def receive(self) -> bytearray:
        """The next frame, which is the caller's to keep. Waits only if none has arrived yet."""
        while not self._frames:
            if self._fault:
                raise self._fault
            if self._is_reserved:
                # Released at once, or a traceback would keep the whole frame in memory.
                with memoryview(self._partial)[-self._missing :] as space:
                    is_open = self._take(await self._socket.receive_into(space))
            else:
                is_open = self._take(await self._socket.receive())
            if not is_open:
                raise ConnectionResetError("the peer closed the connection")
        return self._frames.popleft()

    def _take(self, data: Buffer | None) -> bool:
        """Returns whether the socket is still open."""
        if not data:
            return data is None
        if self._fault:  # discarded while this read was under way
            return True
        rest = self._fill(memoryview(data)) if self._is_reserved else memoryview(data)
        reserved = self._split(rest)
        if self._account:
            self._account.charge(len(rest) + reserved + len(self._frames) * _FRAME_OVERHEAD)
        return True

    def _fill(self, data: memoryview) -> memoryview:
        """Go on with the reserved frame. Returns what lies beyond it."""
        frame, count = self._partial, min(len(data), self._missing)
        if data.obj is not frame:
            memoryview(frame)[-self._missing :][:count] = data[:count]
        self._missing -= count
        if not self._missing:
            self._frames.append(frame)
            self._partial, self._missing = bytearray(), 4
            self._reading_length, self._is_reserved = True, False
        return data[count:]

    def _split(self, data: memoryview) -> int:
        """Returns how much room it has reserved for bytes that are still to come."""
        position = self._take_whole_frames(data) if self._reading_length else 0
        while position + self._missing <= len(data):
            piece = self._partial
            piece += data[position : position + self._missing]
            position += self._missing
            self._partial = bytearray()
            if self._reading_length:
                self._missing = size = int.from_bytes(piece)
                if size > (limit := self.max_frame_bytes):
                    self._fault = BadFrame(f"a frame of {size} bytes is above the limit of {limit}")
                    return 0
            else:
                self._frames.append(piece)
                self._missing = 4
            self._reading_length = not self._reading_length
        return self._keep(data[position:]) if position < len(data) else 0

    def _keep(self, data: memoryview) -> int:
        """Growing a large frame would copy it again and again, so it gets all its room at once."""
        begun, arrived = self._partial, len(self._partial) + len(data)
        self._missing -= len(data)
        allowed = min(arrived * _MAX_RESERVED_RATIO, _MAX_RESERVED_BYTES - arrived)
        if self._account:
            allowed = min(allowed, self._account.spare - len(data))
        if not _MIN_RESERVED_BYTES <= self._missing <= allowed:
            begun += data
            return 0
        self._partial, self._is_reserved = bytearray(arrived + self._missing), True
        frame = memoryview(self._partial)
        frame[: len(begun)], frame[len(begun) : arrived] = begun, data
        return self._missing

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

    async def send(self, parts: Sequence[Part]) -> None:
        """Send encoded frames. If this is cancelled, the connection must be closed."""
        await self._socket.send(parts)

    def discard(self) -> None:
        """Free what has arrived, and receive no more."""
        self._frames.clear()
        self._partial = bytearray()
        self._fault = ConnectionAbortedError("the connection was closed")

    def close(self) -> None:
        self.is_closed = True
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
        self.discard()  # a traceback may refer to this object until the next garbage collection
