import uuid

import pytest

from tests.support.takeover import history, remains


@pytest.fixture(scope="package")
def stopped(zookeeper, tmp_path_factory):
    """Three Kafka brokers that have been stopped, and a picture of what they left."""
    connect = f"{zookeeper}/takeover-{uuid.uuid4().hex}"
    past = history.live_and_stop(tmp_path_factory.mktemp("kafka"), connect)
    return past, remains.Picture(past.kafka, tmp_path_factory.mktemp("picture"))
