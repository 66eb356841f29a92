"""Kafka's administration tools do their jobs on kafkalite."""

import functools
import re

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.compat.ecosystem.support import PATIENCE_S, create_topics, read_topic
from tests.compat.ecosystem.tools.support import (
    begin_and_write,
    run_tool,
    table,
    transactional_producer,
)
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def admin(bootstrap):
    with Admin(bootstrap) as admin:
        yield admin


def tool(main_class, bootstrap, *arguments):
    return functools.partial(run_tool, main_class, "--bootstrap-server", bootstrap, *arguments)


def test_topics(bootstrap, admin, topic):
    topics = tool("org.apache.kafka.tools.TopicCommand", bootstrap, "--topic", topic)
    topics("--create", "--partitions=2", "--replication-factor=3", "--config=retention.ms=7000000")
    topics("--alter", "--partitions=4")
    assert topics("--list").split() == [topic]

    output = topics("--describe")
    assert re.search(r"PartitionCount: 4\s+ReplicationFactor: 3\s.*retention.ms=7000000", output)
    [described] = admin.describe_topics(topic)
    assert re.findall(r"Partition: (\d+)\s+Leader: (\d+)\s+Replicas: (\S+)", output) == [
        (str(each.partition), str(each.leader), ",".join(map(str, each.replicas)))
        for each in described.partitions
    ]

    topics("--delete")
    wait_until(lambda: topic not in admin.list_topics(), "the topic to go")


def test_configs(bootstrap, admin, topic):
    configs = tool("kafka.admin.ConfigCommand", bootstrap)
    create_topics(bootstrap, topic, configs={"retention.ms": 7_000_000})
    changes = "--add-config=max.message.bytes=5000", "--delete-config=retention.ms"
    configs("--topic", topic, "--alter", *changes)
    assert overrides(configs("--topic", topic, "--describe")) == {"max.message.bytes": "5000"}

    configs("--broker=2", "--alter", "--add-config=log.retention.ms=900000000")
    try:
        assert overrides(configs("--broker=2", "--describe")) == {"log.retention.ms": "900000000"}
    finally:
        admin.alter_configs("broker", 2, {"log.retention.ms": None})


def overrides(output):
    return dict(re.findall(r"^ +(\S+)=(\S+) sensitive=", output, re.MULTILINE))


def test_consumer_groups(bootstrap, admin, topic):
    groups = tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", bootstrap)
    group, partition = f"{topic}-readers", TopicPartition(topic, 0)
    create_topics(bootstrap, topic, partitions=1)
    with Producer(bootstrap) as producer:
        for _ in range(10):
            producer.send(topic, b"x")

    options = {"offset_reset": "earliest", "auto_commit": False, "client_id": "reader"}
    with Consumer(bootstrap, group=group, **options) as consumer:
        consumer.subscribe(topic)
        assert consumer.poll(timeout=PATIENCE_S)
        consumer.commit({partition: 7})
        assert group in groups("--list", "--state=Stable").split()
        [row] = table(groups("--describe", "--group", group))
    columns = "TOPIC", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CLIENT-ID"
    assert [row[column] for column in columns] == [topic, "7", "10", "3", "reader"]

    groups("--reset-offsets", "--group", group, "--all-topics", "--shift-by=-5", "--execute")
    assert admin.list_group_offsets(group) == {partition: 2}
    groups("--delete", "--group", group)
    assert group not in admin.list_groups()


def test_transactions(bootstrap, topic):
    transactions = tool("org.apache.kafka.tools.TransactionsCommand", bootstrap)
    partition = "--topic", topic, "--partition", 0
    create_topics(bootstrap, topic, partitions=1)
    producer = transactional_producer(bootstrap, topic)
    begin_and_write(producer, topic, b"kept", b"kept too")
    producer.commit_transaction(PATIENCE_S)
    begin_and_write(producer, topic, b"left open")  # at offset 3, after the marker

    [listed] = [row for row in table(transactions("list")) if row["TransactionalId"] == topic]
    [described] = table(transactions("describe", "--transactional-id", topic))
    [writer] = table(transactions("describe-producers", *partition))
    assert listed["TransactionState"] == described["TransactionState"] == "Ongoing"
    assert listed["ProducerId"] == described["ProducerId"] == writer["ProducerId"]
    assert described["TopicPartitions"] == f"{topic}-0"
    assert (writer["LastSequence"], writer["CurrentTransactionStartOffset"]) == ("2", "3")
    # It is old enough to be suspected, but its coordinator knows of it.
    assert table(transactions("find-hanging", *partition, "--max-transaction-timeout", 0)) == []

    with Producer(bootstrap) as plain:
        plain.send(topic, b"held up")
    assert values(bootstrap, topic) == [b"kept", b"kept too"]
    transactions("abort", *partition, "--start-offset", 3)
    assert values(bootstrap, topic) == [b"kept", b"kept too", b"held up"]
    producer.abort_transaction(PATIENCE_S)


def values(bootstrap, topic):
    return [each.value() for each in read_topic(bootstrap, topic)]
