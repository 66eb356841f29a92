"""One distributed worker, kafkalite's or Java's, with the same settings and the same REST calls."""

import contextlib
import math
import sys
import time
from pathlib import Path

import httpx

from kafkalite.system.processes import spawn
from kafkalite.system.properties import format_properties
from tests.bench import usage
from tests.bench.clusters import METERED_JVM, PATIENCE_S
from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.history import Violation
from tests.support.ports import free_port

_JSON = "org.apache.kafka.connect.json.JsonConverter"
_POM = Path(__file__).parents[2] / "support/ecosystem/connect/pom.xml"
_LOOK_S = 0.02
_STATUS_S = 1  # Asking more often would be a load on the worker.


class Worker(contextlib.AbstractContextManager):
    """On entry it is started, in a group of its own. `start_s` is the time to its first answer."""

    label = "kafkalite"
    is_jvm = False

    def __init__(self, cluster, settings=None):
        self._cluster = cluster
        self.name = cluster.new_name()
        self.url = f"http://127.0.0.1:{free_port()}"
        self._properties = cluster.directory / f"{self.name}.properties"
        values = {
            "bootstrap.servers": cluster.bootstrap,
            "group.id": self.name,
            "listeners": self.url,
            "key.converter": _JSON,
            "value.converter": _JSON,
            "offset.flush.interval.ms": "100",  # so that a sink's offsets show how far it is
        }
        for kind in "config", "offset", "status":
            values[f"{kind}.storage.topic"] = f"{self.name}-{kind}"
            values[f"{kind}.storage.replication.factor"] = str(cluster.replicas)
        self._properties.write_text(format_properties(values | (settings or {})))

    def __enter__(self):
        command = self._command()
        self.http = httpx.Client(base_url=self.url, timeout=90, trust_env=False)
        began = time.monotonic()
        self.child = spawn(command, log=self._properties.with_suffix(".log"))
        try:
            self.wait("to start", self._is_healthy)
        except BaseException:
            self.__exit__()
            raise
        self.start_s = time.monotonic() - began
        return self

    def __exit__(self, *exc_info):
        self.child.kill()
        self.http.close()

    def processes(self):
        return usage.family([self.child.process.pid])

    @contextlib.contextmanager
    def connector(self, config):
        """Yield the name of a new connector, which is deleted afterwards."""
        name = self._cluster.new_name()
        self.ask("PUT", f"/connectors/{name}/config", json=config)
        yield name
        self.ask("DELETE", f"/connectors/{name}")

    def ask(self, method, path, **request):
        response = self.http.request(method, path, **request)
        if not response.is_success:
            raise Violation(f"{self.label} refused {method} {path}: {response.text[:1000]}")
        return response.json() if response.content else None

    def follow(self, connector, progress, total):
        """A round: wait until `progress()` reaches `total`, and return the rate and the memory.

        The clock starts at the first progress, since a worker takes up to seconds to start a task.
        What was done by then does not count.
        """
        processes = self.processes()
        meters = {"worker_cores": processes, "broker_cores": self._cluster.brokers()}
        meters = {name: usage.Meter(each) for name, each in meters.items()}
        if self.is_jvm:
            meters["jit_cores"] = usage.CompilerMeter(processes)
        gauges, before = usage.Gauges(**meters), progress()
        self.wait("to begin", lambda: progress() > before, connector)
        first, began = progress(), time.monotonic()
        if first >= total:
            raise Violation(f"{self.label}'s round is too short to time")
        gauges.restart()
        with usage.sampling(lambda: usage.resident_mb(processes)) as memory:
            self.wait("to finish", lambda: progress() >= total, connector)
            rate = (total - first) / (time.monotonic() - began)
        return {"records_per_s": rate, "mb": max(memory), "beside": gauges.read()}

    def wait(self, what, condition, connector=None):
        """It fails at once if the worker ends, or if a task of `connector` fails."""
        began = time.monotonic()
        next_status = began + _STATUS_S if connector else math.inf
        while not condition():
            now = time.monotonic()
            if self.child.exit_code() is not None or now > began + PATIENCE_S:
                raise Violation(f"waited for {self.label} {what}: {self.child.output()[-2000:]}")
            if now > next_status:
                next_status = now + _STATUS_S
                status = self.http.get(f"/connectors/{connector}/status").json()
                for each in status.get("connector", {}), *status.get("tasks", []):
                    if each.get("trace"):
                        raise Violation(f"{self.label}'s task failed: {each['trace'][:2000]}")
            time.sleep(_LOOK_S)

    def _command(self):
        program = Path(sys.executable).with_name("kl-connect-distributed")
        return [str(program), str(self._properties)]

    def _is_healthy(self):
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False


class JavaWorker(Worker):
    """With the heap and the options of connect-distributed.sh, and its quickest start."""

    label = "Kafka Connect"
    is_jvm = True

    def __init__(self, cluster, settings=None):
        super().__init__(cluster, {"plugin.discovery": "service_load"} | (settings or {}))

    def _command(self):
        return jvm.command(
            [f"{maven.jars('connect', _POM)}/*"],
            "org.apache.kafka.connect.cli.ConnectDistributed",
            self._properties,
            options=["-Xms256M", "-Xmx2G", *METERED_JVM],
            logging="tool",
        )
