"""`Cluster(secure=True)`."""

import pytest

from kafkalite.client import AuthenticationError, BrokerError, Security
from kafkalite.client.blocking import Admin, Producer
from kafkalite.testing import Cluster, ClusterError


@pytest.mark.needs_java
@pytest.mark.parametrize("processes", [False, True])
def test_faults_and_users_work_together(processes):
    with Cluster(secure=True, processes=processes) as cluster:
        cluster.seed("orders", ["a"])
        cluster.create_topic("salaries")
        user = cluster.add_user('o"neil, \\jr', ("topic", "orders", "write"))
        assert user.password not in repr(user)
        leader = cluster.move_leader("orders")
        cluster.kill(leader)
        with (
            cluster.drop_replies("Produce") as fault,
            Producer(cluster.bootstrap_servers, security=user.security) as producer,
        ):
            producer.send("orders", b"b").wait()
            with pytest.raises(BrokerError, match="denied"):
                producer.send("salaries", b"more").wait()
        assert fault.hits == 1
        assert [event for event in cluster.events() if "denied" in event.lower()]
        cluster.start(leader)
        cluster.cut(leader)
        cluster.heal()
        assert [record.value for record in cluster.read("orders")] == [b"a", b"b"]


def test_users_that_cannot_be(kafka):
    with pytest.raises(ClusterError, match="secure=True"):
        kafka.add_user("alice")
    with Cluster(1, secure=True) as cluster:
        for name in "admin", "broker":
            with pytest.raises(ClusterError, match="already a user"):
                cluster.add_user(name)
        with pytest.raises(TypeError, match="is a tuple"):
            cluster.add_user("alice", "topic", "orders", "write")
        with pytest.raises(ValueError, match="operation"):
            cluster.add_user("alice", ("topic", "orders", "scribble"))
        guess = Security(username="admin", password="x", truststore=cluster.super_user.ca_file)
        with pytest.raises(AuthenticationError), Admin(cluster.address(1), security=guess) as admin:
            admin.list_topics()
