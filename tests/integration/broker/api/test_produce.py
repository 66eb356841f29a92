import struct
import zlib

import pytest

from kafkalite.protocol.batch import HEADER_SIZE, update_crc
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.wait import wait_until
from tests.support.wire import MB, batch_of, produce_request, stored_bytes, values_in


def test_every_version_appends(wire, log):
    for version in PRODUCE.versions:
        result = wire.produce(log, batch_of(b"a", b"b"), version)
        assert (result.error_code, result.base_offset) == (0, 2 * version)
        assert result.log_append_time_ms == -1
        assert result.log_start_offset == (0 if version >= 5 else -1)
    assert values_in(wire.fetch(log).records) == [b"a", b"b"] * len(PRODUCE.versions)


@pytest.mark.parametrize(
    ("broker", "options", "code"),
    [
        (1, {"topic": "absent"}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (1, {"partition": 1}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (1, {"partition": -1}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (1, {"acks": 2}, ErrorCode.INVALID_REQUIRED_ACKS),
        (2, {}, ErrorCode.NOT_LEADER_OR_FOLLOWER),
    ],
)
def test_a_refusal_carries_no_offset(shared_cluster, connect, log, broker, options, code):
    """A failed write that said offset 0 was taken for a success (Redpanda #6978)."""
    wire = connect(shared_cluster, broker)
    wait_until(lambda: wire.describe(log).partitions)
    for version in PRODUCE.versions:
        result = wire.produce(batch=batch_of(b"x"), version=version, **{"topic": log} | options)
        assert (result.error_code, result.base_offset) == (code, -1)
    assert stored_bytes(shared_cluster, 1, log) == b""


def test_a_follower_names_the_leader(shared_cluster, connect, log):
    wire = connect(shared_cluster, 2)
    wait_until(lambda: wire.describe(log).partitions)
    response = wire.call(PRODUCE, produce_request(log, batch_of(b"x")))
    assert response.responses[0].partition_responses[0].current_leader.leader_id == 1
    [node] = response.node_endpoints
    assert (node.node_id, f"{node.host}:{node.port}") == (1, shared_cluster.address(1))


def test_one_bad_partition_does_not_fail_the_others(wire, log):
    request = produce_request("absent", batch_of(b"lost"))
    request.topic_data += produce_request(log, batch_of(b"kept")).topic_data
    results = [t.partition_responses[0] for t in wire.call(PRODUCE, request).responses]
    assert sorted(r.error_code for r in results) == [0, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION]
    assert values_in(wire.fetch(log).records) == [b"kept"]


def patched(position, replacement, crc=True, **options):
    batch = batch_of(b"one", b"two", **options)
    batch[position : position + len(replacement)] = replacement
    if crc:
        update_crc(batch)
    return batch


def old_message(magic):
    body = bytes([magic, 0]) + bytes(8 * magic) + struct.pack(">ii", -1, 3) + b"old"
    return struct.pack(">qiI", 0, len(body) + 4, zlib.crc32(body)) + body


INVALID = ErrorCode.INVALID_RECORD
BAD_BATCHES = {
    "flipped bit": (patched(HEADER_SIZE + 7, b"X", crc=False), ErrorCode.CORRUPT_MESSAGE),
    "oversized": (batch_of(bytes(MB)), ErrorCode.MESSAGE_TOO_LARGE),
    "cut off": (batch_of(b"one")[:-1], INVALID),
    "no bytes": (b"", INVALID),
    "null": (None, INVALID),
    "two batches": (batch_of(b"one") + batch_of(b"two"), INVALID),
    "wrong count": (patched(57, (3).to_bytes(4)), INVALID),
    "overlong record": (patched(HEADER_SIZE, b"\x7e"), INVALID),
    "control batch": (batch_of(b"one", is_control=True), INVALID),
    "no sequence": (batch_of(b"one", producer_id=1, producer_epoch=0), INVALID),
    "not gzip": (patched(22, b"\x01"), INVALID),
    "unknown codec": (patched(22, b"\x07"), ErrorCode.UNSUPPORTED_COMPRESSION_TYPE),
    "format 0": (old_message(0), ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT),
    "format 1": (old_message(1), ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT),
}


@pytest.mark.parametrize("name", BAD_BATCHES)
def test_a_bad_batch_is_refused_and_not_stored(shared_cluster, wire, log, name):
    batch, code = BAD_BATCHES[name]
    for version in reversed(PRODUCE.versions):
        result = wire.produce(log, batch, version)
        assert (result.error_code, result.base_offset) == (code, -1), version
    assert stored_bytes(shared_cluster, 1, log) == b""
    assert wire.write(log, batch_of(b"good")) == 0


def test_zstd_needs_version_7(wire, log):
    batch = batch_of(b"x", codec=Compression.ZSTD)
    assert wire.produce(log, batch, 6).error_code == ErrorCode.UNSUPPORTED_COMPRESSION_TYPE
    assert wire.write(log, batch, version=7) == 0


def new_producer(wire, version=None):
    def allocate():
        response = wire.call(INIT_PRODUCER_ID, InitProducerIdRequest(), version)
        return response.error_code != ErrorCode.COORDINATOR_LOAD_IN_PROGRESS and response

    response = wait_until(allocate)
    assert (response.error_code, response.producer_epoch) == (0, 0)
    return response.producer_id


def test_producer_ids_are_unique_across_brokers(shared_cluster, connect):
    wires = [connect(shared_cluster, broker) for broker in shared_cluster.broker_ids]
    ids = [new_producer(wire, version) for wire in wires for version in INIT_PRODUCER_ID.versions]
    assert len(set(ids)) == len(ids)
    assert min(ids) >= 0


@pytest.mark.parametrize(
    "request_",
    [
        InitProducerIdRequest(transactional_id=""),
        InitProducerIdRequest(producer_id=5),
        InitProducerIdRequest(producer_epoch=0),
    ],
)
def test_a_senseless_request_for_a_producer_id_is_refused(wire, request_):
    response = wire.call(INIT_PRODUCER_ID, request_)
    assert (response.error_code, response.producer_id) == (ErrorCode.INVALID_REQUEST, -1)


def test_retries_are_stored_once_and_gaps_are_refused(wire, log):
    producer = new_producer(wire)

    def send(sequence, epoch=0):
        values = b"%d" % sequence, b"%d" % (sequence + 1)
        ids = {"producer_id": producer, "producer_epoch": epoch, "base_sequence": sequence}
        result = wire.produce(log, batch_of(*values, **ids))
        return result.error_code, result.base_offset

    out_of_order = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1
    assert [send(n) for n in range(0, 12, 2)] == [(0, n) for n in range(0, 12, 2)]
    assert [send(n) for n in range(2, 12, 2)] == [(0, n) for n in range(2, 12, 2)]
    assert send(0) == out_of_order  # only the last five batches are remembered
    assert send(11) == out_of_order
    assert send(13) == out_of_order
    assert send(12, epoch=1) == out_of_order
    assert values_in(wire.fetch(log).records) == [b"%d" % n for n in range(12)]
    assert send(0, epoch=1) == (0, 12)
    assert send(12) == (ErrorCode.INVALID_PRODUCER_EPOCH, -1)
