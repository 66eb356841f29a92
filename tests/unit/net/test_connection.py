import random
import tracemalloc

import pytest
import trio

from kafkalite.net.budget import Account, Budget
from kafkalite.net.connection import BadFrame, Connection, frame_cost
from kafkalite.net.network import Address
from kafkalite.net.tcp import TcpNetwork, skip_bytes
from tests.support.sockets import FakeSocket, framed

FRAMES = [b"first", b"", b"x" * 300, b"last"]
STREAM = b"".join(map(framed, FRAMES))
LARGE_FRAMES = [random.Random(size).randbytes(size) for size in (300_000, 5, 3_000_000, 70_000, 0)]


def account_of(limit=2**30):
    return Account(Budget(limit), lambda: pytest.fail("evicted"))


async def connected():
    network = TcpNetwork()
    (listener,) = await network.listen(Address("127.0.0.1", 0))
    client = await network.connect(Address("127.0.0.1", listener.port))
    server = await listener.accept()
    listener.close()
    return client, server


@pytest.mark.parametrize("step", [1, 2, 3, 4, 5, 9, 13, 300, 1000])
async def test_frames_and_their_cost_do_not_depend_on_how_the_bytes_arrive(step):
    account = account_of()
    socket = FakeSocket(*(STREAM[at : at + step] for at in range(0, len(STREAM), step)))
    connection = Connection(socket, account=account)
    assert [await connection.receive() for _ in FRAMES] == FRAMES
    assert account.held == sum(map(frame_cost, FRAMES))


@pytest.mark.parametrize("step", [4099, 2**16, 300_006, 2**20])
async def test_nor_do_those_of_large_frames(step):
    account, stream = account_of(), b"".join(map(framed, LARGE_FRAMES))
    socket = FakeSocket(*(stream[at : at + step] for at in range(0, len(stream), step)))
    connection = Connection(socket, account=account)
    assert [await connection.receive() for _ in LARGE_FRAMES] == LARGE_FRAMES
    assert account.held == sum(map(frame_cost, LARGE_FRAMES))


async def test_large_frames_are_read_whole_from_a_real_socket(nursery):
    client, server = await connected()
    account = account_of()
    with Connection(client) as sender, Connection(server, account=account) as receiver:
        nursery.start_soon(sender.send, [framed(frame) for frame in LARGE_FRAMES])
        assert [await receiver.receive() for _ in LARGE_FRAMES] == LARGE_FRAMES
    assert account.held == sum(map(frame_cost, LARGE_FRAMES))


@pytest.mark.parametrize(
    ("length", "arrived", "charged"),
    [(10**6, 30_000, 30_004), (10**6, 40_000, 1_000_004), (2**23 + 1, 8_000_000, 8_000_004)],
)
async def test_a_frame_is_charged_in_full_once_it_gets_all_its_room(length, arrived, charged):
    account = account_of()
    socket = FakeSocket(length.to_bytes(4) + bytes(arrived), b"")
    with pytest.raises(ConnectionResetError):
        await Connection(socket, account=account).receive()
    assert account.held == charged


@pytest.mark.parametrize(("limit", "charged"), [(2_000_000, 1_000_004), (1_999_998, 40_004)])
async def test_room_is_reserved_only_in_the_first_half_of_the_budget(limit, charged):
    account = account_of(limit)
    socket = FakeSocket((10**6).to_bytes(4) + bytes(40_000), b"")
    with pytest.raises(ConnectionResetError):
        await Connection(socket, account=account).receive()
    assert account.held == charged


async def test_a_cancelled_wait_loses_nothing_of_a_reserved_frame(nursery):
    client, server = await connected()
    account, frame = account_of(), LARGE_FRAMES[0]
    with Connection(client), Connection(server, account=account) as receiver:
        await client.send([framed(frame)[:20_000]])
        while account.held < len(frame):
            with trio.move_on_after(0.01):
                await receiver.receive()
        nursery.start_soon(client.send, [framed(frame)[20_000:]])
        assert await receiver.receive() == frame


@pytest.mark.parametrize("arrived", [100, 20_000])
async def test_a_read_under_way_completes_no_frame_that_was_discarded(arrived):
    class Discarding(FakeSocket):
        async def receive(self):
            if account.held:
                connection.discard()
            return await super().receive()

    account, stream = account_of(), framed(LARGE_FRAMES[0])
    connection = Connection(Discarding(stream[:arrived], stream[arrived:]), account=account)
    with pytest.raises(ConnectionAbortedError):
        await connection.receive()


async def test_the_error_of_a_frame_cut_short_does_not_keep_it_in_memory(nursery):
    client, server = await connected()

    async def send_a_part():
        await client.send([(2**23).to_bytes(4), part])
        client.close()

    part = bytes(2**20)
    nursery.start_soon(send_a_part)
    tracemalloc.start()
    try:
        with pytest.raises(ConnectionResetError) as raised, Connection(server) as connection:
            await connection.receive()
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert raised.tb
    assert held < 2**20 < 2**23 < peak


async def test_frames_before_an_oversized_one_are_delivered():
    connection = Connection(FakeSocket(framed(b"12345") + (6).to_bytes(4)), max_frame_bytes=5)
    assert await connection.receive() == b"12345"
    with pytest.raises(BadFrame, match="6 bytes is above the limit of 5"):
        await connection.receive()


async def test_a_declared_length_allocates_nothing():
    connection = Connection(FakeSocket((2**30).to_bytes(4) + b"x", b""))
    tracemalloc.start()
    try:
        with pytest.raises(ConnectionResetError):
            await connection.receive()
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


async def test_a_hang_up_is_seen_behind_unread_bytes():
    client, server = await connected()
    await client.send([b"unread"])
    assert not server.has_hung_up()
    client.close()
    while not server.has_hung_up():
        await trio.sleep(0.01)
    assert bytes(await server.receive()) == b"unread"
    server.close()


@pytest.mark.parametrize("address", [("127.0.0.1", 2**63), ("127.0.0.1\0", 1), ("é" * 99, 1)])
async def test_an_impossible_address_fails_like_any_other(address):
    with pytest.raises(OSError):  # noqa: PT011
        await TcpNetwork().connect(Address(*address))


def test_a_partial_write_resumes_where_it_stopped():
    for count in range(7):
        assert b"".join(skip_bytes([b"ab", b"", b"cdef"], count)) == b"abcdef"[count:]
