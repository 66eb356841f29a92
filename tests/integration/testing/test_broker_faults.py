"""Faults of brokers and links, embedded and as processes."""

import socket
import time

import pytest

from kafkalite.client import KafkaError
from kafkalite.client.blocking import Admin, Producer
from kafkalite.local.readiness import ask_broker
from kafkalite.net.network import Address
from kafkalite.testing import Cluster, ClusterError
from tests.support.wait import wait_until


def values(cluster, topic):
    return [record.value for record in cluster.read(topic)]


def isr(cluster, topic):
    view = ask_broker(Address.parse(cluster.address(cluster.wait_for_leader(topic))).port)
    [found] = (each for each in view.topics if each.name == topic)
    return sorted(found.partitions[0].isr_nodes)


def wait_until_whole(cluster, topic):
    wait_until(lambda: isr(cluster, topic) == [1, 2, 3], "a full ISR")


def logged_since(cluster, action):
    events = "\n".join(cluster.events())
    return events[events.rindex(action) :]


def test_a_killed_leader_hands_nothing_over_and_returns_on_its_port(cluster, topic):
    cluster.seed(topic, ["before"], partition=0)
    old = cluster.leader(topic)
    cluster.kill(old)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(Address.parse(cluster.address(old)))
    assert cluster.wait_for_leader(topic) != old
    cluster.seed(topic, ["during"], partition=0)
    since = logged_since(cluster, f"kill broker {old}")
    assert f"Broker {old} has died" in since
    assert "handed over" not in since

    cluster.start(old)
    assert isr(cluster, topic) == [1, 2, 3]
    assert cluster.move_leader(topic, to=old) == cluster.leader(topic) == old
    assert values(cluster, topic) == [b"before", b"during"]


def test_a_restart_hands_over(cluster, topic):
    old = cluster.leader(topic)
    cluster.restart(old)
    assert cluster.leader(topic) != old
    assert "handed over" in logged_since(cluster, f"stop broker {old}")


def test_detect_after_holds_back_the_failover(cluster, topic):
    old = cluster.move_leader(topic, to=cluster.controller())
    began = time.monotonic()
    cluster.kill(old, detect_after=1)
    cluster.seed(topic, ["late"], partition=0)
    assert time.monotonic() - began >= 1
    assert old not in (cluster.leader(topic), cluster.controller())
    cluster.start(old)


def test_only_the_embedded_store_holds_a_session_beyond_its_timeout(topic):
    settings = {"zookeeper.session.timeout.ms": 300}
    with Cluster(settings=settings) as cluster:
        cluster.create_topic(topic)
        began = time.monotonic()
        cluster.kill(cluster.leader(topic), detect_after=1)
        cluster.wait_for_leader(topic)
        assert time.monotonic() - began >= 1


@pytest.mark.parametrize("_running", [True], ids=["processes"], indirect=True)
def test_a_real_zookeeper_cannot(cluster):
    with pytest.raises(ClusterError, match=r"Raise the setting zookeeper\.session"):
        cluster.kill(1, detect_after=2)


def test_a_paused_leader_is_silent_until_resumed(cluster, topic):
    old = cluster.leader(topic)
    cluster.pause(old)
    assert cluster.leader(topic) == old
    with pytest.raises(KafkaError, match="did not answer"):
        Admin(cluster.address(old), timeout=0.2).__enter__()
    assert cluster.wait_for_leader(topic) != old
    since = logged_since(cluster, f"pause broker {old}")
    assert f"  broker {old}  " not in since
    assert "has died" not in since
    cluster.resume(old)
    wait_until_whole(cluster, topic)


def test_a_broker_that_is_killed_while_paused_takes_no_waiting_write(topic):
    with Cluster(1) as cluster:
        cluster.seed(topic, ["first"])
        with Producer(cluster.bootstrap_servers, acks=0, linger=0) as producer:
            producer.send(topic, b"second").wait()
            wait_until(lambda: len(cluster.read(topic)) == 2, "the second record")
            cluster.pause(1)
            producer.send(topic, b"unread").wait()
            cluster.kill(1)
        cluster.start(1)
        assert values(cluster, topic) == [b"first", b"second"]


def test_a_leader_that_is_cut_off_cannot_commit(cluster, topic):
    leader = cluster.leader(topic)
    with Producer(cluster.bootstrap_servers, linger=0) as producer:
        producer.send(topic, b"before", partition=0).wait()
        cluster.cut(leader)
        delivery = producer.send(topic, b"held", partition=0)
        with pytest.raises(AssertionError):
            wait_until(lambda: delivery.done, timeout_s=0.3)
        cluster.heal()
        assert delivery.wait().offset == 1


def test_a_broker_that_is_cut_off_from_the_store_is_replaced(cluster, topic):
    old = cluster.leader(topic)
    cluster.cut_store(old)
    cluster.wait_for_leader(topic, other_than=old)
    assert ask_broker(Address.parse(cluster.address(old)).port)
    cluster.heal()
    wait_until_whole(cluster, topic)


def test_an_expired_session_costs_a_leader_its_place(cluster, topic):
    old = cluster.controller()  # the hard case: nobody else has been watching its registration
    if cluster.leader(topic) != old:
        cluster.move_leader(topic, to=old)
    cluster.expire_session(old)
    cluster.wait_for_leader(topic, other_than=old)
    wait_until_whole(cluster, topic)


def test_the_coordinator_is_the_one_that_clients_find(cluster, topic):
    with Admin(cluster.bootstrap_servers) as admin:
        for group in "a", "b", "c":
            coordinator = cluster.coordinator(group)
            admin.alter_group_offsets(group, {(topic, 1): 0})
            assert admin.describe_group(group).coordinator.id == coordinator
            assert cluster.committed(group, topic) == {1: 0}
