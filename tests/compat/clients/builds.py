"""The command line of each program in tests/clients, which is built on first use."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import maven
from tests.support.apache_kafka import jvm

SOURCES = Path(__file__).parents[2] / "clients"


def java(major):
    jars = maven.jars(f"java-client-{major}", SOURCES / "java" / f"pom-{major}.xml")
    source = SOURCES / "java" / "Client.java"

    def compile_(directory):
        maven.run_build(["javac", "-cp", f"{jars}/*", "-d", ".", source], directory)

    classes = maven.cached(f"java-program-{major}", [source, jars / "pom.xml"], compile_)
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return [jvm.java(), *jvm.QUICK, logging, "-cp", f"{classes}:{jars}/*", "Client"]


def go(package):
    module = SOURCES / "go"

    def build(directory):
        with tempfile.TemporaryDirectory() as config:
            maven.run_build(["go", "build", "-o", directory, "./..."], module, _quiet_go(config))

    inputs = sorted(path for path in module.rglob("*") if path.is_file())
    return [maven.cached("go-clients", inputs, build) / package]


def _quiet_go(config):
    """An environment with Go's telemetry off, which only a file among the user's settings does."""
    mode = Path(config, "go", "telemetry", "mode")
    mode.parent.mkdir(parents=True)
    mode.write_text("off")
    settings = subprocess.check_output(["go", "env", "GOENV"], text=True).strip()
    return os.environ | {"XDG_CONFIG_HOME": config, "GOENV": settings}


def node():
    manifest = SOURCES / "node" / "package.json"

    def install(directory):
        shutil.copy(manifest, directory)
        quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
        maven.run_build(["npm", "install", *quietly], directory)

    modules = maven.cached("kafkajs", [manifest], install) / "node_modules"
    return ["env", f"NODE_PATH={modules}", "node", SOURCES / "node" / "client.js"]


def python(library):
    return [sys.executable, SOURCES / "python" / f"with_{library}.py"]


def old_kafka_python():
    """It has the newest release's import name, so it cannot be installed beside that."""
    requirements = SOURCES / "python" / "old-kafka-python.txt"

    def install(directory):
        options = ["--disable-pip-version-check", "--target", ".", "--requirement", requirements]
        maven.run_build([sys.executable, "-m", "pip", "install", *options], directory)

    packages = maven.cached("old-kafka-python", [requirements], install)
    return ["env", f"PYTHONPATH={packages}", *python("kafka_python")]
