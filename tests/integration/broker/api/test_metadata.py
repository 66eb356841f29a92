import os

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER, DescribeClusterRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from tests.support.wait import wait_until


def addresses(brokers):
    return sorted(f"{broker.host}:{broker.port}" for broker in brokers)


def test_every_version_describes_the_brokers_and_a_topic(shared_cluster, wire, log):
    for version in METADATA.versions:
        response = wire.call(METADATA, MetadataRequest([MetadataRequestTopic(name=log)]), version)
        assert addresses(response.brokers) == sorted(shared_cluster.bootstrap.split(","))
        assert response.controller_id == (shared_cluster.controller() if version else -1)
        assert bool(response.cluster_id) == (version >= 2)
        [topic] = response.topics
        assert (topic.error_code, topic.name, any(topic.topic_id)) == (0, log, version >= 10)
        [partition] = topic.partitions
        assert (partition.leader_id, partition.leader_epoch) == (1, 0 if version >= 7 else -1)
        assert partition.replica_nodes == sorted(partition.isr_nodes) == [1, 2, 3]


def test_how_each_version_asks_for_all_topics(wire, log):
    """An empty list means all in version 0, and none after it (KoP #274)."""
    assert log in [topic.name for topic in wire.call(METADATA, MetadataRequest([]), 0).topics]
    for version in METADATA.versions[1:]:
        assert wire.call(METADATA, MetadataRequest([]), version).topics == []
        assert log in [t.name for t in wire.call(METADATA, MetadataRequest(None), version).topics]


def test_asking_creates_a_topic_only_if_the_client_allows_it(wire, zk, topic):
    """Or describing a misspelt topic would create it (KoP #274)."""
    for version in METADATA.versions[4:]:
        assert wire.describe(topic, version).error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert not zk.exists(f"/brokers/topics/{topic}")
    assert wire.describe(topic, create=True).error_code in (0, ErrorCode.LEADER_NOT_AVAILABLE)
    wait_until(lambda: wire.describe(topic).partitions, "the topic")


@pytest.mark.parametrize("name", ["", "..", "a/b", "x" * 250, "çay"], ids=lambda name: name[:5])
def test_an_illegal_name_is_refused(wire, name):
    for version in METADATA.versions:
        topic = wire.describe(name, version, create=True)
        assert (topic.error_code, topic.name) == (ErrorCode.INVALID_TOPIC_EXCEPTION, name)
    assert wire.create(name).error_code == ErrorCode.INVALID_TOPIC_EXCEPTION


def test_topics_by_id(wire, log):
    known, unknown = wire.describe(log).topic_id, os.urandom(16)
    request = MetadataRequest([MetadataRequestTopic(id_, None) for id_ in (known, unknown)])
    found = {t.topic_id: (t.error_code, t.name) for t in wire.call(METADATA, request).topics}
    assert found == {known: (0, log), unknown: (ErrorCode.UNKNOWN_TOPIC_ID, None)}


def test_everything_is_authorized(wire, log):
    request = MetadataRequest([MetadataRequestTopic(name=log)], False, True, True)
    response = wire.call(METADATA, request, 10)
    assert response.cluster_authorized_operations == 0b1_1111_1010_0000
    assert response.topics[0].topic_authorized_operations == 0b1101_1111_1000


def test_describing_the_cluster(shared_cluster, wire):
    metadata = wire.call(METADATA, MetadataRequest([]))
    for version in DESCRIBE_CLUSTER.versions:
        response = wire.call(DESCRIBE_CLUSTER, DescribeClusterRequest(), version)
        assert addresses(response.brokers) == addresses(metadata.brokers)
        assert response.cluster_id == metadata.cluster_id
        assert response.controller_id == shared_cluster.controller()
    controllers = wire.call(DESCRIBE_CLUSTER, DescribeClusterRequest(endpoint_type=2))
    assert controllers.error_code == ErrorCode.MISMATCHED_ENDPOINT_TYPE
