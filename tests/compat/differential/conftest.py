import uuid

import pytest

from tests.support.differential.pair import Pair
from tests.support.differential.side import Side
from tests.support.twin import TwinCluster


@pytest.fixture(scope="package")
def twin_bootstrap(zookeeper, tmp_path_factory):
    connect = f"{zookeeper}/twin-{uuid.uuid4().hex}"
    with TwinCluster(tmp_path_factory.mktemp("twin"), connect) as cluster:
        yield cluster.bootstrap


@pytest.fixture
def sides(kafka_bootstrap, twin_bootstrap):
    """Kafka and kafkalite, each with brokers 1 to 3. Override this to compare other clusters."""
    return Side(kafka_bootstrap), Side(twin_bootstrap)


@pytest.fixture
def pair(sides):
    """Use it in a `with`, at whose end the differences are judged."""
    return Pair(*sides)
