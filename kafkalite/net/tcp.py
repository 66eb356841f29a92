"""The real network: non-blocking sockets under trio's readiness calls.

trio's streams cost a scheduler pass per call, which halves a broker's throughput on small batches.
"""

import errno
import functools
import logging
import select
import selectors
import socket
from collections.abc import Sequence

import trio

from kafkalite.net.network import (
    Address,
    Buffer,
    Callback,
    Listener,
    Network,
    Selector,
    Socket,
)

logger = logging.getLogger(__name__)

_RECEIVE_BYTES = 512 * 1024
_MAX_BUFFERS_PER_SEND = 1024  # IOV_MAX
_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_HUNG_UP = getattr(select, "POLLRDHUP", select.POLLHUP)  # macOS has only the second


class TcpNetwork(Network):
    """Use one per trio loop: its sockets share a receive buffer, so that idle ones hold none."""

    selector: "_TcpSelector"

    def __init__(self) -> None:
        self.selector = _TcpSelector()
        self.scratch = memoryview(bytearray(_RECEIVE_BYTES))

    async def connect(self, address: Address) -> Socket:
        try:
            stream = await trio.open_tcp_stream(address.host, address.port)
        except OSError as error:
            raise _most_informative(error) from None
        except (ValueError, OverflowError) as error:  # addresses come from other machines
            raise OSError(errno.EINVAL, f"no such address is possible: {error}") from None
        raw = socket.socket(fileno=stream.socket.detach())
        return _TcpSocket(raw, address, self)

    async def listen(self, address: Address) -> list[Listener]:
        found = await trio.socket.getaddrinfo(
            address.host or None, address.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        hosts = list(dict.fromkeys((entry[0], str(entry[4][0])) for entry in found))
        while True:
            try:
                return self._listen_on_all(hosts, address.port)
            except OSError as error:
                # The port that the system chose for one address may be taken on the next.
                if address.port or error.errno != errno.EADDRINUSE or len(hosts) == 1:
                    raise
                await trio.lowlevel.checkpoint()

    def _listen_on_all(
        self, hosts: Sequence[tuple[socket.AddressFamily, str]], port: int
    ) -> list[Listener]:
        listeners: list[Listener] = []
        for family, host in hosts:
            try:
                raw = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
            except OSError as error:
                if error.errno in _NO_SUCH_ADDRESS:  # such as ::1 where IPv6 is off
                    continue
                for listener in listeners:
                    listener.close()
                raise
            listeners.append(_TcpListener(raw, self))
            port = listeners[0].port
        if not listeners:
            raise OSError(errno.EADDRNOTAVAIL, "this machine has no such address")
        return listeners


def _most_informative(error: OSError) -> OSError:
    """trio reports one failure per address of the host; pick the one that tells the most."""
    cause = error.__cause__
    attempts = cause.exceptions if isinstance(cause, BaseExceptionGroup) else (cause,)
    errors = [e for e in attempts if isinstance(e, OSError) and e.errno not in _NO_SUCH_ADDRESS]
    return min(errors, key=lambda e: isinstance(e, ConnectionRefusedError), default=error)


class _TcpSelector(Selector):
    """An epoll or kqueue apart from trio's, which would have to be armed again for every read."""

    @functools.cached_property
    def sockets(self) -> selectors.DefaultSelector:
        """Opened on first use, as a client has no need of it."""
        return selectors.DefaultSelector()

    def readable(self) -> list[Callback]:
        return [key.data for key, _ in self.sockets.select(0)]

    async def wait(self) -> None:
        await trio.lowlevel.wait_readable(self.sockets.fileno())

    def close(self) -> None:
        trio.lowlevel.notify_closing(self.sockets.fileno())
        self.sockets.close()
        del self.sockets


class _Descriptor:
    def __init__(self, raw: socket.socket, network: TcpNetwork) -> None:
        raw.setblocking(False)
        self._raw = raw
        self._network = network

    async def _wait(self, *, to_write: bool = False) -> None:
        wait = trio.lowlevel.wait_writable if to_write else trio.lowlevel.wait_readable
        try:
            if self._raw.fileno() < 0:
                raise trio.ClosedResourceError
            await wait(self._raw)
        except trio.ClosedResourceError:
            raise ConnectionAbortedError("the connection was closed") from None

    def close(self) -> None:
        if self._raw.fileno() >= 0:
            trio.lowlevel.notify_closing(self._raw)
            self._raw.close()


class _TcpListener(_Descriptor, Listener):
    def __init__(self, raw: socket.socket, network: TcpNetwork) -> None:
        super().__init__(raw, network)
        self.port = raw.getsockname()[1]

    async def accept(self) -> Socket:
        has_warned = False
        while True:
            await self._wait()
            try:
                raw, peer = self._raw.accept()
                raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return _TcpSocket(raw, Address(*peer[:2]), self._network)
            except (BlockingIOError, ConnectionError):
                continue
            except OSError as error:
                # Most often out of descriptors, which passes as connections close.
                if not has_warned:
                    logger.warning("Cannot accept a connection on port %d: %s", self.port, error)
                has_warned = True
                await trio.sleep(0.5)


class _TcpSocket(_Descriptor, Socket):
    def __init__(self, raw: socket.socket, peer: Address, network: TcpNetwork) -> None:
        super().__init__(raw, network)
        self.peer = peer
        self._is_watched = False

    def watch(self, on_readable: Callback) -> None:
        if self._raw.fileno() < 0:
            raise ConnectionAbortedError("the connection was closed")
        self._network.selector.sockets.register(self._raw, selectors.EVENT_READ, on_readable)
        self._is_watched = True

    def unwatch(self) -> None:
        if self._is_watched:
            self._is_watched = False
            self._network.selector.sockets.unregister(self._raw)

    def close(self) -> None:
        self.unwatch()
        super().close()

    def receive_now(self, space: memoryview | None = None) -> Buffer | None:
        if space is None:
            space = self._network.scratch
        try:
            return space[: self._raw.recv_into(space)]
        except BlockingIOError:
            return None

    async def receive(self) -> Buffer:
        return await self.receive_into(self._network.scratch)

    async def receive_into(self, space: memoryview) -> Buffer:
        while True:
            await self._wait()
            if (data := self.receive_now(space)) is not None:
                return data

    def has_hung_up(self) -> bool:
        if self._raw.fileno() < 0:
            return True
        poll = select.poll()
        poll.register(self._raw, _HUNG_UP)
        return bool(poll.poll(0))

    def send_now(self, buffers: Sequence[Buffer]) -> Sequence[Buffer] | None:
        try:
            if len(buffers) == 1 and (sent := self._raw.send(buffers[0])):
                return None if sent == len(buffers[0]) else skip_bytes(buffers, sent)
            return skip_bytes(buffers, self._raw.sendmsg(buffers[:_MAX_BUFFERS_PER_SEND])) or None
        except BlockingIOError:
            return buffers

    async def send(self, buffers: Sequence[Buffer]) -> None:
        while buffers and (buffers := self.send_now(buffers) or ()):
            await self._wait(to_write=True)


def skip_bytes(buffers: Sequence[Buffer], count: int) -> list[Buffer]:
    """What is left to do after a vectored write took `count` bytes."""
    if count == sum(map(len, buffers)):
        return []
    for index, buffer in enumerate(buffers):
        if count < len(buffer):
            return [memoryview(buffer)[count:], *buffers[index + 1 :]]
        count -= len(buffer)
    return []
