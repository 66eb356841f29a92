"""What a topic gets from brokers that have been told nothing about replicas."""

import pytest

from kafkalite.client import KafkaError
from kafkalite.client.blocking import Admin
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, produce_request


def minimum(admin, topic):
    return admin.describe_configs("topic", topic)[topic]["min.insync.replicas"].value


def test_replicas_follow_the_live_brokers_and_the_minimum_follows_the_replicas(
    make_cluster, connect
):
    cluster = make_cluster(4)
    wire = connect(cluster, 1)
    create_topic(cluster, "three", [[1, 2, 3]])
    create_topic(cluster, "two", [[1, 2]])
    with Admin(cluster.address(1)) as admin:
        for live, replicas, min_isr in (4, 3, "2"), (3, 3, "2"), (2, 2, "1"), (1, 1, "1"):
            wait_until(lambda live=live: len(admin.describe_cluster().brokers) == live, "brokers")
            admin.create_topic(asked := f"asked-{live}")
            for name in asked, f"automatic-{live}":
                assert len(wire.describe(name, create=True).partitions[0].replica_nodes) == replicas
                assert minimum(admin, name) == min_isr
            told = admin.describe_configs("broker", 1)["1"]["default.replication.factor"]
            assert (told.value, told.source) == (str(replicas), "DEFAULT_CONFIG")
            if live > 1:
                cluster.stop(live)

        assert wire.write("two", batch_of(b"alone")) == 0
        [topic] = wire.call(PRODUCE, produce_request("three", batch_of(b"alone"))).responses
        assert topic.partition_responses[0].error_code == ErrorCode.NOT_ENOUGH_REPLICAS
        admin.alter_configs("topic", "three", {"min.insync.replicas": 1})
        assert wire.write("three", batch_of(b"alone")) == 0


def test_a_replication_factor_that_was_set_is_never_lowered(make_cluster):
    cluster = make_cluster(1, {"default.replication.factor": 3})
    with Admin(cluster.bootstrap) as admin, pytest.raises(KafkaError, match="larger than"):
        admin.create_topic("t")
