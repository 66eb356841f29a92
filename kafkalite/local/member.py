"""One server of a local cluster, and the directory through which any command can find it."""

import json
import signal
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from kafkalite.local.control import NoAnswer, send_command
from kafkalite.system.private_files import write_private
from kafkalite.system.processes import Child, Process
from kafkalite.system.properties import format_properties

State = Literal["running", "paused", "stopped"]


class Member:
    def __init__(self, directory: Path, config_name: str) -> None:
        self.directory = directory
        self.config = directory / config_name
        self.data = directory / "data"
        self.log = directory / "server.log"
        self.control = directory / "control.json"
        self._record = directory / "process.json"
        self._child: Child | None = None  # set if this process spawned it

    def configure(self, settings: Mapping[str, str]) -> None:
        self.directory.mkdir(exist_ok=True)
        write_private(self.config, format_properties(settings))

    def adopt(self, child: Child) -> None:
        self.reap()
        self._child = child
        write_private(self._record, json.dumps(asdict(child.process)))

    @property
    def process(self) -> Process | None:
        """The server's process, unless that has ended."""
        try:
            process = Process(**json.loads(self._record.read_text()))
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
        """Returns False if it had to be killed."""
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


class EmbeddedMember(Member):
    """A broker that is a thread of `host`'s process."""

    def __init__(self, host: Member, cluster_directory: Path, broker_id: int) -> None:
        files = broker_files(cluster_directory, broker_id)
        super().__init__(files.directory, files.config.name)
        self._host = host
        self._id = broker_id

    @property
    def process(self) -> Process | None:
        return None if self.state == "stopped" else self._host.process

    @property
    def state(self) -> State:
        state = self._host.state
        if state == "running":
            try:
                state = send_command(self._host.control, "state", self._id)
            except NoAnswer:  # The process is just starting, or just ending.
                state = "stopped"
        return state

    def kill(self) -> None:
        self._command("kill")

    def stop(self) -> bool:
        self._command("stop")
        return True

    def pause(self) -> None:
        self._command("pause")

    def resume(self) -> None:
        self._command("resume")

    def _command(self, action: str) -> None:
        send_command(self._host.control, action, self._id)


def broker_files(cluster_directory: Path, broker_id: int) -> Member:
    return Member(cluster_directory / f"broker-{broker_id}", "server.properties")


def zookeeper_files(cluster_directory: Path) -> Member:
    return Member(cluster_directory / "zookeeper", "zookeeper.properties")


def embedded_files(cluster_directory: Path) -> Member:
    """The process that holds an embedded cluster."""
    return Member(cluster_directory / "embedded", "")
