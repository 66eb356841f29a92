"""Runs a broker as a process of its own, and learns from it when it is ready."""

import contextlib
import os
import selectors
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NoReturn

from kafkalite.system.processes import Child, StartError, spawn

# Recovering large logs after a crash takes a while. Other failures are reported much sooner.
READY_TIMEOUT_S = 600
BROKER_MODULE = "kafkalite.broker"
PAUSE_CHECK_INTERVAL_S = 0.2


class PausedError(StartError):
    """It might be for ever, so nobody waits for it."""


@dataclass(slots=True)
class StartingBroker:
    child: Child
    _report: BinaryIO
    is_waiting: bool = False  # for the quorum's other voters, which may not have been started yet

    def wait_ready(self, timeout_s: float = READY_TIMEOUT_S) -> Child:
        """Return once the broker has joined its cluster, or raise the reason that it gives."""
        deadline = time.monotonic() + timeout_s
        with selectors.DefaultSelector() as selector:
            selector.register(self._report, selectors.EVENT_READ)
            while not selector.select(min(PAUSE_CHECK_INTERVAL_S, timeout_s)):
                if self.child.process.is_paused():
                    raise PausedError("The broker was paused while it was starting.")
                if time.monotonic() >= deadline:
                    raise StartError(
                        f"The broker was not ready after {timeout_s:g} s. See {self.child.log}"
                    )
        report = self._report.readline().decode(errors="replace").strip()
        if report in ("ready", "waiting"):
            self.is_waiting = report == "waiting"
            return self.child
        self.child.process.wait(timeout_s=10)  # Let it leave ZooKeeper and finish its log.
        raise StartError(report or f"The broker stopped while starting. See {self.child.log}")


@contextlib.contextmanager
def spawn_broker(
    config: Path,
    overrides: Sequence[str] = (),
    *,
    log: Path,
    detach: bool = False,
    module: str = BROKER_MODULE,
    gate_fd: int | None = None,
) -> Iterator[StartingBroker]:
    """Spawn a broker, to be waited for inside the block. If the block fails, it is killed.

    Enter several of these before waiting for any, and the brokers start side by side. With
    `gate_fd`, the broker only loads its code until that pipe is closed.
    """
    gate = [] if gate_fd is None else [gate_fd]
    gate_flags = [f"--gate-fd={fd}" for fd in gate]
    reading, writing = os.pipe()
    with open(reading, "rb") as report:
        try:
            child = spawn(
                [*_command(config, overrides, module), "--ready-fd", str(writing), *gate_flags],
                log=log,
                detach=detach,
                lifeline_flag="--lifeline-fd",
                pass_fds=[writing, *gate],
            )
        finally:
            os.close(writing)  # Now the broker's death shows as end-of-file.
        try:
            yield StartingBroker(child, report)
        except BaseException:
            child.kill()
            raise


def exec_broker(config: Path, overrides: Sequence[str] = (), *flags: str) -> NoReturn:
    """Turn this process into a broker."""
    os.execv(sys.executable, [*_command(config, overrides), *flags])


def _command(config: Path, overrides: Sequence[str], module: str = BROKER_MODULE) -> list[str]:
    # -P keeps the working directory off sys.path, where a user's own kafkalite.py would hide ours.
    command = [sys.executable, "-P", "-m", module, str(config)]
    for override in overrides:
        command += ["--override", override]
    return command
