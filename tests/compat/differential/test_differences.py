"""The documented differences that sequences keep clear of. Each must be just as described."""

import pytest

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode as Code
from kafkalite.protocol.messages import add_partitions_to_txn as adding
from kafkalite.protocol.messages import create_partitions as growth
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import delete_records as trimming
from kafkalite.protocol.messages import describe_configs as reading
from kafkalite.protocol.messages import elect_leaders as election
from kafkalite.protocol.messages import incremental_alter_configs as altering
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages.common import TopicPartitions
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeleteTopicsRequest,
    DeleteTopicState,
)
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.join_group import JOIN_GROUP, JoinGroupRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from kafkalite.protocol.messages.produce import PRODUCE, PartitionProduceData
from kafkalite.protocol.records import Record
from tests.support.differential.batches import Batch
from tests.support.differential.comparison import MISSING
from tests.support.differential.differences import (
    BROKER,
    LOGGER,
    TOPIC,
    codes,
    differs,
    list_offset,
)
from tests.support.differential.rows import shows
from tests.support.differential.sequences.base import TIMEOUT_MS, UNKNOWN_ID, Sequence
from tests.support.differential.sequences.configs import OUR_OWN
from tests.support.differential.side import TRANSACTION, AnyBut, Coordinator, controller
from tests.support.wire import fetch_request, now_ms, produce_request


@pytest.fixture
def script(pair):
    with pair:
        yield Sequence(pair)


@pytest.fixture
def log(script):
    """Two partitions that broker 1 leads and broker 2 follows."""
    return script.create_topic([[1, 2], [1, 2]]).name


def one_record(time=None, **options):
    return Batch([Record(0, time or now_ms(), None, b"value")], **options)


def produce(script, log, batch):
    return differs(script, PRODUCE, produce_request(log, batch))


def alteration(kind, name, setting, operation=0):
    edits = [altering.AlterableConfig(setting, operation, "1")]
    resources = [altering.AlterConfigsResource(kind, name, edits)]
    return altering.IncrementalAlterConfigsRequest(resources, validate_only=True)


@shows("Changing topics, or an election, at any broker")
def test_any_broker_passes_requests_on(script, log):
    elections = [TopicPartitions(log, [0])]
    grown = [growth.CreatePartitionsTopic(log, 3)]
    for api, request, ours in [
        (
            creation.CREATE_TOPICS,
            creation.CreateTopicsRequest([creation.CreatableTopic(log)]),
            Code.TOPIC_ALREADY_EXISTS,
        ),
        (growth.CREATE_PARTITIONS, growth.CreatePartitionsRequest(grown, TIMEOUT_MS, True), 0),
        (
            election.ELECT_LEADERS,
            election.ElectLeadersRequest(0, elections),
            Code.ELECTION_NOT_NEEDED,
        ),
        (DELETE_TOPICS, DeleteTopicsRequest([], [log], TIMEOUT_MS), 0),
    ]:
        found = differs(script, api, request, AnyBut(controller), 2)
        assert found == codes(Code.NOT_CONTROLLER, ours)


@shows("Changing topics with a timeout of 0")
def test_no_timeout(script, log):
    for api, request in [
        (
            creation.CREATE_TOPICS,
            creation.CreateTopicsRequest([creation.CreatableTopic(script.name())], 0),
        ),
        (
            growth.CREATE_PARTITIONS,
            growth.CreatePartitionsRequest([growth.CreatePartitionsTopic(log, 3)], 0),
        ),
        (DELETE_TOPICS, DeleteTopicsRequest([], [log], 0)),
    ]:
        assert differs(script, api, request, controller, 2) == codes(Code.REQUEST_TIMED_OUT, 0)


@shows("Automatic topic creation")
def test_automatic_creation(script):
    request = MetadataRequest([MetadataRequestTopic(name=(name := script.name()))])
    assert differs(script, METADATA, request) == codes(Code.LEADER_NOT_AVAILABLE, 0)
    script.wait_for_topic(name)
    script.pair.placed_freely.add((name, 0))
    assert differs(script, METADATA, request) == []


@shows("Adding partitions to an internal topic")
def test_growing_an_internal_topic(script):
    script.neighbours(1)
    wanted = [growth.CreatePartitionsTopic(OFFSETS_TOPIC, 100)]
    request = growth.CreatePartitionsRequest(wanted, TIMEOUT_MS, validate_only=True)
    found = differs(script, growth.CREATE_PARTITIONS, request, controller)
    assert found == codes(0, Code.INVALID_REQUEST)


@shows("A fetch session is used on another connection")
def test_a_fetch_session_on_another_connection(script, log):
    opened = script.pair.call(FETCH, fetch_request(log, {0: 0}, session_epoch=0), 12)
    request = fetch_request(log, {}, session_id=opened.session_id, session_epoch=1)
    script.pair.call(FETCH, request, 12, line="another")
    assert script.pair.take_differences() == codes(0, Code.FETCH_SESSION_ID_NOT_FOUND)


