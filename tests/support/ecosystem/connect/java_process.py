"""Kafka Connect 3.9 in the place of one of our workers, with the same settings and calls."""

from pathlib import Path

import httpx

from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.connect_workers import ConnectProcess
from tests.support.wait import wait_until

_JSON = "org.apache.kafka.connect.json.JsonConverter"
_SUFFIXES = {"config": "configs", "offset": "offsets", "status": "status"}


def class_path():
    return [f"{maven.jars('connect-3', Path(__file__).with_name('pom-3.xml'))}/*"]


class JavaProcess(ConnectProcess):
    def __init__(self, bootstrap, directory, settings=None, *, group=None):
        super().__init__(bootstrap, directory, group=group)
        main = "org.apache.kafka.connect.cli.ConnectDistributed"
        self._command = jvm.command(class_path(), main, self.file, logging="tool")
        self.settings |= {
            "key.converter": _JSON,
            "value.converter": _JSON,
            "plugin.discovery": "service_load",  # Scanning every jar takes many seconds.
            "heartbeat.interval.ms": 500,
            "session.timeout.ms": 20_000,
            **{f"{kind}.storage.topic": f"{self.group}-{end}" for kind, end in _SUFFIXES.items()},
            **{f"{kind}.storage.replication.factor": 1 for kind in _SUFFIXES},
            **(settings or {}),
        }

    def request(self, method, path, json=None):
        """It refuses while it rebalances, and while a stopped sink is still in its group."""

        def answer():
            reply = self.http.request(method, path, json=json)
            is_busy = reply.status_code == 500 or (reply.is_error and "rebalanc" in reply.text)
            return not is_busy and reply

        return wait_until(answer, f"an answer to {method} {path}", 120)

    def wait_until_ready(self):
        def is_healthy():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self.http.get("/health").is_success
            except httpx.TransportError:
                return False

        wait_until(is_healthy, "Java's worker to start", 150)
        return self
