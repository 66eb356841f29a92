"""The controller's work beside Kafka's: many partitions, failovers, and listing topics.

Creation lasts from a new client's request to a write on each partition. Deposing the controller
deletes /controller, so no session has to expire, and it compares the controllers' own work. These
are too rare for a JVM to warm to, and a tool's JVM is new each time. Kafka's listing runs its class
with its script's JVM options, but without the shell script.
"""

import contextlib
import subprocess
import time

from kazoo.client import KazooClient

from tests.bench import usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import GENTLY
from tests.support.history import Violation


def list_topics(arena):
    def play(cluster):
        command = cluster.topics_command("--bootstrap-server", cluster.bootstrap, "--list")
        with cluster.topic() as topic:
            began = time.monotonic()
            listed = subprocess.run(command, capture_output=True, text=True)
            seconds = time.monotonic() - began
        if listed.returncode or topic not in listed.stdout.split():
            raise Violation(f"{cluster.label} did not list {topic}: {listed.stderr[-500:]}")
        return {"seconds": seconds}

    name = "kl-topics --list against kafka-topics.sh --list"
    played = arena.alternate(arena.clusters(), play)
    yield against_kafka(name, "s", played, "seconds", at_most=1 / 4)


def many_partitions(arena):
    count = arena.effort.partitions

    def play(cluster):
        topic, probe = cluster.new_name(), cluster.new_name()
        created = cluster.drive("first-write", topic, create=count, **GENTLY)
        cluster.settle(topic)
        usage.wait_quiet(cluster.processes())
        with _zookeeper(cluster) as zookeeper:
            instant = time.time()
            zookeeper.delete("/controller")
            elected = cluster.drive("first-write", probe, create=1, since=instant)
        cluster.settle(probe)
        kill_s = cluster.fail_over(topic, cluster.controller(), **GENTLY)
        return {"create_s": created["seconds"], "elect_s": elected["seconds"], "kill_s": kill_s}

    played = {}
    for cluster in arena.clusters():
        played |= arena.alternate([cluster], play, rounds=1)
        arena.stop(type(cluster))  # It has lost a broker, and would be in the other's way.
    for name, key in [
        (f"Create {count:,} partitions, to a write on each", "create_s"),
        (f"Depose the controller of {count:,} partitions, to a write on a new topic", "elect_s"),
        (f"SIGKILL of the controller of {count:,} partitions, to a write on each", "kill_s"),
    ]:
        yield against_kafka(name, "s", played, key, at_most=1 / 2)


@contextlib.contextmanager
def _zookeeper(cluster):
    client = KazooClient(cluster.zookeeper)
    client.start()
    try:
        yield client
    finally:
        client.stop()
        client.close()
