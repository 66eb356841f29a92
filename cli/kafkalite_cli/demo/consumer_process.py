"""A member of the demo's group. It is a process of its own, so that it can really be killed."""

import subprocess
import sys
from pathlib import Path

import trio

from kafkalite.local.errors import ClusterError

SESSION_TIMEOUT_S = 6  # the least that a broker allows by default
COMMIT_INTERVAL_S = 2


class ConsumerProcess:
    """A kl-console-consumer, and the numbers that it has printed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.numbers: list[int] = []
        self._was_signalled = False
        self._ended = trio.Event()

    async def run(
        self,
        bootstrap: str,
        topic: str,
        group: str,
        log: Path,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        command = [
            *(sys.executable, "-P", "-m", "kafkalite_cli", "kl-console-consumer"),
            *("--bootstrap-server", bootstrap, "--topic", topic, "--group", group),
            "--from-beginning",
            f"--consumer-property=client.id={self.name}",
            f"--consumer-property=session.timeout.ms={SESSION_TIMEOUT_S * 1000}",
            f"--consumer-property=auto.commit.interval.ms={COMMIT_INTERVAL_S * 1000}",
        ]
        with log.open("wb") as errors:
            # In a session of its own, Ctrl-C reaches only the demo, which then cleans up.
            self._process = await trio.lowlevel.open_process(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        self.pid = self._process.pid
        try:
            task_status.started()
            await self._note_numbers()
            await self._process.wait()
        finally:
            self._process.kill()
            with trio.CancelScope(shield=True):
                await self._process.wait()
        if not self._was_signalled:
            raise ClusterError(f"Consumer {self.name} ended by itself. See {log}.")
        self._ended.set()

    async def end(self, signal_number: int) -> None:
        """Returns once all that it printed has been counted."""
        self._was_signalled = True
        self._process.send_signal(signal_number)
        await self._ended.wait()

    async def _note_numbers(self) -> None:
        assert self._process.stdout
        unfinished = b""
        async with self._process.stdout as output:
            async for chunk in output:
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                self.numbers += map(int, lines)
