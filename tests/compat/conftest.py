import os
import uuid

import pytest

from tests.support.apache_kafka.cluster import KafkaCluster


def pytest_addoption(parser):
    parser.addoption(
        "--check-docs",
        action="store_true",
        help="fail if the client table in the docs is stale, instead of rewriting it",
    )
    parser.addoption(
        "--apache-kafka",
        action="store_true",
        help="run the client matrix against Apache Kafka, to tell a client's fault from ours",
    )


@pytest.fixture(scope="session")
def kafka_bootstrap(request, tmp_path_factory):
    """Three Apache Kafka brokers for tests that break nothing.

    KL_KAFKA_BOOTSTRAP names ones that already run, which saves their start while writing a test.
    """
    if running := os.environ.get("KL_KAFKA_BOOTSTRAP"):
        yield running
        return
    connect = f"{request.getfixturevalue('zookeeper')}/kafka-{uuid.uuid4().hex}"
    with KafkaCluster(tmp_path_factory.mktemp("kafka"), connect) as cluster:
        yield cluster.bootstrap
