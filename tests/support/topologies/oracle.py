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
    """Java's answer, up to the first record at which the two may rightly part."""
    steps, times = case["steps"], {}
    for at, caused in enumerate(answer):
        for n, step in enumerate(steps):
            if step["op"] == "foreign_key_join" and _has_race(step, caused):
                return answer[:at]
            if step["op"] == "stream_join" and _ignores_grace(
                step, caused, times.setdefault(n, [0])
            ):
                return answer[:at]
    return answer


def _has_race(join, caused):
    """A row changes again while its request is on the way."""
    keys = [key for source, key, _, _ in caused if source == join["inputs"][0]]
    return len(keys) > len(set(keys))


def _ignores_grace(join, caused, times):
    """Java sends an out-of-order record as unmatched at once, though a partner may yet come."""
    aheads = dict(zip(join["inputs"], (join["after"], join["before"]), strict=True))
    alone = join["inputs"][: ["inner", "left", "outer"].index(join["how"])]
    for source, key, value, time in caused:
        if source in aheads and key is not None and value is not None and not join["eager"]:
            times.append(time)
            if source in alone and 0 < max(times) - time - aheads[source] <= join["grace"]:
                return True
    return False
