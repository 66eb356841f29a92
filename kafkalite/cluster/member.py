"""One server of a local cluster, and the directory through which any command can find it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from kafkalite_zk.processes import Child, Process
from kafkalite_zk.properties import format_properties

State = Literal["running", "paused", "stopped"]


class Member:
    def __init__(self, directory: Path, config_name: str) -> None:
        self.config = directory / config_name
        self.data = directory / "data"
        self.log = directory / "server.log"
        self._record = directory / "process.json"
        self._child: Child | None = None  # set if this process spawned it

    def configure(self, settings: Mapping[str, str]) -> None:
        self.config.parent.mkdir(exist_ok=True)
        self.config.write_text(format_properties(settings))

    def adopt(self, child: Child) -> None:
        self.reap()
        self._child = child
        draft = self._record.with_suffix(".tmp")
        draft.write_text(json.dumps(asdict(child.process)))
        draft.replace(self._record)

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

    def stop(self) -> None:
        if process := self.process:
            process.stop()
        self.reap()

    def reap(self) -> None:
        """Release the pid and descriptors of a child that has ended."""
        if (child := self._child) and not child.process.is_running():
            child.kill()
