"""Stands in for `docker compose` where there is no engine: each container is a local process.

A compose file's variables are used as they are, but for their hosts, ports and directories.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import yaml

from kafkalite.system.processes import Process, spawn
from tests.support.docker_image.image import REPOSITORY
from tests.support.ports import free_port
from tests.support.wait import wait_until


class Project:
    def __init__(self, directory):
        self._directory = Path(directory)
        self._plan = json.loads((self._directory / "plan.json").read_text())
        self.published = self._plan["published"]  # the host's addresses

    @classmethod
    def create(cls, directory, file, image, zookeeper, extra=None):
        services = yaml.safe_load(file.read_text())["services"]
        del services["zookeeper"]
        ports = {name: {} for name in services}
        for name, service in services.items():
            for port in re.findall(r":(\d+)", service["environment"]["KAFKA_CFG_LISTENERS"]):
                ports[name][port] = free_port()
        published = {
            f"{host}:{outer}": f"127.0.0.1:{ports[name][inner]}"
            for name, service in services.items()
            for host, outer, inner in (each.split(":") for each in service["ports"])
        }
        # An address that Docker would not route is missing here too.
        routes = {"zookeeper:2181": f"{zookeeper}/docker-{uuid.uuid4().hex}", **published}
        for name in services:
            routes |= {f"{name}:{port}": f"127.0.0.1:{real}" for port, real in ports[name].items()}

        environments = {}
        for name, service in services.items():
            own = routes | {f":{port}": f"127.0.0.1:{real}" for port, real in ports[name].items()}
            environments[name] = image.environment | {
                "KL_STATE_DIR": str(directory / name),
                "KAFKA_CFG_LOG_DIRS": str(directory / name / "data"),
                "KAFKA_CFG_METRICS_LISTENER": f"127.0.0.1:{free_port()}",
            }
            for variable, value in service["environment"].items():
                value = re.sub(r"[\w.-]*:\d+", lambda match, own=own: own[match[0]], value)
                environments[name][variable] = value
            environments[name] |= extra or {}
        plan = {
            "environments": environments,
            "published": list(published.values()),
            "entrypoint": image.entrypoint,
            "healthcheck": image.healthcheck,
        }
        (directory / "plan.json").write_text(json.dumps(plan))
        return cls(directory)

    def write_command(self):
        """Return a PATH on which `docker` is this."""
        (path := self._directory / "bin/docker").parent.mkdir()
        words = shlex.join([sys.executable, "-m", __name__, str(self._directory)])
        path.write_text(f'#!/bin/sh\ncd {shlex.quote(str(REPOSITORY))} && exec {words} "$@"\n')
        path.chmod(0o755)
        return f"{path.parent}:{os.environ['PATH']}"

    def up(self):
        for name in self._plan["environments"]:
            if not self.process(name):
                log, command = self._directory / f"{name}.log", self._plan["entrypoint"]
                process = spawn(command, log=log, detach=True, env=self._environment(name)).process
                (self._directory / f"{name}.pid").write_text(
                    json.dumps([process.pid, process.started])
                )
        for name in self._plan["environments"]:
            wait_until(lambda name=name: self._has_come_up(name), f"{name}'s health", timeout_s=120)

    def is_healthy(self, name):
        return self.exec(name, *self._plan["healthcheck"], capture_output=True).returncode == 0

    def exec(self, name, *command, **options):
        return subprocess.run(command, env=self._environment(name), cwd=self._directory, **options)

    def process(self, name):
        with contextlib.suppress(FileNotFoundError):
            process = Process(*json.loads((self._directory / f"{name}.pid").read_text()))
            return process if process.is_running() else None
        return None

    def down(self):
        for name in self._plan["environments"]:
            if process := self.process(name):
                process.kill()

    def _has_come_up(self, name):
        assert self.process(name), (self._directory / f"{name}.log").read_text()
        return self.is_healthy(name)

    def _environment(self, name):
        return os.environ | self._plan["environments"][name]


if __name__ == "__main__":
    project = Project(sys.argv[1])
    assert sys.argv[2:4] == ["compose", "--file"]
    assert Path(sys.argv[4]).exists()
    match sys.argv[5:]:
        case ["up", "--wait"]:
            project.up()
        case ["kill", name]:
            project.process(name).kill()
        case ["exec", "-T", name, *command] if project.process(name):
            sys.exit(project.exec(name, *command).returncode)
        case other:
            sys.exit(f"Cannot run {other}")
