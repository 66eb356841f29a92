"""The servers that a local cluster can have beside its brokers. Each is one entry of `SERVICES`."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kafkalite.local.errors import ClusterError
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.ports import HOST
from kafkalite.local.server import ServerFiles, ServerProcess
from kafkalite.local.user import User
from kafkalite.system.extras import MissingExtra, require_extra
from kafkalite.system.private_files import make_private_directory, write_private
from kafkalite.system.processes import spawn


class Surroundings(NamedTuple):
    """What a server's settings may depend on."""

    bootstrap: str
    user: User | None  # of a secured cluster: for the brokers, and for every server's HTTP login
    urls: Mapping[str, str]  # of all the cluster's servers, by name
    data: Path  # its own directory for state

    def client_settings(self, prefix: str = "") -> dict[str, str]:
        settings = {
            "bootstrap.servers": self.bootstrap,
            **(self.user.java_settings if self.user else {}),
        }
        return {prefix + name: value for name, value in settings.items()}


class Service(NamedTuple):
    """Its command takes a properties file, to which `listeners` and any login are added.

    Its name is also that of its extra.
    """

    command: str
    usual_port: int
    settings: Callable[[Surroundings], dict[str, str]]
    needs: tuple[str, ...] = ()


def _sql_settings(around: Surroundings) -> dict[str, str]:
    settings = around.client_settings() | {
        "ksql.schema.registry.url": around.urls["registry"],
        "ksql.streams.state.dir": str(around.data),
    }
    if user := around.user:
        settings["ksql.schema.registry.basic.auth.user.info"] = f"{user.name}:{user.password}"
    return settings


# In the order in which they start.
SERVICES = {
    "registry": Service("kl-schema-registry", 8081, lambda it: it.client_settings("kafkastore.")),
    "sql": Service("kl-sql-server", 8088, _sql_settings, needs=("registry",)),
}


def choose_services(names: Iterable[str]) -> list[str]:
    """With those that they need. Each name may be several, joined by commas."""
    listed = [names] if isinstance(names, str) else names
    chosen = {name.strip().lower() for each in listed for name in each.split(",")} - {"", "none"}
    if unknown := sorted(chosen - SERVICES.keys()):
        raise ClusterError(f"There is no server {unknown[0]!r}. Choose from {', '.join(SERVICES)}.")
    chosen |= {needed for name in chosen for needed in SERVICES[name].needs}
    ordered = [name for name in SERVICES if name in chosen]
    try:
        for name in reversed(ordered):  # A later one's extra includes those that it needs.
            require_extra(name, SERVICES[name].command)
    except MissingExtra as error:
        raise ClusterError(str(error)) from None
    return ordered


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
