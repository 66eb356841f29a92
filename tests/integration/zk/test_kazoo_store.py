"""What the store must get right on a real server, beyond the contract that both stores share."""

import contextlib
import logging
import shutil
import socket
import threading
import uuid

import psutil
import pytest
import trio
import trio.testing
from kazoo.security import make_digest_acl

from kafkalite.store.interface import (
    ConnectionLost,
    Create,
    SessionExpired,
    Set,
    StoreError,
    Unreachable,
)
from kafkalite_zk.access import ANONYMOUS
from kafkalite_zk.client.reader import read_znodes
from kafkalite_zk.client.store import open_kazoo_store
from kafkalite_zk.connect_string import ConnectString, parse_connect_string
from kafkalite_zk.server import read_config, start_server
from tests.support.kazoo_client import kazoo_client
from tests.support.ports import free_port, free_ports
from tests.support.proxy import open_proxy
from tests.support.zookeeper import write_config

SYNC = (9).to_bytes(4, "big")


def connect(address, session_timeout=10, connection_timeout=30):
    return open_kazoo_store(
        address, session_timeout=session_timeout, connection_timeout=connection_timeout
    )


@pytest.fixture
def chroot():
    return f"/test-{uuid.uuid4().hex}"


@pytest.fixture
async def proxy(zookeeper):
    async with open_proxy(zookeeper) as proxy:
        yield proxy


async def failure(address, connection_timeout=0.3):
    with pytest.raises(Unreachable) as caught:
        async with connect(address, connection_timeout=connection_timeout):
            pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


async def until(condition):
    with trio.fail_after(10):
        while not condition():
            await trio.sleep(0.005)


async def notice_cut(proxy, store):
    await store.get("/", (broken := trio.Event()).set)
    proxy.cut()
    await broken.wait()


# Addresses


@pytest.mark.parametrize(
    ("text", "servers", "chroot"),
    [
        ("zk", [("zk", 2181)], ""),
        ("zk:1/", [("zk", 1)], ""),
        (" a:1, b_2.example ,/x/y ", [("a", 1), ("b_2.example", 2181)], "/x/y"),
        ("[::1]:7,[fe80::1%eth0]/a,b", [("::1", 7), ("fe80::1%eth0", 2181)], "/a,b"),
    ],
)
def test_connect_strings(text, servers, chroot):
    assert parse_connect_string(text) == ConnectString(tuple(servers), chroot)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no host"),
        ("/kafka", "no host"),
        (":2181", "not a host and port"),
        ("localhost:port", "not a host and port"),
        ("tcp://localhost:1", "not a host and port"),
        ("localhost:99999", "out of range"),
        ("::1:1", "brackets"),
        ("localhost:1/kafka/", "not a valid ZooKeeper path"),
    ],
)
async def test_a_malformed_address_is_refused_at_once(text, cause):
    with trio.fail_after(5):
        message = await failure(text, connection_timeout=60)
    assert repr(text) in message
    assert cause in message


async def test_an_unreachable_server_is_named_with_the_cause(proxy):
    closed = f"127.0.0.1:{free_port()}/kafka"
    assert await failure(closed) == (
        f"cannot reach ZooKeeper at {closed} within 0.3 s: connection refused"
    )
    assert "does not resolve" in await failure("a..b:1")  # too malformed to be looked up
    proxy.silence()
    assert "no answer" in await failure(proxy.address)


@pytest.mark.parametrize("answer", [b"", b"\0\0\0\2??", b"\xff\xff\xff\xff"])
async def test_a_server_that_is_not_zookeeper_is_reported_quietly(nursery, capfd, caplog, answer):
    async def serve(stream):
        with contextlib.suppress(trio.BrokenResourceError):
            await stream.receive_some()
            await stream.send_all(answer)

    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, serve, [listener])
    assert "not ZooKeeper" in await failure(f"127.0.0.1:{listener.socket.getsockname()[1]}")
    assert capfd.readouterr().err == ""
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


async def test_dead_and_silent_hosts_are_passed_over(zookeeper, proxy):
    proxy.silence()
    hosts = f"127.0.0.1:{free_port()},{proxy.address},{zookeeper}"
    for _ in range(4):  # the order is random
        async with connect(hosts, session_timeout=30, connection_timeout=5) as store:
            assert await store.get("/")


async def test_ipv6(zookeeper):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    async with open_proxy(zookeeper, "::1") as proxy, connect(proxy.address) as store:
        assert await store.get("/")


async def test_a_deep_chroot_is_created(zookeeper, chroot):
    async with connect(f"{zookeeper}{chroot}/a/b") as inner, connect(zookeeper) as outer:
        await inner.write(Create("/c", b"inside"))
        assert (await outer.get(f"{chroot}/a/b/c")).data == b"inside"


