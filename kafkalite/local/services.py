"""The servers that a local cluster can have beside its brokers. Each is one entry of `SERVICES`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from kafkalite.local.errors import ClusterError
from kafkalite.local.user import User
from kafkalite.system.extras import MissingExtra, require_extra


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
        "ksql.connect.url": (connect := around.urls.get("connect", "")),
    }
    if user := around.user:
        settings["ksql.schema.registry.basic.auth.user.info"] = f"{user.name}:{user.password}"
        login = f"{quote(user.name, safe='')}:{quote(user.password, safe='')}"
        settings["ksql.connect.url"] = connect.replace("://", f"://{login}@")
    return settings


def _connect_settings(around: Surroundings) -> dict[str, str]:
    around.data.mkdir(parents=True, exist_ok=True)
    return around.client_settings() | {"file.allowed.directories": str(around.data)}


# In the order in which they start.
SERVICES = {
    "registry": Service("kl-schema-registry", 8081, lambda it: it.client_settings("kafkastore.")),
    "sql": Service("kl-sql-server", 8088, _sql_settings, needs=("registry",)),
    "connect": Service("kl-connect-distributed", 8083, _connect_settings),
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
