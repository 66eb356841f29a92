"""Real Connect workers, to start, kill and pause, and a client of their REST API."""

import signal
import subprocess
import uuid
from urllib.parse import quote

import httpx

from kafkalite.system.properties import format_properties
from tests.support.commands import command_path
from tests.support.ports import free_port
from tests.support.wait import wait_until


class ConnectClient:
    """Of any worker, Java's too."""

    def __init__(self, url, **options):
        self.url = url
        self.id = url.partition("://")[2]
        self.http = httpx.Client(base_url=url, timeout=100, trust_env=False, **options)

    def request(self, method, path, json=None):
        return self.http.request(method, path, json=json)

    def ask(self, method, path, json=None):
        reply = self.request(method, path, json)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def put(self, name, config):
        """Create a connector, or change it."""
        return self.ask("PUT", f"/connectors/{quote(name, safe='')}/config", config)

    def delete(self, name):
        self.ask("DELETE", f"/connectors/{quote(name, safe='')}")

    def status(self, name):
        reply = self.http.get(f"/connectors/{quote(name, safe='')}/status")
        return reply.json() if reply.is_success else {"connector": {"state": None}, "tasks": []}

    def offsets(self, name):
        return self.ask("GET", f"/connectors/{quote(name, safe='')}/offsets")["offsets"]

    def wait_for(self, name, state="RUNNING", tasks=1, on=None, timeout_s=60):
        """Until the connector has so many tasks, all in `state`, and all `on` those workers."""
        status = None

        def is_there():
            nonlocal status
            status = self.status(name)
            ids = on and {worker.id for worker in on}
            return (
                len(status["tasks"]) == tasks
                and (tasks or status["connector"]["state"] == state)
                and all(task["state"] == state for task in status["tasks"])
                and (not on or all(task["worker_id"] in ids for task in status["tasks"]))
            )

        try:
            wait_until(is_there, f"{name} to be {state}", timeout_s)
        except AssertionError as error:
            raise AssertionError(f"{error}: {status}") from None
        return status


class ConnectProcess(ConnectClient):
    """A kl-connect-distributed or, with a list of `connectors` (paths), a kl-connect-standalone.

    Workers with one `group` share their work. Connectors may use the files under `directory`.
    It keeps its port through restarts.
    """

    def __init__(
        self, bootstrap, directory, settings=None, *, group=None, connectors=None, env=None
    ):
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}")
        self.group = group or f"connect-{uuid.uuid4().hex[:8]}"
        self.file = directory / f"worker-{port}.properties"
        self.log = directory / f"worker-{port}.log"
        self.settings = {
            "bootstrap.servers": bootstrap,
            "listeners": self.url,
            "file.allowed.directories": directory,
            "offset.flush.interval.ms": 100,
            "restart.backoff.ms": 100,
            "restart.backoff.max.ms": 2000,
        }
        if connectors is None:
            self._command = [command_path("kl-connect-distributed"), self.file]
            self.settings |= {
                "group.id": self.group,
                "session.timeout.ms": 6000,  # the least that brokers allow by default
                "offset.storage.partitions": 2,
                "status.storage.partitions": 2,
            }
        else:
            self._command = [command_path("kl-connect-standalone"), self.file, *connectors]
            self.settings["offset.storage.file.filename"] = directory / "connect.offsets"
        self.settings |= settings or {}
        self._env = env
        self.process = None

    def launch(self):
        """Start it, without waiting until it is ready."""
        texts = {key: str(value) for key, value in self.settings.items() if value is not None}
        self.file.write_text(format_properties(texts))
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdout=subprocess.PIPE, stderr=log, text=True, env=self._env
            )
        return self

    def wait_until_ready(self):
        assert "worker is at" in self.process.stdout.readline(), self.log.read_text()
        return self

    def start(self):
        try:
            return self.launch().wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        with self.process:
            self.process.kill()

    def stop(self):
        with self.process:
            self.process.terminate()
        assert self.process.returncode == 128 + signal.SIGTERM, self.log.read_text()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    __enter__ = start

    def __exit__(self, kind, *_):
        self.kill()
        self.http.close()
        if kind:
            print(f"End of {self.log}:\n{self.log.read_text()[-6000:]}")
