"""kl-cluster with no Java."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from tests.support.commands import refusal, run, running
from tests.support.in_process import Shell


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("KL_CLUSTER_DIR", str(tmp_path))
    with LocalCluster(tmp_path) as cluster:
        yield cluster
        if cluster.has_processes():
            cluster.down(abruptly=True)


def states():
    return [broker["state"] for broker in Shell().json("kl-cluster status")["brokers"]]


def test_without_java_a_new_cluster_is_embedded_and_stays_so(cluster):
    no_java = {"PATH": str(Path(sys.executable).parent), "JAVA_HOME": str(cluster.directory)}
    up = run("kl-cluster", "up", "--port", 0, "--detach", env=no_java)
    [note] = up.stderr.splitlines()
    assert "Running embedded" in note
    assert "JAVA_HOME" in note
    host = psutil.Process(cluster.status().brokers[0].pid)

    cluster.kill(1)
    cluster.pause(2)
    assert states() == ["stopped", "paused", "running"]
    assert "not running" in refusal("kl-cluster", "pause", 1)
    cluster.resume(2)
    run("kl-cluster", "start", 1)
    cluster.stop(3)
    cluster.pause(1)
    assert states() == ["paused", "running", "stopped"]
    assert list(cluster.znodes("/brokers/ids"))[1:] == ["/brokers/ids/1", "/brokers/ids/2"]
    [url] = re.findall(r"Dashboard +(\S+)", up.stdout)
    assert httpx.get(url, timeout=30, trust_env=False).status_code == 200
    with running("kl-cluster", "status", "--watch", stdout=subprocess.PIPE) as watching:
        assert any(b"paused" in line for line in watching.stdout)
    run("kl-cluster", "down")
    assert cluster.dashboard.url is None
    assert not host.is_running() or host.status() == psutil.STATUS_ZOMBIE
    assert states() == ["stopped"] * 3
    assert "the embedded store" in refusal("kl-cluster", "up", "--zookeeper", "127.0.0.1:1")


def test_a_killed_process_loses_neither_records_nor_epochs(cluster):
    cluster.up(port=0, embedded=True)
    with Admin(cluster.bootstrap) as admin, Producer(cluster.bootstrap) as producer:
        admin.create_topic("kept", assignment=[[1, 2, 3]])
        cluster.kill(1)
        producer.send("kept", b"x").wait()
        [before] = admin.describe_topics("kept")[0].partitions
    assert before.leader_epoch > 0
    cluster.down(abruptly=True)

    cluster.up()
    assert cluster.is_embedded
    [state] = cluster.znodes("/brokers/topics/kept/partitions/0/state").values()
    assert json.loads(state)["leader_epoch"] >= before.leader_epoch
    with Consumer(cluster.bootstrap, offset_reset="earliest") as consumer:
        consumer.subscribe("kept")
        assert next(consumer).value == b"x"


def test_a_command_without_the_secret_does_nothing(cluster):
    cluster.up(brokers=1, port=0, embedded=True)
    control = cluster.directory / "embedded/control.json"
    assert control.stat().st_mode & 0o077 == 0
    with socket.create_connection(("127.0.0.1", json.loads(control.read_text())[0])) as connection:
        connection.sendall(json.dumps(["0" * 32, "kill", 1]).encode() + b"\n")
        assert connection.recv(100) == b""
    assert cluster.broker(1).state == "running"


def test_a_real_cluster_is_never_opened_as_embedded(make_cluster):
    cluster = make_cluster(brokers=1)
    assert cluster.znodes()["/controller_epoch"] == b"1"
    cluster.down()
    with pytest.raises(ClusterError, match="made with a real ZooKeeper"):
        cluster.up(embedded=True)
