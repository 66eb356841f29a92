"""Fixtures of the dashboard's tests, which run on kafkalite and on Apache Kafka."""

import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.local.services import SERVICES
from kafkalite.registry import RegistryClient
from tests.support.dashboard import Dashboard, kl_ui
from tests.support.wait import wait_until


@pytest.fixture(scope="package")
def dashboard(bootstrap):
    with kl_ui(bootstrap) as served:
        wait_until(lambda: served.get("summary")["seen_at"], "a first look at the cluster")
        yield served


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    """One broker with every server beside it, as `kl-cluster up --with` starts them."""
    with LocalCluster(tmp_path_factory.mktemp("platform")) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, services=SERVICES)
        yield cluster
        cluster.down(abruptly=True)


@pytest.fixture(scope="session")
def full_dashboard(platform):
    served = Dashboard(platform.dashboard.start())
    wait_until(lambda: served.get("summary")["seen_at"], "a first look at the cluster")
    return served


@pytest.fixture
def registry(platform):
    with RegistryClient(platform.service_urls["registry"]) as client:
        yield client


@pytest.fixture
def make_topic(dashboard, topic):
    def is_led():
        rows = dashboard.get("partitions", name=topic)["rows"]
        return rows and all(row["leader"] for row in rows)

    def make(partitions=1):
        dashboard.post("create-topic", name=topic, partitions=partitions)
        wait_until(is_led, "the topic")

    return make
