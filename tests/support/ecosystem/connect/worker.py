"""A distributed Kafka Connect worker, driven through its REST API."""

import contextlib
from pathlib import Path

import httpx

from kafkalite.system.processes import spawn
from kafkalite.system.properties import format_properties
from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.ecosystem.results import wait_on
from tests.support.ports import free_port

_MAIN = "org.apache.kafka.connect.cli.ConnectDistributed"
_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Worker(contextlib.AbstractContextManager):
    """It keeps nothing on disk: a restarted one knows only what it reads from its three topics."""

    def __init__(self, directory, bootstrap, name, settings=None):
        self._jars = maven.jars("connect", Path(__file__).with_name("pom.xml"))
        self._properties = directory / "worker.properties"
        url = f"http://127.0.0.1:{free_port()}"
        self._http = httpx.Client(base_url=url, timeout=90, trust_env=False)
        values = {
            "bootstrap.servers": bootstrap,
            "group.id": name,
            "listeners": url,
            "config.storage.topic": f"{name}-configs",
            "offset.storage.topic": f"{name}-offsets",
            "status.storage.topic": f"{name}-status",
            "key.converter": _JSON,
            "value.converter": _JSON,
            "key.converter.schemas.enable": "false",
            "value.converter.schemas.enable": "false",
            "offset.flush.interval.ms": "500",
            "plugin.discovery": "service_load",  # Scanning every jar takes many seconds.
            "scheduled.rebalance.max.delay.ms": "0",
            **(settings or {}),
        }
        self._properties.write_text(format_properties(values))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.child.kill()
        self._http.close()

    def start(self):
        command = jvm.command([f"{self._jars}/*"], _MAIN, self._properties)
        self.child = spawn(command, log=self._properties.with_name("worker.log"))

    def add_connector(self, name, config):
        wait_on(self.child, self._is_healthy, "the worker to start")
        response = self._http.put(f"/connectors/{name}/config", json=config)
        assert response.status_code == 201, response.text

    def remove_connector(self, name):
        response = self._http.delete(f"/connectors/{name}")
        assert response.status_code == 204, response.text

    def offsets(self, connector):
        response = self._http.get(f"/connectors/{connector}/offsets")
        assert response.status_code == 200, response.text
        return [each["offset"] for each in response.json()["offsets"]]

    def task_states(self, connector):
        tasks = self._http.get(f"/connectors/{connector}/status").json()["tasks"]
        return [task.get("trace", task["state"]) for task in tasks]

    def _is_healthy(self):
        # Asking before the API is in place would fill the log with refusals.
        return "Kafka Connect started" in self.child.output() and (
            self._http.get("/health").is_success
        )
