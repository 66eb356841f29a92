"""Whatever a release has written, every later one must open. Never change the files to suit."""

import json

import msgspec
import pytest

from kafkalite.broker.controller import reads
from kafkalite.broker.log import state_file
from kafkalite.broker.log.broker_checkpoint import _BrokerState
from kafkalite.broker.log.index import SavedIndex
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.recovery import Checkpoint
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.metadata.unclean_restarts import decode_intact
from kafkalite.client import Acl, BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Producer
from kafkalite.local.plan import EMBEDDED, Plan
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.testing._records import Endpoint, Serializers, read
from tests.support.kept import DATA, PASSING
from tests.support.wait import wait_until
from tests.support.wire import Wire

ORDERS = [TopicPartition("orders", index) for index in range(2)]
RAW = Serializers(None, None)


def check_records(broker, admin):
    endpoint = Endpoint(broker.address, None)
    assert admin.list_offsets(ORDERS, at="earliest") == dict(zip(ORDERS, [5, 0], strict=True))
    *plain, packed = read(endpoint, "orders", True, RAW)
    assert [(r.offset, r.key, r.value, list(r.headers)) for r in plain] == [
        (n, b"k", b"%04d" % n * 250, [("number", b"%d" % n)]) for n in range(5, 20)
    ]
    assert packed.value == b"packed" * 100
    prices = [(r.offset, r.key, r.value) for r in read(endpoint, "prices", True, RAW)]
    assert prices == [(1, b"jam", b"2"), (2, b"tea", b"3"), (3, b"oil", b"4")]
    assert [r.value for r in read(endpoint, "Payments", True, RAW)] == [b"capital"]
    assert admin.list_group_offsets("billing") == dict(zip(ORDERS, [7, 1], strict=True))
    group = admin.describe_group("billing")
    assert (group.state, group.members) == ("Empty", [])


def check_producers(broker, admin):
    with Wire(broker.address) as wire:
        [(_, last)] = split_batches(wire.fetch("orders", 19).records)
        assert wire.write("orders", bytes(8) + last[8:]) == 19, "a retry was taken for a new batch"
        assert wire.bounds("orders") == (5, 20)
        id_ = admin.describe_transaction("drawer").producer_id
        retried = wire.call(INIT_PRODUCER_ID, InitProducerIdRequest("drawer", 60_000, id_, 0))
        assert (retried.error_code, retried.producer_epoch) == (0, 1)

    def payments(read_committed):
        endpoint = Endpoint(broker.address, None)
        return [r.value for r in read(endpoint, "payments", read_committed, RAW)]

    assert payments(False) == [b"committed", b"aborted", b"open", b"behind it"]
    assert payments(True) == [b"committed"]
    transaction = admin.describe_transaction("till")
    assert (transaction.state, list(transaction.partitions)) == ("Ongoing", [("payments", 0)])
    with Producer(broker.address, transactional_id="till"):  # which aborts the open one
        wait_until(lambda: payments(True) == [b"committed", b"behind it"], "the abort")

    known = {each.id for found in admin.describe_producers(ORDERS).values() for each in found}
    with Producer(broker.address) as producer:
        assert producer.send("orders", b"new", partition=1).wait().offset == 1
    assert max(each.id for each in admin.describe_producers(ORDERS)[ORDERS[1]]) > max(known)


def check_settings(broker, admin):
    assert admin.describe_configs("topic", "orders")["orders"]["retention.ms"].value == "-1"
    assert admin.describe_configs("broker", "1")["1"]["message.max.bytes"].value == "500000"
    assert admin.describe_quotas() == {
        ("alice", None): {"producer_byte_rate": 1_000_000},
        (None, "reports"): {"consumer_byte_rate": 2_000_000},
    }
    assert set(admin.describe_acls()) == {
        Acl("topic", "ord", "User:alice", "read", pattern_type="prefixed"),
        Acl("topic", "prices", "User:alice", "all", "deny"),
    }
    as_alice = Endpoint(broker.login_address, broker.alice)
    assert len(read(as_alice, "orders", True, RAW)) == 16
    with pytest.raises(BrokerError, match="denied"):
        read(as_alice, "prices", True, RAW)


@pytest.mark.parametrize("source", ["the dump", "the embedded store"])
def test_it_opens_whole(release, source):
    tree = release.tree_from_dump() if source == "the dump" else None
    with release.broker(tree) as broker, Admin(broker.address) as admin:
        assert "WARNING" not in broker.log
        check_records(broker, admin)
        check_settings(broker, admin)
        check_producers(broker, admin)
    assert "ERROR" not in broker.log


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("broker.checkpoint", _BrokerState),
        ("*/partition.checkpoint", Checkpoint),
        ("*/*.idx", SavedIndex),
    ],
)
def test_no_field_of_a_file_is_passed_over(release, pattern, kind):
    """A broker would not show that: it takes a default, or rebuilds what it cannot read."""
    paths = list((release.directory / DATA).glob(pattern))
    assert paths
    for path in paths:
        understood = state_file.encode(state_file.load(OsDisk(), str(path), kind))
        old, new = (msgspec.msgpack.decode(data[8:]) for data in (path.read_bytes(), understood))
        assert only_fields_of(old, new) == old


def only_fields_of(old, new):
    """A later release may add fields, at any depth."""
    if not isinstance(old, dict):
        return new
    return {name: only_fields_of(value, new[name]) for name, value in old.items()}


async def test_the_decoy_secret_is_kept(release):
    stored = json.loads(release.dump["znodes"]["/config/users"]["data"])["config"]
    async with EmbeddedZooKeeper(tree=release.tree_from_dump()).client().connect() as store:
        await (entities := EntityConfigs()).load(store)
    assert [entities.decoy_secret] == list(stored.values())


async def test_unfinished_business_is_understood(release):
    """The controller passes over a znode that it cannot read, and that could lose records."""
    async with EmbeddedZooKeeper(tree=release.tree_from_dump(PASSING)).client().connect() as store:
        topics = await reads.read_topics(store, ["t", "moved", "moving"])
        await reads.read_states(store, topics)
        brokers = await reads.read_brokers(store, None)
        deleted = await reads.read_all(store, znodes.DELETED_TOPICS, znodes.DeletedTopicZnode)
        intact = decode_intact(await store.get(f"{znodes.UNCLEAN_RESTARTS}/1"))
    t, moved, moving = (topic.partitions[0] for topic in topics)
    assert (t.isr, t.eligible, t.last_known_eligible) == ((1,), (2,), ())
    assert (moved.replicas, moved.removed) == ((1, 4), (3,))
    assert (moving.adding, moving.removing) == ((4,), (1,))
    assert [str(broker.endpoints["PLAINTEXT"]) for broker in brokers] == [
        "broker-1:9092",
        "broker-4:9092",
    ]
    assert [(each.name, each.brokers) for each in deleted.values()] == [("gone", (3,))]
    assert intact == {(topic.id, 0) for topic in topics if topic.name != "moved"}


def test_the_local_clusters_plan_opens(release):
    plan = Plan.load(release.directory / "cluster.json")
    assert plan == Plan([9092], EMBEDDED, None, {"num.partitions": "2"}, embedded=True)
