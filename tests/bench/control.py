"""The controller's work beside Kafka's: many partitions, failovers, and listing topics.

Creation lasts from a new client's request to a write on each partition. Deposing the controller
deletes /controller, so no session has to expire, and it compares the controllers' own work. No
round of these is thrown away. Kafka's listing runs its class with its script's JVM options, but
without the shell script.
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
    yield against_kafka(name, "s", arena.compare(play), "seconds", at_most=1 / 4)


def many_partitions(arena):
    count = arena.effort.partitions

    def play(cluster):
        topic, probe = cluster.new_name(), cluster.new_name()
        created = cluster.drive("first-write", topic, create=count, **GENTLY)
        cluster.settle(topic)
        usage.wait_quiet(cluster.processes())
        # No session has to expire, so this times only the new controller's own work.
        with _zookeeper(cluster) as zookeeper:
            instant = time.time()
            zookeeper.delete("/controller")
            elected = cluster.drive("first-write", probe, create=1, since=instant)
        cluster.delete(probe)
        cluster.delete(topic)
        return {"create_s": created["seconds"], "elect_s": elected["seconds"]}

    played = arena.compare(play, rounds=arena.effort.slow_rounds, rehearse=False)
    name = f"Create {count:,} partitions, to a write on each"
    yield against_kafka(name, "s", played, "create_s", at_most=1 / 2)
    name = f"Depose the controller of {count:,} partitions, to a write on a new topic"
    yield against_kafka(name, "s", played, "elect_s", at_most=1 / 2)


def kill_leader(arena):
    def choose(cluster):  # Six partitions on three brokers: each leads two.
        controller = cluster.controller()
        return next(id_ for id_ in cluster.broker_ids if id_ != controller)

    played = _kills(arena, choose)
    name = "SIGKILL of a leader to the next write"
    yield against_kafka(name, "s", played, "seconds", at_most=1 / 15)


def kill_controller(arena):
    count = arena.effort.partitions
    played = _kills(arena, lambda cluster: cluster.controller(), count, **GENTLY)
    name = f"SIGKILL of the controller of {count:,} partitions, to a write on each"
    yield against_kafka(name, "s", played, "seconds", at_most=1 / 2)
    arena.close()  # quicker than deleting them


def _kills(arena, choose, *partitions, **flags):
    topics = {cluster: cluster.create(*partitions) for cluster in arena.clusters()}

    def play(cluster):
        victim = choose(cluster)
        seconds = cluster.fail_over(topics[cluster], victim, **flags)
        return {"seconds": seconds, "beside": {"restart_s": cluster.revive(victim)}}

    return arena.compare(play, rounds=arena.effort.slow_rounds, rehearse=False)


@contextlib.contextmanager
def _zookeeper(cluster):
    client = KazooClient(cluster.zookeeper)
    client.start()
    try:
        yield client
    finally:
        client.stop()
        client.close()
