"""The Java and librdkafka producers, with no setting but the brokers' addresses.

One process serves every round on both sides, and Java's compilers count with Kafka's, so that the
client is warm too. It reads a line of addresses, topic and seconds, and answers as the driver does.
"""

import sys
from pathlib import Path

from tests.bench import driver, rdkafka_load, usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import METERED_JVM
from tests.support.apache_kafka import jvm
from tests.support.builds import cached, run_build
from tests.support.history import Violation

_SIZE = 500
_SOURCE = Path(__file__).with_name("JavaLoad.java")


def java(arena):
    jars = f"{jvm.kafka_jars()}/*"

    def build(directory):
        run_build(["javac", "-proc:none", "-cp", jars, "-d", ".", _SOURCE], directory)

    classes = cached("bench-java", [_SOURCE], build)
    options = ["-Xmx512M", *METERED_JVM]
    command = jvm.command([classes, jars], _SOURCE.stem, _SIZE, options=options, logging="tool")
    yield _compare(arena, "Java's producer", command, is_jvm=True)


def librdkafka(arena):
    command = [sys.executable, "-m", rdkafka_load.__name__, str(_SIZE)]
    yield _compare(arena, "librdkafka's producer", command)


def _compare(arena, name, command, *, is_jvm=False):
    def play(cluster):
        with cluster.topic() as topic:
            gauges = cluster.gauges()
            compilers = is_jvm and usage.CompilerMeter([load.process])
            load.tell(f"{cluster.bootstrap} {topic} {arena.effort.seconds}")
            wrote = load.watched_report(gauges)
            if compilers:
                beside = wrote["beside"]
                beside["jit_cores"] = beside.get("jit_cores", 0) + compilers.cores()
            if (read := cluster.drive("consume", topic)["records"]) != wrote["records"]:
                raise Violation(f"{cluster.label} has {read} records of {wrote['records']}")
        return wrote

    with driver.running(command) as load:
        played = arena.compare(play, "mb_per_s")
    name = f"{name} on its defaults, {_SIZE} B records"
    return against_kafka(name, "MB/s", played, "mb_per_s", at_least=1)
