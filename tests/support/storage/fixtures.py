"""One SeaweedFS and one HDFS for a session, each started when first asked for."""

import pytest

from tests.support.storage.hdfs import hdfs
from tests.support.storage.seaweedfs import seaweedfs


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs_server(tmp_path_factory):
    with hdfs(tmp_path_factory.mktemp("hdfs")) as server:
        yield server
