"""TLS over any other socket.

OpenSSL works between two buffers in memory, so that one system call carries many of its 16 KB
records. On a descriptor of its own it would make two calls to read each.
"""

import contextlib
import ssl
from collections.abc import Iterator, Sequence

import trio

from kafkalite.net.network import Buffer, Callback, Socket

_RECORD_BYTES = 16 * 1024
# OpenSSL's buffers never shrink, so an idle connection keeps this much in each direction.
_SLICE_BYTES = 4 * _RECORD_BYTES
_SEND_BYTES = 256 * 1024  # the most that is encrypted ahead of the peer

# Shared by the sockets of one loop, since what `receive` returns lasts only until an `await`.
_plaintext = trio.lowlevel.RunVar("plaintext", default=memoryview(b""))


class TlsSocket(Socket):
    """Call `handshake` first. Without a `server_name`, this is the server's end."""

    def __init__(
        self, inner: Socket, context: ssl.SSLContext, server_name: str | None = None
    ) -> None:
        self.peer = inner.peer
        self._inner = inner
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not server_name, server_name)
        self._unsent: Sequence[Buffer] | None = None  # encrypted, and left over by `send_now`

    @property
    def peer_certificate(self) -> bytes | None:
        return self._tls.getpeercert(binary_form=True)

    async def handshake(self) -> None:
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                await self._flush()
            except ssl.SSLError:
                with contextlib.suppress(OSError):
                    await self._flush()  # the alert that tells the peer why
                raise
            if not (data := await self._inner.receive()):
                raise ConnectionResetError("the peer closed the connection in the TLS handshake")
            self._incoming.write(data)
        await self._flush()

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await self._inner.send([self._outgoing.read()])

    async def receive(self) -> Buffer:
        while not self.has_ended:
            data: Buffer = b""
            if not self._incoming.pending and not (data := await self._inner.receive()):
                break
            if plaintext := self._decrypt(memoryview(data)):
                return plaintext
        return b""

    def watch(self, on_readable: Callback) -> None:
        self._inner.watch(on_readable)

    def unwatch(self) -> None:
        self._inner.unwatch()

    def receive_now(self, space: memoryview | None = None) -> Buffer | None:
        """It decrypts all that it reads, since a selector sees only what the kernel still has."""
        if self.has_ended:
            return b""
        data = b"" if self._incoming.pending else self._inner.receive_now()
        if not (data or self._incoming.pending):
            return data
        return self._decrypt(memoryview(data or b""), space) or (b"" if self.has_ended else None)

    def _decrypt(self, data: memoryview, space: memoryview | None = None) -> memoryview:
        """Into `space` if all is sure to fit there, which saves a large frame a copy."""
        incoming, read = self._incoming, self._tls.read
        # One record may have been begun earlier, and each read needs room for a whole one.
        room = len(data) + incoming.pending + 2 * _RECORD_BYTES
        plaintext = space if space is not None and len(space) >= room else _plaintext.get()
        if len(plaintext) < room:
            _plaintext.set(plaintext := memoryview(bytearray(room + _SLICE_BYTES)))
        size = 0
        for start in range(0, len(data) or 1, _SLICE_BYTES):
            incoming.write(data[start : start + _SLICE_BYTES])
            try:
                while incoming.pending:
                    count: int = read(_RECORD_BYTES, plaintext[size:])  # type: ignore[assignment]
                    if not count:
                        self.has_ended = True
                        return plaintext[:size]
                    size += count
            except ssl.SSLWantReadError:
                pass
        return plaintext[:size]

    def send_now(self, buffers: Sequence[Buffer]) -> Sequence[Buffer] | None:
        if sum(map(len, buffers)) >= _SEND_BYTES:
            return buffers
        (encrypted,) = self._encrypt(buffers)
        self._unsent = self._inner.send_now(encrypted)
        return None if self._unsent is None else ()

    async def send(self, buffers: Sequence[Buffer]) -> None:
        if (unsent := self._unsent) is not None:
            self._unsent = None
            await self._inner.send(unsent)
        for encrypted in self._encrypt(buffers):
            await self._inner.send(encrypted)

    def _encrypt(self, buffers: Sequence[Buffer]) -> Iterator[list[Buffer]]:
        if len(buffers) > 1 and sum(map(len, buffers)) <= _SLICE_BYTES:
            buffers = [b"".join(buffers)]  # copying them is cheaper than a record for each
        encrypted: list[Buffer] = []
        size = 0
        for buffer in buffers:
            rest = memoryview(buffer)
            while rest:
                count = self._tls.write(rest[:_SLICE_BYTES])
                rest, size = rest[count:], size + count
                encrypted.append(self._outgoing.read())
                if size >= _SEND_BYTES:
                    yield encrypted
                    encrypted, size = [], 0
        yield encrypted

    def has_hung_up(self) -> bool:
        return self.has_ended or self._inner.has_hung_up()

    def close(self) -> None:
        """With no close_notify: frames carry their lengths, so a truncated one shows anyway."""
        self._inner.close()
