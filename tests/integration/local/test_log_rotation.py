import os

import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.system.log_files import MAX_BYTES


@pytest.mark.needs_java
def test_the_servers_of_a_local_cluster_rotate_their_logs(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0)
        logs = [tmp_path / name / "server.log" for name in ("broker-1", "zookeeper")]
        cluster.stop(1)
        for log in logs:
            os.truncate(log, MAX_BYTES)
        cluster.start(1)
        cluster.down()
        cluster.up(brokers=1, port=0)
    for log in logs:
        assert log.with_suffix(".log.1").stat().st_size >= MAX_BYTES
        assert 0 < log.stat().st_size < MAX_BYTES