@shows("A consumer fetches from a follower")
def test_fetching_from_a_follower(script, log):
    script.pair.settle(
        lambda side: (
            side.wire(2).list_offset(log, -1, epoch=9).error_code == Code.UNKNOWN_LEADER_EPOCH
        ),
        "the follower",
    )
    request = fetch_request(log, {0: 0})
    assert differs(script, FETCH, request, 2, 10) == []
    assert differs(script, FETCH, request, 2, 11) == codes(0, Code.NOT_LEADER_OR_FOLLOWER)


@shows("The greatest timestamp, after DeleteRecords")
def test_the_greatest_timestamp_of_what_is_left(script, log):
    now = script.epoch_ms
    assert produce(script, log, one_record(now)) == produce(script, log, one_record(now - 1)) == []
    wanted = [trimming.DeleteRecordsTopic(log, [trimming.DeleteRecordsPartition(0, 1)])]
    assert not differs(
        script, trimming.DELETE_RECORDS, trimming.DeleteRecordsRequest(wanted, TIMEOUT_MS)
    )
    found = differs(script, listing.LIST_OFFSETS, list_offset(log, listing.MAX_TIMESTAMP))
    assert found == [("timestamp", now, now - 1), ("offset", 0, 1)]


@shows("Wrong offset deltas, several gzip members, record attributes above 127")
@pytest.mark.parametrize(
    ("flaw", "codec"),
    [
        ("wrong offset deltas", Compression.NONE),
        ("record attributes", Compression.NONE),
        ("two gzip members", Compression.GZIP),
    ],
)
def test_batches_that_some_consumers_would_misread(script, log, flaw, codec):
    assert produce(script, log, one_record(codec=codec, flaw=flaw)) == codes(0, Code.INVALID_RECORD)


@shows("Bad input that Kafka does not expect")
def test_what_makes_kafka_throw(script, log):
    def crashes(ours):
        return codes(Code.UNKNOWN_SERVER_ERROR, ours)

    batch = one_record(flaw="not compressed as it says")
    assert produce(script, log, batch) == crashes(Code.INVALID_RECORD)
    request = alteration(TOPIC, log, "no.such", altering.ConfigOperation.APPEND)
    assert differs(script, altering.INCREMENTAL_ALTER_CONFIGS, request) == crashes(
        Code.INVALID_CONFIG
    )
    request = election.ElectLeadersRequest(2, [TopicPartitions(log, [0])])
    assert differs(script, election.ELECT_LEADERS, request, controller) == crashes(
        Code.INVALID_REQUEST
    )
    request = growth.CreatePartitionsRequest([growth.CreatePartitionsTopic(".", 2)], TIMEOUT_MS)
    found = differs(script, growth.CREATE_PARTITIONS, request, controller)
    assert found == crashes(Code.UNKNOWN_TOPIC_OR_PARTITION)
    topic = creation.CreatableTopic(
        script.name(), assignments=[creation.CreatableReplicaAssignment(-1, [1])]
    )
    request = creation.CreateTopicsRequest([topic], validate_only=True)
    found = differs(script, creation.CREATE_TOPICS, request, controller)
    assert found == crashes(Code.INVALID_REPLICA_ASSIGNMENT)


@shows("One entry of a request is malformed")
def test_the_other_entries_are_served(script, log):
    entries = [DeleteTopicState(script.name()), DeleteTopicState(log, UNKNOWN_ID)]
    found = differs(script, DELETE_TOPICS, DeleteTopicsRequest(entries), controller)
    assert found == codes(Code.INVALID_REQUEST, Code.UNKNOWN_TOPIC_OR_PARTITION)
    request = produce_request(log, one_record(flaw="a tiny length"))
    request.topic_data[0].partition_data.append(PartitionProduceData(1, one_record()))
    assert differs(script, PRODUCE, request) == codes(Code.CORRUPT_MESSAGE, 0)
    wanted = [reading.DescribeConfigsResource(kind, log) for kind in (TOPIC, 0)]
    found = differs(script, reading.DESCRIBE_CONFIGS, reading.DescribeConfigsRequest(wanted))
    assert found == codes(Code.INVALID_REQUEST, 0)


@shows("An idempotent batch pipelined behind one that failed")
def test_a_batch_behind_one_that_failed(script, log):
    def batch(sequence, **options):
        return one_record(producer_id=2**40, producer_epoch=0, base_sequence=sequence, **options)

    assert (
        produce(script, log, batch(0)) == produce(script, log, batch(1, flaw="a wrong CRC")) == []
    )
    found = produce(script, log, batch(2))
    assert found == codes(Code.OUT_OF_ORDER_SEQUENCE_NUMBER, Code.NOT_ENOUGH_REPLICAS)


