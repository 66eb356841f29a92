"""A loopback TCP proxy that fails on command. It runs on the test's own trio loop."""

import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import trio


@dataclass(eq=False)
class Connection:
    sent: bytearray = field(default_factory=bytearray)  # all that the client has sent
    silent: bool = False
    doomed: bool = False  # breaks in place of the next reply
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class Proxy:
    def __init__(self, address: str, target: str) -> None:
        self.address = address
        self.target = target
        self.connections: list[Connection] = []  # past and present, oldest first
        self._cut = False
        self._silent = False
        self._trap: tuple[Callable[[bytes], bool], bool] | None = None

    def cut(self) -> None:
        """Close every connection, and each new one, until `heal`."""
        self._cut = True
        for connection in self.connections:
            connection.scope.cancel()

    def silence(self) -> None:
        """Swallow all traffic. Connections that met the silence stay silent after `heal`."""
        self._silent = True
        for connection in self.connections:
            connection.silent = True

    def heal(self) -> None:
        self._cut = self._silent = False

    def lose_reply_to(self, matches: Callable[[bytes], bool], *, delivered: bool) -> None:
        """Break the connection under the next matching request, after passing it on or before."""
        self._trap = (matches, delivered)

    async def serve(self, client: trio.SocketStream) -> None:
        if self._cut:
            return
        connection = Connection(silent=self._silent)
        self.connections.append(connection)
        host, _, port = self.target.rpartition(":")
        with connection.scope, contextlib.suppress(OSError):
            server = await trio.open_tcp_stream(host, int(port))
            async with server, trio.open_nursery() as nursery:
                nursery.start_soon(self._relay, connection, client, server, self._pass_request)
                nursery.start_soon(self._relay, connection, server, client, self._pass_reply)

    async def _relay(self, connection, source, sink, passes) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            async for data in source:
                if not passes(connection, data):
                    break
                if not connection.silent:
                    await sink.send_all(data)
        if not connection.silent or passes == self._pass_request:
            connection.scope.cancel()

    def _pass_request(self, connection: Connection, data: bytes) -> bool:
        connection.sent += data
        if self._trap is None or not self._trap[0](data):
            return True
        (_, delivered), self._trap = self._trap, None
        connection.doomed = True
        return delivered

    def _pass_reply(self, connection: Connection, data: bytes) -> bool:
        return not connection.doomed


@contextlib.asynccontextmanager
async def open_proxy(target: str, host: str = "127.0.0.1") -> AsyncIterator[Proxy]:
    """Forward a free port of `host` to `target`, which is "host:port"."""
    [listener] = await trio.open_tcp_listeners(0, host=host)
    name = f"[{host}]" if listener.socket.family == socket.AF_INET6 else host
    proxy = Proxy(f"{name}:{listener.socket.getsockname()[1]}", target)
    async with trio.open_nursery() as nursery:
        await nursery.start(trio.serve_listeners, proxy.serve, [listener])
        yield proxy
        nursery.cancel_scope.cancel()
