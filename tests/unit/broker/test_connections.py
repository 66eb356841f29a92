"""The sweep's timeouts, which are too long to wait out on a real broker."""

import pytest
import trio

from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.network.connections import Connections
from tests.support.sockets import FakeSocket, MemorySelector, framed


@pytest.fixture
async def visit(nursery):
    connections = Connections(Settings.static({"max.connections": "2"}), max_descriptors=256)
    nursery.start_soon(connections.sweep)
    nursery.start_soon(connections.turns.run, selector := MemorySelector())

    async def serve(channel):
        async def handle(frame):
            if frame == b"wait":
                await connections.turns.leave()
                await trio.sleep_forever()
            if frame == b"broker":
                connections.place_broker(channel)
            return [b"reply"]

        with channel.scope:
            await channel.pipeline.run(handle)

    def visit(*arrivals):
        channel = connections.accept(FakeSocket(*arrivals, selector=selector))
        nursery.start_soon(serve, channel)
        return channel

    return visit


async def lifetime(channel, each_second=b""):
    """In seconds, or None if it is still open after 1000."""
    for second in range(1000):
        if channel.scope.cancel_called:
            return second
        if each_second:
            channel.socket.arrive(each_second)
        await trio.sleep(1)
    return None


async def test_only_an_idle_client_is_closed_as_idle(visit, autojump_clock):
    assert await lifetime(visit(framed(b"hello"))) in range(600, 604)
    assert await lifetime(visit(), each_second=framed(b"hello")) is None
    assert await lifetime(visit(framed(b"broker"))) is None


async def test_a_byte_a_second_is_not_progress(visit, autojump_clock):
    assert await lifetime(visit((10_000).to_bytes(4)), each_second=b"x") in range(120, 124)


async def test_a_request_has_its_full_time_however_long_the_silence_before_it(
    visit, autojump_clock
):
    channel = visit()
    await trio.sleep(590)
    assert await lifetime(channel, each_second=b"\2") in range(120, 124)


async def test_a_reply_that_is_never_read_ends_the_connection(visit, autojump_clock):
    channel = visit(framed(b"hello"))
    channel.socket.is_read = trio.Event()
    assert await lifetime(channel) in range(600, 604)


async def test_a_waiting_request_lasts_as_long_as_its_client(visit, autojump_clock):
    channel = visit(framed(b"wait"))
    assert await lifetime(channel) is None
    channel.socket.is_gone = True
    assert await lifetime(channel) in range(3)


async def test_past_the_limit_only_brokers_stay(visit, autojump_clock):
    visit(), visit()
    silent = [visit() for _ in range(20)]
    broker = visit(framed(b"broker"))
    assert sum(not channel.scope.cancel_called for channel in silent) == 7
    assert await lifetime(silent[-1]) in range(5, 8)
    assert await lifetime(broker) is None


async def test_a_new_broker_connection_displaces_the_quietest(visit, autojump_clock):
    brokers = []
    for _ in range(9):
        brokers.append(visit(framed(b"broker")))
        await trio.sleep(2)
    assert [channel.scope.cancel_called for channel in brokers] == [True] + [False] * 8
