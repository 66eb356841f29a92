"""Where the two clusters take turns: it starts them, warms them up, and alternates their rounds."""

import contextlib
import os
from dataclasses import dataclass

from tests.bench import results, usage
from tests.bench.clusters import Kafka, Kafkalite
from tests.bench.tls import Certificates


@dataclass(frozen=True)
class Effort:
    quick: bool
    rounds: int
    slow_rounds: int  # for rows that start or kill brokers, or create many partitions
    seconds: float  # of load in a round
    disk_bytes: float  # a round's most, replicas included: too little to start write-back
    warm_up_s: float  # of each pass
    warm_ups: int  # the most passes
    rehearsals: int  # the most, for each row
    partitions: int
    growth: float  # the share of its full sizes at which growth is measured
    settle_s: float  # in full, the interval between checkpoints
    idle_s: float  # in full, the interval between checks of retention, which visit every partition


FULL = Effort(
    quick=False,
    rounds=3,
    slow_rounds=3,
    seconds=2.5,
    disk_bytes=1.8e9,
    warm_up_s=20,
    warm_ups=6,
    rehearsals=4,
    partitions=1000,
    growth=1,
    settle_s=60,
    idle_s=300,
)
QUICK = Effort(
    quick=True,
    rounds=3,
    slow_rounds=1,
    seconds=0.5,
    disk_bytes=0.5e9,
    warm_up_s=8,
    warm_ups=1,
    rehearsals=1,
    partitions=100,
    growth=0.1,
    settle_s=2,
    idle_s=2,
)

WARM_JIT_CORES = 0.15

# The share of the warm-up, and the load. Small requests make the JVM compile soonest.
_WARM_UP = [
    (0.5, {"size": 100, "unbatched": True, "connections": 20}),
    (0.3, {"size": 100, "batch": 16384}),
    (0.2, {"size": 100, "batch": 16384, "codec": "lz4"}),
]


class Arena:
    def __init__(self, directory, effort, *, alone=False):
        self.directory = directory
        self.effort = effort
        self.kinds = [Kafkalite] if alone else [Kafkalite, Kafka]
        self._certificates = Certificates(directory)
        self._running = {}
        self._layout = None
        self._stack = contextlib.ExitStack()

    def close(self):
        self._running.clear()
        self._stack.close()

    def clusters(self, brokers=3, tls=False):
        """Warm clusters, ours first. They are kept for the next scenario that wants the same."""
        return [self.cluster(kind, brokers, tls) for kind in self.kinds]

    def cluster(self, kind, brokers=3, tls=False):
        if self._layout != (brokers, tls):
            self.close()
            self._layout = brokers, tls
        if kind not in self._running:
            cluster = kind(self.directory, brokers, self._certificates if tls else None)
            self._running[kind] = self._stack.enter_context(cluster)
            if kind is Kafka:
                self._warm_up(self._running[kind])
        return self._running[kind]

    def alternate(self, sides, play, rounds=None):
        """For each side, what its rounds of `play(side)` returned. They take turns to go first."""
        played = {side: [] for side in sides}
        for number in range(rounds or self.effort.rounds):
            for side in sides[:: -1 if number % 2 else 1]:
                played[side].append(self._play(side, play))
        return played

    def compare(self, play, *, brokers=3, tls=False, rounds=None, rehearse=True):
        """`play(cluster)` on each. Rounds are first thrown away until the JVMs stop compiling."""
        clusters = self.clusters(brokers, tls)
        if not rehearse:
            return self.alternate(clusters, play, rounds)

        def watched(cluster):
            if not isinstance(cluster, Kafka):
                return play(cluster)
            meter = usage.CompilerMeter(cluster.brokers())
            outcome = play(cluster)
            outcome.setdefault("beside", {})["jit_cores"] = meter.cores()
            return outcome

        for cluster in clusters:
            for _ in range(self.effort.rehearsals):
                if watched(cluster).get("beside", {}).get("jit_cores", 0) < WARM_JIT_CORES:
                    break
        return self.alternate(clusters, watched, rounds)

    def _play(self, side, play):
        os.sync()
        running = self._running.values()
        usage.wait_quiet([process for cluster in running for process in cluster.processes()])
        waiting = [each for each in running if each is not side] if side in running else []
        meter = usage.Meter([process for cluster in waiting for process in cluster.processes()])
        theft = usage.TheftMeter()
        outcome = play(side)
        outcome.setdefault("beside", {}).setdefault("stolen_cores", theft.cores())
        if waiting:
            outcome["beside"]["idle_rival_cores"] = meter.cores()
        return outcome

    def _warm_up(self, cluster):
        """A JVM compiles a method only after thousands of calls, and three share these cores."""
        for _ in range(self.effort.warm_ups):
            compilers = usage.CompilerMeter(cluster.brokers())
            self._mixed_load(cluster)
            if compilers.cores() < WARM_JIT_CORES:
                return

    def _mixed_load(self, cluster):
        for share, load in _WARM_UP:
            with cluster.topic() as topic:
                seconds = share * self.effort.warm_up_s
                most = int(self.effort.disk_bytes / cluster.replicas / load["size"])
                cluster.drive("produce", topic, duration=f"{seconds}s", count=most, **load)
                cluster.drive("consume", topic)


def against_kafka(name, unit, played, key, **target):
    ours, *theirs = (results.summary(side.label, rounds, key) for side, rounds in played.items())
    return results.ratio(name, unit, ours, theirs[0] if theirs else None, **target)
