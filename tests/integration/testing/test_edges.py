"""Mistaken arguments, and calls at awkward moments."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio

from kafkalite.broker.controller import eviction
from kafkalite.client import JSON, BrokerError
from kafkalite.client.blocking import Admin
from kafkalite.testing import Cluster, ClusterError


def test_a_fault_of_a_wrong_type_never_reaches_the_brokers(kafka):
    wrong = {"partition": "0", "topic": b"o", "times": 2.0, "broker_id": True}
    for name, value in wrong.items():
        with pytest.raises(TypeError, match=name):
            kafka.drop_replies("Produce", **{name: value})


def test_a_broker_that_fails_says_why(kafka, monkeypatch):
    kafka.kill(1)
    monkeypatch.setattr("kafkalite.testing._runners.run_with_hooks", lambda *_: 1 / 0)
    with pytest.raises(ClusterError):
        kafka.start(1)
    assert "The broker has failed: division by zero" in "".join(kafka.events())


def test_a_mistaken_log_level_is_named(monkeypatch):
    monkeypatch.setenv("KL_LOG_LEVEL", "trace")
    with pytest.raises(ClusterError, match="KL_LOG_LEVEL must be"), Cluster(brokers=1):
        pass


def test_a_broker_cut_off_from_the_controller_is_not_started():
    with Cluster(brokers=2) as cluster:
        with pytest.raises(ClusterError, match="itself"):
            cluster.cut(1, 1)
        cluster.kill(2)
        cluster.cut(2)
        with pytest.raises(ClusterError, match="cut off from the controller, broker 1"):
            cluster.start(2)


def test_a_broker_cut_off_from_the_next_controller_is_not_started():
    with Cluster(brokers=2) as cluster:
        dead = cluster.controller()
        cluster.kill(dead, detect_after=60)
        cluster.cut(dead)
        with pytest.raises(ClusterError, match=f"broker {3 - dead}, which may become"):
            cluster.start(dead)


@pytest.mark.parametrize("paused_first", [False, True])
def test_a_kill_fails_over_even_if_the_peers_were_slow_to_connect(monkeypatch, paused_first):
    watch = eviction._PeerWatch._wait_for_death

    async def watch_late(*arguments):
        await trio.sleep(0.5)
        await watch(*arguments)

    monkeypatch.setattr(eviction._PeerWatch, "_wait_for_death", watch_late)
    with Cluster(brokers=2, settings={"zookeeper.session.timeout.ms": 40_000}) as cluster:
        dead = cluster.controller()
        if paused_first:
            cluster.pause(dead)
        cluster.kill(dead)
        assert cluster.controller() == 3 - dead


def test_waits_keep_to_their_timeout_in_an_outage():
    with Cluster(brokers=2) as cluster:
        cluster.create_topic("t")
        cluster.kill(cluster.coordinator("g"), detect_after=60)
        began = time.monotonic()
        with pytest.raises(TimeoutError):
            cluster.wait_until_stable("g", timeout=0.5)
        with pytest.raises(TimeoutError):
            cluster.wait_until_caught_up("g", "t", timeout=0.5)
        assert time.monotonic() - began < 15


def test_waits_wait_for_a_missing_topic(kafka):
    with pytest.raises(TimeoutError, match="no partition 0"):
        kafka.wait_for_leader("t", timeout=0.1)
    with pytest.raises(TimeoutError, match="no topic 't'"):
        kafka.wait_until_caught_up("g", "t", timeout=0.1)


def test_hits_outlive_the_cluster():
    with Cluster(brokers=1) as cluster, Admin(cluster.bootstrap_servers) as admin:
        fault = cluster.fail_requests("CreateTopics", "POLICY_VIOLATION")
        with pytest.raises(BrokerError):
            admin.create_topic("t")
    assert fault.hits == 1


def test_seeding_with_nothing_a_mapping_and_a_wrong_type(kafka):
    kafka.seed("t", [])
    assert kafka.read("t") == []
    with pytest.raises(TypeError, match="bytes, text or None, not int"):
        kafka.seed("t", ["not written", 1])
    kafka.seed("t", {"k": "v"})
    assert [(record.key, record.value) for record in kafka.read("t")] == [(b"k", b"v")]


def test_an_ordinary_embedded_broker_has_no_fault_hook_and_keeps_its_log(tmp_path):
    source = """
import logging, sys, trio
from pathlib import Path
from kafkalite.broker.broker import run_broker
from kafkalite.local.embedded.thread_runner import ThreadRunner
from kafkalite.local.plan import make_plan
from kafkalite.store.tree import Tree
from contextlib import ExitStack

started = []

async def run(*arguments, task_status):
    async with trio.open_nursery() as nursery:
        started.append(await nursery.start(run_broker, *arguments))
        task_status.started()

with ExitStack() as stack:
    make_plan(None, 1, 0, None, True, False, {}, stack, print).configure(Path.cwd())
    brokers = ThreadRunner(Path.cwd(), Tree(), run)
    stack.callback(brokers.kill_all)
    brokers.start_brokers([1], 60)
    assert started[0].services.interceptor is None
    assert "kafkalite.testing" not in sys.modules
    assert "kafkalite.broker.security.acl_store" not in sys.modules
    # A module that is imported only now must log to its broker's file too.
    assert logging.getLogger("kafkalite.broker.security.acl_store").filters
"""
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True)


def test_seeding_with_headers_and_a_time_for_each_record(kafka):
    times = [int(time.time() * 1000) - ago for ago in (2000, 1000)]
    headers = [{"a": "1"}, [("b", None), ("b", b"2")]]
    kafka.seed("t", [(1, "x"), (2, "y")], key_serializer=JSON, headers=headers, timestamps=times)
    assert [
        (r.key, list(r.headers), r.timestamp) for r in kafka.read("t", key_serializer=JSON)
    ] == [
        (1, [("a", b"1")], times[0]),
        (2, [("b", None), ("b", b"2")], times[1]),
    ]
    with pytest.raises(ValueError, match="timestamps"):
        kafka.seed("t", ["x"], timestamps=times)
    with pytest.raises(TypeError, match="one dict for all"):
        kafka.seed("t", ["x"], headers=[("a", "1")])
    assert len(kafka.read("t")) == 2


def test_waiting_for_records_that_come_later_or_never(kafka):
    with pytest.raises(TimeoutError, match="there was no topic 't'"):
        kafka.wait_for_records("t", 1, timeout=0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(kafka.wait_for_records, "t", 3)
        for value in "abc":
            kafka.seed("t", [value])
        assert [record.value for record in waiting.result()] == [b"a", b"b", b"c"]
    with pytest.raises(TimeoutError, match="'t' had 3 of 4 records"):
        kafka.wait_for_records("t", 4, timeout=0)
