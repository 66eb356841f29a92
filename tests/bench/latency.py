"""End-to-end latency at a fixed rate, on a quiet cluster and on one that is compacting.

A record's latency runs from when it was due to be sent until a consumer has it. A virtual machine's
host may take its cores away for a moment, and a p99 then measures the host. Such a round is played
again, on either side, and the calmest attempt counts.
"""

import time

from tests.bench import usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import GENTLY
from tests.bench.text import STOLEN_CORES
from tests.support.history import Violation

_REPLAY_WITHIN_S = 6
_IDLE_PARTITIONS = 2000
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": 256 * 1024,
    "min.cleanable.dirty.ratio": "0.01",
}
_UPDATES = {"size": 100, "batch": 16384, "rate": 10_000, "keys": 1000}


def calmly(play):
    """Play a round again, for a while, if the host disturbed it. Its result has no say."""

    def replaying(cluster):
        deadline, attempts = time.monotonic() + _REPLAY_WITHIN_S, []
        while True:
            theft = usage.TheftMeter()
            attempts.append(play(cluster))
            attempts[-1]["beside"]["stolen_cores"] = theft.cores()
            calmest = min(attempts, key=lambda outcome: outcome["beside"]["stolen_cores"])
            if calmest["beside"]["stolen_cores"] < STOLEN_CORES or time.monotonic() > deadline:
                return calmest

    return replaying


def quiet(arena):
    @calmly
    def play(cluster):
        with cluster.topic() as topic:
            return measure(cluster, topic, 2 * arena.effort.seconds)

    played = arena.compare(play, "p50_ms")
    yield against_kafka("End-to-end median at 1,000 records/s", "ms", played, "p50_ms", at_most=0.7)
    yield against_kafka("End-to-end p99 at 1,000 records/s", "ms", played, "p99_ms", at_most=0.5)


def among_idle_partitions(arena):
    """One consumer reads them all, and three get records. One replica each keeps creation short."""
    count = round(_IDLE_PARTITIONS * arena.effort.growth)
    topics = {cluster: cluster.create(count, replicas=1) for cluster in arena.clusters()}

    def play(cluster):
        report = measure(cluster, topics[cluster], arena.effort.seconds, busy=3, **GENTLY)
        return report | {"cores": report["beside"]["broker_cores"]}

    played = arena.compare(play, "p50_ms")
    name = f"A consumer of {count:,} idle partitions"
    yield against_kafka(f"{name}: end-to-end median", "ms", played, "p50_ms", at_most=1)
    yield against_kafka(f"{name}: brokers' CPU", "cores", played, "cores", at_most=1)


def compacting(arena):
    @calmly
    def play(cluster):
        with (
            cluster.topic(configs={"segment.ms": 1000}) as topic,
            cluster.topic(3, _COMPACTED) as table,
            cluster.driving("produce", table, wait=True, **_UPDATES) as updating,
        ):
            updating.report()
            # The lead-in is for the first segments to fill.
            report = measure(cluster, topic, 2 * arena.effort.seconds, lead_in_s=1.5)
            updating.tell("")
            written, kept = updating.report()["records"], cluster.drive("consume", table)["records"]
        if kept >= written:
            raise Violation(f"{cluster.label} compacted none of {written} records during the round")
        report["beside"]["share_compacted"] = 1 - kept / written
        return report

    name = "End-to-end p99 while compaction and segment rolls run"
    yield against_kafka(name, "ms", arena.compare(play, "p50_ms"), "p99_ms", at_most=1)


def measure(cluster, topic, seconds, lead_in_s=0.3, **flags):
    report = cluster.drive(
        "latency", topic, rate=1000, duration=f"{seconds}s", warm_up=f"{lead_in_s}s", **flags
    )
    report["beside"]["max_ms"] = report["max_ms"]
    return report
