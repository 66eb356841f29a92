"""Kafka's Java tools take the file that `kl-cluster up --secure` writes."""

from kafkalite.local.cluster import LocalCluster
from tests.support.apache_kafka import jvm


def test_kafka_topics_logs_in_with_it(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.up(brokers=1, port=0, embedded=True, secure=True)
        result = jvm.run_tool(
            "org.apache.kafka.tools.TopicCommand",
            *("--bootstrap-server", cluster.bootstrap, "--create", "--topic", "orders"),
            *("--command-config", cluster.security_files.java_file),
        )
    assert "Created topic orders" in result.stdout, result.stdout + result.stderr
