"""Starts the server's JVM, after ruling out the failures that it would report as stack traces."""

import contextlib
import errno
import fcntl
import os
import re
import shlex
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from kafkalite.system.data_directories import hide_from_others
from kafkalite.system.private_files import write_private
from kafkalite.system.processes import Child, Process, StartError, spawn
from kafkalite.system.properties import format_properties
from kafkalite_zk.server import probe, tls
from kafkalite_zk.server.config import ServerConfig
from kafkalite_zk.server.installation import find_jars, find_java

# This class also runs a lone server. ZooKeeperServerMain would silently ignore server.N lines.
_MAIN_CLASS = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
_JAVA_OPTIONS = [
    # A small heap to begin with, and no collector or compiler threads that so little work needs.
    "-Xms8m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileThresholdScaling=5",  # or it would compile much that runs only while it starts
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dzookeeper.jmx.log4j.disable=true",
    f"-Dlogback.configurationFile={Path(__file__).with_name('logback.xml')}",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=[yyyy-MM-dd HH:mm:ss,SSS]",
    "-Dorg.slf4j.simpleLogger.showThreadName=false",
    "-Dorg.slf4j.simpleLogger.showShortLogName=true",
]


@dataclass(frozen=True, slots=True)
class Server:
    config: ServerConfig
    child: Child
    serving: bool  # False for a member that is up, but waits for the rest of its ensemble.


def start_server(
    config: ServerConfig, *, log: Path, detach: bool = False, timeout_s: float = 60
) -> Server:
    """Return once the server grants sessions, or needs only more members to do so."""
    with _prepared(config) as (command, lock_fd):
        child = spawn(
            command, log=log, detach=detach, pass_fds=[lock_fd], env=_environment(), relay_log=True
        )
    try:
        if not child.wait_until(lambda: _is_ready(config, child.process), timeout_s):
            raise StartError(_explain(child, config, timeout_s))
        serving = not config.members or probe.grants_session(config.host, config.port, config.tls)
    except BaseException:
        child.kill()
        raise
    return Server(config, child, serving)


def exec_server(config: ServerConfig) -> NoReturn:
    """Turn this process into the server."""
    with _prepared(config) as (command, lock_fd):
        os.set_inheritable(lock_fd, True)
        os.execve(command[0], command, _environment())


@contextlib.contextmanager
def _prepared(config: ServerConfig) -> Iterator[tuple[list[str], int]]:
    """Yield the command, and a descriptor that keeps the data directory locked while it is open."""
    java, jars = find_java(), find_jars(tls.uses_tls(config.settings))
    with _lock(config) as lock_fd:
        for host, port, setting in _endpoints(config):
            _check_free(host, port, f"{setting} in {config.path}")
        copy = config.data_dir / "effective.properties"
        write_private(copy, format_properties(config.settings))  # It may hold passwords.
        _hide_znodes(config)
        if config.members:
            _tidy_my_id(config)
        class_path = os.pathsep.join(map(str, jars))
        yield [java, *_java_options(), "-cp", class_path, _MAIN_CLASS, str(copy)], lock_fd


def _java_options() -> list[str]:
    try:
        return [*_JAVA_OPTIONS, *shlex.split(os.environ.get("KL_ZOOKEEPER_JAVA_OPTS", ""))]
    except ValueError as error:
        raise StartError(f"KL_ZOOKEEPER_JAVA_OPTS cannot be read: {error}. Correct it.") from None


@contextlib.contextmanager
def _lock(config: ServerConfig) -> Iterator[int]:
    """ZooKeeper takes no lock of its own, and two servers in one directory corrupt it."""
    remedy = f"change dataDir in {config.path}."
    with contextlib.ExitStack() as stack:
        try:
            config.data_dir.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((config.data_dir / ".zookeeper.lock").open("w"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartError(
                f"Another ZooKeeper is using {config.data_dir}. Stop it, or {remedy}"
            ) from None
        except OSError as error:
            raise StartError(
                f"Cannot write to {config.data_dir}: {error.strerror}. Correct that, or {remedy}"
            ) from None
        yield file.fileno()


def _hide_znodes(config: ServerConfig) -> None:
    """Snapshots and transaction logs hold every znode, whatever its ACL."""
    for parent in {config.data_dir, Path(config.settings.get("dataLogDir", config.data_dir))}:
        directory = parent / "version-2"  # as ZooKeeper names it
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            hide_from_others(directory)
        except OSError as error:
            raise StartError(
                f"Cannot make {directory} a private directory: {error.strerror}. Correct that, or "
                f"name another in {config.path}."
            ) from None


def _tidy_my_id(config: ServerConfig) -> None:
    """ZooKeeper refuses a byte order mark or a space in this file."""
    path, plain = config.data_dir / "myid", str(config.my_id).encode()
    if path.read_bytes().rstrip(b"\r\n") != plain:
        path.write_bytes(plain + b"\n")


def _endpoints(config: ServerConfig) -> Iterator[tuple[str, int, str]]:
    for key, (host, port) in config.client_ports.items():
        yield host, port, f"{key} or {key}Address"
    if config.my_id is not None:
        me = config.members[config.my_id]
        everywhere = tls.is_true(config.settings, "quorumListenOnAllIPs")
        for port in (me.quorum_port, me.election_port):
            yield "0.0.0.0" if everywhere else me.host, port, f"server.{config.my_id}"


def _check_free(host: str, port: int, setting: str) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartError(
                f"Port {port} is already in use. Stop what listens there, or change {setting}."
            ) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise StartError(f"Cannot listen on {host}:{port}: {cause}. Change {setting}.") from None


def _environment() -> dict[str, str]:
    # Java encodes file names by the locale, and in the C locale cannot open a non-ASCII path.
    return {**os.environ, "LC_ALL": "C.UTF-8"}


def _is_ready(config: ServerConfig, process: Process) -> bool:
    server = config.host, config.port, config.tls
    is_answering = bool(probe.status(*server))  # much cheaper than listing its sockets
    if not (is_answering or (config.tls and probe.turns_us_away(*server[:2], config.tls))):
        return False
    # Another server may have taken the port since we checked, and would answer just as well.
    ports = {port for _, port in config.client_ports.values()}
    if config.my_id is not None:
        ports.add(config.members[config.my_id].election_port)
    if not ports <= process.listening_ports():
        return False
    if not is_answering or probe.grants_session(*server):
        return True
    # Waiting for a quorum here would keep the user from starting the members that make one.
    return bool(config.members and probe.status(*server)) and not probe.quorum_is_possible(config)


def _explain(child: Child, config: ServerConfig, timeout_s: float) -> str:
    see_log = f"See {child.log}"
    if child.exit_code() is None:
        hint = "Check that all members have the same server.N lines. " if config.members else ""
        return f"ZooKeeper was not serving after {timeout_s:g} s. {hint}{see_log}"
    causes = re.findall(r"(?:Exception|Error): (.+)", child.output())
    cause = causes[-1].rstrip(". ") if causes else f"exit status {child.exit_code()}"
    return f"ZooKeeper stopped while starting: {cause}. {see_log}"
