import pytest

from kafkalite.testing import Cluster

SESSION_S = 2


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(False, id="embedded"),
        pytest.param(True, id="processes", marks=pytest.mark.needs_java),
    ],
)
def _running(request):
    settings = {"zookeeper.session.timeout.ms": SESSION_S * 1000}
    with Cluster(processes=request.param, settings=settings) as cluster:
        yield cluster


@pytest.fixture
def cluster(_running, topic):
    """Three brokers of each kind, with `topic` on all of them. A test mends what it breaks."""
    _running.create_topic(topic, partitions=2, replication_factor=3)
    return _running


@pytest.fixture
def kafka():
    """The plugin's would outlive these tests, and draw on the simulation's seeded scheduler."""
    with Cluster(brokers=1) as cluster:
        yield cluster
