"""Three Kafka brokers stop, and kafkalite carries on. Kafka's last answers are the oracle.

The tests run in order, as one cluster's story: each fixture is a later chapter.
"""

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.support.takeover import history
from tests.support.takeover.answers import ask_everything, committed_offsets, read
from tests.support.takeover.history import LAST, TOPICS
from tests.support.takeover.producer import BareProducer
from tests.support.twin import Successor
from tests.support.wait import wait_until
from tests.support.wire import Wire, batch_of

pytestmark = pytest.mark.timeout(900)

SUBJECTS = [
    "cluster id",
    "topics",
    "topic settings",
    "broker settings",
    "records",
    "committed records",
    "offsets",
    "leader epochs",
    "producers",
    "groups",
    "transactions",
]


def partitions(wire):
    topics = wire.call(METADATA, MetadataRequest(None)).topics
    return [partition for topic in topics for partition in topic.partitions]


def wait_until_in_sync(kafka, broker_id):
    with Wire(kafka.address(broker_id)) as wire:
        wait_until(lambda: {len(p.isr_nodes) for p in partitions(wire)} == {3}, "full ISRs", 120)


def ask(kafka, broker_id):
    with Wire(kafka.address(broker_id)) as wire:
        wait_until(lambda: {p.leader_id for p in partitions(wire)} == {broker_id}, "leaders", 120)
        return ask_everything(wire, broker_id, TOPICS)


def values(wire, topic, **options):
    return [record.value for record, _ in read(wire, topic, **options)]


@pytest.fixture(scope="module")
def past(stopped):
    return stopped[0]


@pytest.fixture(scope="module")
def successor(past):
    with Successor(past.kafka) as successor:
        yield successor


@pytest.fixture(scope="module")
def stale_brokers(successor):
    successor.start(1, 2)


@pytest.fixture(scope="module")
def answers(past, successor, stale_brokers):
    successor.start(LAST)
    wait_until_in_sync(past.kafka, LAST)
    return ask(past.kafka, LAST)


@pytest.fixture
def wire(past, answers):
    with Wire(past.kafka.address(LAST)) as wire:
        yield wire


def test_kafka_has_left_all_that_these_tests_are_about(past):
    data = past.kafka.data(LAST)
    assert history.gaps_between_segments(data / "table-0")
    assert list(data.glob("deleted-0.*-delete"))
    assert list(data.glob("*/*.deleted"))
    assert (past.kafka.data(1) / "being-deleted-0").exists()
    assert len(past.answers["topics"]["__transaction_state"][1]) == 50
    assert past.answers["offsets"]["events", 0][0] == 4
    assert past.answers["producers"]["emptied", 0]
    assert not past.answers["records"]["emptied", 0]
    assert past.answers["transactions"]["open"].transaction_state == "Ongoing"
    assert list(past.answers) == SUBJECTS


def test_a_stale_replica_does_not_lead_for_starting_first(past, stale_brokers):
    with Wire(past.kafka.address(1)) as wire:
        assert {(p.leader_id, *p.isr_nodes) for p in partitions(wire)} == {(-1, LAST)}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_it_is_as_kafka_said(past, answers, subject):
    assert answers[subject] == past.answers[subject]


def test_nothing_of_kafkas_is_left_to_go_stale(past, wire):
    for data in map(past.kafka.data, past.kafka.broker_ids):
        wait_until(lambda data=data: not list(data.glob("*deleted-0*")), "deletions to finish")
        files = {path.name.lstrip("0123456789") for path in data.rglob("*") if path.is_file()}
        assert {name for name in files if not name.endswith(".tmp")} - {".idx"} == {
            *(".lock", "meta.origin", "meta.properties", "broker.checkpoint"),
            *(".log", "partition.metadata", "partition.checkpoint"),
        }
    assert wire.describe("being-deleted").error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


@pytest.mark.parametrize(
    ("name", "topic", "count"),
    [("pipelined", "events", 5), ("emptied", "emptied", 1), ("uncommitted", "uncommitted", 1)],
)
def test_a_retry_is_recognised(past, wire, name, topic, count):
    producer, end = past.producers[name], wire.bounds(topic)[1]
    for batch, offset in producer.sent[-count:]:
        assert producer.produce(topic, batch).base_offset == offset
    producer.send(topic, b"next")
    assert producer.sent[-1][1] == end


def test_producer_ids_are_not_reused(past, wire):
    used = max(producer.id for producer in past.producers.values())
    assert all(BareProducer(past.kafka.address(id_)).id > used for id_ in past.kafka.broker_ids)


def test_a_fenced_producer_stays_fenced(past, wire):
    fenced = past.producers["fenced"]
    result = fenced.produce("ledger", fenced.sent[-1][0])
    assert result.error_code == ErrorCode.INVALID_PRODUCER_EPOCH


def test_an_open_transaction_can_be_finished(past, wire):
    before = values(wire, "ledger", isolation_level=1)
    past.producers["open"].send("ledger", b"still open")
    past.producers["open"].end(commit=True)
    after = [*before, b"open", b"committed behind an open transaction", b"still open"]
    wait_until(lambda: values(wire, "ledger", isolation_level=1) == after, "the commit")
    wait_until(lambda: committed_offsets(wire, "pending"), "the commit of its offset")
    assert committed_offsets(wire, "pending")["events", 0].committed_offset == 17


@pytest.fixture(scope="module")
def last_answers(past, successor, answers):
    """The leader's, and then those of the broker that Kafka left furthest behind, restarted."""
    kafka = past.kafka
    with Wire(kafka.address(LAST)) as wire:
        wire.write("table", batch_of(b"since the takeover", key=b"new"))
    before = ask(kafka, LAST)
    successor.stop(3, 2, 1)
    successor.start(1)
    after = ask(kafka, 1)
    successor.stop(1)
    return before, after


def test_a_stale_replica_has_caught_up(successor, last_answers):
    before, after = last_answers
    for subject in ("committed records", "offsets", "producers", "groups", "transactions"):
        assert after[subject] == before[subject], subject
    assert not successor.errors()


def test_going_back_to_kafka_and_forward_again(past, successor, last_answers):
    """Kafka rebuilds its own files from the segments, and has only those to go by."""
    kafka, (_, ours) = past.kafka, last_answers
    with kafka:
        wait_until_in_sync(kafka, 1)
        kafka.stop(3, 2)
        theirs = ask(kafka, 1)
        with Wire(kafka.address(1)) as wire:
            wire.write("events", batch_of(b"on Kafka again"))
        second = ask(kafka, 1)
        kafka.stop(1)
    for subject in ("topics", "topic settings", "groups", "transactions"):
        assert theirs[subject] == ours[subject], subject
    undeleted = theirs["committed records"]["events", 0][:4]
    assert [record.offset for record, _ in undeleted] == [0, 1, 2, 3]
    del theirs["committed records"]["events", 0][:4]
    assert theirs["committed records"] == ours["committed records"]

    successor.start(1)
    assert ask(kafka, 1) == second
    successor.start(2, 3)
    wait_until_in_sync(kafka, 1)
    assert not successor.errors()
