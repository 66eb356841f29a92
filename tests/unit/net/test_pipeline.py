import math
from types import SimpleNamespace

import trio
from trio.testing import wait_all_tasks_blocked

from kafkalite.net.budget import Account, Budget
from kafkalite.net.connection import Connection
from kafkalite.net.network import FileRegion
from kafkalite.net.pipeline import PendingReply, Pipeline
from tests.support.sockets import FakeSocket, framed

MB = 1024**2


class Later(PendingReply):
    def __init__(self, data, deadline=math.inf):
        super().__init__(deadline)
        self.data = data

    def encode(self):
        return [self.data]


async def serve(nursery, replies, *, is_read=True):
    """Sends one request for each of the replies, all at once."""
    socket, budget, unused = FakeSocket(framed(b"?") * len(replies)), Budget(2**40), list(replies)
    if not is_read:
        socket.is_read = trio.Event()
    account = Account(budget, lambda: None)
    pipeline = Pipeline(Connection(socket, account=account), account)

    async def handle(_frame):
        return unused.pop(0)

    nursery.start_soon(pipeline.run, handle)
    await wait_all_tasks_blocked()
    return SimpleNamespace(socket=socket, budget=budget, unused=unused, pipeline=pipeline)


async def test_replies_keep_their_order_and_those_that_are_ready_share_a_send(nursery):
    first, last = Later(b"1"), Later(b"3")
    served = await serve(nursery, [first, None, [b"2"], last])
    assert (served.unused, served.socket.sends, served.pipeline.is_working) == ([], [], True)
    for reply in first, last:
        reply.set_ready()
        await wait_all_tasks_blocked()
    assert served.socket.sends == [b"12", b"3"]
    assert (served.budget.used, served.pipeline.is_working) == (0, False)


async def test_each_reply_goes_at_its_own_deadline(nursery, autojump_clock):
    ready = Later(b"0", 3)
    served = await serve(nursery, [ready, Later(b"1", 5), Later(b"2", 2), Later(b"3", 9)])
    ready.set_ready()
    for time, sends in (4.9, [b"0"]), (5.1, [b"0", b"12"]), (9.1, [b"0", b"12", b"3"]):
        await trio.sleep_until(time)
        assert served.socket.sends == sends


async def test_a_client_that_does_not_read_is_not_read_from(nursery):
    small = await serve(nursery, [[b"x"]] * 1000, is_read=False)
    large = await serve(nursery, [[bytes(MB)]] * 1000, is_read=False)
    assert (len(small.unused), len(large.unused)) == (1000 - 256, 1000 - 4)
    assert large.budget.used > 4 * MB
    small.socket.is_read.set()
    await wait_all_tasks_blocked()
    assert (b"".join(small.socket.sends), small.budget.used) == (b"x" * 1000, 0)


async def test_a_file_counts_as_a_descriptor_and_not_as_memory(nursery):
    file = SimpleNamespace(read=lambda position, size: bytes(size))
    served = await serve(nursery, [[b"head", FileRegion(file, 0, MB)]], is_read=False)
    assert (served.budget.used, served.budget.open_files) == (4, 1)
    served.socket.is_read.set()
    await wait_all_tasks_blocked()
    assert (len(b"".join(served.socket.sends)), served.budget.open_files) == (4 + MB, 0)


async def test_a_long_run_of_requests_lets_other_tasks_in(nursery, mock_clock):
    account, handled = Account(Budget(MB), lambda: None), []

    async def handle(frame):
        mock_clock.jump(1)
        handled.append(bytes(frame))

    for name in b"a", b"b":
        connection = Connection(FakeSocket(framed(name) * 10))
        nursery.start_soon(Pipeline(connection, account).run, handle)
    await wait_all_tasks_blocked()
    assert set(handled[:10]) == {b"a", b"b"}
