"""Reaches every dependency as a user would. It imports only what `pip install .` brings."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
from pathlib import Path

from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.ports import HOST
from kafkalite.testing import Cluster

CODECS = "none", "gzip", "snappy", "lz4", "zstd"
ROOT = Path(__file__).parents[2]

NEVER_CLOSES = """
import sys
from kafkalite.client.blocking import Producer

Producer(sys.argv[1], linger=60).__enter__().send("unclosed", b"kept")
"""


def run(command, *words, input=None):
    program = Path(sys.executable).with_name(command)
    done = subprocess.run(
        [program, *words], input=input, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, f"{command} {words}: {done.stdout}{done.stderr}"
    return done.stdout


def the_client_and_the_fixtures():
    with Cluster() as cluster:
        servers = cluster.bootstrap_servers
        cluster.create_topic("codecs", partitions=1)
        values = [codec.encode() * 500 for codec in CODECS]
        for codec, value in zip(CODECS, values, strict=True):
            with Producer(servers, compression=codec) as producer:
                producer.send("codecs", value)
        cluster.kill(cluster.leader("codecs"))
        with Producer(servers, transactional_id="t") as producer, producer.transaction():
            producer.send("codecs", b"in a transaction")
        with Consumer(servers, group="g", offset_reset="earliest") as consumer:
            consumer.subscribe("codecs")
            read = []
            for record in consumer:
                read.append(record.value)
                if len(read) > len(values):
                    break
        assert read == [*values, b"in a transaction"], read
        # The client tells `break` from an exception by its bytecode, which each Python may change.
        with Admin(servers) as admin:
            assert admin.list_group_offsets("g")[record.topic_partition] > record.offset

        run("python", "-I", "-c", NEVER_CLOSES, servers.replace(HOST, "localhost"))
        assert [record.value for record in cluster.read("unclosed")] == [b"kept"]


def tls_and_logins():
    with Cluster(brokers=1, secure=True) as cluster:
        cluster.seed("secrets", ["one"])
        assert [record.value for record in cluster.read("secrets")] == [b"one"]


def the_commands_on_zookeeper(directory):
    os.environ["KL_CLUSTER_DIR"] = directory
    metrics = "--set", f"metrics.listener={HOST}:0"
    started = run("kl-cluster", "up", "--detach", "--brokers", "1", "--port", "0", *metrics)
    try:
        os.environ["KL_BOOTSTRAP_SERVER"] = re.search(
            r"Bootstrap +(\S+)", run("kl-cluster", "status")
        )[1]
        run("kl-console-producer", "--topic", "t", input="hello\n")
        words = "--topic", "t", "--from-beginning", "--max-messages", "1"
        assert run("kl-console-consumer", *words) == "hello\n"
        assert "<html" in get(re.search(r"http://\S+", started)[0])
        log = Path(directory, "broker-1/server.log").read_text()
        address = re.search(r"Metrics are at (\S+)", log)[1]
        assert "under_replicated_partitions" in get(f"http://{address}/metrics")
    finally:
        run("kl-cluster", "down")


def the_stream_guides_example(directory):
    page = (ROOT / "docs/streams/guide.md").read_text()
    files = dict(re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL))
    Path(directory, "revenue.py").write_text(files["revenue.py"])
    with contextlib.chdir(directory):
        assert "store revenue" in run("kl-streams", "describe", "revenue:app")
        test = "from kafkalite.streams import TestDriver\n" + files["test_revenue.py"]
        run("python", "-c", test + "test_each_minute_has_its_own_total(TestDriver)")


def get(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read().decode()


def every_command_loads():
    for command in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        assert "Usage" in run(command, "--help")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KL_STATE_DIR"] = f"{scratch}/state"
        the_client_and_the_fixtures()
        tls_and_logins()
        the_commands_on_zookeeper(f"{scratch}/cluster")
        the_stream_guides_example(scratch)
        every_command_loads()
    print(f"It works on Python {sys.version.split()[0]}.")
