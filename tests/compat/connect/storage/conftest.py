import pytest

from kafkalite.testing import Cluster

BROKERS = {
    "group.min.session.timeout.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.backoff.ms": 100,
}


@pytest.fixture(scope="package")
def kafka():
    with Cluster(3, processes=True, settings=BROKERS) as cluster:
        yield cluster


@pytest.fixture
def bucket(s3_server):
    return s3_server.bucket()


@pytest.fixture
def folder(hdfs_server):
    return hdfs_server.folder()


@pytest.fixture(params=["bucket", "folder"], ids=["s3", "hdfs"])
def store(request):
    return request.getfixturevalue(request.param)
