"""The process of a server that a local cluster has beside its brokers."""

import contextlib
import sys
from pathlib import Path

from kafkalite.local.errors import ClusterError
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.ports import HOST
from kafkalite.local.server import ServerFiles, ServerProcess
from kafkalite.local.services import SERVICES, Surroundings
from kafkalite.system.private_files import make_private_directory, write_private
from kafkalite.system.processes import spawn


class ServiceProcess(ServerProcess):
    def __init__(self, cluster_directory: Path, name: str) -> None:
        super().__init__(ServerFiles(cluster_directory / name))
        self._name = name

    def start(self, around: Surroundings, *, detach: bool, timeout_s: float) -> None:
        """Return once it is ready."""
        service, url = SERVICES[self._name], around.urls[self._name]
        settings = {"listeners": url, **service.settings(around)}
        if around.user:
            make_private_directory(self.directory)
            users = self.directory / "users"
            write_private(users, f"{around.user.name}: {around.user.password}\n")
            settings["authentication.users.file"] = str(users)
        self.configure(settings)
        command = [sys.executable, "-P", "-m", "kafkalite_cli", service.command, str(self.config)]
        with interrupts_deferred():
            self.record(child := spawn(command, log=self.log, detach=detach))
        if not child.wait_until(lambda: _is_ready(url), timeout_s):
            last = child.output().strip().rpartition("\n")[2].removeprefix("Error: ")
            raise ClusterError(f"{service.command} did not start. {last} See {self.log}")


def _is_ready(url: str) -> bool:
    from http.client import HTTPConnection, HTTPException  # slow to import

    connection = HTTPConnection(HOST, int(url.rpartition(":")[2]), timeout=2)
    with contextlib.closing(connection), contextlib.suppress(OSError, HTTPException):
        connection.request("GET", "/health/ready")
        return connection.getresponse().status == 200
    return False