@shows("A producer id with epoch -1")
def test_a_producer_without_an_epoch(script, log):
    assert produce(script, log, one_record(producer_id=2**40, base_sequence=0)) == []
    found = produce(script, log, one_record(producer_id=2**40, base_sequence=5))
    assert found == codes(0, Code.OUT_OF_ORDER_SEQUENCE_NUMBER)


class Transactor:
    """One producer, on both sides. Each method returns the differences."""

    def __init__(self, script, log):
        self._script, self._log = script, log
        (self.name,) = script.neighbours(1, TRANSACTION)
        self._coordinator = Coordinator(self.name, TRANSACTION)
        self._init = InitProducerIdRequest(self.name, 60_000)
        self._id = script.call(INIT_PRODUCER_ID, self._init, self._coordinator).producer_id

    def restart(self):
        found = differs(self._script, INIT_PRODUCER_ID, self._init, self._coordinator)
        self._script.pair.settle(lambda side: not side.transaction(self.name).topics, "the abort")
        return found

    def claim(self, epoch):
        request = InitProducerIdRequest(self.name, 60_000, self._id, epoch)
        return differs(self._script, INIT_PRODUCER_ID, request, self._coordinator)

    def begin(self):
        topics = [adding.AddPartitionsToTxnTopic(self._log, [0])]
        request = adding.AddPartitionsToTxnRequest(self.name, self._id, 0, topics)
        return differs(self._script, adding.ADD_PARTITIONS_TO_TXN, request, self._coordinator)

    def send(self, sequence, epoch=0):
        producer = {"producer_id": self._id, "producer_epoch": epoch, "base_sequence": sequence}
        request = produce_request(self._log, one_record(is_transactional=True, **producer))
        request.transactional_id = self.name
        return differs(self._script, PRODUCE, request)


@pytest.fixture
def transactor(script, log):
    transactor = Transactor(script, log)
    yield transactor
    transactor.restart()


@shows("InitProducerId while a transaction is open")
def test_a_new_producer_waits_for_the_abort(transactor):
    assert transactor.begin() == []
    assert transactor.restart() == codes(Code.CONCURRENT_TRANSACTIONS, 0)


@shows("The same, claiming a wrong epoch")
def test_a_fenced_producer_cannot_abort_the_open_transaction(script, transactor):
    assert transactor.begin() == []
    assert transactor.claim(5) == codes(Code.CONCURRENT_TRANSACTIONS, Code.PRODUCER_FENCED)
    kafkas, ours = (side.transaction(transactor.name) for side in script.pair.sides)
    assert (kafkas.producer_epoch, ours.producer_epoch, ours.transaction_state) == (1, 0, "Ongoing")


@shows("A transaction's first batch skips one that was refused")
def test_skipping_a_batch_that_came_too_soon(transactor):
    assert transactor.send(0) == transactor.begin() == []
    assert transactor.send(1) == codes(Code.OUT_OF_ORDER_SEQUENCE_NUMBER, 0)


@shows("A write to an open transaction, at an epoch that was never given out")
def test_an_invented_epoch(transactor):
    assert transactor.begin() == transactor.send(0) == []
    assert transactor.send(0, epoch=1) == codes(0, Code.INVALID_PRODUCER_EPOCH)


@shows("A refused join or commit for a new group")
def test_a_refused_join_leaves_no_group(script):
    (name,) = script.neighbours(1)
    assert differs(script, JOIN_GROUP, JoinGroupRequest(name, 10_000), Coordinator(name)) == []
    found = differs(script, DESCRIBE_GROUPS, DescribeGroupsRequest([name]), Coordinator(name))
    assert found == [("group_state", "Empty", "Dead")]


@shows("An unknown dynamic broker setting")
def test_an_unknown_broker_setting(script):
    found = differs(script, altering.INCREMENTAL_ALTER_CONFIGS, alteration(BROKER, "1", "no.such"))
    assert found == codes(0, Code.INVALID_CONFIG)


@shows("Describing a broker")
def test_a_broker_describes_only_what_it_has(script):
    def describe(kind):
        request = reading.DescribeConfigsRequest([reading.DescribeConfigsResource(kind, "1")])
        return differs(script, reading.DESCRIBE_CONFIGS, request)

    entries = [(kafkas, ours) for field, kafkas, ours in describe(BROKER) if field == "configs"]
    assert {ours["name"] for kafkas, ours in entries if kafkas == MISSING} == OUR_OWN
    lacking = {kafkas["name"] for kafkas, ours in entries if ours == MISSING}
    assert len(lacking) == len(entries) - len(OUR_OWN)
    assert not lacking & config_keys.BY_BROKER_NAME.keys()
    assert describe(LOGGER) == codes(0, Code.INVALID_REQUEST)
