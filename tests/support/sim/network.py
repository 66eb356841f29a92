"""An in-memory network that fails the way TCP does: late, stalled or reset, but never reordered."""

import errno
import hashlib
import itertools
from collections import deque

import trio

from kafkalite.net.network import Address, Listener, Network, Socket
from kafkalite.net.wakeup import Wakeup
from tests.support.sockets import MemorySelector

RESET = object()
_FULL_SOCKETS = 0.02  # the share of a turn's sends that find no room, and are left to a task


class Internet:
    def __init__(self, rng):
        self.rng = rng
        self.trace = hashlib.sha256()  # of every byte and when it was sent
        self.extra_delay = {}  # by host
        self.blocked = set()  # (from, to): packets wait, as TCP would go on retransmitting them
        self.rejecting = set()  # (from, to): a firewall answers that nothing listens
        self.powered_off = set()
        self.listeners = {}
        self.sockets = {}
        self.timers = trio.lowlevel.current_clock()
        self.ports = itertools.count(40_000)
        self._stalled = {}

    def attach(self, host):
        """The network as one process on `host` sees it."""
        return Interface(self, host)

    def latency(self, source, target):
        extra = self.extra_delay.get(source, 0) + self.extra_delay.get(target, 0)
        # Coarse, so that events often coincide and the scheduler gets to choose their order.
        return round(self.rng.uniform(0.0005, 0.0025 + extra), 3)

    def passes(self, source, target):
        return (source, target) not in self.blocked and self.powered_off.isdisjoint(
            (source, target)
        )

    def heal(self):
        self.blocked.clear()
        self.rejecting.clear()
        self.extra_delay.clear()
        self.retransmit()

    def reset(self, source, target):
        """Break every connection between two hosts."""
        for socket in list(self.sockets):
            if {socket.host, socket.peer.host} == {source, target}:
                socket.arrive(RESET)

    def stall(self, socket):
        self._stalled[socket] = None

    def retransmit(self):
        stalled, self._stalled = self._stalled, {}
        for socket in stalled:
            # Each connection has its own retransmission timer, so old ones can come last.
            self.timers.call_at(trio.current_time() + self.rng.uniform(0, 0.3), socket.resume)


class Interface(Network):
    def __init__(self, internet, host):
        self.internet = internet
        self.host = host
        self.is_dead = False
        self.selector = MemorySelector(internet.rng.shuffle)

    async def connect(self, address):
        internet, route = self.internet, (self.host, address.host)
        await trio.sleep(internet.latency(*route))
        while not (internet.passes(*route) and internet.passes(*reversed(route))):
            await trio.sleep(1)
        listener = internet.listeners.get(address)
        if listener is None or route in internet.rejecting:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        near = SimSocket(self, address)
        far = SimSocket(listener.interface, Address(self.host, next(internet.ports)))
        near.other, far.other = far, near
        listener.backlog.append(far)
        listener.wakeup.set()
        return near

    async def listen(self, address):
        if address in self.internet.listeners:
            raise OSError(errno.EADDRINUSE, "Address already in use")
        listener = self.internet.listeners[address] = SimListener(self, address)
        return [listener]

    def die(self):
        """What a kernel does for a killed process."""
        for table in (self.internet.listeners.values(), self.internet.sockets):
            for endpoint in [endpoint for endpoint in table if endpoint.interface is self]:
                endpoint.close()
        self.is_dead = True


class SimListener(Listener):
    def __init__(self, interface, address):
        self.interface = interface
        self.address = address
        self.port = address.port
        self.backlog = deque()
        self.wakeup = Wakeup()

    async def accept(self):
        while not self.backlog:
            await self.wakeup.wait()
        return self.backlog.popleft()

    def close(self):
        if self.interface.internet.listeners.get(self.address) is self:
            del self.interface.internet.listeners[self.address]
        while self.backlog:
            self.backlog.popleft().close()


class SimSocket(Socket):
    def __init__(self, interface, peer):
        self.interface = interface
        self.host = interface.host
        self.peer = peer
        self.other = None
        self._internet = interface.internet
        self._internet.sockets[self] = None
        self._in_flight = deque()
        self._last_arrival = 0
        self._is_stalled = False
        self._inbox = deque()
        self._wakeup = Wakeup()
        self._is_closed = self._is_reset = False
        self.on_readable = None

    @property
    def is_readable(self):
        return bool(self._inbox) or self._is_closed or self._is_reset

    def watch(self, on_readable):
        self.on_readable = on_readable
        self.interface.selector.notice(self)

    def unwatch(self):
        self.on_readable = None

    def receive_now(self, space=None):
        if self._is_closed or self._is_reset:
            raise ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
        return self._inbox.popleft() if self._inbox else None

    async def receive(self):
        while True:
            if self.is_readable:
                self._wakeup.set()
            await self._wakeup.wait()
            if (data := self.receive_now()) is not None:
                return data

    def send_now(self, buffers):
        if self._internet.rng.random() < _FULL_SOCKETS:
            return buffers
        self._send(buffers)
        return None

    async def send(self, buffers):
        self._send(buffers)

    def _send(self, buffers):
        if self._is_closed or self._is_reset or self.interface.is_dead:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe")
        if data := b"".join(buffers):
            self._internet.trace.update(b"%r%b" % (trio.current_time(), data))
            cut = self._internet.rng.randrange(len(data) * 20)  # frames sometimes arrive in pieces
            for piece in filter(None, (data[:cut], data[cut:])):
                self._transmit(piece)

    def close(self):
        if not self._is_closed:
            self._is_closed = True
            del self._internet.sockets[self]
            self._wakeup.set()
            self.unwatch()
            self._transmit(b"")

    def has_hung_up(self):
        return self._is_reset or b"" in self._inbox

    def arrive(self, data):
        if data is RESET:
            self._is_reset = True
        else:
            self._inbox.append(data)
        self._wakeup.set()
        self.interface.selector.notice(self)

    def _transmit(self, data):
        delay = self._internet.latency(self.host, self.peer.host)
        self._last_arrival = max(self._last_arrival, round(trio.current_time() + delay, 3))
        self._in_flight.append((self._last_arrival, data))
        self._internet.timers.call_at(self._last_arrival, self._deliver)

    def resume(self):
        self._is_stalled = False
        self._deliver()

    def _deliver(self):
        if self._is_stalled:
            return
        if not self._internet.passes(self.host, self.peer.host):
            self._is_stalled = True
            self._internet.stall(self)
            return
        while self._in_flight and self._in_flight[0][0] <= trio.current_time():
            self.other.arrive(self._in_flight.popleft()[1])
