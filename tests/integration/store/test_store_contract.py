"""The `Store` contract, held against the embedded store, a real ZooKeeper and the quorum."""

import threading
import uuid
from functools import partial

import pytest
import trio
import trio.testing

from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import (
    MAX_REQUEST_BYTES,
    BadVersion,
    Check,
    ConnectionLost,
    Create,
    Delete,
    NodeExists,
    NoNode,
    NotEmpty,
    Rejected,
    RequestTooLarge,
    SessionExpired,
    Set,
    StoreError,
    Unreachable,
)
from kafkalite_zk.client.store import open_kazoo_store
from tests.support.proxy import open_proxy
from tests.support.raft.voters import lone_voter, quorum_client

LONG = 10.0  # a session that no test waits out
SHORT = 1.0
MULTI = (14).to_bytes(4, "big")  # the opcode, which follows a request's length and id


class EmbeddedWorld:
    """A server, one link to it that faults strike, and another that they spare."""

    def __init__(self):
        self._server = EmbeddedZooKeeper()
        self._client = None

    def connect(self, timeout=LONG):
        self._client = self._server.client(timeout)
        return self._client.connect()

    def connect_other(self):
        return self._server.client(LONG).connect()

    def connect_unreachable(self):
        client = self._server.client(connection_timeout=0.2)
        client.cut()
        return client.connect()

    def __getattr__(self, fault):
        return getattr(self._client, fault)


class RealWorld:
    def __init__(self, proxy):
        self._proxy = proxy
        self._chroot = f"/test-{uuid.uuid4().hex}"
        self.cut, self.heal = proxy.cut, proxy.heal

    def _open(self, address, timeout, patience=30):
        return open_kazoo_store(
            address + self._chroot, session_timeout=timeout, connection_timeout=patience
        )

    def connect(self, timeout=LONG):
        return self._open(self._proxy.address, timeout)

    def connect_other(self):
        return self._open(self._proxy.target, LONG)

    def connect_unreachable(self):
        self.cut()
        return self._open(self._proxy.address, LONG, patience=0.2)

    def lose_next_reply(self, applied):
        self._proxy.lose_reply_to(lambda data: data[8:12] == MULTI, delivered=applied)


class QuorumWorld(RealWorld):
    def __init__(self, proxy, nursery):
        super().__init__(proxy)
        self._nursery = nursery

    def _open(self, address, timeout, patience=30):
        return quorum_client([address], self._nursery, always_at=address).connect(timeout, patience)

    def lose_next_reply(self, applied):
        self._proxy.lose_reply_to(lambda data: b"Put" in data, delivered=applied)


@pytest.fixture(params=["embedded", "kazoo", "quorum"])
def address(request):
    return request.getfixturevalue("zookeeper") if request.param == "kazoo" else request.param


@pytest.fixture
async def world(address, tmp_path, nursery):
    if address == "embedded":
        yield EmbeddedWorld()
    elif address == "quorum":
        async with lone_voter(tmp_path) as voter, open_proxy(voter) as proxy:
            yield QuorumWorld(proxy, nursery)
    else:
        async with open_proxy(address) as proxy:
            yield RealWorld(proxy)


@pytest.fixture
async def store(world):
    async with world.connect() as store:
        yield store


@pytest.fixture
async def other(world):
    async with world.connect_other() as store:
        yield store


class Watch:
    """A watcher that counts its calls."""

    def __init__(self):
        self.calls = 0
        self._fired = trio.Event()

    def __call__(self):
        self.calls += 1
        self._fired.set()

    async def fired(self):
        with trio.fail_after(LONG / 2):
            await self._fired.wait()

    async def settled(self, store):
        """The count, once all earlier events are in: none is overtaken by a later reply."""
        await store.get("/")
        return self.calls


async def wait_gone(store, path):
    with trio.fail_after(LONG / 2):
        while await store.get(path, (changed := trio.Event()).set):
            await changed.wait()


async def notice_cut(world, store):
    """Cut the link, and return once the store knows."""
    await store.get("/", broken := Watch())
    world.cut()
    await broken.fired()


async def raises(error, call, *args):
    with pytest.raises(error):
        await call(*args)


# Reading and writing


async def test_a_missing_node_has_no_data_and_no_children(store):
    assert await store.get("/a") is None
    assert await store.get("/a/b") is None
    assert await store.children("/a") == []
    assert await store.children("/") == []


