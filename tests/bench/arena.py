"""Where the two clusters take turns: it starts them, warms Kafka up, and alternates rounds."""

import contextlib
import dataclasses
import functools
import logging
import os
import time

from tests.bench import results, text, usage, warmth
from tests.bench.clusters import UNBATCHED, Kafka, Kafkalite
from tests.bench.tls import Certificates

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Effort:
    quick: bool
    rounds: int
    slow_rounds: int  # for rows that start or kill brokers, or create many partitions
    seconds: float  # of load in a round
    disk_bytes: float  # a round's most, replicas included: too little to start write-back
    prime_s: float  # the longest that a new Kafka gets before its first row
    row_s: float  # a row's share of the run, warming included. What it leaves goes to later rows.
    partitions: int
    keys: int  # for the stream processors' rows with many
    growth: float  # the share of its full sizes at which a row is measured
    settle_s: float  # in full, the interval between checkpoints
    idle_s: float  # in full, the interval between checks of retention, which visit every partition


FULL = Effort(
    quick=False,
    rounds=warmth.WINDOW,
    slow_rounds=3,
    seconds=1.5,
    disk_bytes=1.8e9,
    prime_s=240,
    row_s=42,
    partitions=1000,
    keys=5_000_000,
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
    prime_s=0,
    row_s=0,
    partitions=100,
    keys=500_000,
    growth=0.1,
    settle_s=2,
    idle_s=2,
)
TRIAL = dataclasses.replace(QUICK, rounds=1, seconds=0.3, disk_bytes=0.1e9, keys=10_000)

_SETTINGS = {"log.cleaner.backoff.ms": "100"}  # A wait for the cleaner counts as its time.
_PRIMING_PASS_S = 5
_MOST_SHARES = 2.5  # for one row, so that one that never gets warm leaves time for the others
_REPLAYS = 2


