"""Helpers for tests of `kafkalite.client`."""

import contextlib
import logging

import trio

from kafkalite.client import Producer
from kafkalite.client._environment import Environment
from kafkalite.net.network import Socket
from kafkalite.net.tcp import TcpNetwork

PATIENCE = 30


async def write(bootstrap, topic, values, **where):
    async with Producer(bootstrap) as producer:
        for value in values:
            await producer.send(topic, value, **where)


async def read(consumer, count):
    records = []
    with trio.fail_after(PATIENCE):
        while len(records) < count:
            records += await consumer.poll(max_records=count - len(records))
    return records


async def until(condition):
    with trio.fail_after(PATIENCE):
        while not condition():
            await trio.sleep(0.01)


def numbers(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]


@contextlib.contextmanager
def logged_warnings():
    """The messages of the client's warnings, for tests that can take no `caplog`."""
    messages = []
    handler, logger = logging.Handler(logging.WARNING), logging.getLogger("kafkalite.client")
    handler.emit = lambda record: messages.append(record.getMessage())
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)


class FaultyNetwork(TcpNetwork):
    """Real connections, on which `fault(address, api_key)` decides each request's fate.

    It returns None to let the request be, "lose-response" to break the connection when the response
    arrives, or "swallow" to drop this request and all that follow it without a word.
    """

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.hang_ups = 0  # by brokers
        self.environment = Environment(self)

    async def connect(self, address):
        return _FaultySocket(await super().connect(address), self)


class _FaultySocket(Socket):
    def __init__(self, socket, network):
        self.peer = socket.peer
        self._socket = socket
        self._network = network
        self._fate = None

    async def send(self, buffers):
        self._fate = self._fate or self._network.fault(self.peer, int.from_bytes(buffers[0][4:6]))
        if self._fate != "swallow":
            await self._socket.send(buffers)

    async def receive(self):
        data = await self._socket.receive()
        self._network.hang_ups += not data
        if self._fate == "lose-response":
            raise ConnectionResetError
        return data

    async def send_file(self, region):
        raise AssertionError("a client sends no files")

    def close(self):
        self._socket.close()