async def test_a_node_carries_its_data_version_and_zxids(store, other):
    await store.write(Create("/a", b"\x00\xff"))
    first = await other.get("/a")
    assert (first.data, first.version, first.ephemeral_owner) == (b"\x00\xff", 0, 0)
    assert first.czxid == first.mzxid > 0

    await store.write(Set("/a", b""))
    second = await other.get("/a")
    assert (second.data, second.version, second.czxid) == (b"", 1, first.czxid)
    assert second.mzxid > first.mzxid

    await store.write(Create("/a/child"), Check("/a", 1))
    assert await other.get("/a") == second

    await store.write(Delete("/a/child", 0), Delete("/a", 1), Create("/a"))
    third = await other.get("/a")
    assert third.version == 0
    assert third.czxid > second.mzxid


async def test_children_are_sorted_names(store):
    names = ["b", "10", "é", "B", "2", "<default>", "a b", "..."]
    await store.write(Create("/p"), *(Create(f"/p/{name}") for name in names), Create("/p/b/deep"))
    assert await store.children("/p") == sorted(names)
    assert await store.children("/") == ["p"]


async def test_the_root_is_a_node_that_stays(store):
    await store.write(Set("/", b"root"))
    assert (await store.get("/")).data == b"root"
    await raises(NodeExists, store.write, Create("/"))
    with pytest.raises(StoreError, match="root"):
        await store.write(Delete("/"))


async def test_sequence_numbers_count_the_children_ever_created(store):
    await store.write(Create("/q"), Create("/q/n_", sequential=True), Create("/q/plain"))
    await store.write(Delete("/q/plain"))
    await raises(NoNode, store.write, Create("/q/undone"), Check("/missing", 0))
    await store.write(Create("/q/n_", sequential=True), Create("/q/", sequential=True))
    assert await store.children("/q") == ["0000000003", "n_0000000000", "n_0000000002"]
    await store.write(Create("/", sequential=True))
    assert await store.children("/") == ["0000000001", "q"]


async def test_a_write_sees_its_own_operations_and_has_one_zxid(store):
    await store.write(Create("/a"), Set("/a", b"x", 0), Check("/a", 1), Create("/a/b"))
    a, b = await store.get_many(["/a", "/a/b"])
    assert (a.data, a.version) == (b"x", 1)
    assert a.czxid == a.mzxid == b.czxid


@pytest.mark.parametrize(
    ("culprit", "error"),
    [
        (Create("/a"), NodeExists),
        (Create("/missing/child"), NoNode),
        (Set("/missing", b""), NoNode),
        (Delete("/missing"), NoNode),
        (Check("/missing", 0), NoNode),
        (Set("/a", b"", 0), BadVersion),
        (Check("/a", 0), BadVersion),
        (Delete("/a", 0), BadVersion),
        (Delete("/a"), NotEmpty),
    ],
    ids=repr,
)
async def test_a_rejected_write_names_its_culprit_and_changes_nothing(store, culprit, error):
    await store.write(Create("/a"), Create("/a/b"), Create("/c"))
    paths, watch = ["/a", "/c", "/d"], Watch()
    before = await store.get_many(paths, lambda _: watch)
    with pytest.raises(error) as caught:
        await store.write(Set("/a", b"x"), Delete("/c"), Create("/d"), culprit, Delete("/also/bad"))
    assert caught.value.op is culprit
    assert await store.get_many(paths) == before
    assert await store.children("/") == ["a", "c"]
    assert watch.calls == 0


async def test_a_lone_check_can_pass_or_fail_and_an_empty_write_passes(store):
    await store.write()
    await store.write(Check("/", 0))
    await raises(BadVersion, store.write, Check("/", 1))


async def test_an_ephemeral_node_has_no_children(store):
    await store.write(Create("/e", ephemeral=True))
    with pytest.raises(StoreError, match="/e/c: an ephemeral node cannot have children") as caught:
        await store.write(Create("/a"), Create("/e/c"))
    assert not isinstance(caught.value, Rejected)
    assert await store.get("/a") is None


async def test_what_zookeeper_could_not_take_is_refused(store):
    for path in ["", "a", "/a/", "/a//b", "/..", "/a/./b", "/a\0", "/a\n", "/\U0001f600"]:
        for call in (store.get(path), store.children(path), store.write(Create(path))):
            with pytest.raises(StoreError, match="not a valid"):
                await call
    with pytest.raises(StoreError, match="32 bits"):
        await store.write(Check("/", 2**31))


async def test_a_write_up_to_the_limit_passes_and_one_above_is_not_sent(store):
    await store.get("/untouched", connection := Watch())
    data = bytes(MAX_REQUEST_BYTES - 200)
    await store.write(Create("/big", data))
    assert (await store.get("/big")).data == data
    await raises(RequestTooLarge, store.write, Set("/big", bytes(MAX_REQUEST_BYTES)))
    await raises(RequestTooLarge, store.write, Set("/big", data), Set("/big", bytes(200)))
    await raises(RequestTooLarge, store.write, *(Create(f"/{n}") for n in range(20_000)))
    assert (await store.get("/big")).version == 0
    assert connection.calls == 0


