"""One node that is both broker and voter, as in Kafka's quick start."""

import pytest

from kafkalite.client import Security
from tests.support.commands import refusal, run
from tests.support.in_process import Shell
from tests.support.ports import free_port
from tests.support.raft.nodes import CLUSTER_ID, Node, dynamic, read, write


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path, 1)
    return node.configure(dynamic(node))


def test_records_and_first_users_outlive_a_restart(node):
    outer = f"localhost:{free_port()}"
    settings = {
        "listeners": f"PLAINTEXT://{node.broker},OUTER://{outer},CONTROLLER://{node.controller}",
        "listener.security.protocol.map": "OUTER:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "controller.listener.requires.login": "false",
    }
    node.configure(dynamic(node) | settings)
    node.format("--standalone", "--add-scram", 'SCRAM-SHA-512=[name=ada,password="a,b"]')
    assert "is ready" in node.start()
    write(outer, "events", [b"first"], security=Security(username="ada", password="a,b", tls=False))
    node.stop()
    node.start()
    assert read(node.broker, "events", 1) == [b"first"]
    shell = Shell(node.broker)
    for line in "", f"--bootstrap-controller {node.controller}":
        status = shell.run(f"kl-metadata-quorum {line} describe --status").stdout
        assert f"ClusterId:              {CLUSTER_ID}\nLeaderId:               1\n" in status
        assert node.directory_id in status
    assert shell.run("kl-features describe").stdout.startswith("Feature: kraft.version\t")
    removal = f"kl-metadata-quorum remove-controller -i 1 -d {node.directory_id}"
    assert "it is the last voter" in shell.refusal(removal)

    node.stop()
    (node.data / "quorum.log").unlink()
    again = "format", "-s", "-g", "-t", CLUSTER_ID, "-c", node.file
    assert "all that is known of the topics" in refusal("kl-storage", *again)


def test_formatting_erases_nothing_and_keeps_the_modes_apart(node, tmp_path):
    shell = Shell("localhost:1")
    line = f"kl-storage format --config {node.file} --cluster-id"
    assert "not formatted" in shell.refusal(f"kl-storage info -c {node.file}")
    node.configure(dynamic(node, Node(tmp_path, 2)))
    assert "--standalone" in shell.refusal(f"{line} {CLUSTER_ID}")
    twice = ",".join(f"{n}@{node.controller}:{CLUSTER_ID}" for n in (1, 2))
    assert "twice" in shell.refusal(f"{line} {CLUSTER_ID} -I {twice}")
    shell.run(f"{line} {CLUSTER_ID} --standalone")
    before = {path: path.read_bytes() for path in node.data.iterdir()}
    assert "already formatted" in shell.refusal(f"{line} {CLUSTER_ID} -s")
    assert "already formatted" in shell.run(f"{line} {CLUSTER_ID} -s --ignore-formatted").stdout
    assert f"is of cluster {CLUSTER_ID}" in shell.refusal(f"{line} other -s --ignore-formatted")
    assert {path: path.read_bytes() for path in node.data.iterdir()} == before
    assert node.directory_id in shell.run(f"kl-storage info -c {node.file}").stdout

    (old := tmp_path / "old.properties").write_text(f"zookeeper.connect=a:1\nlog.dirs={node.data}")
    assert "is for KRaft mode" in run("kl-server-start", old, check=False).stderr
    assert "no process.roles" in shell.refusal(f"kl-storage format -t a -c {old}")
    for meta, words in [
        ("version=0\nbroker.id=1\ncluster.id=a\n", "kl-storage migrate"),
        ("version=1\nnode.id=1\ncluster.id=a\n", "of Apache Kafka"),
    ]:
        (node.data / "meta.properties").write_text(meta)
        assert words in shell.refusal(f"{line} a -s -g")
        assert (node.data / "meta.properties").read_text() == meta
