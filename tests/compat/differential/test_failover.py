"""What needs clusters of its own: defaults, a broker's own settings, and a broker that stops."""

import contextlib
import uuid

import pytest

from kafkalite.protocol.errors import ErrorCode as Code
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import describe_configs as reading
from kafkalite.protocol.messages import elect_leaders as election
from kafkalite.protocol.messages import incremental_alter_configs as altering
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import offset_for_leader_epoch as epochs
from kafkalite.protocol.messages.common import TopicPartitions
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS, DeleteTopicsRequest
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.differential.batches import Batch
from tests.support.differential.differences import BROKER, codes, differs, list_offset
from tests.support.differential.pair import Pair
from tests.support.differential.rows import shows
from tests.support.differential.sequences.base import TIMEOUT_MS, Sequence
from tests.support.differential.sequences.configs import comparable_names
from tests.support.differential.side import Side, controller
from tests.support.twin import TwinCluster
from tests.support.wire import fetch_request, produce_request

pytestmark = pytest.mark.timeout(600)
PREFERRED, UNCLEAN = 0, 1


@pytest.fixture(scope="module")
def clusters(zookeeper, tmp_path_factory):
    """Two brokers each, with their own defaults. Broker 1 starts first, so it is the controller."""
    with contextlib.ExitStack() as stack:
        started = []
        for kind in KafkaCluster, TwinCluster:
            connect = f"{zookeeper}/own-{uuid.uuid4().hex}"
            started.append(kind(tmp_path_factory.mktemp("own"), connect, brokers=2, settings={}))
            stack.push(started[-1])
            started[-1].start(1)
            started[-1].start(2)
        yield started


@pytest.fixture
def script(clusters):
    with Pair(*(Side(cluster.bootstrap) for cluster in clusters)) as pair:
        yield Sequence(pair)


def describe_broker(name, keys):
    wanted = [reading.DescribeConfigsResource(BROKER, name, sorted(keys))]
    return reading.DescribeConfigsRequest(wanted, include_synonyms=True)


@shows(
    "`default.replication.factor`",
    "`zookeeper.session.timeout.ms`",
    "Partitions of the internal topics",
    "`group.initial.rebalance.delay.ms`",
    "`log.cleaner.dedupe.buffer.size`",
)
def test_the_defaults_that_the_shared_clusters_override(script):
    names = comparable_names(script.pair)
    script.call(reading.DESCRIBE_CONFIGS, describe_broker("1", names), 1, 4)
    found = {(d.keys[1], d.kafkas, d.ours) for _, d in script.pair.unexplained}
    script.pair.take_differences()
    assert found == {
        ("default.replication.factor", "1", "2"),
        ("zookeeper.session.timeout.ms", "18000", "6000"),
        ("offsets.topic.num.partitions", "50", "8"),
        ("transaction.state.log.num.partitions", "50", "8"),
        ("group.initial.rebalance.delay.ms", "3000", "0"),
        ("log.cleaner.dedupe.buffer.size", "134217728", "16777216"),
    }


def test_broker_settings_are_layered_alike(script):
    def is_applied(side):
        entry = side.wire(1).settings("1", BROKER, include_synonyms=True)[setting]
        return [synonym.value for synonym in entry.synonyms[:-1]] == in_force

    topic, setting = script.create_topic([[1]]).name, "log.retention.ms"
    for name, value, in_force in [  # noqa: B007
        ("", "7000000", ["7000000"]),
        ("1", "8000000", ["8000000", "7000000"]),
        ("", None, ["8000000"]),
        ("1", None, []),
    ]:
        edits = [altering.AlterableConfig(setting, int(value is None), value)]
        request = altering.IncrementalAlterConfigsRequest(
            [altering.AlterConfigsResource(BROKER, name, edits)]
        )
        script.call(altering.INCREMENTAL_ALTER_CONFIGS, request, 1)
        script.pair.settle(is_applied, f"{setting} to change")
        request = describe_broker("1", [setting, "log.retention.hours"])
        request.resources += describe_broker("", [setting]).resources
        request.resources.append(reading.DescribeConfigsResource(reading.ResourceType.TOPIC, topic))
        script.call(reading.DESCRIBE_CONFIGS, request, 1, 4)