async def test_the_blocking_client_reads_an_address_as_the_store_does(zookeeper, chroot):
    address = f" {zookeeper} ,{chroot}/a b"
    async with connect(address) as store:
        await store.write(Create("/c"))
    assert list(await read_znodes(address, "/", ANONYMOUS, 30, recursive=True)) == ["/", "/c"]


async def test_a_reader_creates_no_chroot(zookeeper, chroot):
    assert await read_znodes(zookeeper + chroot, "/", ANONYMOUS, 30, recursive=True) == {}
    with kazoo_client(zookeeper) as client:
        assert not client.exists(chroot)


# The server's say


async def test_the_session_timeout_is_the_one_granted(zookeeper):
    async with connect(zookeeper, session_timeout=3600) as store:
        assert store.session_timeout == 60


async def test_nodes_of_other_clients_may_be_locked_or_hold_null(zookeeper, chroot):
    with kazoo_client(zookeeper) as owner:
        owner.create(f"{chroot}/null", None, makepath=True)
        owner.create(f"{chroot}/locked", acl=[make_digest_acl("user", "secret", all=True)])
    async with connect(zookeeper + chroot) as store:
        assert (await store.get("/null")).data == b""
        for call in (store.get("/locked", lambda: None), store.write(Set("/locked", b""))):
            with pytest.raises(StoreError, match="refused /locked: its ACL"):
                await call
    assert "its ACL" in await failure(f"{zookeeper}{chroot}/locked/kafka", connection_timeout=30)


# Connections


async def test_a_handshake_that_gets_no_answer_is_soon_tried_again(proxy, nursery):
    async def finish_starting():
        await until(lambda: proxy.connections)
        proxy.heal()

    proxy.silence()
    nursery.start_soon(finish_starting)
    async with connect(proxy.address, session_timeout=30, connection_timeout=5):
        assert proxy.connections[0].silent


async def test_a_session_that_expires_before_its_first_use_is_replaced(zookeeper, proxy, nursery):
    def cut_at_the_sync(request):
        if request[8:12] == SYNC:
            proxy.cut()
            nursery.start_soon(heal_after_an_expiry)
        return request[8:12] == SYNC

    async def heal_after_an_expiry():
        path, gone = f"/witness-{uuid.uuid4().hex}", trio.Event()
        async with (
            open_proxy(zookeeper) as own,
            connect(zookeeper) as watcher,
            connect(own.address, session_timeout=2) as witness,
        ):
            await witness.write(Create(path, ephemeral=True))
            await watcher.get(path, gone.set)
            own.cut()
            await gone.wait()
            proxy.heal()

    proxy.lose_reply_to(cut_at_the_sync, delivered=False)
    async with connect(proxy.address, session_timeout=1, connection_timeout=15) as store:
        assert await store.get("/")
    assert len(proxy.connections) >= 3  # the first session, its refusal, and the new one


async def test_a_busy_client_notices_silence_in_time_to_keep_its_session(proxy, chroot):
    async with connect(proxy.address + chroot, session_timeout=3) as store:
        await store.write(Create("/e", ephemeral=True))
        await store.get("/e", (noticed := trio.Event()).set)
        proxy.silence()
        proxy.heal()
        with trio.fail_after(10):
            async with trio.open_nursery() as nursery:
                while not noticed.is_set():
                    nursery.start_soon(store.get, "/e")
                    await trio.sleep(0.05)
        assert await store.get("/e")


async def test_a_stalled_loop_costs_neither_session_nor_connection(zookeeper):
    async with connect(zookeeper, session_timeout=1) as store:
        await store.get("/", (broken := trio.Event()).set)
        threading.Event().wait(1.5)
        assert await store.get("/")
        assert not broken.is_set()


async def test_a_new_connection_starts_with_a_sync(proxy, chroot):
    async with connect(proxy.address + chroot) as store:
        proxy.lose_reply_to(lambda data: b"/lost" in data, delivered=True)
        with pytest.raises(ConnectionLost):
            await store.write(Create("/lost"))
        assert await store.get("/lost")
        sent = proxy.connections[-1].sent
    after_handshake = sent[4 + int.from_bytes(sent[:4], "big") :]
    assert after_handshake[8:12] == SYNC


@pytest.mark.timeout(30)
@pytest.mark.parametrize("fault", ["cut", "silence"])
async def test_many_calls_on_a_dead_link_do_not_block_the_loop(proxy, fault):
    async with connect(proxy.address) as store, trio.open_nursery() as nursery:
        getattr(proxy, fault)()
        for _ in range(1000):
            nursery.start_soon(store.get, "/")
        await trio.testing.wait_all_tasks_blocked()
        assert len(nursery.child_tasks) == 1000
        proxy.cut()
        proxy.heal()


