"""Negotiation, the order of replies, and frames that make no sense."""

import struct

import pytest

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.sockets import framed
from tests.support.wait import wait_until
from tests.support.wire import (
    LAST_FETCH_BY_NAME,
    Wire,
    batch_of,
    fetch_request,
    produce_request,
    values_in,
)

HELLO = ApiVersionsRequest("tests", "1.0")


def header(key, version):
    return struct.pack(">hhih", key, version, 7, 0)


def test_every_api_is_advertised_from_version_0(wire):
    """librdkafka stops compressing if Produce starts at version 3 (librdkafka #4956)."""
    for version in API_VERSIONS.versions:
        response = wire.call(API_VERSIONS, HELLO, version)
        ranges = {api.api_key: (api.min_version, api.max_version) for api in response.api_keys}
        assert ranges.keys() == HANDLERS.keys()
        assert {low for low, _ in ranges.values()} == {0}
        assert (ranges[PRODUCE.key], ranges[FETCH.key]) == ((0, 11), (0, 17))


def test_a_newer_client_is_told_which_versions_to_ask_in(wire):
    """In version 0's layout, on a connection that stays open (KoP #166)."""
    wire.socket.sendall(framed(header(API_VERSIONS.key, 99) + b"\0fields from the future"))
    assert wire.frame() == struct.pack(">ihihhh", 7, ErrorCode.UNSUPPORTED_VERSION, 1, 18, 0, 4)
    assert wire.call(API_VERSIONS, HELLO).error_code == 0


def test_pipelined_requests_are_carried_out_and_answered_in_order(wire, log):
    """Though acks=1 is ready before an earlier acks=all, and acks=0 gets no reply (KoP #199)."""
    values = [b"%d" % number for number in range(300)]
    acks = [(0, 1, -1)[number % 3] for number in range(300)]
    sent = [
        wire.send(PRODUCE, produce_request(log, batch_of(value), acks=wanted))
        for value, wanted in zip(values, acks, strict=True)
    ]
    reading = wire.send(FETCH, fetch_request(log, {0: 0}), LAST_FETCH_BY_NAME)
    for offset, request in enumerate(sent):
        if acks[offset]:
            assert wire.receive(request).responses[0].partition_responses[0].base_offset == offset
    assert values_in(wire.receive(reading).responses[0].partitions[0].records) == values


def test_a_failed_write_without_acks_closes_the_connection(wire):
    """There is no other way to tell the client to look for the leader again (KoP #199)."""
    wire.send(PRODUCE, produce_request("absent", batch_of(b"x"), acks=0))
    assert wire.frame() is None


def test_replies_that_are_owed_are_sent_before_closing(wire, log):
    """The client would otherwise send again, and so repeat, a batch that was stored."""
    requests = produce_request(log, batch_of(b"x")), produce_request("no", batch_of(b"x"), acks=0)
    frames = [PRODUCE.encode_request(request, 7, 1, None) for request in requests]
    wire.socket.sendall(b"".join(frames[0] + frames[1]))
    assert wire.receive((PRODUCE, 7, 1)).responses[0].partition_responses[0].base_offset == 0
    assert wire.frame() is None


def test_writes_without_acks_are_kept_though_the_client_hangs_up(shared_cluster, wire, log):
    with Wire(shared_cluster.address(1)) as hasty:
        for _ in range(200):
            hasty.send(PRODUCE, produce_request(log, batch_of(b"x"), acks=0))
    wait_until(lambda: wire.bounds(log) == (0, 200), "every write")


def test_a_request_may_arrive_a_byte_at_a_time(wire):
    for byte in b"".join(API_VERSIONS.encode_request(HELLO, 3, 1, None)):
        wire.socket.sendall(bytes([byte]))
    assert wire.receive((API_VERSIONS, 3, 1)).api_keys


MALFORMED = {
    "empty": framed(b""),
    "negative length": b"\xff\xff\xff\xff",
    "above socket.request.max.bytes": (200 * 1024**2).to_bytes(4),
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "half a header": framed(header(3, 1)[:5]),
    "overlong client id": framed(struct.pack(">hhih", 3, 1, 7, 500)),
    "unknown API": framed(header(500, 0)),
    "unknown version": framed(header(3, 99)),
    "negative version": framed(header(3, -1)),
    "overlong array": framed(header(3, 1) + b"\x7f\xff\xff\xff"),
    "endless varint": framed(header(3, 9) + b"\0" + b"\xff" * 20),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_frame_closes_only_its_connection(shared_cluster, connect, wire, name):
    logged = shared_cluster.broker(1).log.stat().st_size
    offender = connect(shared_cluster)
    offender.socket.sendall(MALFORMED[name])
    assert offender.frame() is None
    assert wire.call(API_VERSIONS, HELLO).error_code == 0
    assert b"Traceback" not in shared_cluster.broker(1).log.read_bytes()[logged:]


@pytest.mark.parametrize("api", [h.api for h in HANDLERS.values()], ids=lambda api: api.name)
def test_a_request_cut_short_closes_its_connection(shared_cluster, api):
    logged = shared_cluster.broker(1).log.stat().st_size
    for version in api.versions:
        whole = b"".join(api.encode_request(api.request_type(), version, 1, None))[4:]
        with Wire(shared_cluster.address(1)) as offender:
            offender.socket.sendall(framed(whole[:-1]))
            assert offender.frame() is None, version
    assert b"Traceback" not in shared_cluster.broker(1).log.read_bytes()[logged:]
