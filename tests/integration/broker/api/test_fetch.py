import os
import time

import psutil
import pytest

from kafkalite.protocol.batch import is_intact, split_batches
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.wait import wait_until
from tests.support.wire import (
    LAST_FETCH_BY_NAME,
    MB,
    Wire,
    batch_of,
    create_topic,
    fetch_request,
    segment_files,
    stored_bytes,
    values_in,
)

VERSIONS = FETCH.versions[4:]
LONG_WAIT = {"max_wait_ms": 600_000, "min_bytes": 1}  # the socket times out long before


def named(wire, topic, version):
    return topic if version <= LAST_FETCH_BY_NAME else wire.describe(topic).topic_id


def test_every_version_reads_whole_batches_from_an_offset(wire, log):
    for values in ([b"0"], [b"1", b"2"], [b"3"]):
        wire.write(log, batch_of(*values))
    for version in VERSIONS:
        for isolation in (0, 1):
            data = wire.fetch(named(wire, log, version), 2, 0, version, isolation_level=isolation)
            assert (data.error_code, data.high_watermark, data.last_stable_offset) == (0, 4, 4)
            assert data.log_start_offset == (0 if version >= 5 else -1)
            assert data.aborted_transactions == ([] if isolation else None)
            assert values_in(data.records) == [b"1", b"2", b"3"]


def test_versions_that_need_an_old_message_format_are_told_so(wire, log):
    wire.write(log, batch_of(b"x"))
    for version in range(4):
        data = wire.fetch(log, version=version)
        assert (data.error_code, data.records) == (ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT, b"")


