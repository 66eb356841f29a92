"""End-to-end latency at a fixed rate, on a quiet cluster and on one that is compacting.

A record's latency runs from when it was due to be sent until a consumer has it. A virtual machine's
host may take its cores away for a moment, and a p99 then measures the host. Such a round is played
again, on either side, and the calmest attempt counts.
"""

import time

from tests.bench import results, usage
from tests.bench.arena import against_kafka
from tests.support.history import Violation

# A virtual machine's host may take its cores away for milliseconds at a time. From this much on,
# that decides a p99 by itself.
STOLEN_CORES = 0.03

_REPLAY_WITHIN_S = 40
_LIMIT_MS = 10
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

    name = "End-to-end p99 at 1,000 records/s"
    result = against_kafka(name, "ms", arena.compare(play), "p99_ms", at_most=1)
    yield result
    yield results.limited(f"{name}, against its limit", "ms", result["ours"], _LIMIT_MS)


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
    yield against_kafka(name, "ms", arena.compare(play), "p99_ms", at_most=1)


def measure(cluster, topic, seconds, lead_in_s=0.3):
    report = cluster.drive(
        "latency", topic, rate=1000, duration=f"{seconds}s", warm_up=f"{lead_in_s}s"
    )
    return report | {"beside": {name: report[name] for name in ("p50_ms", "max_ms")}}
