"""One Kafka broker with the stock file, a generated id and an old protocol, refused until fit."""

from pathlib import Path

import pytest

from kafkalite.system.properties import format_properties, read_properties
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.takeover import history
from tests.support.takeover.answers import read
from tests.support.takeover.remains import assert_refused, zookeeper_client
from tests.support.twin import Successor
from tests.support.wait import wait_until
from tests.support.wire import Wire, batch_of, wait_for_leader

pytestmark = pytest.mark.timeout(900)

STOCK = Path(__file__).parents[2] / "support" / "stock_server.properties"
GENERATED_ID = 1001


def test_an_old_installation(tmp_path, zookeeper_connect):
    kafka = KafkaCluster(tmp_path, zookeeper_connect, brokers=1)
    properties, data = kafka.properties(1), kafka.data(1)
    values = {name: entry.value for name, entry in read_properties(str(STOCK)).items()} | {
        "broker.id": "-1",
        "listeners": f"PLAINTEXT://{kafka.address(1)}",
        "log.dirs": str(data),
        "zookeeper.connect": zookeeper_connect,
        "zookeeper.session.timeout.ms": "6000",
        "inter.broker.protocol.version": "2.7",  # before topic ids
        "log.message.format.version": "2.7",
        "controlled.shutdown.enable": "false",
    }
    properties.write_text(format_properties(values))

    def assert_start_refused(cause):
        assert_refused(cause, properties, [], data, zookeeper_connect)

    with kafka:
        with Wire(kafka.address(1)) as wire:
            for topic, config in {"new": {}, "old": {"message.format.version": "0.10.2"}}.items():
                history.ask_controller(
                    kafka, lambda w, t=topic, c=config: w.create(t, config=c).error_code
                )
                wait_for_leader(kafka, 1, topic)
                wire.write(topic, batch_of(b"a", b"b"))
            records = read(wire, "new")
        (elsewhere := tmp_path / "elsewhere").mkdir()
        overrides = [f"log.dirs={elsewhere}", "listeners=PLAINTEXT://127.0.0.1:0"]
        cause = f"still registered in ZooKeeper as broker {GENERATED_ID}"
        assert_refused(cause, properties, overrides, elsewhere, zookeeper_connect)
    with zookeeper_client(zookeeper_connect) as client:
        wait_until(lambda: not client.get_children("/brokers/ids"), "its session to expire", 60)
    assert_start_refused("did not stop cleanly")

    with kafka:
        kafka.stop(1)
    assert_start_refused("holds messages in format 1")

    with kafka:
        history.delete_topic(kafka, "old")
        wait_until(lambda: not (data / "old-0").exists(), "the deletion", 60)
        kafka.stop(1)
    assert not (data / "new-0" / "partition.metadata").exists()
    with Successor(kafka) as successor:
        successor.start(1)
        with Wire(kafka.address(1)) as wire:
            assert read(wire, "new") == records
            assert wire.describe("new").partitions[0].leader_id == GENERATED_ID
            assert wire.write("new", batch_of(b"c")) == 2
        assert not successor.errors()
