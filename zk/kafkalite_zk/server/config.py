"""Checks a zookeeper.properties file, and works out the settings that ZooKeeper is handed."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from kafkalite.net.network import Address
from kafkalite.net.security_settings import BadSetting
from kafkalite.system.data_directories import ZOOKEEPER_DATA
from kafkalite.system.processes import StartError
from kafkalite.system.properties import read_properties
from kafkalite_zk.server import exposure, tls

_DEFAULTS = {
    "admin.enableServer": "false",  # It would take port 8080, and needs Jetty.
    "initLimit": "10",  # ZooKeeper refuses an ensemble without these two.
    "syncLimit": "5",
}
_WHOLE_NUMBERS = {
    "clientPort": range(1, 2**16),
    "secureClientPort": range(1, 2**16),
    "tickTime": range(1, 2**31),
    "initLimit": range(1, 2**31),
    "syncLimit": range(1, 2**31),
    "maxClientCnxns": range(2**31),
    "minSessionTimeout": range(-1, 2**31),
    "maxSessionTimeout": range(-1, 2**31),
    "autopurge.snapRetainCount": range(2**31),
    "autopurge.purgeInterval": range(2**31),
}
_HOST = r"\[[\w:.%-]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?"
_MEMBER = re.compile(
    rf"(?P<peer>(?P<host>{_HOST}):(?P<quorum>\d+):(?P<election>\d+)(:(?P<role>participant|observer))?)"
    rf"(;((?P<client_host>{_HOST}):)?(?P<client_port>\d+))?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class EnsembleMember:
    """One server.N line."""

    host: str
    quorum_port: int
    election_port: int
    votes: bool


@dataclass(frozen=True, slots=True)
class ServerConfig:
    path: Path
    data_dir: Path
    bind_host: str
    port: int  # The secure one, if there is one.
    members: dict[int, EnsembleMember]  # Empty for a server that runs alone.
    my_id: int | None
    settings: dict[str, str]
    tls: ssl.SSLContext | None  # What a probe of `port` needs.
    warnings: list[str]

    @property
    def client_ports(self) -> dict[str, tuple[str, int]]:
        return {
            key: (self.settings[f"{key}Address"].strip("[]"), int(self.settings[key]))
            for key in exposure.CLIENT_PORTS
            if key in self.settings
        }

    @property
    def host(self) -> str:
        """Where a client on this machine reaches the server."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind_host, self.bind_host)

    @property
    def address(self) -> str:
        return str(Address(self.host, self.port))


def read_config(path: Path) -> ServerConfig:
    file = _File(path)
    file.check_values()
    settings = _DEFAULTS | file.values
    for key in ("dataDir", "dataLogDir"):
        if key in settings:
            settings[key] = file.directory(key)
    if problem := ZOOKEEPER_DATA.left_behind(settings["dataDir"]):
        raise StartError(f"{path}: {problem}")
    data_dir = Path(settings["dataDir"])

    lines = file.member_lines()
    members = {number: _member(line) for number, line in lines.items()}
    my_id = _read_my_id(data_dir, members, path) if len(members) > 1 else next(iter(members), None)
    if my_id is not None and lines[my_id]["client_port"]:
        settings["clientPort"] = lines[my_id]["client_port"]
        if lines[my_id]["client_host"]:
            settings["clientPortAddress"] = lines[my_id]["client_host"]
    for number, line in lines.items():
        # ZooKeeper would bind a bare ";2181" to every interface, whatever clientPortAddress says.
        settings[f"server.{number}"] = line["peer"]
    if len(members) == 1:
        del settings[f"server.{my_id}"]
        members, my_id = {}, None

    try:
        tls.complete(settings)
        hosts = {f"server.{number}": member.host for number, member in members.items()}
        warnings = exposure.complete(settings, hosts)
    except BadSetting as error:
        raise file.bad(error.name, error.problem) from None
    marker = Path(settings.get("dataLogDir", data_dir)) / "initialize"  # of a new ensemble
    needs_data = members and settings.get("db.autocreate", "true").lower() != "true"
    if needs_data and not any(data_dir.glob("version-2/snapshot.*")) and not marker.exists():
        warnings.append(
            "This member has no data, so it waits for the others to elect a leader. Only if the "
            f"whole ensemble is new, create {marker} on each member, and restart them."
        )
    key = "secureClientPort" if "secureClientPort" in settings else "clientPort"
    host, port = settings[f"{key}Address"].strip("[]"), int(settings[key])
    context = tls.probe_context(settings) if key == "secureClientPort" else None
    return ServerConfig(path, data_dir, host, port, members, my_id, settings, context, warnings)


class _File:
    """The file's entries, with the line numbers that complaints need."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries = read_properties(path)
        self.values = {key: entry.value for key, entry in self._entries.items() if entry.value}

    def check_values(self) -> None:
        if "dataDir" not in self.values:
            if "zookeeper.connect" in self.values or "log.dirs" in self.values:
                raise StartError(f"{self._path} is a broker's file. Give zookeeper.properties.")
            raise StartError(
                f"{self._path} has no dataDir. Add a line like dataDir={ZOOKEEPER_DATA.default}"
            )
        for key, value in self.values.items():
            allowed = _WHOLE_NUMBERS.get(key)
            if allowed and not (re.fullmatch("-?[0-9]{1,10}", value) and int(value) in allowed):
                raise self.bad(key, f"Use a whole number from {allowed[0]} to {allowed[-1]}.")
            # ZooKeeper records such changes by rewriting its file, and it only gets a copy.
            if key == "dynamicConfigFile" or (key, value.lower()) == ("reconfigEnabled", "true"):
                raise self.bad(key, "Remove it, and list the members here as server.N lines.")

    def directory(self, key: str) -> str:
        path = os.path.expanduser(self.values[key])
        if path.startswith(('"', "'")):
            raise self.bad(key, "Remove the quotes: they would become part of the path.")
        if path.startswith("~"):
            raise self.bad(key, "There is no such user. Give the whole path.")
        if re.search("[\0-\x1f]", path):
            raise self.bad(key, "A backslash starts an escape, so write / for it.")
        return str(Path(path).absolute())

    def member_lines(self) -> dict[int, re.Match[str]]:
        lines = {}
        for key, value in self.values.items():
            if key.startswith("server."):
                line = _MEMBER.fullmatch(value)
                ports = line.group("quorum", "election", "client_port") if line else ()
                if not (
                    line
                    and re.fullmatch(r"server\.(0|[1-9][0-9]*)", key)
                    and all(0 < int(port) < 2**16 for port in ports if port)
                ):
                    raise self.bad(key, "Write it like server.1=host:2888:3888")
                lines[int(key.removeprefix("server."))] = line
        return lines

    def bad(self, key: str, remedy: str) -> StartError:
        line, value = self._entries[key].line, self._entries[key].value
        return StartError(f"{self._path}, line {line}: {key} cannot be {value!r}. {remedy}")


def _member(line: re.Match[str]) -> EnsembleMember:
    host, votes = line["host"].strip("[]"), (line["role"] or "").lower() != "observer"
    return EnsembleMember(host, int(line["quorum"]), int(line["election"]), votes)


def _read_my_id(data_dir: Path, members: dict[int, EnsembleMember], config: Path) -> int:
    path = data_dir / "myid"
    ids = ", ".join(map(str, sorted(members)))
    remedy = f"Write this server's N from the server.N lines of {config} into it (one of {ids})."
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        raise StartError(f"{path} is missing. {remedy}") from None
    if text not in map(str, members):
        raise StartError(f"{path} holds {text[:20]!r}. {remedy}")
    return int(text)