async def test_watching_one_path_again_and_again_holds_one_watcher(zookeeper_connect):
    class Watcher:
        alive = 0

        def __init__(self):
            Watcher.alive += 1

        def __del__(self):
            Watcher.alive -= 1

        def __eq__(self, other):
            return True

        def __call__(self):
            pass

    async with connect(zookeeper_connect) as store:
        await store.get_many(["/", "/missing"] * 500, lambda _: Watcher())
        assert Watcher.alive == 2


# Leaving


@pytest.mark.parametrize("link", ["healthy", "cut", "silence", "never answered"])
async def test_leaving_is_prompt_and_leaves_no_thread_or_socket(proxy, link):
    def held():
        threads = [t for t in threading.enumerate() if not t.name.startswith("Trio")]
        return len(threads), psutil.Process().num_fds()

    before = held()
    if link == "never answered":
        proxy.silence()
        start = trio.current_time()
        await failure(proxy.address)
    else:
        async with connect(proxy.address, session_timeout=30):
            if link != "healthy":
                getattr(proxy, link)()
            start = trio.current_time()
    assert trio.current_time() - start < 5
    assert held()[0] <= before[0]
    await until(lambda: held()[1] <= before[1])  # the proxy has its own to close


async def test_leaving_between_two_connections_still_closes_the_session(zookeeper, proxy, chroot):
    async with connect(proxy.address + chroot) as store:
        await store.write(Create("/e", ephemeral=True))
        await notice_cut(proxy, store)
        proxy.heal()
    async with connect(zookeeper + chroot) as other:
        assert await other.get("/e") is None


# Restarts


class OwnServer:
    def __init__(self, directory, my_id=None, **settings):
        path = write_config(directory, **settings)
        if my_id:
            (directory / "data").mkdir()
            (directory / "data/myid").write_text(str(my_id))
        self.config = read_config(path)
        self._log = directory / "zookeeper.log"
        self._running = contextlib.ExitStack()

    async def start(self):
        server = await trio.to_thread.run_sync(lambda: start_server(self.config, log=self._log))
        self._running.callback(server.child.kill)

    def stop(self):
        self._running.close()


@pytest.fixture
def server(tmp_path):
    server = OwnServer(tmp_path)
    yield server
    server.stop()


@pytest.mark.needs_java
async def test_a_session_survives_a_restart_of_the_server(server):
    await server.start()
    async with connect(server.config.address) as store:
        await store.write(Create("/e", ephemeral=True))
        server.stop()
        await server.start()
        assert (await store.get("/e")).ephemeral_owner == store.session_id


@pytest.mark.needs_java
@pytest.mark.parametrize("data", ["wiped", "restored from a backup"])
async def test_a_server_that_lost_data_ends_the_session(server, tmp_path, data):
    transactions, backup = server.config.data_dir / "version-2", tmp_path / "backup"
    await server.start()
    async with connect(server.config.address, session_timeout=2) as store:
        shutil.copytree(transactions, backup)  # it knows the session, but not the writes
        for number in range(20):
            await store.write(Create(f"/{number}"))
        server.stop()
        shutil.rmtree(transactions)
        if data != "wiped":
            backup.rename(transactions)
        await server.start()
        with trio.fail_after(15), pytest.raises(SessionExpired):
            await store.get("/0")


@pytest.mark.needs_java
async def test_a_session_moves_through_an_ensemble_and_counts_each_write_once(tmp_path):
    peers = {f"server.{n}": "127.0.0.1:{}:{}".format(*free_ports(2)) for n in (1, 2, 3)}
    members = [
        OwnServer(tmp_path / str(n), n, initLimit=100, syncLimit=50, **peers) for n in (1, 2, 3)
    ]

    async def restart_each():
        for member in members:  # so both the leader and the member in use are killed
            member.stop()
            await member.start()

    with contextlib.ExitStack() as stack:
        for member in members:
            stack.callback(member.stop)
            await member.start()
        hosts = ",".join(member.config.address for member in members)
        async with connect(hosts, session_timeout=30) as store, trio.open_nursery() as nursery:
            await store.write(Create("/e", ephemeral=True))
            nursery.start_soon(restart_each)
            version = lost = 0
            while nursery.child_tasks:
                try:
                    await store.write(Set("/e", b"", version))
                    version += 1
                except ConnectionLost:
                    lost += 1
                    known, version = version, (await store.get("/e")).version
                    assert version in (known, known + 1)
            assert lost
            assert (await store.get("/e")).version == version
