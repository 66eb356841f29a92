"""Command lines for Kafka's broker, its tools, and programs that are built on its jars."""

import functools
import os
import subprocess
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
    return command([f"{kafka_jars()}/*"], "kafka.Kafka", properties, options=options)


def tool_command(main_class, *arguments, options=QUICK):
    return command([f"{kafka_jars()}/*"], main_class, *arguments, options=options, logging="tool")


def run_tool(main_class, *arguments, input=""):
    """Several of them exit with 0 after a failure, so the caller judges the outcome."""
    words = tool_command(main_class, *arguments)
    return subprocess.run(words, input=input, capture_output=True, text=True, timeout=120)


def command(class_path, main_class, *arguments, options=QUICK, logging="server"):
    log4j = f"-Dlog4j.configuration={(_HERE / f'{logging}-log4j.properties').as_uri()}"
    paths = os.pathsep.join(map(str, class_path))
    return [java(), *options, log4j, "-cp", paths, main_class, *map(str, arguments)]
