"""A command that a demo runs. It is a process of its own, so that it can really be killed."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import trio

from kafkalite.local.errors import ClusterError

SESSION_TIMEOUT_S = 6  # the least that a broker allows by default


class CommandProcess:
    def __init__(self, name: str, on_line: Callable[[str], None]) -> None:
        self.name = name
        self._on_line = on_line
        self._was_signalled = False
        self._ended = trio.Event()

    async def run(
        self,
        command: Sequence[str],
        log: Path,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        with log.open("wb") as errors:
            # In a session of its own, Ctrl-C reaches only the demo, which then cleans up.
            self._process = await trio.lowlevel.open_process(
                [sys.executable, "-P", "-m", "kafkalite_cli", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        self.pid = self._process.pid
        try:
            task_status.started()
            await self._pass_on_lines()
            await self._process.wait()
        finally:
            self._process.kill()
            with trio.CancelScope(shield=True):
                await self._process.wait()
        if not self._was_signalled:
            raise ClusterError(f"{command[0]} {self.name} ended by itself. See {log}.")
        self._ended.set()

    async def end(self, signal_number: int) -> None:
        """Returns once all that it printed has been passed on."""
        self._was_signalled = True
        self._process.send_signal(signal_number)
        await self._ended.wait()

    async def _pass_on_lines(self) -> None:
        assert self._process.stdout
        unfinished = b""
        async with self._process.stdout as output:
            async for chunk in output:
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    self._on_line(line.decode())