async def test_get_many_answers_in_the_order_asked(store):
    await store.write(*(Create(f"/{n}", b"%d" % n) for n in range(0, 1000, 2)))
    nodes = await store.get_many([f"/{n}" for n in range(1000)], lambda _: Watch())
    assert [node and node.data for node in nodes] == [
        None if n % 2 else b"%d" % n for n in range(1000)
    ]
    assert await store.get_many([]) == []


async def test_ensure_creates_parents_and_spares_what_exists(world, store, other):
    world.lose_next_reply(applied=False)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(store.ensure, "/a/b/c", b"first")
        nursery.start_soon(other.ensure, "/a/b/d")
    await store.ensure("/a/b/c", b"second")
    nodes = await store.get_many(["/a", "/a/b", "/a/b/c", "/a/b/d"])
    assert [node.data for node in nodes] == [b"", b"", b"first", b""]


# Watches


@pytest.mark.parametrize(
    ("read", "path", "change", "calls"),
    [
        ("get", "/new", Create("/new"), 1),
        ("get", "/a", Set("/a", b""), 1),
        ("get", "/a/b", Delete("/a/b"), 1),
        ("get", "/", Set("/", b""), 1),
        ("get", "/a", Create("/a/c"), 0),
        ("get", "/a", Check("/a", 0), 0),
        ("children", "/a", Create("/a/c"), 1),
        ("children", "/a", Delete("/a/b"), 1),
        ("children", "/a/b", Delete("/a/b"), 1),
        ("children", "/new", Create("/new"), 1),
        ("children", "/", Create("/new"), 1),
        ("children", "/a", Set("/a", b""), 0),
        ("children", "/a", Set("/a/b", b""), 0),
        ("children", "/a", Create("/a/b/c"), 0),
    ],
    ids=repr,
)
async def test_what_fires_a_watch(store, other, read, path, change, calls):
    await store.write(Create("/a"), Create("/a/b"))
    await getattr(store, read)(path, watch := Watch())
    await other.write(change)
    assert await watch.settled(store) == calls


async def test_a_watcher_is_called_once_and_can_be_set_again(store):
    await store.get("/a", watch := Watch())
    await store.write(Create("/a"))
    await store.write(Set("/a", b""))
    assert await watch.settled(store) == 1
    await store.get("/a", watch)
    await store.write(Delete("/a"))
    assert await watch.settled(store) == 2


async def test_equal_watchers_on_a_path_count_once(store):
    await store.write(Create("/a"))
    same, different = Watch(), Watch()
    for _ in range(3):
        await store.get("/a", same.__call__)  # equal each time, but not identical
        await store.children("/a", same.__call__)
    await store.get("/a", different)
    await store.write(Delete("/a"))
    assert (await same.settled(store), different.calls) == (1, 1)


async def test_get_many_watches_each_path_with_its_own_watcher(store):
    await store.write(Create("/a"), Create("/b"))
    fired = []
    await store.get_many(["/a", "/b", "/c", "/d"], lambda path: partial(fired.append, path))
    await store.write(Create("/c"), Set("/a", b""))
    assert fired == ["/c", "/a"]


async def test_a_watcher_runs_on_the_loop(store):
    threads = []
    await store.get("/a", lambda: threads.append(threading.current_thread()))
    await store.write(Create("/a"))
    assert threads == [threading.current_thread()]