class Arena:
    """Scenarios share its clusters, so that Kafka's warmth carries over from each to the next."""

    def __init__(self, directory, effort, *, with_peers=True):
        self.directory = directory
        self.effort = effort
        self.with_peers = with_peers
        self.kinds = [Kafkalite, Kafka] if with_peers else [Kafkalite]
        self._certificates = Certificates(directory)
        self._running = {}  # for each kind: how it is set up, and the cluster
        self._primed = set()
        self._spare_s = 3 * effort.row_s

    def close(self):
        for kind in list(self._running):
            self.stop(kind)

    def stop(self, kind):
        if kind in self._running:
            self._running.pop(kind)[1].__exit__()

    def tidy(self):
        """Delete the topics that a scenario has left. A cluster that cannot do so is given up."""
        for kind, (_, cluster) in list(self._running.items()):
            try:
                cluster.clear()
            except Exception:
                logger.exception("%s is given up", cluster.label)
                self.stop(kind)

    def clusters(self, *, tls=False, durable=False):
        """Ours first. If `durable`, ours syncs by its default rule. Kafka does so by topic."""
        ours = self.cluster(Kafkalite, tls=tls, durable=durable)
        return [ours, self.cluster(Kafka, tls=tls)] if self.with_peers else [ours]

    def cluster(self, kind, *, tls=False, durable=False):
        if kind in self._running and self._running[kind][0] != (tls, durable):
            self.stop(kind)
        if kind not in self._running:
            certificates = self._certificates if tls else None
            cluster = kind(self.directory, 3, certificates, settings=_SETTINGS, durable=durable)
            self._running[kind] = (tls, durable), cluster.__enter__()
        return self._running[kind][1]

    def alternate(self, sides, play, rounds=None):
        """For each side, what its rounds of `play(side)` returned. They take turns to go first."""
        played = {side: [] for side in sides}
        for _ in range(rounds or self.effort.rounds):
            self._add_round(played, play)
        return played

    def compare(self, play, key, **layout):
        """Rounds of `play(cluster)` on each, once Kafka's figure under `key` stops improving."""
        ours, *peers = sides = self.clusters(**layout)
        play = functools.partial(_metered, play)
        if not peers:
            self._play(ours, play)
            return self.alternate(sides, play)

        (kafka,) = peers
        self._prime(kafka)
        self._spare_s += self.effort.row_s
        began = time.monotonic()
        deadline = began + min(self._spare_s, _MOST_SHARES * self.effort.row_s)
        self._play(ours, play)  # First, as even a pause gives the compilers new work.
        played = self.once_warm(sides, kafka, play, key, deadline)
        self._spare_s = max(0, self._spare_s - (time.monotonic() - began))
        return played

    def once_warm(self, sides, jvm, play, key, deadline):
        """As `alternate`, after warming up the side that is a `jvm`.

        The rounds that count must pass the test of warmth themselves. Until they do, a new round
        replaces the oldest on all sides. If time runs out, they are not marked as warm.
        """
        passes = []
        while time.monotonic() < deadline and not warmth.compilers_are_quiet(passes):
            passes.append(play(jvm))
            logger.info("warming: %s %s, %s", key, passes[-1][key], passes[-1]["beside"])
        played = self.alternate(sides, play)
        while not (warm := warmth.is_warm(passes + played[jvm], key)):
            if time.monotonic() >= deadline:
                break
            self._add_round(played, play)
        played = {side: rounds[-self.effort.rounds :] for side, rounds in played.items()}
        for outcome in played[jvm]:
            outcome["warm"] = warm
        return played

    def _add_round(self, played, play):
        sides = list(played)
        for side in sides[:: -1 if len(played[sides[0]]) % 2 else 1]:
            played[side].append(self._play_undisturbed(side, play))

    def _play_undisturbed(self, side, play):
        """Play again if other programs took the cores. The round's result has no say in that."""

        def taken(outcome):
            return outcome["beside"].get("other_cores", 0)

        attempts = [self._play(side, play)]
        for _ in range(0 if self.effort.quick else _REPLAYS):
            if taken(attempts[-1]) >= text.OTHER_CORES:
                attempts.append(self._play(side, play))
        return min(attempts, key=taken)

    def _play(self, side, play):
        """One round, with nothing else at work."""
        running = [cluster for _, cluster in self._running.values()]
        idle = [each for each in running if each is not side] if side in running else []
        os.sync()
        with contextlib.ExitStack() as stack:
            for cluster in idle:
                stack.enter_context(cluster.standing_aside())
            usage.wait_quiet([process for cluster in running for process in cluster.processes()])
            rival = usage.Meter([process for cluster in idle for process in cluster.processes()])
            theft = usage.TheftMeter()
            outcome = play(side)
            outcome.setdefault("beside", {}).setdefault("stolen_cores", theft.cores())
            if idle:
                outcome["beside"]["idle_rival_cores"] = rival.cores()
        logger.info("%s: %s", getattr(side, "label", side), outcome)
        return outcome

    def _prime(self, kafka):
        """A row of few, large requests would leave the compilers quiet and the code interpreted."""
        if kafka in self._primed:
            return
        self._primed.add(kafka)
        deadline, passes = time.monotonic() + self.effort.prime_s, []
        while time.monotonic() < deadline and not warmth.compilers_are_quiet(passes):
            with kafka.topic() as topic:
                load = {"duration": f"{_PRIMING_PASS_S}s", **UNBATCHED}
                passes.append(kafka.drive("produce", topic, **load))
                kafka.drive("consume", topic)
            logger.info("priming: %s/s, %s", passes[-1]["records_per_s"], passes[-1]["beside"])


def _metered(play, cluster):
    """Figures that `play` took around its timed part win over those for the whole of it."""
    with cluster.metered() as beside:
        outcome = play(cluster)
    return outcome | {"beside": beside | outcome.get("beside", {})}


def against_kafka(name, unit, played, key, **target):
    ours, *theirs = (results.summary(side.label, rounds, key) for side, rounds in played.items())
    return results.ratio(name, unit, ours, theirs[0] if theirs else None, **target)
