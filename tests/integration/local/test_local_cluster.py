"""`LocalCluster`, as the other tests use it."""

from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pytest

from kafkalite.client.blocking import Admin
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from tests.support.clusters import processes_in
from tests.support.ports import free_port
from tests.support.wait import wait_until


def write_without_retrying(bootstrap, topic, partitions):
    producer = confluent_kafka.Producer({"bootstrap.servers": bootstrap, "retries": 0, "acks": -1})
    errors = []
    for index in range(partitions):
        producer.produce(topic, b"x", partition=index, on_delivery=lambda e, _: errors.append(e))
    producer.flush(30)
    assert errors == [None] * partitions


def isrs(bootstrap, topic):
    with Admin(bootstrap) as admin:
        return [sorted(each.isr) for each in admin.describe_topics(topic)[0].partitions]


def test_three_brokers_replicate_by_default(bootstrap, topic):
    with Admin(bootstrap) as admin:
        admin.create_topic(topic)
        assert admin.describe_configs("topic", topic)[topic]["min.insync.replicas"].value == "2"
    wait_until(lambda: isrs(bootstrap, topic) == [[1, 2, 3]], "three replicas")


def test_one_broker_takes_writes_and_the_given_settings(make_cluster, topic):
    cluster = make_cluster(brokers=1, settings={"num.partitions": 2})
    with Admin(cluster.bootstrap) as admin:
        assert admin.list_topics(include_internal=True) == []
        admin.create_topic(topic)
    write_without_retrying(cluster.bootstrap, topic, 2)


@pytest.mark.parametrize("abruptly", [False, True])
def test_the_first_write_after_a_full_restart_succeeds(make_cluster, topic, abruptly):
    cluster = make_cluster()
    with Admin(cluster.bootstrap) as admin:
        admin.create_topic(topic, partitions=12)
    cluster.down(abruptly=abruptly)
    cluster.up()
    write_without_retrying(cluster.bootstrap, topic, 12)


def test_a_restarted_broker_is_in_sync_and_soon_leads_again(make_cluster, topic):
    cluster = make_cluster()
    with Admin(cluster.bootstrap) as admin:
        admin.create_topic(topic, assignment=[[2, 1, 3]])
        cluster.kill(2)
        cluster.wait_ready()
        wait_until(lambda: isrs(cluster.address(1), topic) == [[1, 3]], "the ISR to shrink")
        cluster.start(2)
        assert isrs(cluster.bootstrap, topic) == [[1, 2, 3]]
        wait_until(lambda: admin.describe_topics(topic)[0].partitions[0].leader == 2, "leadership")


def test_a_start_that_fails_leaves_nothing_running(tmp_path):
    (tmp_path / "broker-2").mkdir()
    (tmp_path / "broker-2/data").write_text("a file, where a directory belongs")
    with LocalCluster(tmp_path) as cluster:
        with pytest.raises(ClusterError, match="Broker 2 did not start"):
            cluster.up(brokers=2, port=0)
        assert processes_in(tmp_path) == []


@pytest.mark.needs_java
def test_a_first_start_that_fails_late_leaves_a_cluster_that_can_be_started(tmp_path, monkeypatch):
    with LocalCluster(tmp_path) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr("kafkalite.local.security_files.SecurityFiles.add_user", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                cluster.up(brokers=1, port=0, secure=True, settings={"num.partitions": "7"})
        cluster.up(port=0)  # Its znodes have ACLs by now.
        assert cluster.is_secure
        assert "num.partitions" not in cluster.broker(1).config.read_text()
        assert (tmp_path / "zookeeper").stat().st_mode & 0o077 == 0


def test_a_broker_that_cannot_be_added_is_forgotten(tmp_path):
    settings = {"metrics.listener": f"127.0.0.1:{free_port()}"}
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, settings=settings)
        with pytest.raises(ClusterError, match="Broker 2 did not start"):
            cluster.add_broker()
        assert list(cluster.broker_ids) == [1]


def test_an_abrupt_down_does_not_wait_for_a_start_that_is_stuck(make_cluster):
    cluster = make_cluster(brokers=2, settings={"zookeeper.session.timeout.ms": 60_000})
    controller = cluster.controller()
    other = 3 - controller
    cluster.kill(other)
    cluster.pause(controller)
    with ThreadPoolExecutor() as threads:
        starting = threads.submit(cluster.start, other, timeout_s=40)
        wait_until(lambda: cluster.broker(other).process, "the broker to be spawned")
        cluster.down(abruptly=True)
        with pytest.raises(ClusterError, match="stopped while starting"):
            starting.result()
    assert processes_in(cluster.directory) == []
