import contextlib

import pytest
from kazoo.client import KazooClient

from tests.support.wire import Wire, create_topic


@pytest.fixture
def connect():
    """Opens connections to a cluster's brokers, and closes them after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda cluster, broker_id=1: stack.enter_context(Wire(cluster.address(broker_id)))


@pytest.fixture
def wire(shared_cluster, connect):
    """A connection to broker 1."""
    return connect(shared_cluster)


@pytest.fixture
def log(shared_cluster, topic):
    """An empty topic of one partition, on all three brokers and led by broker 1."""
    create_topic(shared_cluster, topic, [[1, 2, 3]])
    return topic


@pytest.fixture
def zk(shared_cluster):
    client = KazooClient(shared_cluster.zookeeper)
    client.start()
    yield client
    client.stop()
    client.close()
