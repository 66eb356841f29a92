"""One side at work on one job, with topics of its own. It runs through all of its rounds."""

import contextlib
import math
import shutil
import subprocess
import time

from kafkalite.client import TopicPartition
from tests.bench import usage
from tests.bench.streams.sides import QUIX_COMMIT
from tests.support.history import Violation

PARTITIONS = 2

_HOUR_MS = 3_600_000
_LOOK_S = 0.02
_STALL_S = 180


class Worker:
    def __init__(self, side, arguments, state):
        self._side, self._state = side, state
        self._command = [*map(str, [*side.command(), *arguments, state])]
        self._log = state.with_suffix(".log")
        self.load()

    def load(self):
        with self._log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(self._command, text=True, **pipes)
        self._await_loading()

    def start(self):
        print(file=self.process.stdin, flush=True)

    def lose_state(self):
        """Stop in good order, and be ready to start again with an empty disk."""
        if self._side.is_jvm:
            self.start()
            self._await_loading()
        else:
            self.process.terminate()
            self.process.communicate()
            self.load()
        shutil.rmtree(self._state)

    def kill(self):
        with self.process:
            self.process.kill()

    def close(self):
        self.kill()
        shutil.rmtree(self._state, ignore_errors=True)

    def must_run(self):
        if self.process.poll() is not None:
            raise Violation(f"{self._side.label} has ended: {self._log.read_text()[-1000:]}")

    def _await_loading(self):
        self.group = self.process.stdout.readline().strip()
        if not self.group:
            self.process.wait()
            self.must_run()


class Application(contextlib.ExitStack):
    """It starts with a record for each key to work on. `catch_up` waits until that is done."""

    def __init__(self, side, job, cluster, workers=1):
        super().__init__()
        self.side, self.label = side, side.label
        self.job = job._replace(keys=min(job.keys, side.most_keys))
        self._few = {}
        self._cluster, self._name, self._worker_count = cluster, cluster.new_name(), workers
        self._epoch = (int(time.time() * 1000) // _HOUR_MS - 1) * _HOUR_MS
        self._ordered, self._rate = 0, 0

    def start(self):
        self._admin = self.enter_context(self._cluster.admin())
        for topic in "orders", "customers", "results":
            self._admin.create_topic(f"{self._name}-{topic}", partitions=PARTITIONS)
        self.order(self.job.keys + 1 if self.job.kind != "filter" else 1)
        arguments = self.job.kind, self.job.window_ms, self._name, self._cluster.bootstrap
        self.workers = []
        for number in range(self._worker_count):
            state = self._cluster.directory / f"{self._name}-{number}"
            self.workers.append(Worker(self.side, arguments, state))
            self.callback(self.workers[-1].close)
        for worker in self.workers:
            worker.start()

    def widen(self, keys):
        """A job without state can go on with more keys, which spares warming another JVM."""
        self._few = {"few_keys": self.job.keys, "few_until": self._ordered}
        self.job = self.job._replace(keys=keys)

    def processes(self):
        return usage.family(worker.process.pid for worker in self.workers)

    def order(self, count):
        """Add a backlog of at least so many records, and return how many."""
        first = self._ordered
        self._ordered += math.ceil(count / QUIX_COMMIT) * QUIX_COMMIT
        self._drive("order", "orders", table=f"{self._name}-customers", **{"from": first})
        return self._ordered - first

    def catch_up(self):
        # Each ends in a marker, and not every client commits past that.
        ends = {at: end - 1 for at, end in self._ends("orders", "customers").items() if end}
        self.wait("to catch up", lambda done: all(done.get(at, 0) >= ends[at] for at in ends))

    def work(self, seconds):
        """A round: from a backlog's appearance until all of its results are committed."""
        processes = self.processes()
        meters = {
            "worker_cores": usage.Meter(processes),
            "broker_cores": usage.Meter(self._cluster.brokers()),
        }
        if self.side.is_jvm:
            meters["jit_cores"] = usage.CompilerMeter(processes)
        gauges = usage.Gauges(**meters)
        count = self.order(self._rate * seconds or 1)
        began = time.monotonic()
        gauges.restart()
        with usage.sampling(lambda: usage.resident_mb(processes)) as memory:
            self.catch_up()
            self._rate = count / (time.monotonic() - began)
        return {"records_per_s": self._rate, "mb": max(memory), "beside": gauges.read()}

    def restore(self):
        """From a start with an empty disk until the first result in each partition."""
        (worker,) = self.workers
        worker.lose_state()
        self.order(1)
        before, began, processes = self._ends("results"), time.monotonic(), self.processes()

        def has_results(_):
            return all(end > before[at] for at, end in self._ends("results").items())

        with usage.sampling(lambda: usage.resident_mb(processes)) as memory:
            worker.start()
            self.wait("to restore", has_results)
            seconds = time.monotonic() - began
        self.catch_up()
        beside = {"seconds": seconds}
        return {"keys_per_s": self.job.keys / seconds, "mb": max(memory), "beside": beside}

    def audit(self):
        is_final = self.side.only_final and not self.job.has_many_keys
        try:
            self._drive("audit", "results", final=is_final)
        except Violation as violation:
            raise Violation(f"{self.label}'s results are wrong: {violation}") from None

    def group(self):
        return self._admin.describe_group(self.workers[0].group)

    def committed(self):
        return self._admin.list_group_offsets(self.workers[0].group)

    def wait(self, what, is_done, workers=None):
        """Until `is_done(the committed offsets)`, for as long as those move."""
        last, deadline = None, math.inf
        while not is_done(done := self.committed()):
            for worker in workers or self.workers:
                worker.must_run()
            if done != last:
                last, deadline = done, time.monotonic() + _STALL_S
            elif time.monotonic() > deadline:
                raise Violation(f"waited {_STALL_S} s for {self.label} {what}")
            time.sleep(_LOOK_S)

    def _ends(self, *topics):
        names = [f"{self._name}-{topic}" for topic in topics]
        partitions = [TopicPartition(name, index) for name in names for index in range(PARTITIONS)]
        return self._admin.list_offsets(partitions)

    def _drive(self, command, topic, **flags):
        job = self.job
        flags |= {"job": job.kind, "keys": job.keys, "window_ms": job.window_ms}
        flags |= {"epoch": self._epoch, "to": self._ordered, **self._few}
        flags["rising"] = job.kind == "count"  # It shortens the loading, which is not timed.
        with self._cluster.driving(command, f"{self._name}-{topic}", **flags) as load:
            return load.report()
