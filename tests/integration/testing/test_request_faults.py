"""Faults of requests, as clients meet them."""

import time

import confluent_kafka
import pytest

from kafkalite.client import BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer

DENIED = "TOPIC_AUTHORIZATION_FAILED"


def deliver(cluster, topic, partitions, **settings):
    """Each record's error, by name."""
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": cluster.bootstrap_servers, **settings}
    )
    errors = []
    for index in partitions:
        producer.produce(topic, b"x", partition=index, on_delivery=lambda e, _: errors.append(e))
        producer.flush(30)
    return [error and error.name() for error in errors]


def test_the_count_is_shared_by_all_brokers(cluster, topic):
    if cluster.leader(topic, 0) == cluster.leader(topic, 1):
        cluster.move_leader(topic, 1)
    fault = cluster.fail_requests("Produce", "MESSAGE_TOO_LARGE", times=3, topic=topic)
    cluster.seed(topic, ["not struck"])
    assert fault.hits == 0
    assert deliver(cluster, topic, [0, 1, 0, 1, 0]) == ["MSG_SIZE_TOO_LARGE"] * 3 + [None] * 2
    assert fault.hits == 3
    assert len(cluster.read(topic)) == 3


def test_the_rest_of_a_request_is_carried_out(cluster, topic):
    cluster.move_leader(topic, 1, to=cluster.leader(topic, 0))
    with Producer(cluster.bootstrap_servers, linger=10) as producer:
        with cluster.fail_requests("Produce", DENIED, times=None, partition=1):
            kept, refused = (producer.send(topic, b"x", partition=index) for index in (0, 1))
            with pytest.raises(BrokerError, match="Permission"):
                producer.flush()
        assert (kept.wait().offset, refused.done) == (0, True)
        producer.send(topic, b"after", partition=1)
    assert [(each.partition, each.value) for each in cluster.read(topic)] == [
        (0, b"x"),
        (1, b"after"),
    ]


def test_a_retriable_error_reorders_nothing_for_an_idempotent_producer(cluster, topic):
    cluster.delay_requests("Produce", 0.1, topic=topic)  # so that more batches queue up behind
    fault = cluster.fail_requests("Produce", "NOT_ENOUGH_REPLICAS", topic=topic)
    values = [b"%d" % number * 100 for number in range(5)]
    with Producer(cluster.bootstrap_servers, linger=0, batch_size=100) as producer:
        for value in values:
            producer.send(topic, value, partition=0)
    assert fault.hits == 1
    assert [record.value for record in cluster.read(topic)] == values


@pytest.mark.parametrize(("idempotent", "copies"), [(False, 2), (True, 1)])
def test_a_dropped_reply_duplicates_unless_idempotent(cluster, topic, idempotent, copies):
    cluster.drop_replies("Produce", topic=topic)
    with Producer(cluster.bootstrap_servers, idempotent=idempotent) as producer:
        producer.send(topic, b"x")
    assert len(cluster.read(topic)) == copies


def test_a_delay_on_one_broker(cluster, topic):
    leader = cluster.leader(topic)
    elsewhere = cluster.delay_requests("Produce", 60, broker_id=leader % 3 + 1)
    here = cluster.delay_requests("Produce", 0.3, broker_id=leader)
    with elsewhere, Producer(cluster.bootstrap_servers) as producer:
        began = time.monotonic()
        producer.send(topic, b"x", partition=0).wait()
        assert time.monotonic() - began >= 0.3
    here.wait()
    with pytest.raises(TimeoutError, match="0 of 1"):
        elsewhere.wait(timeout=0)


def fetch(admin, cluster, partition):
    with Consumer(cluster.bootstrap_servers, offset_reset="earliest") as consumer:
        consumer.assign([partition])
        consumer.poll(timeout=10)


def join(admin, cluster, partition):
    with Consumer(cluster.bootstrap_servers, group="joiners") as consumer:
        consumer.subscribe(partition.topic)
        consumer.poll(timeout=10)


CALLS = {
    "Fetch": fetch,
    "JoinGroup": join,
    "ListOffsets": lambda admin, _, p: admin.list_offsets([p]),
    "DeleteRecords": lambda admin, _, p: admin.delete_records(p, before=0),
    "OffsetCommit": lambda admin, _, p: admin.alter_group_offsets("g", {p: 0}),
    "OffsetFetch": lambda admin, *_: admin.list_group_offsets("g"),
    "FindCoordinator": lambda admin, *_: admin.list_group_offsets("g"),
    "DescribeGroups": lambda admin, *_: admin.describe_group("g"),
    "DeleteGroups": lambda admin, *_: admin.delete_group("g"),
    "ListGroups": lambda admin, *_: admin.list_groups(),
    "Metadata": lambda admin, _, p: admin.describe_topics(p.topic),
    "CreateTopics": lambda admin, *_: admin.create_topic("never"),
    "CreatePartitions": lambda admin, _, p: admin.grow_topic(p.topic, partitions=3),
    "DeleteTopics": lambda admin, _, p: admin.delete_topic(p.topic),
    "DescribeConfigs": lambda admin, _, p: admin.describe_configs("topic", p.topic),
    "ListTransactions": lambda admin, _, p: admin.list_transactions(),
    "DescribeTransactions": lambda admin, _, p: admin.describe_transaction("id"),
    "DescribeProducers": lambda admin, _, p: admin.describe_producers([p]),
    "WriteTxnMarkers": lambda admin, _, p: admin.abort_transaction(
        p, producer_id=1, producer_epoch=0, coordinator_epoch=0
    ),
    "IncrementalAlterConfigs": lambda admin, _, p: admin.alter_configs(
        "topic", p.topic, {"retention.ms": "1"}
    ),
}


def test_every_api_carries_the_error_and_changes_nothing(cluster, topic):
    with Admin(cluster.bootstrap_servers) as admin:
        for api, call in CALLS.items():
            with cluster.fail_requests(api, DENIED, times=None), pytest.raises(BrokerError) as info:
                call(admin, cluster, TopicPartition(topic, 0))
            assert (api, info.value.code) == (api, DENIED)
        assert "never" not in admin.list_topics()
        assert len(admin.describe_topics(topic)[0].partitions) == 2
        assert cluster.committed("g", topic) == {}
