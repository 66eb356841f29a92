"""Where replicas are placed, and who leads them."""

from collections import Counter

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import TopicPartitions
from kafkalite.protocol.messages.elect_leaders import (
    ELECT_LEADERS,
    ElectLeadersRequest,
)
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, values_in, wait_for_leader

PREFERRED, UNCLEAN = 0, 1


def elect(wire, topic, kind=PREFERRED, version=None):
    request = ElectLeadersRequest(kind, [TopicPartitions(topic, [0])])
    [result] = wire.call(ELECT_LEADERS, request, version).replica_election_results
    return result.partition_result[0].error_code


def test_elections_that_change_nothing(shared_cluster, connect, log):
    wire = connect(shared_cluster, shared_cluster.controller())
    for version in ELECT_LEADERS.versions:
        assert elect(wire, log, version=version) == ErrorCode.ELECTION_NOT_NEEDED
        assert elect(wire, "absent", version=version) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert elect(wire, log, UNCLEAN) == ErrorCode.ELECTION_NOT_NEEDED


def test_the_preferred_leader_returns_when_asked(make_cluster, connect):
    cluster = make_cluster(2, {"auto.leader.rebalance.enable": "false"})
    create_topic(cluster, "t", [[1, 2]])
    wire = connect(cluster, 2)
    connect(cluster).write("t", batch_of(b"before"))
    cluster.stop(1)
    wait_for_leader(cluster, 2, "t")
    wire.write("t", batch_of(b"after"))
    assert wire.fetch("t", epoch=0).error_code == ErrorCode.FENCED_LEADER_EPOCH
    wait_until(lambda: wire.describe("t").partitions[0].offline_replicas == [1], "the departure")
    assert wire.describe("t", 0, True).partitions[0].error_code == ErrorCode.REPLICA_NOT_AVAILABLE
    assert elect(wire, "t") == ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE

    cluster.start(1)
    assert wire.describe("t").partitions[0].leader_id == 2
    [result] = wire.call(
        ELECT_LEADERS, ElectLeadersRequest(PREFERRED, None)
    ).replica_election_results
    assert (result.topic, result.partition_result[0].error_code) == ("t", 0)
    wait_for_leader(cluster, 1, "t")
    assert values_in(connect(cluster).fetch("t").records) == [b"before", b"after"]


def test_the_preferred_leader_returns_by_itself(make_cluster, connect):
    cluster = make_cluster(2, {"leader.imbalance.check.interval.seconds": 1})
    create_topic(cluster, "t", [[1, 2]])
    cluster.kill(1)
    wait_for_leader(cluster, 2, "t")
    cluster.start(1)
    wait_for_leader(cluster, 1, "t")


def test_replicas_are_spread_over_racks(make_cluster, connect):
    cluster = make_cluster(4, {"broker.rack": "east"})
    for broker in (3, 4):
        cluster.stop(broker)
        with cluster.broker(broker).config.open("a") as config:
            config.write("broker.rack=west\n")
        cluster.start(broker)
    racks = {1: "east", 2: "east", 3: "west", 4: "west"}
    wire = connect(cluster)
    assert {b.node_id: b.rack for b in wire.call(METADATA, MetadataRequest([])).brokers} == racks

    assert wire.create("t", 8, 2).error_code == 0
    placed = [p.replica_nodes for p in wait_until(lambda: wire.describe("t").partitions)]
    assert all(racks[first] != racks[second] for first, second in placed)
    assert Counter(first for first, _ in placed) == dict.fromkeys(racks, 2)
    assert Counter(second for _, second in placed) == dict.fromkeys(racks, 2)
