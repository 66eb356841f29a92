"""Several nodes, through the commands of docs/operate/kraft.md."""

import json
import shutil

import pytest
import trio

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.znode_reader import read_znodes
from kafkalite.net.calls import Empty
from kafkalite.net.credentials import client_credentials
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.raft.wire import DESCRIBE
from kafkalite.system.properties import read_properties
from kafkalite.testing import Cluster
from tests.support.apache_kafka.tools_4 import run_tool
from tests.support.commands import refusal, run
from tests.support.raft.nodes import Node, dynamic, read, static, write
from tests.support.wait import wait_until


def voters_of(node):
    """Each one's directory, by its id. None while there is no leader."""
    flags = "--bootstrap-controller", node.controller, "describe", "--status"
    result = run("kl-metadata-quorum", *flags, check=False)
    if result.returncode:
        return None
    fields = dict(line.split(":", 1) for line in result.stdout.splitlines())
    return {each["id"]: each["directoryId"] for each in json.loads(fields["CurrentVoters"])}


def test_three_nodes_lose_nothing_when_each_in_turn_is_destroyed(tmp_path):
    nodes = [Node(tmp_path, number) for number in (1, 2, 3)]
    bootstrap = ",".join(node.broker for node in nodes)
    for node in nodes:
        node.configure(static(*nodes)).format()
    assert "waiting for the quorum's other voters" in nodes[0].start()
    nodes[1].start()
    nodes[2].start()
    with Admin(bootstrap) as admin:
        wait_until(lambda: len(admin.describe_cluster().brokers) == 3, "all have registered")
        admin.create_topic("events", replication_factor=3)
        for node in nodes:
            write(bootstrap, "events", [b"%d" % node.id])
            node.stop()
            shutil.rmtree(node.data)
            node.format()
            node.start()
            wanted = {each.id: each.directory_id for each in nodes}
            wait_until(lambda: voters_of(nodes[0]) == wanted, "it votes again")  # noqa: B023
            wait_until(
                lambda: len(admin.describe_topics("events")[0].partitions[0].isr) == 3,
                "it is in sync",
            )
    assert read(bootstrap, "events", 3) == [b"1", b"2", b"3"]


def test_a_quorum_moves_to_other_controllers_by_our_tool_and_by_kafkas(tmp_path):
    first, second, third = (Node(tmp_path, number, "controller") for number in (1, 2, 3))
    broker = Node(tmp_path, 4, "broker")
    for node in first, second, third, broker:
        node.configure(dynamic(first))
        node.format(*{first: ["--standalone"], broker: []}.get(node, ["-N"]))
    first.start()
    broker.start()
    write(broker.broker, "events", [b"before"])
    adding = "--command-config", second.file, "add-controller"
    assert "Start it first" in refusal("kl-metadata-quorum", *adding)
    second.start()
    third.start()
    run("kl-metadata-quorum", *adding)
    assert "a voter already" in refusal("kl-metadata-quorum", *adding)

    def kafkas(*arguments):
        return run_tool("org.apache.kafka.tools.MetadataQuorumCommand", *arguments)

    at_broker = "--bootstrap-server", broker.broker
    kafkas(*at_broker, "--command-config", third.file, "add-controller")
    kafkas(*at_broker, "remove-controller", "-i", 1, "-d", first.directory_id)
    first.stop()
    left = {2: second.directory_id, 3: third.directory_id}
    wait_until(lambda: voters_of(second) == left, "the others have a leader")
    described = kafkas("--bootstrap-controller", third.controller, "describe", "--replication")
    assert {line.split()[0] for line in described.splitlines()[1:]} >= {"2", "3"}
    features = run_tool("org.apache.kafka.tools.FeatureCommand", *at_broker, "describe")
    assert "kraft.version" in features
    write(broker.broker, "later", [b"after"])  # The broker's file names only the first.
    assert read(broker.broker, "events", 1) == [b"before"]


