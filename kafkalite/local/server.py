"""One server of a local cluster, and the directory through which any command can find it."""

import json
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from kafkalite.system.private_files import write_private
from kafkalite.system.processes import Child, Process
from kafkalite.system.properties import format_properties

State = Literal["running", "paused", "stopped"]


class ServerFiles:
    def __init__(self, directory: Path, config_name: str = "server.properties") -> None:
        self.directory = directory
        self.config = directory / config_name
        self.data = directory / "data"
        self.log = directory / "server.log"
        self.control = directory / "control.json"

    def configure(self, settings: Mapping[str, str]) -> None:
        self.directory.mkdir(exist_ok=True)
        write_private(self.config, format_properties(settings))


def broker_files(cluster_directory: Path, broker_id: int) -> ServerFiles:
    return ServerFiles(cluster_directory / f"broker-{broker_id}")


def zookeeper_files(cluster_directory: Path) -> ServerFiles:
    return ServerFiles(cluster_directory / "zookeeper", "zookeeper.properties")


def embedded_files(cluster_directory: Path) -> ServerFiles:
    """Of the process that holds an embedded cluster."""
    return ServerFiles(cluster_directory / "embedded")


class Server(ServerFiles, ABC):
    """What can be done to a server, be it a process or a thread. Every method blocks until done."""

    def __init__(self, files: ServerFiles) -> None:
        super().__init__(files.directory, files.config.name)

    @property
    @abstractmethod
    def state(self) -> State: ...

    @property
    @abstractmethod
    def process(self) -> Process | None:
        """The process that it runs in, unless it is stopped."""

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def stop(self) -> bool:
        """Returns False if it had to be killed."""

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def resume(self) -> None: ...


class ServerProcess(Server):
    """Any server with a process of its own: a broker, ZooKeeper or the dashboard."""

    def __init__(self, files: ServerFiles) -> None:
        super().__init__(files)
        self._process_file = self.directory / "process.json"
        self._child: Child | None = None  # set if this process spawned it

    def record(self, child: Child) -> None:
        """Note the server's new process, so that other commands can find it."""
        self.reap()
        self._child = child
        write_private(self._process_file, json.dumps(asdict(child.process)))

    @property
    def process(self) -> Process | None:
        try:
            process = Process(**json.loads(self._process_file.read_text()))
        except (FileNotFoundError, ValueError):  # A power cut can leave the file empty.
            # Its directory may also have been deleted under it.
            if not self._child:
                return None
            process = self._child.process
        return process if process.is_running() else None

    @property
    def state(self) -> State:
        if not (process := self.process):
            return "stopped"
        return "paused" if process.is_paused() else "running"

    def kill(self) -> None:
        if process := self.process:
            process.kill()
        self.reap()

    def stop(self) -> bool:
        process = self.process
        ended_itself = process.stop() if process else True
        self.reap()
        return ended_itself

    def pause(self) -> None:
        if process := self.process:
            process.send_signal(signal.SIGSTOP)
            while process.is_running() and not process.is_paused():
                time.sleep(0.001)

    def resume(self) -> None:
        if process := self.process:
            process.send_signal(signal.SIGCONT)

    def reap(self) -> None:
        """Release the pid and descriptors of a child that has ended."""
        if (child := self._child) and not child.process.is_running():
            child.kill()
