"""Kafka Connect's own converters and transforms, and Debezium's, in one JVM."""

import contextlib
import json
import subprocess
from pathlib import Path

from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.builds import cached, run_build
from tests.support.connect_data.plugins import java_name

_HERE = Path(__file__).parent


@contextlib.contextmanager
def running_oracle():
    """Gives `ask(name, config, **question)`, whose answer has a "result" or an "error"."""
    jars, source = f"{maven.jars('connect-data', _HERE / 'pom.xml')}/*", _HERE / "Oracle.java"
    javac = [
        Path(jvm.java()).resolve().with_name("javac"),
        "-proc:none",
        "-cp",
        jars,
        "-d",
        ".",
        source,
    ]
    classes = cached("connect-data-classes", [source], lambda into: run_build(javac, into))
    options = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC"]
    options += ["-Duser.language=en", "-Duser.country=US"]
    command = [jvm.java(), *options, "-cp", f"{classes}:{jars}", "Oracle"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(name, config, **question):
            asked = {"class": java_name(name), "config": config, **question}
            process.stdin.write(json.dumps(asked).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        try:
            yield ask
        finally:
            process.kill()
