"""The two scripts in cli/bin that are there to be read."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from kafkalite.client.blocking import Admin
from kafkalite.local.ports import claim_ports
from tests.support.clusters import processes_in

BIN = Path(__file__).parents[3] / "cli/bin"


@pytest.fixture
def directory(tmp_path, monkeypatch):
    (directory := tmp_path / "my example").mkdir()
    monkeypatch.setenv("KL_DIR", str(directory))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return directory


@pytest.fixture
def first_port(monkeypatch):
    with contextlib.ExitStack() as claims:
        zookeeper, first, *_ = claim_ports(4, claims)
        monkeypatch.setenv("KL_ZOOKEEPER_PORT", str(zookeeper))
        monkeypatch.setenv("KL_PORT", str(first))
        yield first


def script(name, expected_status=0):
    result = subprocess.run([BIN / name], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == expected_status, result.stdout + result.stderr
    return result


@pytest.mark.needs_java
def test_start_cluster_starts_what_kafka_s_stop_scripts_stop(directory, first_port):
    script("start-cluster.sh")
    with Admin(f"127.0.0.1:{first_port + 2}") as admin:
        assert [broker.id for broker in admin.describe_cluster().brokers] == [1, 2, 3]
    script("kafka-server-stop.sh")
    script("zookeeper-server-stop.sh")
    assert processes_in(directory) == []


@pytest.mark.needs_java
def test_start_cluster_undoes_a_start_that_fails(directory, first_port):
    with socket.create_server(("127.0.0.1", first_port + 1)):
        assert str(first_port + 1) in script("start-cluster.sh", expected_status=1).stderr
    assert processes_in(directory) == []


def test_failover(directory, first_port):
    output = script("failover.sh").stdout
    assert f"127.0.0.1:{first_port}" in output
    assert "Killed broker" in output
    assert output.endswith("All 2000 records came back, in order.\n")
    assert processes_in(directory) == list(directory.iterdir()) == []


def test_start_cluster_does_not_pass_over_a_cluster_in_the_temporary_directory(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "kafkalite-example/zookeeper").mkdir(parents=True)
    assert "holds an earlier cluster" in script("start-cluster.sh", expected_status=1).stderr
    assert not (tmp_path / "home").exists()
