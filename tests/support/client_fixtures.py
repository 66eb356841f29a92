"""Fixtures of the client's tests, which run on kafkalite and on Apache Kafka."""

import uuid

import pytest

from kafkalite.client import Admin, TopicPartition, blocking


@pytest.fixture
def name():
    """For a topic or a group, since the cluster is shared."""
    return f"client-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def topic(bootstrap, name):
    """Here the topic exists already."""
    with blocking.Admin(bootstrap) as admin:
        admin.create_topic(name, partitions=3, replication_factor=3)
    return name


@pytest.fixture
def partitions(topic):
    return [TopicPartition(topic, index) for index in range(3)]


@pytest.fixture
async def admin(bootstrap):
    async with Admin(bootstrap) as admin:
        yield admin
