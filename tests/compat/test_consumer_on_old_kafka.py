"""Our consumer on an Apache Kafka that has kept an old protocol, and so gives topics no ids."""

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.apache_kafka.cluster import LIKE_KAFKALITE, KafkaCluster
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(600)

SETTINGS = LIKE_KAFKALITE | {
    "inter.broker.protocol.version": "2.7",
    "unclean.leader.election.enable": "true",
}
T0 = TopicPartition("t", 0)


def write(producer, *values):
    for value in values:
        producer.send("t", value).wait()


def values(consumer):
    return [record.value for record in consumer.poll(timeout=60)]


def test_records_are_read_and_a_truncation_is_noticed(tmp_path, zookeeper_connect):
    with (
        KafkaCluster(tmp_path, zookeeper_connect, 2, SETTINGS) as kafka,
        Admin(kafka.bootstrap) as admin,
        Producer(kafka.bootstrap) as producer,
        Consumer(kafka.bootstrap) as consumer,
    ):
        admin.create_topic("t", assignment=[(1, 2)])
        with Consumer(kafka.bootstrap, group="g") as member:
            member.subscribe("t")
            consumer.assign([T0])
            write(producer, b"kept")
            assert values(consumer) == [next(member).value] == [b"kept"]
            member.commit()
        assert admin.list_group_offsets("g") == {T0: 1}

        kafka.stop(2)
        wait_until(lambda: list(admin.describe_topics("t")[0].partitions[0].isr) == [1])
        write(producer, b"lost")
        assert values(consumer) == [b"lost"]
        consumer.pause([T0])
        kafka.stop(1)
        kafka.start(2)
        write(producer, b"x", b"y")
        consumer.resume([T0])
        assert next(consumer).value == b"x"
