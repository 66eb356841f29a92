"""`kl-cluster up --secure`, and the dashboard on a secured cluster."""

import json
import shlex
import shutil
import stat
from pathlib import Path

import confluent_kafka.admin
import psutil
import pytest

from kafkalite.client import Acl, Security
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.local.plan import EMBEDDED, Plan
from kafkalite.local.user import User
from kafkalite.local.znode_reader import read_znodes
from kafkalite.testing import Cluster
from tests.support.commands import run, running
from tests.support.dashboard import Dashboard, kl_ui
from tests.support.in_process import Shell
from tests.support.security import write_properties
from tests.support.wait import wait_until


def secrets_of(cluster):
    files = cluster.security_files
    zookeeper = files.zookeeper_login.read_text().strip().partition(":")[2]
    return files.admin.password, files.broker.password, zookeeper, "PRIVATE KEY"


def test_the_printed_command_works_and_so_does_the_file_for_librdkafka(tried, topic):
    [line] = [each for each in tried.output.splitlines() if "kl-topics" in each]
    run(*shlex.split(line.replace("--list", f"--create --topic {topic}")))
    lines = tried.security_files.librdkafka_file.read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines) | {"bootstrap.servers": tried.bootstrap}
    admin = confluent_kafka.admin.AdminClient(settings)
    wait_until(lambda: topic in admin.list_topics(timeout=30).topics, "the topic")


@pytest.mark.needs_java
def test_secrets_are_only_in_private_files(tried):
    secrets = secrets_of(tried)
    files = [path for path in tried.directory.rglob("*") if path.is_file()]
    holders = [p for p in files if any(each.encode() in p.read_bytes() for each in secrets)]
    assert {path.suffix for path in holders} == {".properties", ".password", ".pem", ""}
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}
    assert stat.S_IMODE(tried.security_files.directory.stat().st_mode) == 0o700

    status = Shell().run(f"kl-cluster status --dir {tried.directory}").output
    assert "controller" in status
    commands = [psutil.Process(each.pid).cmdline() for each in tried.status().brokers]
    assert not [each for each in secrets if each in f"{tried.output} {status} {commands}"]
    assert "/config/users/admin" in tried.znodes("/config")
    assert "/config/users/admin" not in read_znodes(tried.zookeeper, "/config")


def test_users_are_hidden_in_another_s_zookeeper_too(zookeeper_connect, tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, secure=True, zookeeper=zookeeper_connect)
        assert "/config/users/admin" in cluster.znodes("/config")
        assert "/config/users/admin" not in read_znodes(zookeeper_connect, "/config")


def test_a_file_that_the_token_is_printed_to_becomes_private(tried, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as output:
        log.chmod(0o644)
        with running("kl-cluster", "status", "--dir", tried.directory, stdout=output) as status:
            assert status.wait(60) == 0
    assert ("#token=" in log.read_text(), stat.S_IMODE(log.stat().st_mode)) == (True, 0o600)


def test_a_broker_keeps_its_records_from_the_machines_other_users(secured, topic):
    with Admin(secured.address(), security=secured.security()) as admin:
        admin.create_topic(topic, assignment=[[1]])
    partition = secured.directory / "data-1" / f"{topic}-0"
    wait_until(partition.exists, "the partition's directory")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (partition, partition.parent)} == {0o700}


def test_a_log_that_anyone_could_read_is_private_after_a_start():
    with Cluster(1) as cluster:
        cluster.seed("salaries", ["1"])
        with Admin(cluster.bootstrap_servers) as admin:
            log = Path(admin.describe_log_dirs()[1][0].path, "salaries-0")
        log.chmod(0o755)
        cluster.restart(1)
        assert stat.S_IMODE(log.stat().st_mode) == 0o700


@pytest.mark.needs_java
def test_its_own_dashboard_sees_followers_makes_changes_and_shows_no_secret(tried, topic):
    dashboard = Dashboard(tried.dashboard.url)
    wait_until(lambda: dashboard.get("summary")["seen_at"], "a look at the cluster")
    dashboard.post("create-topic", name=topic, replication_factor=2)
    wait_until(lambda: dashboard.get("partitions", name=topic)["rows"], "the topic")
    dashboard.post("send-record", topic=topic, value="hello")

    def ends():
        [row] = dashboard.get("partitions", name=topic)["rows"]
        return [replica["end"] for replica in row["replicas"]]

    wait_until(lambda: ends() == [1, 1], "both replicas' positions")
    assert dashboard.get("summary")["limitation"] is None
    assert "hello" in json.dumps(dashboard.post("records", topic=topic))
    dashboard.post("reset-offsets", group="g", topic=topic, offsets={0: 1})
    tree = dashboard.post("znodes", paths=["/brokers/ids", "/config/users/admin"])
    assert tree["/brokers/ids"]["children"] == ["1", "2"]
    assert "forbids" in tree["/config/users/admin"]["data"]


