"""kl-cluster, as a user runs it."""

import json
import signal
import socket
import subprocess
import urllib.request

import psutil
import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from kafkalite.local.cluster import LocalCluster
from tests.support.clusters import processes_in
from tests.support.commands import refusal, run, running
from tests.support.ports import free_port
from tests.support.wait import wait_until


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    directory = tmp_path / "my cluster"
    monkeypatch.setenv("KL_CLUSTER_DIR", str(directory))
    yield directory
    if (cluster := LocalCluster(directory)).has_processes():
        cluster.down(abruptly=True)


def kl(*args):
    return run("kl-cluster", *args)


def refused(*args):
    return refusal("kl-cluster", *args)


def status():
    return json.loads(kl("status", "--json").stdout)


def states():
    return [broker["state"] for broker in status()["brokers"]]


def foreground(*args):
    return running(
        "kl-cluster", "up", "--port", 0, *args, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def wait_for_prompt(process):
    assert any(b"Ctrl-C" in line for line in process.stdout), process.stderr.read()


def test_breaking_and_mending_a_detached_cluster(directory):
    assert "ready" in kl("up", "--port", 0, "--detach").stdout
    before = status()
    assert list(before) == ["bootstrap", "zookeeper", "controller", "brokers", "metrics"]
    assert [list(each) for each in before["brokers"]] == [["id", "port", "pid", "state"]] * 3
    assert states() == ["running"] * 3
    assert "already up" in refused("up", "--port", 0)
    assert "There is no broker 4. This cluster has 1, 2, 3." in refused("kill", 4)
    assert "already running" in refused("start", 1)
    assert "not paused" in refused("resume", 1)

    victim = before["controller"]
    kl("kill", victim)
    assert status()["brokers"][victim - 1] == {
        **before["brokers"][victim - 1],
        "pid": None,
        "state": "stopped",
    }
    assert "not running" in refused("pause", victim)
    assert wait_until(lambda: status()["controller"], "a new controller") != victim
    kl("start", victim)
    with Admin(before["bootstrap"]) as admin:
        ports = [broker.port for broker in admin.describe_cluster().brokers]
    assert ports == [broker["port"] for broker in before["brokers"]]

    kl("stop", 2)
    kl("pause", 1)
    assert states() == ["paused", "stopped", "running"]
    kl("resume", 1)
    kl("pause", 3)
    assert states() == ["running", "stopped", "paused"]
    kl("down")
    assert processes_in(directory) == []
    assert status()["controller"] is None
    assert "is down" in refused("start", 1)


@pytest.mark.needs_java
def test_up_brings_back_the_same_cluster_with_its_data():
    kl("up", "--brokers", 1, "--port", 0, "--set", "num.partitions=2", "--detach")
    with Producer(status()["bootstrap"]) as producer:
        producer.send("kept", b"x", partition=1)
    kl("down")

    assert "made with --brokers 1" in refused("up", "--brokers", 3)
    assert "a ZooKeeper of its own" in refused("up", "--zookeeper", f"127.0.0.1:{free_port()}")
    port = free_port()
    notes = kl("up", "--port", port, "--set", "num.partitions=4", "--detach").stderr
    assert f"now start at {port}" in notes
    assert "num.partitions is now 4, not 2" in notes
    with Admin(f"127.0.0.1:{port}") as admin:
        assert list(admin.list_offsets([TopicPartition("kept", 1)]).values()) == [1]


@pytest.mark.needs_java
def test_down_works_without_zookeeper(directory):
    kl("up", "--brokers", 2, "--port", 0, "--detach")
    [zookeeper] = processes_in(directory / "zookeeper")
    zookeeper.kill()
    wait_until(lambda: "not running" in kl("status").stdout, "ZooKeeper's death to show")
    kl("kill", 2)
    assert "ZooKeeper is not running" in refused("start", 2)
    kl("down")
    assert processes_in(directory) == []


@pytest.mark.needs_java
def test_ctrl_c_also_ends_a_broker_that_another_command_restarted(directory):
    with foreground("--brokers", 1) as process:
        wait_for_prompt(process)
        pid = status()["brokers"][0]["pid"]
        kl("kill", 1)
        wait_until(lambda: not psutil.pid_exists(pid), "the dead broker to be reaped")
        kl("start", 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert processes_in(directory) == []


def test_down_from_another_terminal_ends_a_foreground_up(zookeeper_connect):
    with foreground("--brokers", 1, "--zookeeper", zookeeper_connect) as process:
        wait_for_prompt(process)
        assert status()["zookeeper"] == zookeeper_connect
        kl("down")
        assert process.wait(30) == 0


def test_servers_do_not_outlive_a_killed_foreground_up(directory):
    with foreground("--brokers", 1) as process:
        wait_for_prompt(process)
        process.kill()
    wait_until(lambda: not processes_in(directory), "the servers to end")


@pytest.mark.needs_java
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
@pytest.mark.parametrize("starting", ["zookeeper", "broker-1"])
def test_an_interrupted_start_leaves_no_process(directory, starting, number):
    with foreground("--detach") as process:
        wait_until((directory / starting / "server.log").exists, f"{starting} to be spawned")
        process.send_signal(number)
        assert process.wait(30) == 130
        assert process.stderr.read() == b""
    assert processes_in(directory) == []


def test_a_taken_port_is_named():
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        assert f"Port {port} is already in use" in refused("up", "--port", port)


def test_a_zookeeper_that_is_not_running_does_not_bind_the_next_attempt(directory):
    address = f"127.0.0.1:{free_port()}"
    impatient = ["--set", "zookeeper.connection.timeout.ms=200"]
    assert address in refused("up", "--port", 0, "--zookeeper", address, *impatient)
    assert processes_in(directory) == []
    assert "There is no cluster" in refused("status")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--set", "num.partitions"], "KEY=VALUE"),
        (["--set", "num.partitions=many"], "num.partitions"),
        (["--set", "log.dirs=data"], "Use --dir"),
        (["--zookeeper", "127.0.0.1:port"], "malformed"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(directory, flags, complaint):
    assert complaint in refused("up", "--port", 0, *flags)
    assert list(directory.glob("*/server.log")) == []


def test_the_default_directory_is_under_the_state_directory(monkeypatch, state_dir):
    monkeypatch.delenv("KL_CLUSTER_DIR")
    assert f"There is no cluster in {state_dir / 'cluster'}." in refused("down")


def test_metrics_keep_their_ports_and_logs_are_merged():
    def scrape():
        urls = status()["metrics"]
        for url in urls.values():
            with urllib.request.urlopen(url) as reply:
                assert b"# TYPE" in reply.read()
        return urls

    shown = kl("up", "--port", 0, "--brokers", 2, "--embedded", "--detach").stdout
    first = scrape()
    assert list(first) == ["1", "2"]
    assert first["2"] in shown
    with running("kl-cluster", "logs", 2, "-f", "-n", 1, stdout=subprocess.PIPE) as following:
        assert following.stdout.readline().startswith(b"broker-2  [")
        kl("add")
        grown = scrape()
        kl("down")
        assert any(b"id=2] shut down completed" in line for line in following.stdout)
        following.send_signal(signal.SIGINT)
        following.wait()

    servers, entries = zip(*(x.split("  ", 1) for x in kl("logs").stdout.splitlines()), strict=True)
    assert set(servers) == {"broker-1", "broker-2", "broker-3"}
    times = [entry[:25] for entry in entries]
    assert times == sorted(times)
    assert len(kl("logs", "--lines", 2).stdout.splitlines()) == 2
    assert "zookeeper has no log here. Choose from broker-1, " in refused("logs", "zookeeper")
    kl("up", "--detach")
    assert scrape() == grown == first | {"3": grown["3"]}


def test_a_secured_cluster_serves_no_metrics_unasked():
    kl("up", "--port", 0, "--brokers", 1, "--embedded", "--secure", "--detach")
    assert status()["metrics"] == {}
