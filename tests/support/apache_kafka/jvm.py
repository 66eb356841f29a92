"""Command lines for Kafka's broker and tools."""

import functools
from pathlib import Path

from kafkalite_zk.server.installation import find_java
from tests.support import maven

_HERE = Path(__file__).parent

# For tests, where a JVM's life is short and most of its cost is starting.
QUICK = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


@functools.cache
def java():
    return find_java()


def kafka_jars():
    return maven.jars("apache-kafka", _HERE / "pom.xml")


def broker_command(properties, options=QUICK):
    return _command("kafka.Kafka", "server", options, [properties])


def tool_command(main_class, *arguments, options=QUICK):
    return _command(main_class, "tool", options, arguments)


def _command(main_class, logging, options, arguments):
    log4j = f"-Dlog4j.configuration={(_HERE / f'{logging}-log4j.properties').as_uri()}"
    return [java(), *options, log4j, "-cp", f"{kafka_jars()}/*", main_class, *map(str, arguments)]
