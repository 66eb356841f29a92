"""Spawning a server that either ends with its owner or outlives it."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from kafkalite_zk.processes.process import POLL_INTERVAL_S, Process

# Waits for end-of-file, then signals its own process group, which a reused pid cannot be in.
_GUARD = ["/bin/sh", "-c", "read -r _; kill -TERM 0"]


class StartError(Exception):
    """A server that cannot start. The message is one line, with the cause and the remedy."""


class Child:
    """A process that this one spawned. As a context manager, it is stopped on exit."""

    def __init__(
        self, popen: subprocess.Popen[bytes], log: Path, log_start: int, ties: contextlib.ExitStack
    ) -> None:
        self.process = Process.of(popen.pid)
        self.log = log
        self._popen = popen
        self._log_start = log_start
        self._ties = ties

    def exit_code(self) -> int | None:
        return self._popen.poll()

    def output(self) -> str:
        """What this run has logged, without the runs before it."""
        with self.log.open("rb") as file:
            file.seek(self._log_start)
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
        self._ties.close()

    def __enter__(self) -> Self:
        return self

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
) -> Child:
    """Start `command`, with its output appended to `log`.

    Unless detached, the child ends with this process, even after SIGKILL: we hold the only writing
    end of a pipe, the lifeline, and the kernel closes it. A program that can watch the other end
    is given it as `lifeline_flag FD`. Any other gets a small shell beside it to do that.

    The child is never in our process group, so Ctrl-C reaches us alone and we choose the order in
    which servers stop.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output, contextlib.ExitStack() as ties:
        log_start = output.tell()
        group = None
        if not detach and lifeline_flag:
            theirs, ours = os.pipe()
            ties.callback(os.close, theirs)
            ties.callback(os.close, ours)
            command, pass_fds, group = (
                [*command, lifeline_flag, str(theirs)],
                [*pass_fds, theirs],
                0,
            )
        elif not detach:
            guard = subprocess.Popen(
                _GUARD, stdin=subprocess.PIPE, stdout=output, stderr=output, process_group=0
            )
            group = ties.enter_context(guard).pid
        popen = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            env=env,
            start_new_session=detach,
            process_group=group,
        )
        return Child(popen, log, log_start, ties.pop_all())
