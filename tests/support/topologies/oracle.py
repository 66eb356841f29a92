"""Runs cases on Java's TopologyTestDriver, all in one JVM."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.builds import cached, run_build

_HERE = Path(__file__).parent


def ask_java(cases):
    """For each case, what `building.run` should give, or the text of Java's exception."""
    jars = maven.jars("streams-oracle", _HERE / "pom.xml")
    sources = [_HERE / "Oracle.java", _HERE / "Differences.java"]
    javac = [Path(jvm.java()).resolve().with_name("javac"), "-cp", f"{jars}/*", "-d", ".", *sources]
    classes = cached("streams-oracle-classes", sources, lambda here: run_build(javac, here))
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{jars}/*:{classes}"]
    with tempfile.TemporaryDirectory() as state:
        command = [jvm.java(), *options, "Oracle", state]
        lines = "\n".join(map(json.dumps, cases))
        done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def comparable(case, answer):
    """Java's answer, up to where it sends a record as unmatched though its grace is not over."""
    times = {}
    for at, caused in enumerate(answer):
        for n, step in enumerate(case["steps"]):
            if step["op"] != "stream_join" or step["how"] == "inner" or step["eager"]:
                continue
            aheads = dict(zip(step["inputs"], (step["after"], step["before"]), strict=True))
            for source, key, value, time in caused:
                if source in aheads and key is not None and value is not None:
                    times[n] = max(times.get(n, time), time)
                    stands_alone = source == step["inputs"][0] or step["how"] == "outer"
                    if stands_alone and 0 < times[n] - time - aheads[source] <= step["grace"]:
                        return answer[:at]
    return answer
