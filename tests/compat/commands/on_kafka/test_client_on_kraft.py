"""The client's tests on the newest Apache Kafka, and what only that is set up to show."""

# ruff: noqa: F401
import pytest
import trio

from kafkalite.client import Admin, Consumer, Producer, Security
from tests.integration.client import (
    test_admin,
    test_admin_changes,
    test_blocking,
    test_connecting,
    test_consumer,
    test_groups,
    test_mixed_groups,
    test_producer,
    test_topic_names,
    test_transactions,
)
from tests.support.apache_kafka.kraft import LOGIN_LIFETIME_S, PASSWORD, USER, KraftCluster
from tests.support.client import FaultyNetwork, numbers, read
from tests.support.client_fixtures import admin, name, partitions, topic


@pytest.fixture(scope="session")
def kraft(tmp_path_factory):
    with KraftCluster(tmp_path_factory.mktemp("kraft")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def bootstrap(kraft):
    return kraft.bootstrap


@pytest.mark.parametrize("acks", [0, "all"])
async def test_logins_are_renewed_before_they_expire(kraft, topic, partitions, acks):  # noqa: F811
    """With acks=0, a record that was sent on an expired login would be lost."""
    network = FaultyNetwork(lambda *_: None)
    security = Security(username=USER, password=PASSWORD, mechanism="PLAIN", tls=False)
    options = {"security": security, "_environment": network.environment}
    async with (
        Producer(kraft.login_bootstrap, acks=acks, **options) as producer,
        Consumer(kraft.login_bootstrap, offset_reset="earliest", **options) as consumer,
    ):
        await consumer.assign(partitions[:1])
        for value in numbers(30):
            await producer.send(topic, value, partition=0)
            assert [record.value for record in await read(consumer, 1)] == [value]
            await trio.sleep(LOGIN_LIFETIME_S / 12)
    assert network.hang_ups == 0
