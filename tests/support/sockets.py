"""A socket whose other end is the test."""

import math

import trio

from kafkalite.net.network import Address, Socket


def framed(body):
    return len(body).to_bytes(4) + body


class FakeSocket(Socket):
    def __init__(self, *arrivals, host="10.0.0.1"):
        self.peer = Address(host, 5000)
        self.sends = []
        self.is_gone = False
        self.is_read = trio.Event()  # until it is set, a send waits
        self.is_read.set()
        self._sender, self._arrivals = trio.open_memory_channel(math.inf)
        for data in arrivals:
            self.arrive(data)

    def arrive(self, data):
        self._sender.send_nowait(data)

    async def receive(self):
        return await self._arrivals.receive()

    async def send(self, buffers):
        await self.is_read.wait()
        self.sends.append(b"".join(buffers))

    async def send_file(self, region):
        await self.send([region.file.read(region.position, region.size)])

    def has_hung_up(self):
        return self.is_gone

    def close(self):
        pass
