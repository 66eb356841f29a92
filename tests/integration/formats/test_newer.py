"""Data in a format that a later release brings is refused, and left as it is."""

import json
import re

import pytest

from kafkalite.broker.metadata import znodes
from kafkalite.client import KafkaError
from kafkalite.client.blocking import Producer
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.protocol.records import Record, build_batch
from kafkalite.store.interface import Create, Set, StoreError
from tests.support.kept import DATA, STORE
from tests.support.wait import wait_until
from tests.support.wire import records_in

REFUSAL = r"is in format 9, and this release reads up to \d\. Upgrade kafkalite\."
OWN_FILE = b"KL\0\1", b"KL\0\x09"
TOPIC_ID = "AAAAAAAAAAAAAAAAAAAABw"


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def renumber(path, old, new):
    data = path.read_bytes()
    assert data.startswith(old)
    path.write_bytes(new + data.removeprefix(old))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("meta.properties", (b"version=0", b"version=9")),
        ("broker.checkpoint", OWN_FILE),
        ("broker.checkpoint", (b"KL\0\1", b"KL\0\x09 and another header")),
        ("orders-0/partition.metadata", (b"version: 0", b"version: 9")),
        ("orders-0/partition.checkpoint", OWN_FILE),
        (f"orders-0/{0:020}.idx", OWN_FILE),
    ],
)
def test_a_file(release, name, change):
    data, tree = release.directory / DATA, release.tree_from_dump()
    renumber(data / name, *change)
    before = contents(data), tree.walk("/")
    with pytest.raises(ClusterError, match=f"{name} {REFUSAL}"):
        release.broker(tree).start()
    assert (contents(data), tree.walk("/")) == before


def test_the_layout_of_znodes(release):
    data, tree = release.directory / DATA, release.tree_from_dump()
    tree.apply((Set(znodes.LAYOUT, b'{"version":9}'),), 1)
    before = contents(data), tree.walk("/")
    with pytest.raises(ClusterError, match=REFUSAL):
        release.broker(tree).start()
    assert (contents(data), tree.walk("/")) == before


@pytest.mark.parametrize(
    "path",
    [
        znodes.CLUSTER_ID,
        znodes.PRODUCER_ID_BLOCK,
        "/brokers/topics/orders",
        "/brokers/topics/orders/partitions/0/state",
        "/config/topics/orders",
        "/config/brokers/1",
        "/config/users",
        "/config/users/alice",
        "/config/clients/reports",
        "/kafka-acl/Topic/prices",
        "/kafka-acl-extended/prefixed/Topic/ord",
        f"{znodes.REGISTRATIONS}/1",
        f"{znodes.UNCLEAN_RESTARTS}/1",
        f"{znodes.ELIGIBLE_LEADERS}/{TOPIC_ID}.0",
        f"{znodes.REMOVED_REPLICAS}/{TOPIC_ID}.0",
        f"{znodes.DELETED_TOPICS}/{TOPIC_ID}",
    ],
)
def test_a_znode(release, path):
    """Those in the dump keep their shape, and the others have one that this release cannot read."""
    tree = release.tree_from_dump()
    node = tree.get(path)
    fields = json.loads(node.data) if node else {}
    newer = json.dumps(fields | {"version": type(fields.get("version", 0))(9)}).encode()
    tree.apply(((Set if node else Create)(path, newer),), 1)
    broker = release.broker(tree)

    def use():
        with broker, Producer(broker.address, timeout=1, delivery_timeout=1) as producer:
            producer.send("orders", b"x")

    with pytest.raises((ClusterError, KafkaError)):
        use()
    assert re.search(f"{path.removesuffix('/1')}(/1)? {REFUSAL}", broker.log)
    assert tree.get(path).data == newer


@pytest.mark.parametrize(
    ("topic", "key_version"),
    [("__consumer_offsets", 1), ("__consumer_offsets", 2), ("__transaction_state", 0)],
)
def test_a_coordinators_record(release, topic, key_version):
    segment = release.directory / DATA / f"{topic}-0/{0:020}.log"
    records = records_in(segment.read_bytes())
    old = next(each for each in reversed(records) if each.key[:2] == key_version.to_bytes(2))
    batch = bytearray(build_batch([Record(0, old.timestamp, old.key, b"\0\x09" + old.value[2:])]))
    batch[:8], batch[12:16] = (records[-1].offset + 1).to_bytes(8), bytes(4)  # offset and epoch
    segment.write_bytes(stored := segment.read_bytes() + batch)
    with release.broker() as broker:
        wait_until(
            lambda: re.search(f"Cannot load {topic}-0: .*{REFUSAL}", broker.log), "a refusal"
        )
    assert f"Loaded {topic}" not in broker.log
    assert segment.read_bytes() == stored


def test_the_embedded_store(release):
    renumber(store := release.directory / STORE, b"KLZK\0\1", b"KLZK\0\x09")
    before = contents(store.parent)
    with pytest.raises(StoreError, match=REFUSAL):
        release.broker().start()
    assert contents(store.parent) == before


def test_a_local_clusters_directory(release):
    renumber(release.directory / "cluster.json", b'{\n  "version": 1', b'{\n  "version": 9')
    (release.directory / "cluster.lock").touch()
    before = contents(release.directory)
    with LocalCluster(release.directory) as cluster, pytest.raises(ClusterError, match="version 9"):
        cluster.up(port=0)
    assert contents(release.directory) == before
