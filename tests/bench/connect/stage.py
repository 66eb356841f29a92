"""One kafkalite broker, the workers on it, and their rounds."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

from kafkalite.client import TopicPartition
from tests.bench import results, usage
from tests.bench.clusters import Kafkalite
from tests.bench.connect.workers import JavaWorker, Worker

_WARMING_S = 75  # at most


class BulkCopy(NamedTuple):
    """A peer that is no worker. `copy()` does a round's work, and returns how many records."""

    label: str
    copy: Callable[[], int]

    def play(self):
        began = time.monotonic()
        return {"records_per_s": self.copy() / (time.monotonic() - began)}


class Stage(contextlib.ExitStack):
    """On exit, every worker that it started is killed, and so is the broker."""

    def __init__(self, arena):
        super().__init__()
        self._arena = arena

    def __enter__(self):
        self._arena.close()
        settings = {"group.initial.rebalance.delay.ms": "0"}
        self.cluster = self.enter_context(Kafkalite(self._arena.directory, 1, settings=settings))
        self.admin = self.enter_context(self.cluster.admin())
        return self

    def worker(self, settings=None):
        return self.enter_context(Worker(self.cluster, settings))

    def both(self, settings=None, *, ours=None, java=None):
        """Our worker, and Java's unless the run is without peers. Each may add settings."""
        workers = [self.worker((settings or {}) | (ours or {}))]
        if self._arena.with_peers:
            peer = JavaWorker(self.cluster, (settings or {}) | (java or {}))
            workers.append(self.enter_context(peer))
        return workers

    def size(self, full):
        """How many records a round has, which is fewer in a quick run or a trial."""
        return int(full * self._arena.effort.growth)

    def written(self, topic, partitions=1):
        """How far a source is. It includes a marker for each transaction, so check the records."""
        ends = self.admin.list_offsets(TopicPartition(topic, index) for index in range(partitions))
        return sum(ends.values())

    def committed(self, connector):
        """How far a sink is."""
        return sum(self.admin.list_group_offsets(f"connect-{connector}").values())

    def race(self, sides, play, warming_s=_WARMING_S):
        """Rounds of `play(worker)`, and of any `BulkCopy`, in turns. Java is first made warm."""
        workers = [side for side in sides if isinstance(side, Worker)]

        def play_quietly(side):
            usage.wait_quiet([process for each in workers for process in each.processes()])
            return play(side) if side in workers else side.play()

        for side in sides:  # Imports, connections and caches are no part of the rate.
            play_quietly(side)
        if java := next((each for each in workers if each.is_jvm), None):
            deadline = time.monotonic() + (0 if self._arena.effort.quick else warming_s)
            return self._arena.once_warm(sides, java, play_quietly, "records_per_s", deadline)
        return self._arena.alternate(sides, play_quietly)


def speed_row(title, played, at_least, note=""):
    """`played` is what `Stage.race` returned: our side, and then the peer if there is one."""
    return row(title, "records/s", played, "records_per_s", at_least=at_least, note=note)


def memory_row(title, played):
    return row(f"{title}: memory", "MB", played, "mb", at_most=0.25)


def row(title, unit, played, key, **target):
    ours, *peers = (results.summary(side.label, rounds, key) for side, rounds in played.items())
    return results.ratio(f"Connect: {title}", unit, ours, peers[0] if peers else None, **target)