@shows("The first FindCoordinator")
def test_the_first_search_for_a_coordinator(script):
    found = differs(script, FIND_COORDINATOR, FindCoordinatorRequest("group"), version=3)
    assert found == codes(Code.COORDINATOR_NOT_AVAILABLE, 0)


@shows(
    "A follower leaves the ISR",
    "Deleting a topic while a replica is down",
    "Only some brokers have `broker.rack`",
)
def test_a_broker_stops_and_returns(clusters, script):
    moving = script.create_topic([[2, 1]], {"min.insync.replicas": "2"}).name
    staying, alone, doomed = (script.create_topic([on]).name for on in ([1, 2], [2], [1, 2]))

    def write(to, acks=-1):
        script.call(PRODUCE, produce_request(moving, Batch(script.records()), acks=acks), to, 11)

    def elect(kind, name):
        request = election.ElectLeadersRequest(kind, [TopicPartitions(name, [0])], TIMEOUT_MS)
        reply = script.call(election.ELECT_LEADERS, request, controller, 2)
        return reply.replica_election_results[0].partition_result[0].error_code

    def wait_for(name, leader, isr):
        def is_so(side):
            views = [side.wire(broker).describe(name).partitions[0] for broker in side.addresses]
            return all((view.leader_id, set(view.isr_nodes)) == (leader, isr) for view in views)

        script.pair.settle(is_so, f"{name} to be led by {leader}")

    write(2)
    for cluster, side in zip(clusters, script.pair.sides, strict=True):
        cluster.stop(2)
        side.refresh(1)
    wait_for(moving, 1, {1})
    wait_for(staying, 1, {1})
    for version in METADATA.versions:
        script.call(METADATA, metadata(moving, alone), 1, version)
    write(1)
    assert elect(PREFERRED, moving) == Code.PREFERRED_LEADER_NOT_AVAILABLE
    assert elect(UNCLEAN, alone) == Code.ELIGIBLE_LEADERS_NOT_AVAILABLE
    assert script.pair.take_differences() == []
    assert differs(script, METADATA, metadata(staying)) == [("leader_epoch", 1, 0)]
    deletion = DeleteTopicsRequest([], [doomed], timeout_ms=0)
    assert differs(script, DELETE_TOPICS, deletion, 1, 5) == codes(Code.REQUEST_TIMED_OUT, 0)
    again = creation.CreateTopicsRequest([creation.CreatableTopic(doomed)], validate_only=True)
    assert differs(script, creation.CREATE_TOPICS, again) == codes(Code.TOPIC_ALREADY_EXISTS, 0)

    for cluster, side in zip(clusters, script.pair.sides, strict=True):
        with cluster.properties(2).open("a") as properties:
            properties.write("broker.rack=a\n")
        cluster.start(2)
        side.refresh()
    wait_for(moving, 1, {1, 2})
    write(1)
    assert elect(PREFERRED, moving) == 0
    wait_for(moving, 2, {1, 2})
    script.wait_for_topic(moving)
    write(1)
    write(2)
    compare_epochs(script, moving, leader=2)
    assert script.pair.take_differences() == []
    request = creation.CreateTopicsRequest(
        [creation.CreatableTopic(script.name())], validate_only=True
    )
    assert differs(script, creation.CREATE_TOPICS, request) == codes(Code.UNKNOWN_SERVER_ERROR, 0)


def metadata(*names):
    return MetadataRequest([MetadataRequestTopic(name=name) for name in names])


def compare_epochs(script, name, leader):
    """The log has records of epochs 0, 1 and 2."""
    _, end = script.pair.kafka.wire(leader).bounds(name)
    for epoch in range(-1, 4):
        for believed in -1, epoch:
            wanted = [
                epochs.OffsetForLeaderTopic(
                    name, [epochs.OffsetForLeaderPartition(0, believed, epoch)]
                )
            ]
            request = epochs.OffsetForLeaderEpochRequest(-1, wanted)
            script.call(epochs.OFFSET_FOR_LEADER_EPOCH, request, leader, 4)
        for time in -1, -2, -3, script.epoch_ms + 5000:
            script.call(listing.LIST_OFFSETS, list_offset(name, time, epoch), leader, 9)
        script.call(FETCH, fetch_request(name, {0: 0}, epoch=epoch), leader, 12)
        for offset in range(end + 2):
            request = fetch_request(name, {0: offset})
            request.topics[0].partitions[0].last_fetched_epoch = epoch
            script.call(FETCH, request, leader, 12)
