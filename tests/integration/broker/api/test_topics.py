"""CreateTopics, CreatePartitions and DeleteTopics."""

import os

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import create_partitions as growth
from kafkalite.protocol.messages.create_topics import (
    CREATE_TOPICS,
    CreatableTopic,
    CreateTopicsRequest,
)
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeleteTopicsRequest,
    DeleteTopicState,
)
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, segment_files


@pytest.fixture
def admin(shared_cluster, connect):
    return connect(shared_cluster, shared_cluster.controller())


def replicas(wire, topic, count):
    wait_until(lambda: len(wire.describe(topic).partitions) == count, f"{count} partitions")
    partitions = sorted(wire.describe(topic).partitions, key=lambda p: p.partition_index)
    return [partition.replica_nodes for partition in partitions]


def test_every_version_creates(admin, topic):
    for version in CREATE_TOPICS.versions:
        name = f"{topic}-{version}"
        result = admin.create(name, 3, 2, {"retention.ms": "123456"}, version=version)
        assert result.error_code == 0
        placed = replicas(admin, name, 3)
        assert sorted(first for first, _ in placed) == [1, 2, 3]
        if version >= 5:
            assert (result.num_partitions, result.replication_factor) == (3, 2)
            assert {c.name: c.value for c in result.configs}["retention.ms"] == "123456"
        if version >= 7:
            assert result.topic_id == admin.describe(name).topic_id
        assert admin.create(name, version=version).error_code == ErrorCode.TOPIC_ALREADY_EXISTS


def test_any_broker_passes_a_creation_on(shared_cluster, connect, topic):
    for broker in shared_cluster.broker_ids:
        result = connect(shared_cluster, broker).create(f"{topic}-{broker}")
        assert (result.error_code, result.num_partitions, result.replication_factor) == (0, 1, 3)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"validate_only": True}, 0),
        ({"partitions": 0}, ErrorCode.INVALID_PARTITIONS),
        ({"partitions": -2}, ErrorCode.INVALID_PARTITIONS),
        ({"replicas": 0}, ErrorCode.INVALID_REPLICATION_FACTOR),
        ({"replicas": 4}, ErrorCode.INVALID_REPLICATION_FACTOR),
        ({"on": [[1, 1]]}, ErrorCode.INVALID_REPLICA_ASSIGNMENT),
        ({"on": [[1, 2], [3]]}, ErrorCode.INVALID_REPLICA_ASSIGNMENT),
        ({"on": [[1]], "partitions": 1}, ErrorCode.INVALID_REQUEST),
        ({"config": {"retention": "1"}}, ErrorCode.INVALID_CONFIG),
        ({"config": {"retention.ms": "soon"}}, ErrorCode.INVALID_CONFIG),
        ({"config": {"retention.ms": None}}, ErrorCode.INVALID_CONFIG),
    ],
)
def test_requests_that_create_nothing(admin, zk, topic, options, code):
    for version in CREATE_TOPICS.versions[1:]:
        result = admin.create(topic, version=version, **options)
        assert (result.error_code, bool(result.error_message)) == (code, bool(code))
    assert not zk.exists(f"/brokers/topics/{topic}")
    assert not zk.exists(f"/config/topics/{topic}")


def test_a_name_given_twice_is_refused(admin, topic):
    request = CreateTopicsRequest([CreatableTopic(name) for name in (topic, topic, f"{topic}2")])
    results = {t.name: t.error_code for t in admin.call(CREATE_TOPICS, request).topics}
    assert results == {topic: ErrorCode.INVALID_REQUEST, f"{topic}2": 0}


def test_the_longest_name_can_be_written_to_and_deleted(shared_cluster, wire, admin, topic):
    name = topic.ljust(249, "x")
    create_topic(shared_cluster, name, [[1, 2]])
    assert wire.write(name, batch_of(b"x")) == 0
    assert delete(admin, name) == 0
    wait_until(lambda: not segment_files(shared_cluster, 1, name), "the log to go")


def grow(wire, topic, count, on=None, version=None, validate_only=False):
    on = on and [growth.CreatePartitionsAssignment(brokers) for brokers in on]
    topics = [growth.CreatePartitionsTopic(topic, count, on)]
    request = growth.CreatePartitionsRequest(topics, 20_000, validate_only)
    return wire.call(growth.CREATE_PARTITIONS, request, version).results[0].error_code


def test_every_version_grows(admin, log):
    for count, version in enumerate(growth.CREATE_PARTITIONS.versions, 2):
        assert grow(admin, log, count, version=version) == 0
        assert [sorted(placed) for placed in replicas(admin, log, count)] == [[1, 2, 3]] * count
    assert grow(admin, log, 6, [[3, 2, 1]]) == 0
    assert replicas(admin, log, 6)[::5] == [[1, 2, 3], [3, 2, 1]]


def test_requests_that_grow_nothing(admin, log):
    for version in growth.CREATE_PARTITIONS.versions:
        assert grow(admin, log, 2, version=version, validate_only=True) == 0
        assert grow(admin, "absent", 2, None, version) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        for count in (1, 0, -1):
            assert grow(admin, log, count, None, version) == ErrorCode.INVALID_PARTITIONS
        for on in ([[1]], [[1, 2, 9]], [[1, 1, 2]], [[1, 2, 3]] * 2):
            assert grow(admin, log, 2, on, version) == ErrorCode.INVALID_REPLICA_ASSIGNMENT
    assert len(admin.describe(log).partitions) == 1


def test_names_that_differ_only_in_case_must_leave_room_for_their_ids(admin):
    for length, code in [(226, 0), (227, ErrorCode.INVALID_TOPIC_EXCEPTION)]:
        assert admin.create("q" * length, on=[[1]]).error_code == 0
        assert admin.create("Q" * length, on=[[1]]).error_code == code


def test_the_offsets_topic_cannot_grow(admin):
    assert admin.describe("__consumer_offsets", create=True).error_code == 0
    assert grow(admin, "__consumer_offsets", 99) == ErrorCode.INVALID_REQUEST


def delete(wire, topic, version=None):
    request = DeleteTopicsRequest([DeleteTopicState(topic)], [topic], 20_000)
    [result] = wire.call(DELETE_TOPICS, request, version).responses
    assert result.name == topic
    return result.error_code


def test_every_version_deletes_and_the_name_starts_afresh(shared_cluster, wire, admin, topic):
    for version in DELETE_TOPICS.versions:
        create_topic(shared_cluster, topic, [[1, 2, 3]])
        assert wire.write(topic, batch_of(b"x")) == 0
        assert delete(admin, topic, version) == 0
        assert delete(admin, topic, version) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    for broker in shared_cluster.broker_ids:
        wait_until(lambda b=broker: not segment_files(shared_cluster, b, topic), "the log to go")


def test_deleting_by_id(admin, log):
    def ask(name, topic_id):
        request = DeleteTopicsRequest([DeleteTopicState(name, topic_id)], timeout_ms=20_000)
        [result] = admin.call(DELETE_TOPICS, request).responses
        return result.error_code, result.name

    topic_id = wait_until(lambda: admin.describe(log).partitions and admin.describe(log).topic_id)
    assert ask(None, os.urandom(16)) == (ErrorCode.UNKNOWN_TOPIC_ID, None)
    assert ask(log, topic_id) == (ErrorCode.INVALID_REQUEST, log)
    assert ask(None, topic_id) == (0, log)
    assert delete(admin, log) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
