"""The command-line tools of the newest Apache Kafka."""

import subprocess
from pathlib import Path

from tests.support import maven
from tests.support.apache_kafka import jvm


def run_tool(main_class, *arguments):
    """What it prints. It must succeed."""
    jars = maven.jars("apache-kafka-4-tools", Path(__file__).with_name("pom-4-tools.xml"))
    command = jvm.command([f"{jars}/*"], main_class, *map(str, arguments), options=jvm.QUICK)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout
