"""Running Kafka's tools, and giving them transactions to look at."""

import confluent_kafka

from tests.support.apache_kafka import jvm
from tests.support.ecosystem.results import LIBRDKAFKA, PATIENCE_S


def run_tool(main_class, *arguments):
    """It must succeed. Return what it printed."""
    result = jvm.run_tool(main_class, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Exception" not in result.stderr, result.stderr
    return result.stdout


def table(output):
    """The rows of a table with no empty cells, as dictionaries."""
    heading, *rows = (line.split() for line in output.splitlines() if line.strip())
    return [dict(zip(heading, row, strict=True)) for row in rows]


def transactional_producer(bootstrap, transactional_id):
    producer = confluent_kafka.Producer(
        {
            **LIBRDKAFKA,
            "bootstrap.servers": bootstrap,
            "transactional.id": transactional_id,
            "transaction.timeout.ms": 600_000,
        }
    )
    producer.init_transactions(PATIENCE_S)
    return producer


def begin_and_write(producer, topic, *values):
    producer.begin_transaction()
    for value in values:
        producer.produce(topic, value, partition=0)
    assert producer.flush(PATIENCE_S) == 0
