"""`Cluster`'s life, and its refusals."""

import logging
import os
import subprocess
import sys
import threading

import psutil
import pytest

from kafkalite.client.blocking import Consumer
from kafkalite.testing import Cluster, ClusterError
from tests.support.wait import wait_until


def test_it_leaves_nothing_behind_and_logs_nothing_to_the_application(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    caplog.set_level(logging.INFO)
    me = psutil.Process()
    threads, children = set(threading.enumerate()), set(me.children())
    descriptors = me.num_fds()
    with Cluster() as cluster:
        cluster.seed("t", ["a", ("k", b"b"), ("k", None)])
        assert [(r.key, r.value) for r in cluster.read("t")] == [
            (None, b"a"),
            (b"k", b"b"),
            (b"k", None),
        ]
        cluster.kill(1, detect_after=60)
        cluster.pause(2)
    assert set(threading.enumerate()) <= threads
    assert set(me.children()) <= children
    assert me.num_fds() <= descriptors
    assert list(tmp_path.iterdir()) == caplog.records == []
    assert logging.getLogger("kafkalite.broker").level == logging.NOTSET


@pytest.mark.needs_java
@pytest.mark.parametrize("processes", [False, True])
def test_nothing_outlives_a_killed_test_run(tmp_path, processes):
    script = f"""
from kafkalite.testing import Cluster
with Cluster(2, processes={processes}) as cluster:
    cluster.pause(1)
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as run:
        assert run.stdout.readline()
        children = psutil.Process(run.pid).children(recursive=True)
        assert list(tmp_path.iterdir())
        run.kill()

    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_alive, children)), "its processes to end")
    assert list(tmp_path.iterdir()) == []


def test_an_exception_from_the_block_carries_the_events():
    def fail():
        with Cluster(1) as cluster:
            cluster.kill(1)
            cluster.leader("t")

    with pytest.raises(ClusterError, match="No broker is running") as info:
        fail()
    assert "kill broker 1" in info.value.__notes__[0]


def test_waiting_for_a_group(kafka):
    kafka.seed("t", ["a", "b"])
    with pytest.raises(TimeoutError, match="no group 'g'"):
        kafka.wait_until_stable("g", timeout=0)
    with Consumer(kafka.bootstrap_servers, group="g", offset_reset="earliest") as consumer:
        consumer.subscribe("t")
        consumer.poll(max_records=1)
        consumer.commit()
        kafka.wait_until_stable("g", members=1)
        with pytest.raises(TimeoutError, match="Stable, with 1 members"):
            kafka.wait_until_stable("g", members=2, timeout=0)
        with pytest.raises(TimeoutError, match="committed 1 of 2 in t-0"):
            kafka.wait_until_caught_up("g", "t", timeout=0)
        consumer.poll()
        consumer.commit()
    kafka.wait_until_caught_up("g", "t")
    kafka.wait_until_stable("g", members=0)


@pytest.mark.parametrize(
    ("call", "kind", "complaint"),
    [
        (lambda c: c.kill(2), ClusterError, "no broker 2. This cluster has 1."),
        (lambda c: c.start(1), ClusterError, "is running, not stopped"),
        (lambda c: c.resume(1), ClusterError, "is running, not paused"),
        (lambda c: c.kill(1, detect_after=-1), ValueError, "0 or more"),
        (lambda c: c.leader("missing"), ClusterError, "no partition 0 of topic 'missing'"),
        (lambda c: c.seed("t", "text"), TypeError, "list of records"),
        (lambda c: c.drop_replies("produce"), ValueError, "Did you mean Produce"),
        (lambda c: c.fail_requests("Fetch", "NOT_COORDINATER"), ValueError, "NOT_COORDINATOR"),
        (lambda c: c.fail_requests("Fetch", 0), ValueError, "no error 0"),
        (lambda c: c.drop_replies("Heartbeat", topic="t"), ValueError, "selected by topic"),
        (lambda c: c.drop_replies("Fetch", times=0), ValueError, "times"),
        (lambda c: Cluster().bootstrap_servers, ClusterError, "not running"),
        (lambda c: Cluster(settings={"num.partition": 1}).__enter__(), ClusterError, "Did you"),
    ],
)
def test_a_mistake_is_named(kafka, call, kind, complaint):
    with pytest.raises(kind, match=complaint):
        call(kafka)
