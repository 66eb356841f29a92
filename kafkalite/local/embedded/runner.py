"""Runs an embedded cluster in a process of its own, by sending commands to this package's main."""

import base64
import contextlib
from collections.abc import Iterable
from pathlib import Path

from kafkalite.local.broker_process import spawn_broker
from kafkalite.local.control import NoAnswer, send_command
from kafkalite.local.interrupts import interrupts_deferred
from kafkalite.local.runner import Runner
from kafkalite.local.server import Server, ServerProcess, State, broker_files, embedded_files
from kafkalite.system.processes import Process


class EmbeddedRunner(Runner):
    def __init__(self, directory: Path, *, detach: bool) -> None:
        self._host = ServerProcess(embedded_files(directory))
        self._detach = detach

    def broker(self, broker_id: int) -> Server:
        return _EmbeddedBroker(self._host, broker_id)

    def processes(self) -> list[ServerProcess]:
        return [self._host]

    def start_brokers(self, broker_ids: Iterable[int], timeout_s: float) -> None:
        host = self._host
        if not host.process:
            spawning = spawn_broker(
                host.directory, log=host.log, detach=self._detach, module="kafkalite.local.embedded"
            )
            with contextlib.ExitStack() as killed_on_failure:
                with interrupts_deferred():
                    starting = killed_on_failure.enter_context(spawning)
                    host.record(starting.child)
                starting.wait_ready()
        send_command(host.control, "start", list(broker_ids), timeout_s, timeout_s=2 * timeout_s)

    def stop_all(self) -> None:
        self._host.stop()

    def has_lost_store(self) -> bool:
        return not self._host.process

    def znodes(self, root: str) -> dict[str, bytes]:
        found = send_command(self._host.control, "znodes", root)
        return {path: base64.b64decode(data) for path, data in found.items()}


class _EmbeddedBroker(Server):
    """A broker that is a thread of `host`'s process."""

    def __init__(self, host: ServerProcess, broker_id: int) -> None:
        super().__init__(broker_files(host.directory.parent, broker_id))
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
        send_command(self._host.control, "kill", self._id)

    def stop(self) -> bool:
        was_killed = send_command(self._host.control, "stop", self._id)
        return not was_killed

    def pause(self) -> None:
        send_command(self._host.control, "pause", self._id)

    def resume(self) -> None:
        send_command(self._host.control, "resume", self._id)
