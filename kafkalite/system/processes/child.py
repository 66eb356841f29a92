"""Spawning a server that either ends with its owner or outlives it."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kafkalite.system import log_files
from kafkalite.system.processes.process import POLL_INTERVAL_S, Process

# Waits for end-of-file, then signals its own process group, which a reused pid cannot be in.
_GUARD = ["/bin/sh", "-c", "read -r _; kill -TERM 0"]


class StartError(Exception):
    """A server that cannot start. The message is one line, with the cause and the remedy."""


@dataclass(frozen=True, slots=True)
class Child(contextlib.AbstractContextManager["Child"]):
    """A process that this one spawned. As a context manager, it is stopped on exit."""

    process: Process
    log: Path
    _log_before: os.stat_result
    _popen: subprocess.Popen[bytes]
    _relay: subprocess.Popen[bytes] | None
    _cleanup: contextlib.ExitStack

    def exit_code(self) -> int | None:
        return self._popen.poll()

    def output(self) -> str:
        """What this run has logged since the last rotation, without the runs before it."""
        if self._relay and self.exit_code() is not None:
            self._relay.wait()  # until it has written the last lines
        with self.log.open("rb") as file:
            if os.path.samestat(os.fstat(file.fileno()), self._log_before):
                file.seek(self._log_before.st_size)
            return file.read().decode(errors="replace")

    def wait_until(self, is_ready: Callable[[], bool], timeout_s: float) -> bool:
        """Return False if the process ends, or the time runs out, before it is ready."""
        deadline = time.monotonic() + timeout_s
        while not is_ready():
            if self.exit_code() is not None or time.monotonic() >= deadline:
                return False
            time.sleep(POLL_INTERVAL_S)
        return True

    def stop(self) -> None:
        self.process.stop()
        self._reap()

    def kill(self) -> None:
        self.process.kill()
        self._reap()

    def _reap(self) -> None:
        self._popen.wait()
        self._cleanup.close()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()


def spawn(
    command: Sequence[str],
    *,
    log: Path,
    detach: bool = False,
    lifeline_flag: str | None = None,
    pass_fds: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
    relay_log: bool = False,
) -> Child:
    """Start `command`, with its output appended to `log`.

    Our own servers rotate that file. For any other, `relay_log` adds a small process to do so.

    Unless detached, the child ends with this process, even after SIGKILL: we hold the only writing
    end of a pipe, the lifeline, and the kernel closes it. A program that can watch the other end
    is given it as `lifeline_flag FD`. Any other gets a small shell beside it to do that.

    The child is never in our process group, so Ctrl-C reaches us alone and we choose the order in
    which servers stop.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output, contextlib.ExitStack() as cleanup:
        log_before, log_name = os.fstat(output.fileno()), str(log.absolute())
        relay = cleanup.enter_context(_start_relay(log_name, output)) if relay_log else None
        group = None
        if not detach and lifeline_flag:
            theirs, ours = os.pipe()
            cleanup.callback(os.close, theirs)
            cleanup.callback(os.close, ours)
            command, pass_fds = [*command, lifeline_flag, str(theirs)], [*pass_fds, theirs]
            group = 0
        elif not detach:
            guard = subprocess.Popen(
                _GUARD,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            group = cleanup.enter_context(guard).pid
        with relay.stdin if relay and relay.stdin else output as destination:
            popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=destination,
                stderr=destination,
                pass_fds=pass_fds,
                env={**(os.environ if env is None else env), log_files.PATH_VARIABLE: log_name},
                start_new_session=detach,
                process_group=group,
            )
        return Child(Process.of(popen.pid), log, log_before, popen, relay, cleanup.pop_all())


def _start_relay(log: str, output: IO[bytes]) -> subprocess.Popen[bytes]:
    """In a session of its own, so that no signal for the server or for us ends it first."""
    command = [sys.executable, "-I", "-S", log_files.__file__, log]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
    )
