"""Kafka's kafka-transactions finds and aborts an open transaction on kafkalite."""

import functools

import pytest

from kafkalite.client.blocking import Producer
from tests.support.ecosystem.results import PATIENCE_S, create_topics, read_topic
from tests.support.ecosystem.tools import begin_and_write, run_tool, table, transactional_producer

pytestmark = pytest.mark.timeout(600)


def test_transactions(bootstrap, topic):
    transactions = functools.partial(
        run_tool, "org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", bootstrap
    )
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
