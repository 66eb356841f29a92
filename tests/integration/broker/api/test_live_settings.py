"""A changed setting takes effect on every broker, without a restart."""

import uuid

import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_configs import ResourceType
from kafkalite.protocol.messages.incremental_alter_configs import ConfigOperation
from tests.support.wait import wait_until
from tests.support.wire import (
    batch_of,
    create_topic,
    now_ms,
    records_in,
    segment_files,
    stored_headers,
    values_in,
)

HOUR = 3_600_000
BROKER_NAMES = {
    "max.message.bytes": "message.max.bytes",
    "message.timestamp.type": "log.message.timestamp.type",
    "message.timestamp.before.max.ms": "log.message.timestamp.before.max.ms",
    "message.timestamp.after.max.ms": "log.message.timestamp.after.max.ms",
    "message.timestamp.difference.max.ms": "log.message.timestamp.difference.max.ms",
    "compression.type": "compression.type",
    "min.insync.replicas": "min.insync.replicas",
    "segment.bytes": "log.segment.bytes",
    "segment.ms": "log.roll.ms",
}


@pytest.fixture(scope="module")
def cluster(zookeeper, tmp_path_factory):
    """Not the shared one: these tests change the brokers' own settings."""
    with LocalCluster(tmp_path_factory.mktemp("live-settings")) as cluster:
        cluster.up(port=0, zookeeper=f"{zookeeper}/test-{uuid.uuid4().hex}")
        yield cluster


@pytest.fixture
def followers():
    return [2, 3, 1]


@pytest.fixture
def leaders(cluster, connect, topic, followers):
    """A connection to the leader of each of the topic's partitions: one to each broker."""
    create_topic(cluster, topic, [list(pair) for pair in enumerate(followers, 1)])
    return [connect(cluster, broker) for broker in cluster.broker_ids]


@pytest.fixture(params=["on the topic", "on all brokers", "on each broker"])
def change(request, leaders, topic):
    """Sets a setting, and returns the partitions and their leaders once all have heard of it."""
    kind = ResourceType.TOPIC if request.param == "on the topic" else ResourceType.BROKER
    names = {"on the topic": [topic], "on all brokers": [""], "on each broker": "123"}
    targets, changed = list(zip(leaders, names[request.param], strict=False)), {}

    def change(name, value):
        key = name if kind == ResourceType.TOPIC else BROKER_NAMES[name]
        changed[key] = None
        for wire, target in targets:
            assert wire.alter(target, {key: str(value)}, kind).error_code == 0
        wait_until(lambda: all(w.settings(topic)[name].value == str(value) for w in leaders), name)
        return enumerate(leaders)

    yield change
    for wire, target in targets:
        assert wire.alter(target, changed, kind, ConfigOperation.DELETE).error_code == 0


def test_max_message_bytes(change, topic):
    batch = batch_of(bytes(1_500_000))
    for limit, code in ((len(batch), 0), (len(batch) - 1, ErrorCode.MESSAGE_TOO_LARGE)):
        for index, wire in change("max.message.bytes", limit):
            assert wire.produce(topic, batch, partition=index).error_code == code
            assert wire.bounds(topic, index) == (0, 1)


def test_log_append_time(change, topic):
    for index, wire in change("message.timestamp.type", "LogAppendTime"):
        before = now_ms()
        batch = batch_of(b"a", b"b", times=[1, 2], codec=Compression.GZIP)
        time = wire.produce(topic, batch, partition=index).log_append_time_ms
        assert before <= time <= now_ms()
        assert [r.timestamp for r in records_in(wire.fetch(topic, 0, index).records)] == [time] * 2
        found = wire.list_offset(topic, before, index)
        assert (found.offset, found.timestamp) == (0, time)


@pytest.mark.parametrize(
    ("limit", "refused"), [("before", [-2]), ("after", [2]), ("difference", [-2, 2])]
)
def test_timestamp_limits(change, topic, limit, refused):
    for index, wire in change(f"message.timestamp.{limit}.max.ms", HOUR):
        for hours in (-2, 0, 2):
            batch = batch_of(b"a", b"b", times=[now_ms(), now_ms() + hours * HOUR])
            code = ErrorCode.INVALID_TIMESTAMP if hours in refused else 0
            assert wire.produce(topic, batch, partition=index).error_code == code
        assert wire.bounds(topic, index) == (0, 2 * (3 - len(refused)))


def test_compression_type(cluster, change, topic):
    for offset, codec in enumerate(Compression):
        name = codec.name.lower() if codec else "uncompressed"
        for index, wire in change("compression.type", name):
            wire.write(topic, batch_of(b"text" * 99, codec=Compression.LZ4), partition=index)
            assert stored_headers(cluster, index + 1, topic, index)[-1].compression == codec
            assert values_in(wire.fetch(topic, offset, index).records) == [b"text" * 99]


@pytest.mark.parametrize("followers", [[9, 9, 9]], ids=["followers that never started"])
def test_min_insync_replicas(change, topic):
    for minimum, code in ((1, 0), (2, ErrorCode.NOT_ENOUGH_REPLICAS), (1, 0)):
        for index, wire in change("min.insync.replicas", minimum):
            assert wire.produce(topic, batch_of(b"x"), partition=index).error_code == code
            assert wire.produce(topic, batch_of(b"x"), partition=index, acks=1).error_code == 0


def segment_starts(cluster, topic, index):
    """On the leader, and on the follower."""
    brokers = index + 1, (index + 1) % 3 + 1
    return [[int(file.stem) for file in segment_files(cluster, b, topic, index)] for b in brokers]


def test_segment_bytes(cluster, change, topic):
    for index, wire in change("segment.bytes", 2500):
        for _ in range(5):
            wire.write(topic, batch_of(bytes(1000)), partition=index)
        assert segment_starts(cluster, topic, index) == [[0, 2, 4]] * 2
        refusal = wire.produce(topic, batch_of(bytes(2500)), partition=index)
        assert refusal.error_code == ErrorCode.RECORD_LIST_TOO_LARGE


def test_segment_ms(cluster, change, topic):
    start = now_ms() - 3 * HOUR
    for index, wire in change("segment.ms", HOUR):
        for minutes in (0, 59, 61, 62):
            wire.write(topic, batch_of(b"x", times=[start + minutes * 60_000]), partition=index)
        assert segment_starts(cluster, topic, index) == [[0, 2]] * 2
