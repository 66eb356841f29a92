"""Whatever a release has written, every later one must open. Never change the files to suit."""

import pytest

from kafkalite.client import Acl, BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Producer
from kafkalite.cluster.plan import EMBEDDED, Plan
from kafkalite.protocol.batch import split_batches
from kafkalite.testing._records import Door, read
from tests.support.wait import wait_until
from tests.support.wire import Wire

ORDERS = [TopicPartition("orders", index) for index in range(2)]


def check_records(broker, admin):
    door = Door(broker.address, None)
    assert admin.list_offsets(ORDERS, at="earliest") == dict(zip(ORDERS, [5, 0], strict=True))
    *plain, packed = read(door, "orders", True)
    assert [(r.offset, r.key, r.value, list(r.headers)) for r in plain] == [
        (n, b"k", b"%04d" % n * 250, [("number", b"%d" % n)]) for n in range(5, 20)
    ]
    assert packed.value == b"packed" * 100
    prices = [(r.offset, r.key, r.value) for r in read(door, "prices", True)]
    assert prices == [(1, b"jam", b"2"), (2, b"tea", b"3"), (3, b"oil", b"4")]
    assert admin.list_group_offsets("billing") == dict(zip(ORDERS, [7, 1], strict=True))
    group = admin.describe_group("billing")
    assert (group.state, group.members) == ("Empty", [])


def check_producers(broker, admin):
    with Wire(broker.address) as wire:
        [(_, last)] = split_batches(wire.fetch("orders", 19).records)
        assert wire.write("orders", bytes(8) + last[8:]) == 19, "a retry was taken for a new batch"
        assert wire.bounds("orders") == (5, 20)

    def payments(read_committed):
        return [r.value for r in read(Door(broker.address, None), "payments", read_committed)]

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
    as_alice = Door(broker.login_address, broker.alice)
    assert len(read(as_alice, "orders", True)) == 16
    with pytest.raises(BrokerError, match="denied"):
        read(as_alice, "prices", True)


@pytest.mark.parametrize("znodes", ["the dump", "the embedded store"])
def test_it_opens_whole(release, znodes):
    tree = release.tree_from_dump() if znodes == "the dump" else None
    with release.broker(tree) as broker, Admin(broker.address) as admin:
        assert "WARNING" not in broker.log
        check_records(broker, admin)
        check_settings(broker, admin)
        check_producers(broker, admin)
    assert "ERROR" not in broker.log


def test_the_local_clusters_plan_opens(release):
    plan = Plan.load(release.directory / "cluster.json")
    assert plan == Plan([9092], EMBEDDED, None, {"num.partitions": "2"}, embedded=True)