def test_a_stopped_cluster_moves_from_zookeeper(make_cluster, tmp_path):
    old = make_cluster(brokers=2)
    with Admin(old.bootstrap) as admin:
        admin.create_topic("alone", replication_factor=1, configs={"retention.ms": "123456789"})
        admin.set_password("ada", "secret")
        write(old.bootstrap, "alone", [b"old"])
        admin.alter_group_offsets("readers", {TopicPartition("alone", 0): 1})
        cluster_id = admin.describe_cluster().id
    nodes = [Node(tmp_path, 1), Node(tmp_path, 2, "broker")]
    flags = ["migrate", "--zookeeper", old.zookeeper]
    for node in nodes:
        node.data = old.broker(node.id).data
        flags += ["--config", node.configure(static(nodes[0])).file]
    assert "Stop every broker" in refusal("kl-storage", *flags)
    old.down()
    before = read_znodes(old.zookeeper, "/")
    assert run("kl-storage", *flags).stdout.count("now in KRaft mode") == 2
    assert run("kl-storage", *flags).stdout.count("already in KRaft mode") == 2
    for node in nodes:
        node.start()
    write(nodes[0].broker, "alone", [b"new"])
    assert read(nodes[1].broker, "alone", 2) == [b"old", b"new"]
    with Admin(nodes[0].broker) as admin:
        assert admin.describe_cluster().id == cluster_id
        assert admin.list_group_offsets("readers") == {("alone", 0): 1}
        admin.set_password("bob", "secret")  # which numbers a notice after the old ones
    users = run("kl-configs", "--bootstrap-server", nodes[0].broker, "--describe", "--user", "ada")
    assert "SCRAM" in users.stdout
    assert read_znodes(old.zookeeper, "/") == before


def test_a_secured_quorum_lets_in_no_client(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(port=0, kraft=True, secure=True)
        write(cluster.bootstrap, "events", [b"x"], security=cluster.security)
        assert "/brokers/topics/events" in cluster.znodes("/brokers")
        voter = next(view for view in cluster.voters().values() if view).members[1].address
        client = {n: e.value for n, e in read_properties(cluster.security_files.java_file).items()}
        as_plain = {
            "sasl.mechanism": "PLAIN",
            "sasl.jaas.config": client["sasl.jaas.config"].replace("scram.Scram", "plain.Plain"),
        }
        only_tls = {n: v for n, v in client.items() if n[:4] == "ssl."} | {
            "security.protocol": "SSL"
        }

        async def describe(settings):
            dialer = Dialer(TcpNetwork(), "any", "CONTROLLER", client_credentials(settings))
            with await dialer.dial({"CONTROLLER": Address(*voter)}) as peer:
                await peer.call(DESCRIBE, Empty())

        for settings in {}, only_tls, client, client | as_plain:
            with pytest.raises(ConnectionError):
                trio.run(describe, settings)

        with Admin(cluster.bootstrap, security=cluster.security) as admin:
            admin.set_password("guest", "secret")
        guest = tmp_path / "guest.properties"
        text = cluster.security_files.java_file.read_text()
        password = cluster.security_files.admin.password
        guest.write_text(text.replace('"admin"', '"guest"').replace(password, "secret"))
        flags = "--bootstrap-server", cluster.bootstrap, "--command-config"
        assert run(
            "kl-metadata-quorum", *flags, cluster.security_files.java_file, "describe", "--status"
        )
        removal = "remove-controller", "-i", 1, "-d", "A" * 22

        def is_denied(*action):
            return "Permission" in refusal("kl-metadata-quorum", *flags, guest, *action)

        wait_until(lambda: is_denied("describe", "--status") and is_denied(*removal), "denials")


def test_the_test_cluster_and_its_faults():
    with Cluster(3, kraft=True) as cluster:
        write(cluster.bootstrap_servers, "events", [b"1"])
        killed = cluster.controller()
        cluster.kill(killed)
        write(cluster.bootstrap_servers, "events", [b"2"])
        cluster.start(killed)
        cluster.expire_session(cluster.leader("events", 0))
        write(cluster.bootstrap_servers, "events", [b"3"])
        assert read(cluster.bootstrap_servers, "events", 3) == [b"1", b"2", b"3"]


def test_the_demo():
    shown = run("kl-demo", "raft", timeout_s=170).stdout
    assert "does not answer" in shown
    assert shown.endswith("Every committed change outlived its leader.\n")
