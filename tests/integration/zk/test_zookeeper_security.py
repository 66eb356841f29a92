"""Logins, znode ACLs and TLS, on real ZooKeeper servers."""

import re
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import trio
from kazoo.exceptions import NoAuthError
from kazoo.security import OPEN_ACL_UNSAFE, make_digest_acl

from kafkalite.broker.metadata.zookeeper_access import make_access
from kafkalite.client import Admin
from kafkalite.dashboard.znodes import BrokersZooKeeper
from kafkalite.local.errors import ClusterError
from kafkalite.local.znode_reader import read_znodes
from kafkalite.store.interface import Create, Denied, Set, Unreachable, Untrusted
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client.protection import Protection
from kafkalite_zk.client.store import open_kazoo_store
from tests.support.commands import refusal, run
from tests.support.in_process import Shell
from tests.support.kazoo_client import kazoo_client
from tests.support.ports import free_port
from tests.support.proxy import open_proxy
from tests.support.security import write_properties
from tests.support.wire import Wire
from tests.support.zookeeper_tls import Authority, start_secure

PASSWORD = "correct-horse"
OWNER = Access(f"kafka:{PASSWORD}")


def connect(address, access, *, protect=False, timeout=60):
    protection = Protection(["/a"], lambda path: path.startswith("/a/secret"))
    return open_kazoo_store(
        address,
        session_timeout=20,
        connection_timeout=timeout,
        access=access,
        protection=protection if protect else None,
    )


# Logins and ACLs


async def test_a_login_outlasts_its_connection(zookeeper, zookeeper_connect):
    chroot = zookeeper_connect.removeprefix(zookeeper)
    async with (
        open_proxy(zookeeper) as proxy,
        connect(proxy.address + chroot, OWNER, protect=True) as store,
    ):
        await store.ensure("/a/secret", b"kept")
        await store.get("/a", (broken := trio.Event()).set)
        proxy.cut()
        await broken.wait()
        proxy.heal()
        assert (await store.get("/a/secret")).data == b"kept"


async def test_older_znodes_are_taken_over_and_other_programs_left_alone(zookeeper_connect, caplog):
    async with connect(zookeeper_connect, ANONYMOUS) as store:
        await store.write(*map(Create, ["/a", "/other", *(f"/a/{n}" for n in range(300))]))
    with kazoo_client(zookeeper_connect) as client:
        client.set_acls("/a/7", [*OPEN_ACL_UNSAFE, make_digest_acl("former", "x", all=True)])
    async with connect(zookeeper_connect, OWNER, protect=True) as store:
        await store.protect()
    assert "Replaced the ACLs of 301 znodes" in caplog.text
    async with connect(zookeeper_connect, Access("former:x"), protect=True) as store:
        await store.write(Set("/other", b"theirs"))
        for path in ("/", "/a/7", "/a/299"):
            with pytest.raises(Denied, match=f"refused {path}: its ACL"):
                await store.write(Set(path, b""))
        with pytest.raises(Denied):
            await store.protect()


def test_a_cluster_that_turns_acls_on(zookeeper_connect, tmp_path):
    (login := tmp_path / "login").write_text(f"kafka:{PASSWORD}\n")
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "listeners": f"PLAINTEXT://{address}",
        "log.dirs": tmp_path / "data",
        "zookeeper.connect": zookeeper_connect,
        "zookeeper.digest.file": login,
    }
    config = write_properties(tmp_path / "server.properties", settings)

    def create(topic):
        with Wire(address) as wire:
            assert wire.create(topic).error_code == 0

    run("kl-server-start", "-daemon", config)
    create("old")
    run("kl-server-stop")
    with kazoo_client(zookeeper_connect) as stranger:
        stranger.create("/config/users/ada", b'{"version":1,"config":{}}')
        write_properties(config, settings | {"zookeeper.set.acl": "true"})
        printed = run("kl-server-start", "-daemon", config).stdout
        create("new")

        everything = read_znodes(zookeeper_connect, "/", OWNER)
        assert {"/brokers/topics/old", "/brokers/topics/new", "/controller"} < set(everything)
        hidden = set(everything) - set(read_znodes(zookeeper_connect, "/"))
        assert hidden == {"/config/users", "/config/users/ada", "/config/brokers"}
        for path in everything:
            for change in (
                lambda at: stranger.set(at, b""),
                lambda at: stranger.create(f"{at.rstrip('/')}/child"),
                lambda at: stranger.set_acls(at, OPEN_ACL_UNSAFE),
                *([stranger.delete] if path != "/" else []),
            ):
                with pytest.raises(NoAuthError):
                    change(path)

    get = f"kl-zookeeper-shell {zookeeper_connect} get /config/users/ada"
    assert "An ACL forbids" in Shell().refusal(get)
    assert Shell().lines(f"{get} -zk-tls-config-file {config}") == ['{"version":1,"config":{}}']
    partial = Shell().attempt(f"kl-zookeeper-shell {zookeeper_connect} ls -R /")
    assert "/config/topics/old" in partial.stdout.splitlines()
    assert partial.exit_code == 1
    assert "An ACL forbids reading what is under /config/brokers" in partial.stderr
    assert "forbids" in trio.run(read_as_dashboard, address, ANONYMOUS)
    assert "version" in trio.run(read_as_dashboard, address, OWNER)

    shown = [
        Path(printed.partition("Log: ")[2].strip()).read_text(),
        str(psutil.Process(int(re.search(r"pid (\d+)", printed)[1])).cmdline()),
        trio.run(describe, address),
    ]
    assert "zookeeper.set.acl" in shown[-1]
    assert PASSWORD not in "".join(shown)

    run("kl-server-stop")
    login.write_text("kafka:wrong\n")
    for set_acl in ("true", "false"):
        line = refusal(
            "kl-server-start", "-daemon", config, "--override", f"zookeeper.set.acl={set_acl}"
        )
        assert re.search("its ACL does not allow this client.*zookeeper.digest.file", line)


