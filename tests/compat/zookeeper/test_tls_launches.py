"""Launches with TLS that take too many JVMs for the quick suite."""

import pytest

from kafkalite.broker.metadata.zookeeper_access import make_access
from kafkalite.store.interface import Create
from kafkalite_zk.client.store import open_kazoo_store
from kafkalite_zk.server import probe
from tests.support.ports import free_ports
from tests.support.wait import wait_until
from tests.support.zookeeper_tls import Authority, start_secure


def connect(server, access):
    address = server.config.address
    return open_kazoo_store(address, session_timeout=30, connection_timeout=60, access=access)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def start_member(tmp_path, authority):
    ports, started = iter(free_ports(6)), []
    members = {f"server.{n}": f"127.0.0.1:{next(ports)}:{next(ports)}" for n in (1, 2, 3)}
    settings = {**members, **authority.server_settings("ssl"), "tickTime": 2000}

    def start(number, name="127.0.0.1"):
        directory = tmp_path / str(number)
        (directory / "data").mkdir(parents=True)
        (directory / "data/myid").write_text(str(number))
        quorum = authority.server_settings("ssl.quorum", name)
        started.append(start_secure(directory, sslQuorum="true", **settings, **quorum))
        return started[-1]

    yield start
    for server in started:
        server.child.kill()


async def test_an_ensemble_replicates_over_tls(start_member, authority):
    first, second = start_member(1), start_member(2)
    assert (first.serving, second.serving) == (False, True)
    access = make_access(authority.client_settings())
    async with connect(second, access) as store:
        await store.write(Create("/a", b"copied"))
    async with connect(first, access) as store:
        assert (await store.get("/a")).data == b"copied"


def test_a_member_with_another_hosts_certificate_is_kept_out(start_member, monkeypatch):
    monkeypatch.setattr(probe, "quorum_is_possible", lambda _: False)  # or the start would wait
    honest, misnamed = start_member(1), start_member(2, "elsewhere.example")
    wait_until(lambda: "Failed to verify" in honest.child.output(), "the refusal", timeout_s=90)
    for config in (honest.config, misnamed.config):
        assert "not currently serving" in probe.status(config.host, config.port, config.tls)


async def test_a_server_that_trusts_only_its_clients_authority_is_seen_to_start(
    tmp_path, authority
):
    (tmp_path / "clients").mkdir()
    clients = Authority(tmp_path / "clients")
    settings = authority.server_settings("ssl") | {"ssl.trustStore.location": clients.truststore}
    server = start_secure(tmp_path, **settings)
    with server.child:
        trusting = {"zookeeper.ssl.truststore.location": str(authority.truststore)}
        access = make_access(clients.client_settings() | trusting)
        async with connect(server, access) as store:
            assert await store.children("/") == ["zookeeper"]
