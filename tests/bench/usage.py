"""What processes cost the machine."""

import contextlib
import threading
import time
from pathlib import Path

import psutil

_SAMPLE_INTERVAL_S = 0.1
_QUIET_CORES = 0.15
_QUIET_WINDOW_S = 0.2
_QUIET_TIMEOUT_S = 3


def family(pids):
    """The processes, and any that they have started."""
    parents = [psutil.Process(pid) for pid in pids]
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]


def resident_mb(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6


class Meter:
    """The CPU that the processes have used since it was made."""

    def __init__(self, processes):
        self._processes = processes
        self._began, self._before = time.monotonic(), self._used()

    def seconds(self):
        return self._used() - self._before

    def cores(self):
        return self.seconds() / (time.monotonic() - self._began)

    def _used(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)


class CompilerMeter(Meter):
    """The same for only their JVMs' compiler threads. It finds none where there is no /proc."""

    def _used(self):
        return sum(
            thread.user_time + thread.system_time
            for process in self._processes
            if Path("/proc/self/task").exists()
            for thread in process.threads()
            if "Compiler" in _thread_name(process.pid, thread.id)
        )


class TheftMeter(Meter):
    """The time that a virtual machine's host kept its cores waiting. Only Linux tells."""

    def __init__(self):
        super().__init__([])

    def _used(self):
        return getattr(psutil.cpu_times(), "steal", 0)


def _thread_name(pid, thread_id):
    try:
        return Path(f"/proc/{pid}/task/{thread_id}/comm").read_text()
    except OSError:  # It has ended.
        return ""


@contextlib.contextmanager
def sampling(measure):
    """Yield a list that gains a `measure()` at intervals, and at both ends of the block."""
    samples, stopping = [measure()], threading.Event()

    def sample():
        while not stopping.wait(_SAMPLE_INTERVAL_S):
            samples.append(measure())

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        yield samples
    finally:
        stopping.set()
        thread.join()
    samples.append(measure())


def wait_quiet(processes, timeout_s=_QUIET_TIMEOUT_S, window_s=_QUIET_WINDOW_S, cores=_QUIET_CORES):
    """Give compilers, collectors and deletions a moment to finish."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        meter = Meter(processes)
        time.sleep(window_s)
        if meter.cores() < cores:
            return
