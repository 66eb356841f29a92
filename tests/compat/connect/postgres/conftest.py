import pytest

from kafkalite.testing import Cluster
from tests.compat.connect.postgres.capture import Capture


@pytest.fixture(scope="package")
def bootstrap():
    with Cluster(brokers=1, processes=True) as cluster:
        yield cluster.bootstrap_servers


@pytest.fixture
def capture(bootstrap, postgres):
    with Capture(bootstrap, postgres) as made:
        yield made
