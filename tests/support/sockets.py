"""A socket whose other end is the test, and the selector for sockets that are in memory."""

from collections import deque

import trio

from kafkalite.net.network import Address, Selector, Socket
from kafkalite.net.wakeup import Wakeup


def framed(body):
    return len(body).to_bytes(4) + body


class MemorySelector(Selector):
    """Its sockets have `is_readable` and `on_readable`, and call `notice` when either changes."""

    def __init__(self, shuffle=None):
        self._noticed = {}
        self._wakeup = Wakeup()
        self._shuffle = shuffle

    def notice(self, socket):
        if socket.on_readable and socket.is_readable:
            self._noticed[socket] = None
            self._wakeup.set()

    def readable(self):
        callbacks = [socket.on_readable for socket in self._still_readable()]
        if self._shuffle:
            self._shuffle(callbacks)
        return callbacks

    async def wait(self):
        if self._still_readable():
            self._wakeup.set()
        await self._wakeup.wait()

    def _still_readable(self):
        self._noticed = {s: None for s in self._noticed if s.on_readable and s.is_readable}
        return self._noticed

    def close(self):
        self._noticed.clear()


class FakeSocket(Socket):
    def __init__(self, *arrivals, host="10.0.0.1", selector=None):
        self.peer = Address(host, 5000)
        self.sends = []
        self.is_gone = False
        self.is_read = trio.Event()  # until it is set, a send waits
        self.is_read.set()
        self.on_readable = None
        self._selector = selector or MemorySelector()
        self._arrivals = deque(arrivals)
        self._has_arrived = Wakeup()

    @property
    def is_readable(self):
        return bool(self._arrivals)

    def arrive(self, data):
        self._arrivals.append(data)
        self._has_arrived.set()
        self._selector.notice(self)

    def watch(self, on_readable):
        self.on_readable = on_readable
        self._selector.notice(self)

    def unwatch(self):
        self.on_readable = None

    def receive_now(self, space=None):
        return self._arrivals.popleft() if self._arrivals else None

    async def receive(self):
        await trio.lowlevel.checkpoint()
        while not self._arrivals:
            await self._has_arrived.wait()
        return self._arrivals.popleft()

    def send_now(self, buffers):
        if not self.is_read.is_set():
            return buffers
        self.sends.append(b"".join(buffers))
        return None

    async def send(self, buffers):
        await self.is_read.wait()
        self.send_now(buffers)

    def has_hung_up(self):
        return self.is_gone

    def close(self):
        self.unwatch()
