import math
from types import SimpleNamespace

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from kafkalite.net.budget import Account, Budget
from kafkalite.net.connection import Connection
from kafkalite.net.pipeline import PendingReply, Pipeline
from kafkalite.net.turns import Turns
from tests.support.sockets import FakeSocket, MemorySelector, framed

MB = 1024**2


class Later(PendingReply):
    def __init__(self, data, deadline=math.inf):
        super().__init__(deadline)
        self.data = data

    def encode(self):
        return [self.data]


class Server:
    def __init__(self, nursery):
        self.turns, self.budget = Turns(), Budget(2**40)
        self._nursery, self._selector = nursery, MemorySelector()
        nursery.start_soon(self.turns.run, self._selector)

    def connect(self, handle, *arrivals):
        socket, account = (
            FakeSocket(*arrivals, selector=self._selector),
            Account(self.budget, print),
        )
        pipeline = Pipeline(Connection(socket, account=account), account, self.turns)
        client = SimpleNamespace(socket=socket, pipeline=pipeline, budget=self.budget, error=None)

        async def run():
            try:
                await pipeline.run(handle)
            except* LookupError as group:
                client.error = group.exceptions[0]

        self._nursery.start_soon(run)
        return client


@pytest.fixture
async def server(nursery):
    return Server(nursery)


async def serve(nursery, replies, *, is_read=True):
    """Sends one request for each of the replies, all at once."""
    unused = list(replies)

    async def handle(_frame):
        return unused.pop(0)

    served = Server(nursery).connect(handle, framed(b"?") * len(replies))
    served.unused = unused
    if not is_read:
        served.socket.is_read = trio.Event()
    await wait_all_tasks_blocked()
    return served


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


async def test_a_long_run_of_requests_lets_other_connections_and_tasks_in(server, mock_clock):
    handled = []

    async def handle(frame):
        mock_clock.jump(1)
        handled.append(bytes(frame))

    for name in b"a", b"b", b"c":
        server.connect(handle, framed(name) * 20)
    while len(handled) < 60:
        before = len(handled)
        await trio.lowlevel.checkpoint()
        assert len(handled) - before <= 4
    assert all(set(handled[at : at + 3]) == {b"a", b"b", b"c"} for at in range(3, 50))


async def test_a_turn_reads_every_socket_then_writes_once_and_then_replies(server):
    events = []

    def write():
        events.append(("write", sum(len(client.socket.sends) for client in clients)))

    async def handle(frame):
        events.append(trio.lowlevel.current_task())
        server.turns.write_soon(write)
        return [frame]

    clients = [server.connect(handle) for _ in range(3)]
    await wait_all_tasks_blocked()
    for client in clients:
        client.socket.arrive(framed(b"a") + framed(b"b"))
    await wait_all_tasks_blocked()
    assert events == [events[0]] * 6 + [("write", 0)]
    assert [client.socket.sends for client in clients] == [[b"ab"]] * 3


async def test_a_request_that_leaves_its_turn_holds_up_only_its_own_connection(server):
    may_go_on, written = trio.Event(), []

    async def handle(frame):
        if frame == b"slow":
            await server.turns.leave()
            await may_go_on.wait()
            server.turns.write_soon(lambda: written.append(frame))
            assert written, "another task could see it unwritten"
        return [frame]

    slow, other = server.connect(handle, framed(b"slow")), server.connect(handle, framed(b"other"))
    await wait_all_tasks_blocked()
    slow.socket.arrive(framed(b"next"))
    await wait_all_tasks_blocked()
    assert (slow.socket.sends, other.socket.sends) == ([], [b"other"])
    may_go_on.set()
    await wait_all_tasks_blocked()
    assert (slow.socket.sends, server.budget.used) == ([b"slow", b"next"], 0)


@pytest.mark.parametrize("leaves", [False, True])
async def test_a_waiting_request_ends_at_its_wakeup_or_its_deadline(server, autojump_clock, leaves):
    wakeups, tasks = [], set()

    async def handle(frame):
        if frame == b"wake":
            tasks.add(trio.lowlevel.current_task())
            wakeups.pop().set()
            return None
        if leaves:
            await server.turns.leave()
        wakeups.append(waiter.pipeline.new_wakeup())
        was_woken = await wakeups[-1].wait(trio.current_time() + 5)
        tasks.add(trio.lowlevel.current_task())
        return [b"woken" if was_woken else b"late"]

    waiter, waker = server.connect(handle, framed(b"wait") * 2), server.connect(handle)
    await trio.sleep(1)
    waker.socket.arrive(framed(b"wake"))
    await trio.sleep(4.9)
    assert (waiter.socket.sends, len(tasks)) == ([b"woken"], 2 if leaves else 1)
    await trio.sleep(0.2)
    assert waiter.socket.sends == [b"woken", b"late"]


async def test_reading_goes_on_once_a_large_reply_to_a_waiting_request_has_gone(server):
    wakeups, large = [], Later(bytes(5 * MB))
    large.set_ready()

    async def handle(frame):
        if frame == b"next":
            return [frame]
        wakeups.append(client.pipeline.new_wakeup())
        await wakeups[0].wait()
        return large

    client = server.connect(handle, framed(b"wait") + framed(b"next"))
    client.socket.is_read = trio.Event()
    for step in (lambda: wakeups[0].set()), client.socket.is_read.set:
        await wait_all_tasks_blocked()
        step()
    await wait_all_tasks_blocked()
    assert [len(data) for data in client.socket.sends] == [5 * MB, 4]


async def test_a_waiting_request_is_unwound_when_its_connection_ends():
    unwound = []

    async def handle(_frame):
        try:
            await client.pipeline.new_wakeup().wait()
        finally:
            unwound.append(True)

    async with trio.open_nursery() as nursery:
        client = Server(nursery).connect(handle, framed(b"?"))
        await wait_all_tasks_blocked()
        assert not unwound
        nursery.cancel_scope.cancel()
    assert unwound


async def test_an_error_in_a_turn_ends_one_connection_after_its_earlier_replies(server):
    async def handle(frame):
        return [{b"good": b"yes"}[bytes(frame)]]

    broken = server.connect(handle, framed(b"good") + framed(b"bad") + framed(b"good"))
    other = server.connect(handle, framed(b"good"))
    await wait_all_tasks_blocked()
    assert (broken.socket.sends, type(broken.error)) == ([b"yes"], KeyError)
    assert (other.socket.sends, other.error) == ([b"yes"], None)