def test_a_dashboard_with_few_rights_says_what_it_lacks(tried, topic, tmp_path):
    viewer = User("viewer", "hunter2", str(tried.security_files.ca_file))
    with Admin(tried.bootstrap, security=tried.security) as admin:
        admin.create_topic(topic)
        admin.create_acls(Acl("topic", topic, "User:viewer", "describe"))
    tried.security_files.add_user(viewer, [each.port for each in tried.status().brokers])
    with Producer(tried.bootstrap, security=tried.security) as producer:
        producer.send(topic, b"hello")
    file = write_properties(tmp_path / "viewer.properties", viewer.java_settings)
    with kl_ui(tried.bootstrap, "--command-config", file) as dashboard:

        def rows():
            return [(r["topic"], r["high_watermark"]) for r in dashboard.get("partitions")["rows"]]

        wait_until(lambda: rows() == [(topic, 1)], "the one topic that it may see")
        assert "lacks ClusterAction" in dashboard.get("summary")["limitation"]
        for call, body in [
            ("create-topic", {"name": "another"}),
            ("send-record", {"topic": topic, "value": "x"}),
            ("records", {"topic": topic}),
            ("znodes", {"paths": ["/"]}),
        ]:
            status, answer = dashboard.attempt(call, body)
            assert status < 500
            assert "denied" in json.dumps(answer), (call, answer)


def test_a_dashboard_on_a_clients_listener_says_so_and_hides_credentials(secured):
    with kl_ui(secured.address(), "--command-config", secured.client_file()) as dashboard:
        wait_until(lambda: dashboard.get("summary")["limitation"], "word of what is left out")
        assert "inter-broker listener" in dashboard.get("summary")["limitation"]
        [node] = dashboard.post("znodes", paths=["/config/users/alice"]).values()
        assert set(json.loads(node["data"])["config"].values()) == {"[hidden]"}


def test_a_secured_cluster_survives_a_kill_a_restart_and_new_keys(tmp_path):
    with LocalCluster(tmp_path) as cluster:

        def admin():
            return Admin(
                cluster.bootstrap,
                security=Security.from_properties(cluster.security_files.java_file),
            )

        cluster.up(
            brokers=1, port=0, embedded=True, secure=True, settings={"super.users": "User:a"}
        )
        first = (
            cluster.security_files.java_file.read_text(),
            cluster.security_files.ca_file.read_text(),
        )
        with Producer(
            cluster.bootstrap, security=cluster.security_files.admin.security
        ) as producer:
            producer.send("kept", b"hello")
        assert cluster.add_broker() == 2
        cluster.kill(1)
        cluster.start(1)
        assert "=User:broker;User:admin;User:a\n" in cluster.broker(2).config.read_text()
        with admin() as client:
            client.delete_password("admin")
        cluster.down()

        notes = []
        cluster.up(settings={"ssl.key.password": "hunter2"}, notify=notes.append)
        assert notes == ["ssl.key.password has changed."]
        assert (
            cluster.security_files.java_file.read_text(),
            cluster.security_files.ca_file.read_text(),
        ) == first
        with admin() as client:
            assert client.list_topics() == ["kept"]
        cluster.down()

        shutil.rmtree(cluster.security_files.directory)
        cluster.up()
        assert cluster.security_files.ca_file.read_text() != first[1]
        security = cluster.security_files.admin.security
        with Consumer(cluster.bootstrap, security=security, offset_reset="earliest") as consumer:
            consumer.assign([("kept", 0)])
            assert [record.value for record in consumer.poll(timeout=30)] == [b"hello"]


def test_what_cannot_be_secured_is_refused(tmp_path):
    with pytest.raises(ClusterError, match=r"sets authorizer\.class\.name itself"):
        LocalCluster(tmp_path).up(secure=True, settings={"authorizer.class.name": ""})
    Plan([9092], EMBEDDED, None, {}, embedded=True).save(tmp_path / "cluster.json")
    assert "made with no security" in Shell().refusal(f"kl-cluster up --secure --dir {tmp_path}")
