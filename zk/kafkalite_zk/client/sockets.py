"""Stand-ins for kazoo's sockets, so that a burst of requests costs a few system calls in all.

kazoo makes ten for each request, and each of them hands the GIL to the trio loop and waits to get
it back. That, not ZooKeeper, is what would limit a pipeline of reads.
"""

import contextlib
import socket
from collections.abc import Callable

_READ_BYTES = 64 * 1024


class BufferedSocket:
    """Reads ahead, and holds writes until `flush`. The real socket stays with its owner."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(True)
        self.error: OSError | None = None  # kazoo does not say why it has hung up
        self._socket = sock
        self._received = bytearray()
        self._unsent = bytearray()

    def fileno(self) -> int:
        return self._socket.fileno()

    def pending(self) -> int:
        return len(self._received)

    def recv(self, size: int) -> bytes:
        if not self._received:
            try:
                # This is more than a TLS record holds, so nothing decrypted is left behind.
                self._received += self._socket.recv(_READ_BYTES)
            except OSError as error:
                self.error = error
                raise
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def send(self, data: memoryview) -> int:
        self._unsent += data
        return len(data)

    def flush(self) -> None:
        if self._unsent:
            self._socket.sendall(self._unsent)
            self._unsent.clear()

    def setblocking(self, flag: bool) -> None:
        """`flush` relies on blocking, and kazoo waits for readiness before each read anyway."""

    def close(self) -> None:
        """The owner closes the real socket, once kazoo's thread can no longer touch it."""


class WakeupPipe:
    """Both ends of the socket pair that wakes kazoo's thread. Writing never blocks.

    kazoo writes a byte for each request that it queues, and reads one for each that it sends. Only
    a request that found the queue empty can have found the thread asleep.
    """

    def __init__(self, queued: Callable[[], int]) -> None:
        self.pending = queued
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def fileno(self) -> int:
        return self._reader.fileno()

    def send(self, data: bytes) -> None:
        if self.pending() == 1:
            with contextlib.suppress(BlockingIOError):
                self._writer.send(data)

    def recv(self, size: int) -> None:
        """The queue itself says whether there is work, so there is nothing to count off."""

    def drain(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._reader.recv(_READ_BYTES)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