@pytest.mark.parametrize(
    ("broker", "options", "code"),
    [
        (1, {"offset": 1}, ErrorCode.OFFSET_OUT_OF_RANGE),
        (1, {"offset": -1}, ErrorCode.OFFSET_OUT_OF_RANGE),
        (1, {"partition": 1}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (2, {}, ErrorCode.NOT_LEADER_OR_FOLLOWER),
    ],
)
def test_an_error_is_answered_at_once(shared_cluster, connect, log, broker, options, code):
    """With empty records: null ones break librdkafka and sarama (franz-go #1187, #1404)."""
    wire = connect(shared_cluster, broker)
    wait_until(lambda: wire.describe(log).partitions)
    for version in VERSIONS:
        data = wire.fetch(named(wire, log, version), version=version, **options, **LONG_WAIT)
        assert (data.error_code, data.high_watermark, data.records) == (code, -1, b"")


def test_unknown_names_ids_and_epochs(wire, log):
    assert wire.fetch("absent").error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert wire.fetch(os.urandom(16), version=13).error_code == ErrorCode.UNKNOWN_TOPIC_ID
    assert wire.fetch(log, epoch=1).error_code == ErrorCode.UNKNOWN_LEADER_EPOCH
    assert wire.fetch(log, epoch=0).error_code == 0


@pytest.mark.parametrize("epoch", [1, -2])
def test_an_unknown_session_is_refused(wire, log, epoch):
    request = fetch_request(log, {0: 0}, session_id=77, session_epoch=epoch)
    response = wire.call(FETCH, request, LAST_FETCH_BY_NAME)
    assert (response.error_code, response.responses) == (ErrorCode.FETCH_SESSION_ID_NOT_FOUND, [])


def test_an_empty_fetch_waits_out_its_time(wire, log):
    began = time.monotonic()
    data = wire.fetch(log, max_wait_ms=200, min_bytes=1)
    assert time.monotonic() - began >= 0.19
    assert (data.error_code, data.records) == (0, b"")


def test_a_waiting_fetch_returns_once_it_has_min_bytes(shared_cluster, connect, wire, log):
    request = fetch_request(log, {0: 0}, max_wait_ms=600_000, min_bytes=1500)
    waiting = wire.send(FETCH, request, LAST_FETCH_BY_NAME)
    writer = connect(shared_cluster)
    for _ in range(2):
        writer.write(log, batch_of(bytes(1000)))
    assert len(values_in(wire.receive(waiting).responses[0].partitions[0].records)) == 2


def test_deleting_the_topic_ends_a_waiting_fetch(wire, zk, log):
    waiting = wire.send(FETCH, fetch_request(log, {0: 0}, **LONG_WAIT), LAST_FETCH_BY_NAME)
    zk.create(f"/admin/delete_topics/{log}")
    assert wire.receive(waiting).responses[0].partitions[0].error_code in (
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
    )


@pytest.mark.parametrize("limits", [{"limit": 10}, {"limit": 0}, {"max_bytes": 10}])
def test_only_the_first_batch_may_exceed_the_limits(shared_cluster, wire, topic, limits):
    """Or a consumer would be stuck for good before a large batch (KIP-74)."""
    create_topic(shared_cluster, topic, [[1, 2]] * 3)
    for partition in (1, 1, 2):
        wire.write(topic, batch_of(bytes(5000)), partition=partition)
    request = fetch_request(topic, {0: 0, 1: 0, 2: 0}, **limits)
    partitions = wire.call(FETCH, request, LAST_FETCH_BY_NAME).responses[0].partitions
    assert [len(values_in(data.records)) for data in partitions] == [0, 1, 0]


def test_large_fetches_return_the_stored_bytes(shared_cluster, wire, topic):
    """Across segments, and across more partitions than one response has room for."""
    indexes = range(20)
    create_topic(shared_cluster, topic, [[1, 2]] * len(indexes), {"segment.bytes": str(MB)})
    for index in indexes:
        for _ in range(5):
            wire.write(topic, batch_of(os.urandom(300_000)), partition=index)
    offsets, received = dict.fromkeys(indexes, 0), dict.fromkeys(indexes, b"")
    while set(offsets.values()) != {5}:
        request = fetch_request(topic, offsets, limit=10 * MB, **LONG_WAIT)
        for data in wire.call(FETCH, request, LAST_FETCH_BY_NAME).responses[0].partitions:
            for header, batch in split_batches(data.records):
                assert is_intact(batch, header)
                offsets[data.partition_index] = header.next_offset
                received[data.partition_index] += batch
    for index in indexes:
        assert received[index] == stored_bytes(shared_cluster, 1, topic, index)


def test_a_bit_that_flips_after_a_good_read_is_not_served(shared_cluster, wire, topic):
    create_topic(shared_cluster, topic, [[1]])
    values = [os.urandom(900_000) for _ in range(12)]  # more than a broker keeps in memory
    for value in values:
        wire.write(topic, batch_of(value))
    assert values_in(wire.fetch(topic, 1).records) == [values[1]]
    (path,) = segment_files(shared_cluster, 1, topic, 0)
    with path.open("r+b") as file:
        file.seek(1_000_000)
        flipped = file.read(1)[0] ^ 1
        os.pwrite(file.fileno(), bytes([flipped]), 1_000_000)
    assert values_in(wire.fetch(topic, 0, limit=10 * MB).records) == [values[0]]
    data = wire.fetch(topic, 1)
    assert (data.error_code, data.records) == (ErrorCode.KAFKA_STORAGE_ERROR, b"")


def test_readers_that_hang_up_leave_no_descriptors_behind(shared_cluster, wire, log):
    for _ in range(10):
        wire.write(log, batch_of(os.urandom(900_000)))
    broker = psutil.Process(shared_cluster.process(1).pid)

    def count():
        """Other logs' files come and go with the shared broker's housekeeping."""
        return broker.num_fds() - sum(log not in file.path for file in broker.open_files())

    before = count()
    for _ in range(30):
        with Wire(shared_cluster.address(1)) as reader:
            reader.send(FETCH, fetch_request(log, {0: 0}, limit=10 * MB), LAST_FETCH_BY_NAME)
            reader.socket.recv(1)
    wait_until(lambda: count() < before + 5, "descriptors to be closed")


def test_readers_see_nothing_that_a_follower_lacks(make_cluster, connect):
    cluster = make_cluster(2, {"zookeeper.session.timeout.ms": 60_000})
    create_topic(cluster, "t", [[1, 2]])
    wire = connect(cluster)
    wire.write("t", batch_of(b"committed", times=[1]))
    cluster.pause(2)
    late = wire.produce("t", batch_of(b"pending", times=[2]), timeout_ms=50)
    assert (late.error_code, late.base_offset) == (ErrorCode.REQUEST_TIMED_OUT, -1)
    assert values_in(wire.fetch("t").records) == [b"committed"]
    assert (wire.bounds("t"), wire.list_offset("t", 2).offset) == ((0, 1), -1)
    cluster.resume(2)
    assert values_in(wire.fetch("t", 1, **LONG_WAIT).records) == [b"pending"]