async def test_following_a_node_by_watch_misses_no_last_change(store, other):
    async def churn():
        for _ in range(50):
            await other.write(Create("/a"))
            await other.write(Delete("/a"))
        await other.write(Create("/a", b"last"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(churn)
        while not (node := await store.get("/a", watch := Watch())) or node.data != b"last":
            await watch.fired()


async def test_every_watcher_fires_when_the_connection_breaks(world, store, other):
    await store.write(Create("/a"))
    watches = []
    for read in (store.get, store.children):
        for path in ("/a", "/missing"):
            await read(path, watch := Watch())
            watches.append(watch)
    await notice_cut(world, store)
    assert [watch.calls for watch in watches] == [1] * 4

    await other.write(Set("/a", b"missed"))
    world.heal()
    node = await store.get("/a", renewed := Watch())
    assert node.data == b"missed"
    await other.write(Delete("/a"), Create("/missing"))
    await renewed.fired()
    assert [watch.calls for watch in watches] == [1] * 4


# A broken connection


async def test_calls_wait_out_an_outage_in_order_and_the_session_survives(world, store, other):
    await store.write(Create("/e", ephemeral=True))
    session_id = store.session_id
    await notice_cut(world, store)
    async with trio.open_nursery() as nursery:
        for version in range(20):
            nursery.start_soon(store.write, Set("/e", b"", version))
            await trio.testing.wait_all_tasks_blocked()
        assert (await other.get("/e")).version == 0
        world.heal()
        node = await store.get("/e")
    assert node.version == 20
    assert node.ephemeral_owner == store.session_id == session_id


async def test_a_write_cancelled_while_waiting_is_never_sent(world, store):
    await notice_cut(world, store)
    with trio.move_on_after(0.05) as waiting:
        await store.write(Create("/a"))
    assert waiting.cancelled_caught
    world.heal()
    assert await store.get("/a") is None


async def test_the_reply_to_a_cancelled_call_reaches_no_other(store):
    await store.write(Create("/a", b"a"), Create("/b", b"b"))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(store.get_many, ["/a"] * 200)
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
        nursery.cancel_scope.cancel()
    assert (await store.get("/b")).data == b"b"


@pytest.mark.parametrize("applied", [True, False])
async def test_after_a_lost_reply_the_next_read_tells_what_happened(world, store, applied):
    world.lose_next_reply(applied=applied)
    await raises(ConnectionLost, store.write, Create("/n", sequential=True))
    assert await store.children("/") == (["n0000000000"] if applied else [])


async def test_reads_in_flight_are_retried(world, store):
    await store.write(Create("/a", b"a"))

    async def break_the_link_behind_the_reads():
        world.cut()
        world.heal()

    await store.get("/a", broken := Watch())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(break_the_link_behind_the_reads)
        assert [node.data for node in await store.get_many(["/a"] * 1000)] == [b"a"] * 1000
    assert broken.calls == 1


# The session


async def test_an_ephemeral_node_belongs_to_its_session(store, other):
    await store.write(Create("/e", ephemeral=True))
    assert (await other.get("/e")).ephemeral_owner == store.session_id
    assert store.session_id not in (0, other.session_id)
    assert store.session_timeout == LONG


async def test_an_idle_session_outlives_its_timeout(world):
    async with world.connect(SHORT) as store:
        await store.get("/a", connection := Watch())
        with trio.move_on_after(SHORT * 1.5):
            await store.wait_expired()
        assert await connection.settled(store) == 0


@pytest.mark.parametrize("leaving", ["normally", "by an exception", "by cancellation"])
async def test_leaving_the_block_closes_the_session(world, other, leaving):
    with trio.CancelScope() as scope:
        try:
            async with world.connect() as store:
                await store.write(Create("/e", ephemeral=True), Create("/kept"))
                await other.children("/", watch := Watch())
                if leaving == "by an exception":
                    raise KeyError
                if leaving == "by cancellation":
                    scope.cancel()
                    await trio.sleep_forever()
        except KeyError:  # as raised, not inside a group
            pass
    await watch.fired()
    assert await other.children("/") == ["kept"]
    await raises(SessionExpired, store.get, "/")
    await store.wait_expired()


async def test_closing_spares_a_node_that_has_changed_hands(world, other):
    async with world.connect() as store:
        await store.write(Create("/e", ephemeral=True), Create("/marker", ephemeral=True))
        await other.write(Delete("/e"), Create("/e", ephemeral=True))
    await wait_gone(other, "/marker")
    assert (await other.get("/e")).ephemeral_owner == other.session_id


async def test_closing_fails_the_calls_that_still_wait(world):
    async with trio.open_nursery() as nursery, world.connect() as store:
        await notice_cut(world, store)
        nursery.start_soon(raises, SessionExpired, store.get, "/")
        await trio.testing.wait_all_tasks_blocked()


async def test_nothing_runs_after_expiry(world, other):
    async with world.connect(SHORT) as store:
        await store.write(Create("/e", ephemeral=True))
        session_id = store.session_id
        await notice_cut(world, store)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(raises, SessionExpired, store.write, Create("/late"))
            nursery.start_soon(raises, SessionExpired, store.get, "/")
            nursery.start_soon(store.wait_expired)
            await wait_gone(other, "/e")
            world.heal()

        await raises(SessionExpired, store.get, "/")
        await raises(SessionExpired, store.get_many, [])
        await raises(SessionExpired, store.children, "/")
        await raises(SessionExpired, store.write, Create("/later"))
        await raises(SessionExpired, store.ensure, "/later")
        assert store.session_id == session_id

    async with world.connect() as successor:
        assert successor.session_id != session_id
        assert await successor.children("/") == []


async def test_no_server_is_unreachable(world):
    with pytest.raises(Unreachable, match=r"(ZooKeeper|quorum).* within 0\.2 s"):
        async with world.connect_unreachable():
            pass