async def describe(address):
    async with Admin(address) as admin:
        return str(await admin.describe_configs("broker", "1001"))


async def read_as_dashboard(address, access):
    brokers = [SimpleNamespace(id=1001, address=address)]
    monitor = SimpleNamespace(
        answering_brokers=lambda: brokers, admin=lambda: Admin(address), first_look=trio.Event()
    )
    async with trio.open_nursery() as nursery:
        znode = await BrokersZooKeeper(monitor, nursery, access).read("/config/users/ada")
        nursery.cancel_scope.cancel()
    return znode.data.decode()


# TLS


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def other_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other"))


@pytest.fixture(scope="module")
def secure(tmp_path_factory, authority):
    server = start_secure(tmp_path_factory.mktemp("secure"), **authority.server_settings("ssl"))
    with server.child:
        assert set(server.child.process.listening_ports()) == {server.config.port}
        yield server.config.address


@pytest.mark.needs_java
async def test_a_certificate_can_own_znodes(secure, authority):
    address, big = f"{secure}/owned", bytes(range(256)) * 3000
    access = make_access(authority.client_settings())
    async with connect(address, access, protect=True) as store:
        await store.protect()
        await store.write(Create("/a", big), *(Create(f"/a/{n}") for n in range(300)))
        assert [node.data for node in await store.get_many(["/a"] * 3)] == [big] * 3
    assert len(read_znodes(address, "/a", access)) == 301
    async with connect(address, make_access(authority.client_settings("other"))) as store:
        with pytest.raises(Denied):
            await store.write(Set("/a", b""))


@pytest.mark.needs_java
async def test_a_login_beside_a_certificate_owns_them_alone(secure, authority, caplog):
    first, second = (make_access(authority.client_settings(name)).tls for name in ("b1", "b2"))
    for tls in (first, second):
        async with connect(f"{secure}/shared", Access(OWNER.digest, tls), protect=True) as store:
            await store.ensure("/a")  # as a new cluster's id is, before the owner is known
            await store.protect()
    assert "Replaced" not in caplog.text
    async with connect(f"{secure}/shared", Access(OWNER.digest, first), protect=True) as tool:
        await tool.join_protection()
        await tool.ensure("/a/made-by-a-tool")
    async with connect(f"{secure}/shared", Access(None, first)) as store:
        for path in "/a", "/a/made-by-a-tool":
            with pytest.raises(Denied):
                await store.write(Set(path, b""))


@pytest.mark.needs_java
async def test_host_names_are_checked_unless_that_is_turned_off(secure, authority, monkeypatch):
    by_name, settings = secure.replace("127.0.0.1", "localhost"), authority.client_settings()
    with pytest.raises(Untrusted, match="not valid for 'localhost'"):
        async with connect(by_name, make_access(settings)):
            pass
    monkeypatch.setattr("kafkalite.local.znode_reader._TIMEOUT_S", 1)
    with pytest.raises(ClusterError, match="not valid for 'localhost'"):
        read_znodes(by_name, "/", make_access(settings))
    settings["zookeeper.ssl.endpoint.identification.algorithm"] = ""
    async with connect(by_name, make_access(settings)) as store:
        assert "zookeeper" in await store.children("/")


@pytest.mark.needs_java
async def test_each_side_refuses_a_stranger(secure, authority, other_authority):
    ours, theirs = authority.client_settings(), other_authority.client_settings()
    keystore, truststore = "zookeeper.ssl.keystore.location", "zookeeper.ssl.truststore.location"
    for change, cause in [
        ({truststore: theirs[truststore]}, "its certificate is not accepted"),
        ({keystore: theirs[keystore]}, "wants a client certificate"),
        ({keystore: ""}, "wants a client certificate"),
    ]:
        with pytest.raises(Untrusted, match=cause):
            async with connect(secure, make_access(ours | change)):
                pass


@pytest.mark.needs_java
async def test_tls_on_one_side_only(secure, zookeeper, authority):
    for address, access, hint in [
        (secure, ANONYMOUS, "it expects TLS"),
        (zookeeper, make_access(authority.client_settings()), "secureClientPort"),
    ]:
        with pytest.raises(Unreachable, match=hint):
            async with connect(address, access, timeout=1.5):
                pass


@pytest.mark.needs_java
def test_a_broker_and_the_shell_over_tls(secure, authority, tmp_path, monkeypatch):
    settings = authority.client_settings() | {
        "broker.id": 4,
        "listeners": "PLAINTEXT://127.0.0.1:0",
        "log.dirs": tmp_path / "data",
        "zookeeper.connect": f"{secure}/kafka",
        "zookeeper.connection.timeout.ms": 60_000,
        "zookeeper.set.acl": "true",
    }
    config = write_properties(tmp_path / "server.properties", settings)
    run("kl-server-start", "-daemon", config)
    monkeypatch.setenv("KL_ZOOKEEPER_CONFIG", str(config))
    assert Shell().lines(f"kl-zookeeper-shell {secure}/kafka ls /brokers/ids") == ["[4]"]
    assert Shell().lines(f"kl-zookeeper-shell {secure}/kafka ls /config/users") == ["[]"]
