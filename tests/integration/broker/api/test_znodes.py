"""ZooKeeper holds what Kafka would put there, and the cluster obeys what is written there."""

import json

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import format_id
from kafkalite.protocol.messages.describe_configs import ResourceType
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, segment_files, wait_for_leader


def read(zk, path):
    return json.loads(zk.get(path)[0])


def encoded(**fields):
    return json.dumps(fields).encode()


def test_brokers_and_the_controller(shared_cluster, wire, zk):
    assert sorted(zk.get_children("/brokers/ids")) == ["1", "2", "3"]
    broker, controller = read(zk, "/brokers/ids/2"), read(zk, "/controller")
    host, port = shared_cluster.address(2).split(":")
    assert broker.pop("timestamp").isdigit()
    assert broker == {
        "version": 5,
        "host": host,
        "port": int(port),
        "endpoints": [f"PLAINTEXT://{host}:{port}"],
        "listener_security_protocol_map": {"PLAINTEXT": "PLAINTEXT"},
        "jmx_port": -1,
        "features": {},
    }
    assert controller.pop("timestamp").isdigit()
    elected = shared_cluster.controller()
    assert controller == {"version": 2, "brokerid": elected, "kraftControllerEpoch": -1}
    owner = zk.exists(f"/brokers/ids/{elected}").ephemeralOwner
    assert zk.exists("/controller").ephemeralOwner == owner != 0
    assert zk.get("/controller_epoch")[0] == b"1"
    cluster_id = wire.call(METADATA, MetadataRequest([])).cluster_id
    assert read(zk, "/cluster/id") == {"version": "1", "id": cluster_id}


def test_a_topic(shared_cluster, wire, zk, topic):
    create_topic(shared_cluster, topic, [[1, 2], [3, 1]], {"retention.ms": "900000"})
    assert read(zk, f"/brokers/topics/{topic}") == {
        "version": 3,
        "topic_id": format_id(wire.describe(topic).topic_id),
        "partitions": {"0": [1, 2], "1": [3, 1]},
        "adding_replicas": {},
        "removing_replicas": {},
    }
    assert read(zk, f"/brokers/topics/{topic}/partitions/1/state") == {
        "version": 1,
        "leader": 3,
        "leader_epoch": 0,
        "controller_epoch": 1,
        "isr": [3, 1],
    }
    config = {"version": 1, "config": {"retention.ms": "900000"}}
    assert read(zk, f"/config/topics/{topic}") == config


def test_producer_ids(wire, zk):
    wait_until(lambda: wire.call(INIT_PRODUCER_ID, InitProducerIdRequest()).error_code == 0)
    block = read(zk, "/latest_producer_id_block")
    assert block.keys() == {"version", "broker", "block_start", "block_end"}
    assert block["block_end"] == str(int(block["block_start"]) + 999)


def configure(zk, entity, config):
    zk.ensure_path(f"/config/{entity}")
    zk.set(f"/config/{entity}", encoded(version=1, config=config))
    zk.create(
        "/config/changes/config_change_", encoded(version=2, entity_path=entity), sequence=True
    )


def test_a_topic_s_whole_life_through_znodes(shared_cluster, wire, zk, topic):
    path = f"/brokers/topics/{topic}"
    zk.create(path, encoded(version=1, partitions={"0": [1, 2]}))
    wait_for_leader(shared_cluster, 1, topic)
    assert wire.write(topic, batch_of(bytes(500))) == 0

    zk.set(path, encoded(**read(zk, path) | {"partitions": {"0": [1, 2], "1": [3, 1]}}))
    wait_for_leader(shared_cluster, 3, topic, 1)
    assert wire.bounds(topic) == (0, 1)

    configure(zk, f"topics/{topic}", {"max.message.bytes": "200"})
    wait_until(
        lambda: wire.produce(topic, batch_of(bytes(500))).error_code == ErrorCode.MESSAGE_TOO_LARGE,
        "the new limit",
    )

    zk.create(f"/admin/delete_topics/{topic}")
    wait_until(lambda: not wire.describe(topic).partitions, "the topic to go")
    for parent in ("/brokers/topics", "/config/topics", "/admin/delete_topics"):
        wait_until(lambda parent=parent: not zk.exists(f"{parent}/{topic}"), f"{parent} to empty")
    wait_until(lambda: not segment_files(shared_cluster, 2, topic), "the log to go")


@pytest.mark.parametrize(("entity", "name"), [("<default>", ""), ("1", "1")])
def test_a_broker_s_settings_through_znodes(wire, zk, entity, name):
    def value():
        entry = wire.settings(name, ResourceType.BROKER).get("log.index.interval.bytes")
        return entry and entry.value

    configure(zk, f"brokers/{entity}", {"log.index.interval.bytes": "5000"})
    wait_until(lambda: value() == "5000", "the setting")
    configure(zk, f"brokers/{entity}", {})
    wait_until(lambda: value() != "5000", "the setting to go")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"not JSON",
        encoded(version=3, partitions={}),
        encoded(version=3, partitions={"0": []}),
        encoded(version=3, partitions={"5": [1]}),
        encoded(version=3, partitions={"0": [2**40]}),
        encoded(version=3, partitions={"0": [1]}, topic_id="short"),
    ],
)
def test_a_mistyped_topic_harms_nothing_and_can_be_put_right(shared_cluster, wire, zk, topic, data):
    path = f"/brokers/topics/{topic}"
    zk.create(path, data)
    try:
        create_topic(shared_cluster, f"{topic}-other", [[1]])
        assert topic not in [t.name for t in wire.call(METADATA, MetadataRequest(None)).topics]
    finally:
        zk.set(path, encoded(version=3, partitions={"0": [1]}))
    wait_for_leader(shared_cluster, 1, topic)
