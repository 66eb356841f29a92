"""A handle on a process that stays safe after its pid has been given to another."""

import contextlib
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

POLL_INTERVAL_S = 0.02


@dataclass(frozen=True, slots=True)
class Process:
    """A pid and its start time. Both survive exec, and can be stored for another command."""

    pid: int
    started: str

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, _start_time(pid) or "")

    def is_running(self) -> bool:
        return _start_time(self.pid) == self.started

    def is_paused(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self.is_running() and psutil.Process(self.pid).status() == psutil.STATUS_STOPPED
        return False

    def listening_ports(self) -> set[int]:
        with contextlib.suppress(psutil.Error):
            sockets = psutil.Process(self.pid).net_connections("tcp")
            return {each.laddr[1] for each in sockets if each.status == psutil.CONN_LISTEN}
        return set()

    def send_signal(self, number: signal.Signals) -> None:
        if self.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout_s: float) -> bool:
        """Return whether the process ended in time."""
        deadline = time.monotonic() + timeout_s
        while self.is_running():
            if time.monotonic() >= deadline:
                return False
            time.sleep(POLL_INTERVAL_S)
        return True

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.wait(timeout_s=30)

    def stop(self, timeout_s: float = 60) -> bool:
        """Ask the process to end, and kill it if it does not. Return whether asking was enough."""
        self.send_signal(signal.SIGTERM)
        self.send_signal(signal.SIGCONT)  # A paused process cannot act on SIGTERM.
        if self.wait(timeout_s):
            return True
        self.kill()
        return False


def _start_time(pid: int) -> str | None:
    """Return None for a process that has ended, even if nobody has reaped it."""
    try:
        process = psutil.Process(pid)
        # The main thread turns zombie first, while the others still hold ports and locks.
        if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
            return None
        if sys.platform != "linux":
            return str(process.create_time())
        # On Linux create_time() moves when the clock is set. Ticks since boot do not.
        ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}+{int(ticks)}"
    except (psutil.Error, OSError):
        return None
