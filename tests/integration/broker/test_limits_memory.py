"""Clients that try to fill a broker's memory, while another is served."""

import contextlib
import os
import re
import resource
import signal
import socket
import struct
import sys
from pathlib import Path

import pytest

from kafkalite.protocol.api import MAX_REQUEST_ELEMENTS
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    ResourceType,
)
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.produce import PRODUCE
from kafkalite.protocol.varint import encode_unsigned
from tests.support.clusters import _throwaway
from tests.support.sockets import framed
from tests.support.wire import (
    LAST_FETCH_BY_NAME,
    MB,
    Wire,
    batch_of,
    create_topic,
    fetch_request,
    produce_request,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")

BUDGET = 32 * MB

THREAD_ARENAS = 256 * 1024**2  # the allocator reserves this much for a few new threads


@pytest.fixture(scope="module")
def cluster(zookeeper, tmp_path_factory):
    settings = {"queued.max.request.bytes": BUDGET, "min.insync.replicas": 2}
    with _throwaway(tmp_path_factory.mktemp("limits"), zookeeper, 2, settings) as cluster:
        create_topic(cluster, "bystander", [[1, 2]])
        yield cluster


@pytest.fixture
def connect(cluster):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(Wire(cluster.address(1)))


@pytest.fixture
def growing_less_than(cluster, connect):
    """Afterwards, a client that was there all along gets a large write replicated."""
    pid = cluster.process(1).pid
    process = Path(f"/proc/{pid}")

    def size(field):
        return int(re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())[1]) * 1024

    def peak():
        return size("VmHWM")

    @contextlib.contextmanager
    def cap(limit):
        bystander = connect()
        (process / "clear_refs").write_text("5")  # resets the peak
        before = peak()
        # A hard cap on address space too: memory that is asked for and never touched shows only so.
        room = size("VmSize") + limit + THREAD_ARENAS
        resource.prlimit(pid, resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
        yield
        bystander.write("bystander", batch_of(bytes(900_000)))
        assert peak() - before < limit
        assert "Traceback" not in cluster.broker(1).log.read_text()

    return cap


def send(wire, data):
    with contextlib.suppress(ConnectionError):
        wire.socket.sendall(data)


def test_declared_lengths_cost_nothing(connect, growing_less_than):
    with growing_less_than(16 * MB):
        for _ in range(100):
            send(connect(), (100 * MB).to_bytes(4) + b"x")


def test_half_sent_requests_share_one_budget(cluster, connect, growing_less_than):
    with growing_less_than(3 * BUDGET):
        for _ in range(40):
            send(connect(), (100 * MB).to_bytes(4) + bytes(10 * MB))
    assert "queued.max.request.bytes is used up" in cluster.broker(1).log.read_text()


@pytest.mark.parametrize(("length", "arrived"), [(MB, 40_000), (100 * MB, 500_000)])
def test_requests_begun_at_the_same_moment_stay_within_it(
    cluster, connect, growing_less_than, length, arrived
):
    wires, pid = [connect() for _ in range(300)], cluster.process(1).pid
    for wire in wires:
        wire.call(METADATA, MetadataRequest(topics=[]), 1)  # so that it has been accepted
    with growing_less_than(2 * BUDGET):
        os.kill(pid, signal.SIGSTOP)  # then it finds them all readable at once
        try:
            for wire in wires:
                send(wire, length.to_bytes(4) + bytes(arrived))
        finally:
            os.kill(pid, signal.SIGCONT)
        for wire in wires:
            with contextlib.suppress(OSError):
                wire.socket.shutdown(socket.SHUT_WR)
            assert wire.frame() is None


def test_replies_that_nobody_reads_share_it_too(cluster, connect, growing_less_than, topic):
    create_topic(cluster, topic, [[1]])
    for _ in range(10):
        connect().write(topic, batch_of(bytes(1_000_000)))
    request = fetch_request(topic, {0: 0}, limit=50 * MB)
    requests = b"".join(FETCH.encode_request(request, LAST_FETCH_BY_NAME, 1, None)) * 12
    connect().write(topic, batch_of(b"x"))
    with growing_less_than(3 * BUDGET):
        hoarders = [connect() for _ in range(40)]
        for wire in hoarders:
            send(wire, requests)
        for wire in hoarders:
            with contextlib.suppress(ConnectionError):
                wire.socket.recv(1)


TINY = 3_000_000
TINY_ELEMENTS = {
    "topics": (METADATA, 1, TINY.to_bytes(4) + bytes(2 * TINY)),
    "partitions": (PRODUCE, 2, bytes(6) + b"\0\0\0\1\0\0" + TINY.to_bytes(4) + bytes(8 * TINY)),
    "tagged fields": (METADATA, 9, b"\0\1\0\0\0" + encode_unsigned(TINY) + bytes(2 * TINY)),
    "header tags": (METADATA, 9, encode_unsigned(TINY) + bytes(2 * TINY) + b"\1\0\0\0\0"),
    "padding": (METADATA, 1, bytes(17 * MB)),
}


@pytest.mark.parametrize("name", TINY_ELEMENTS)
def test_a_frame_of_tiny_elements_is_refused_unread(connect, growing_less_than, name):
    api, version, body = TINY_ELEMENTS[name]
    with growing_less_than(2 * BUDGET):
        wire = connect()
        send(wire, framed(struct.pack(">hhih", api.key, version, 1, 0) + body))
        assert wire.frame() is None


def test_a_request_may_name_very_many_partitions(connect, growing_less_than):
    count = MAX_REQUEST_ELEMENTS // 2  # what is in use counts against this cluster's small budget
    request = fetch_request("absent", dict.fromkeys(range(count), 0))
    with growing_less_than(2 * BUDGET):
        response = connect().call(FETCH, request, LAST_FETCH_BY_NAME)
        assert len(response.responses[0].partitions) == count


def test_settings_are_described_once_however_often_they_are_asked_for(connect, growing_less_than):
    resources = [DescribeConfigsResource(ResourceType.BROKER, "1")] * 10_000
    with growing_less_than(BUDGET):
        assert len(connect().call(DESCRIBE_CONFIGS, DescribeConfigsRequest(resources)).results) == 1


def test_large_decompressions_take_turns(cluster, connect, growing_less_than, topic):
    create_topic(cluster, topic, [[1]])
    large, bomb = (batch_of(bytes(n * MB), codec=Compression.ZSTD) for n in (100, 129))
    with growing_less_than(320 * MB):
        wires = [connect() for _ in range(8)]
        sent = [wire.send(PRODUCE, produce_request(topic, large)) for wire in wires]
        for wire, request in zip(wires, sent, strict=True):
            assert wire.receive(request).responses[0].partition_responses[0].error_code == 0
        assert connect().produce(topic, bomb).error_code == ErrorCode.MESSAGE_TOO_LARGE
