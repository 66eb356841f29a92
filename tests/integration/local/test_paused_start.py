"""A broker that is paused while it starts must hold up no other command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from tests.support.wait import wait_until


@pytest.mark.parametrize("embedded", [False, True])
def test_other_commands_go_on(zookeeper_connect, tmp_path, embedded):
    with ThreadPoolExecutor(1) as thread, LocalCluster(tmp_path) as cluster:
        store = {"embedded": True} if embedded else {"zookeeper": zookeeper_connect}
        cluster.up(port=0, settings={"zookeeper.session.timeout.ms": "4000"}, **store)
        cluster.kill(2)
        cluster.kill(3)
        cluster.pause(1)  # Until its session expires, there is nobody to let broker 2 in.
        starting = thread.submit(cluster.start, 2)
        wait_until(lambda: cluster.broker(2).state == "running", "the start")
        cluster.pause(2)
        with pytest.raises(ClusterError, match="Broker 2 was paused while it was starting"):
            starting.result(timeout=30)

        cluster.resume(1)
        cluster.start(3, in_sync=False)
        cluster.resume(2)
        cluster.wait_ready(60)
        assert cluster.running_brokers() == [1, 2, 3]
        cluster.down()
