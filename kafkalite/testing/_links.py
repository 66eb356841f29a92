"""Links that can be cut: from a broker to its peers, and to a real ZooKeeper."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

import trio

from kafkalite.local.ports import HOST
from kafkalite.net.network import Address, Buffer, Callback, Listener, Network, Socket

_POLL_INTERVAL_S = 0.01


async def _wait_while(is_cut: Callable[[], bool]) -> None:
    while is_cut():
        await trio.sleep(_POLL_INTERVAL_S)


class CuttableNetwork(Network):
    """A cut is silence: bytes, hang-ups and refusals all wait until it has healed.

    Only connections that this broker opens are affected. Its peers see to their own.
    """

    def __init__(self, inner: Network, is_cut: Callable[[int], bool]) -> None:
        self.selector = inner.selector
        self._inner = inner
        self._is_cut = is_cut

    async def connect(self, address: Address) -> Socket:
        is_cut = partial(self._is_cut, address.port)
        await _wait_while(is_cut)
        try:
            return _CuttableSocket(await self._inner.connect(address), is_cut)
        except OSError:
            await _wait_while(is_cut)
            raise

    async def listen(self, address: Address) -> list[Listener]:
        return await self._inner.listen(address)


class _CuttableSocket(Socket):
    def __init__(self, inner: Socket, is_cut: Callable[[], bool]) -> None:
        self.peer = inner.peer
        self._inner = inner
        self._is_cut = is_cut
        self._held: Buffer | None = None  # here, so that a cancelled wait loses nothing
        self._on_readable: Callback | None = None

    def watch(self, on_readable: Callback) -> None:
        self._on_readable = on_readable
        self._inner.watch(on_readable)

    def unwatch(self) -> None:
        self._on_readable = None
        self._inner.unwatch()

    def receive_now(self, space: memoryview | None = None) -> Buffer | None:
        if not self._is_cut():
            return self._inner.receive_now(space)
        self._inner.unwatch()  # or every turn would find it readable
        trio.lowlevel.spawn_system_task(self._watch_once_healed)
        return None

    async def _watch_once_healed(self) -> None:
        await _wait_while(lambda: self._on_readable is not None and self._is_cut())
        if self._on_readable:
            self._inner.unwatch()
            self._inner.watch(self._on_readable)

    def send_now(self, buffers: Sequence[Buffer]) -> Sequence[Buffer] | None:
        return buffers if self._is_cut() else self._inner.send_now(buffers)

    async def receive(self) -> Buffer:
        if self._held is None:
            try:
                data = await self._inner.receive()
            except OSError:
                await _wait_while(self._is_cut)
                raise
            if not self._is_cut():
                return data
            self._held = bytes(data)
        await _wait_while(self._is_cut)
        data, self._held = self._held, None
        return data

    async def send(self, buffers: Sequence[Buffer]) -> None:
        await _wait_while(self._is_cut)
        await self._inner.send(buffers)

    def close(self) -> None:
        self._on_readable = None
        self._inner.close()


class ZooKeeperRelay:
    """Carries a broker's connections to ZooKeeper. kazoo's pings can be stopped nowhere else."""

    def __init__(self, server: Address) -> None:
        self._server = server
        self._is_cut = False
        self._connections: set[trio.CancelScope] = set()

    async def run(self, task_status: trio.TaskStatus[Address] = trio.TASK_STATUS_IGNORED) -> None:
        listeners = await trio.open_tcp_listeners(0, host=HOST)
        task_status.started(Address(HOST, listeners[0].socket.getsockname()[1]))
        await trio.serve_listeners(self._carry, listeners)

    def set_cut(self, is_cut: bool) -> None:
        self._is_cut = is_cut
        for connection in self._connections if is_cut else ():
            connection.cancel()

    async def _carry(self, near: trio.SocketStream) -> None:
        async def copy(source: trio.SocketStream, target: trio.SocketStream) -> None:
            with contextlib.suppress(trio.BrokenResourceError):
                async for chunk in source:
                    await target.send_all(chunk)
            scope.cancel()

        if self._is_cut:
            return
        with trio.CancelScope() as scope, contextlib.suppress(OSError):
            self._connections.add(scope)
            async with (
                await trio.open_tcp_stream(*self._server) as far,
                trio.open_nursery() as both,
            ):
                both.start_soon(copy, near, far)
                both.start_soon(copy, far, near)
        self._connections.remove(scope)
