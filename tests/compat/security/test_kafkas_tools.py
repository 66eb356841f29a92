"""Kafka's Java client against a secured kafkalite, and our client against a secured Kafka."""

import subprocess

import pytest

from kafkalite.client import AuthenticationError
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.apache_kafka import jvm
from tests.support.apache_kafka.secured import kafka_like, wait_until_serving
from tests.support.security import MECHANISMS, SecuredCluster
from tests.support.subjects import SUBJECTS, certificate_for
from tests.support.wait import wait_until


@pytest.mark.parametrize(
    ("listener", "mechanism"), [("SSL", None), *(("SASL_SSL", m) for m in MECHANISMS)]
)
def test_the_java_client_writes_and_reads(secured, topic, listener, mechanism):
    where = "--bootstrap-server", secured.address(listener), "--topic", topic
    file, lines = secured.client_file(listener, mechanism), f"small\n{'x' * 500_000}\n"
    written = jvm.run_tool(
        "kafka.tools.ConsoleProducer", *where, "--producer.config", file, input=lines
    )
    assert written.returncode == 0, written.stderr
    read = jvm.run_tool(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *(*where, "--consumer.config", file, "--from-beginning", "--max-messages", 2),
    )
    assert read.stdout == lines, read.stderr


def test_kafka_configs_manages_users_and_hears_of_a_wrong_password(secured):
    def configs(file, *arguments):
        where = "--bootstrap-server", secured.address(), "--command-config", file
        return jvm.run_tool("kafka.admin.ConfigCommand", *where, "--user", "carol", *arguments)

    change = "--alter", "--add-config", "SCRAM-SHA-512=[iterations=8192,password=c]"
    assert configs(secured.client_file(), *change).returncode == 0
    with Admin(secured.address(), security=secured.security(user="carol", password="c")):
        pass
    with Admin(secured.address(), security=secured.security()) as admin:
        assert admin.describe_users("carol") == {"carol": {"SCRAM-SHA-512": 8192}}
    assert (
        "SaslAuthenticationException" in configs(secured.client_file(password="x"), *change).stderr
    )


def test_a_user_that_kafka_wrote_to_zookeeper_can_log_in(secured):
    user, change = "d ~*é", "SCRAM-SHA-256=[password=d]"
    where = "--zookeeper", secured.zookeeper, "--entity-type", "users", "--entity-name", user
    result = jvm.run_tool("kafka.admin.ConfigCommand", *where, "--alter", "--add-config", change)
    assert result.returncode == 0, result.stderr
    with Admin(secured.address(), security=secured.security()) as admin:
        wait_until(lambda: user in admin.describe_users())
    with Admin(
        secured.address(), security=secured.security("SASL_SSL", "SCRAM-SHA-256", user, "d")
    ):
        pass


def test_kafka_starts_from_the_same_settings_and_users(zookeeper_connect, tmp_path, topic):
    ours = SecuredCluster(tmp_path, zookeeper_connect, brokers=1)
    with kafka_like(ours):
        wait_until_serving(ours)
        ways = [("SSL", None), *(("SASL_SSL", mechanism) for mechanism in MECHANISMS)]
        for listener, mechanism in ways:
            with Producer(ours.address(listener), security=ours.security(listener, mechanism)) as p:
                p.send(topic, bytes(500_000))
        with Consumer(ours.address(), security=ours.security(), offset_reset="earliest") as reader:
            reader.assign(reader.partitions(topic))
            assert [next(reader).value for _ in ways] == [bytes(500_000)] * len(ways)
        with Admin(ours.address(), security=ours.security()) as admin:
            admin.set_password("erin", "e")
            assert admin.describe_users("erin") == {"erin": {"SCRAM-SHA-512": 4096}}
        with pytest.raises(AuthenticationError, match="invalid credentials"):
            Admin(ours.address(), security=ours.security(password="wrong")).open()


def test_java_spells_subjects_as_the_unit_tests_expect(tmp_path):
    source = tmp_path / "Subjects.java"
    source.write_text("""
        import java.security.cert.*;
        class Subjects {
            public static void main(String[] files) throws Exception {
                for (String file : files) {
                    var certificate = (X509Certificate) CertificateFactory.getInstance("X.509")
                        .generateCertificate(new java.io.FileInputStream(file));
                    String name = certificate.getSubjectX500Principal().getName();
                    System.out.write((name + "\\n").getBytes("UTF-8"));
                }
            }
        }""")
    files = [tmp_path / f"{index}.der" for index in range(len(SUBJECTS))]
    for file, subject in zip(files, SUBJECTS, strict=True):
        file.write_bytes(certificate_for(subject))
    printed = subprocess.check_output([jvm.java(), source, *files], encoding="utf-8")
    assert printed.splitlines() == SUBJECTS
