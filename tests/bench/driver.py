"""The franz-go program in load/. `python -m tests.bench.driver` builds it and prints its path.

Both sides get the same flags. The producer is idempotent wherever it has acks=all, and lingers only
where it fills batches. It retries quickly, so that a failover times the cluster and not the client.
Values are cut from JSON events. A consumer must read back the same digest of partitions, offsets
and values as was acknowledged.
"""

import contextlib
import functools
import json
import os
import subprocess
from pathlib import Path

from tests.support import go
from tests.support.history import Violation

_EXPLAINING = "driver_cores", "mean_batch_bytes", "batches_per_request", "compression"
_ACCOUNTED = "driver_cores", "broker_cores", "idle_cores", "disk_wait_cores", "stolen_cores"


@functools.cache
def program():
    return go.programs("bench-load", Path(__file__).with_name("load")) / "load"


class Running:
    def __init__(self, process):
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def report(self):
        """The next JSON line that it prints."""
        if line := self.process.stdout.readline():
            return json.loads(line)
        command = " ".join(map(str, self.process.args))
        raise Violation(f"{command} failed: {self.process.stderr.read().strip()}")

    def watched_report(self, gauges):
        """The same, with where the machine's time went since it announced that its clock runs."""
        while "timing" in (report := self.report()):
            gauges.restart()
        told = {name: report[name] for name in _EXPLAINING if name in report}
        beside = gauges.read() | told
        if "driver_cores" in told:
            known = sum(beside[name] for name in _ACCOUNTED)
            beside["other_cores"] = max(0, os.cpu_count() - known)
        return report | {"beside": beside}


@contextlib.contextmanager
def running(command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield Running(process)
        finally:
            process.kill()


def start(command, bootstrap, topic, **flags):
    flags = {"bootstrap": bootstrap, "topic": topic, **flags}
    words = [f"-{name.replace('_', '-')}={value}" for name, value in flags.items()]
    return running([program(), command, *words])


if __name__ == "__main__":
    print(program())
