"""What processes cost the machine."""

import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import psutil

from tests.support.history import Violation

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
    """The CPU that the processes have used since it was made, or restarted."""

    def __init__(self, processes):
        self._processes = processes
        self.restart()

    def restart(self):
        self._began, self._before = time.monotonic(), self._used()

    def seconds(self):
        return self._used() - self._before

    def cores(self):
        return self.seconds() / (time.monotonic() - self._began)

    def _used(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)


class CompilerMeter(Meter):
    """The same for only their JVMs' compiler threads, which Linux alone tells apart."""

    def __init__(self, processes):
        threads = (each for jvm in processes for each in Path(f"/proc/{jvm.pid}/task").iterdir())
        self._threads = [each for each in threads if "Compiler" in _thread_name(each)]
        if not self._threads:
            raise Violation("no JIT compiler was found, so there is no telling when Kafka is warm")
        super().__init__(processes)

    def _used(self):
        stats = ((each / "stat").read_text().rpartition(")")[2].split() for each in self._threads)
        return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


class MachineMeter(Meter):
    """The time that all cores spent in one of the kernel's states, such as "idle"."""

    def __init__(self, state):
        self._state = state
        super().__init__([])

    def _used(self):
        return getattr(psutil.cpu_times(), self._state, 0)


class TheftMeter(MachineMeter):
    """The time that a virtual machine's host kept its cores waiting."""

    def __init__(self):
        super().__init__("steal")


class Gauges:
    """Where the machine's time goes. They are quick to restart and read, unlike to set up."""

    def __init__(self, **meters):
        self._meters = meters | {
            "idle_cores": MachineMeter("idle"),
            "disk_wait_cores": MachineMeter("iowait"),
            "stolen_cores": TheftMeter(),
        }

    def restart(self):
        for meter in self._meters.values():
            meter.restart()

    def read(self):
        return {name: meter.cores() for name, meter in self._meters.items()}


def _thread_name(directory):
    try:
        return (directory / "comm").read_text()
    except OSError:  # It has ended.
        return ""


@contextlib.contextmanager
def paused(processes, at_most_s):
    def send(number):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    timer = threading.Timer(at_most_s, send, [signal.SIGCONT])
    try:
        send(signal.SIGSTOP)
        timer.start()
        yield
    finally:
        timer.cancel()
        send(signal.SIGCONT)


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
