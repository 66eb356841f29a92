"""Fixtures of the dashboard's tests, which run on kafkalite and on Apache Kafka."""

import pytest

from tests.support.dashboard import kl_ui
from tests.support.wait import wait_until


@pytest.fixture(scope="package")
def dashboard(bootstrap):
    with kl_ui(bootstrap) as served:
        wait_until(lambda: served.get("summary")["seen_at"], "a first look at the cluster")
        yield served


@pytest.fixture
def make_topic(dashboard, topic):
    def is_led():
        rows = dashboard.get("partitions", name=topic)["rows"]
        return rows and all(row["leader"] for row in rows)

    def make(partitions=1):
        dashboard.post("create-topic", name=topic, partitions=partitions)
        wait_until(is_led, "the topic")

    return make
