"""How many connections a broker keeps, and for how long."""

import contextlib
import resource
import subprocess
import sys

import psutil
import pytest

from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.ports import free_port
from tests.support.wait import wait_until
from tests.support.wire import LAST_FETCH_BY_NAME, Wire, batch_of, create_topic, fetch_request

HELLO = ApiVersionsRequest("tests", "1.0")


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda address: stack.enter_context(Wire(address))


def is_served(wire):
    with contextlib.suppress(ConnectionError):
        wire.send(API_VERSIONS, HELLO)
        return wire.frame() is not None
    return False


def admitted(connect, address):
    return wait_until(lambda: is_served(wire := connect(address)) and wire, "a free place")


def test_clients_past_max_connections_are_refused_and_brokers_are_not(make_cluster, connect):
    cluster = make_cluster(2, {"max.connections": 5})
    wires = [admitted(connect, cluster.address(1)) for _ in range(5)]
    assert not any(is_served(connect(cluster.address(1))) for _ in range(60))

    # Both need new connections to this broker: to reach the controller, and to replicate.
    assert wires[0].create("t", on=[[1, 2]], config={"min.insync.replicas": "2"}).error_code == 0
    wait_until(lambda: wires[0].produce("t", batch_of(b"x")).error_code == 0, "a write")

    assert 1 <= cluster.broker(1).log.read_text().count("that max.connections allows") <= 30
    wires[0].__exit__()
    admitted(connect, cluster.address(1))


def test_one_address_cannot_take_every_place(make_cluster, connect):
    cluster = make_cluster(1, {"max.connections.per.ip": 3})
    for _ in range(3):
        admitted(connect, cluster.address(1))
    assert not is_served(connect(cluster.address(1)))
    assert "max.connections.per.ip" in cluster.broker(1).log.read_text()


def test_connections_leave_descriptors_for_the_logs(zookeeper_connect, tmp_path, connect):
    address, config, log = f"127.0.0.1:{free_port()}", tmp_path / "file", tmp_path / "out"
    config.write_text(
        f"listeners=PLAINTEXT://{address}\nlog.dirs={tmp_path}/data\n"
        f"zookeeper.connect={zookeeper_connect}\n"
    )
    with log.open("w") as output:
        broker = subprocess.Popen(
            [sys.executable, "-m", "kafkalite.broker", config],
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        )
    try:
        wait_until(lambda: "started" in log.read_text(), "the broker")
        wire = admitted(connect, address)
        for _ in range(260):
            connect(address)
        assert not is_served(connect(address))
        assert wire.create("t", 140, 1).error_code == 0
        wait_until(lambda: wire.produce("t", batch_of(b"x")).error_code == 0, "a leader")
        for partition in range(140):
            wire.write("t", batch_of(b"x"), partition=partition)
        assert "the limit on open files" in log.read_text()
    finally:
        broker.kill()
        broker.wait()


def test_the_idle_are_closed_and_the_waiting_are_not_until_they_leave(make_cluster, connect):
    cluster = make_cluster(1, {"connections.max.idle.ms": 500})
    create_topic(cluster, "t", [[1]])
    address = cluster.address(1)
    waiting, leaving = connect(address), connect(address)
    request = fetch_request("t", {0: 0}, max_wait_ms=2**31 - 1, min_bytes=1)
    sent = waiting.send(FETCH, request, LAST_FETCH_BY_NAME)
    leaving.send(FETCH, request, LAST_FETCH_BY_NAME)
    idle, half_sent = connect(address), connect(address)
    half_sent.socket.sendall((100).to_bytes(4) + b"x")
    assert (idle.frame(), half_sent.frame()) == (None, None)

    broker, port = psutil.Process(cluster.process(1).pid), leaving.socket.getsockname()[1]

    def is_kept():
        return any(c.raddr and c.raddr.port == port for c in broker.net_connections())

    assert is_kept()
    leaving.__exit__()
    wait_until(lambda: not is_kept(), "the abandoned fetch to end")
    connect(address).write("t", batch_of(b"x"))
    assert waiting.receive(sent).responses[0].partitions[0].records
