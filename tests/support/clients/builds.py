"""The command line of each program in tests/support/clients, which is built on first use."""

import shutil
import sys
from pathlib import Path

from tests.support import go, maven
from tests.support.apache_kafka import jvm
from tests.support.builds import cached, run_build

SOURCES = Path(__file__).parent


def java(major):
    jars = maven.jars(f"java-client-{major}", SOURCES / "java" / f"pom-{major}.xml")
    source = SOURCES / "java" / "Client.java"

    def compile_(directory):
        run_build(["javac", "-cp", f"{jars}/*", "-d", ".", source], directory)

    classes = cached(f"java-program-{major}", [source, jars / "pom.xml"], compile_)
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return [jvm.java(), *jvm.QUICK, logging, "-cp", f"{classes}:{jars}/*", "Client"]


def golang(package):
    return [go.programs("go-clients", SOURCES / "go") / package]


def node():
    manifest = SOURCES / "node" / "package.json"

    def install(directory):
        shutil.copy(manifest, directory)
        quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
        run_build(["npm", "install", *quietly], directory)

    modules = cached("kafkajs", [manifest], install) / "node_modules"
    return ["env", f"NODE_PATH={modules}", "node", SOURCES / "node" / "client.js"]


def python(library, *packages):
    # The script's own directory is named because PYTHONSAFEPATH may be set.
    path = ":".join(map(str, [SOURCES / "python", *packages]))
    return ["env", f"PYTHONPATH={path}", sys.executable, SOURCES / "python" / f"with_{library}.py"]


def old_kafka_python():
    """It has the newest release's import name, so it cannot be installed beside that."""
    requirements = SOURCES / "python" / "old-kafka-python.txt"

    def install(directory):
        options = ["--disable-pip-version-check", "--target", ".", "--requirement", requirements]
        run_build([sys.executable, "-m", "pip", "install", *options], directory)

    name = f"old-kafka-python-{sys.implementation.cache_tag}"
    return python("kafka_python", cached(name, [requirements], install))
