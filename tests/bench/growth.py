"""How kafkalite's costs grow with its work. Each size gets a new cluster.

A cost may grow at most as fast as the work. Idle partitions should add nothing to a busy one's
latency, so those bounds only allow for noise. Open files leave out sockets. Idle CPU is taken once
the first checkpoints are done, and for long enough to include a check of retention.
"""

import contextlib
import os
import shutil
import time
from pathlib import Path
from unittest import mock

from tests.bench import few_descriptors, latency, results, throughput, usage
from tests.bench.clusters import GENTLY, LARGE, Kafkalite
from tests.support.history import Violation

_COSTS = [("Memory", "MB", "mb"), ("Failover", "s", "failover_s"), ("Restart", "s", "restart_s")]
# Independence would be 1. These allow for the noise between two runs of the same thing.
_LATENCY_BOUNDS = [("Median", "p50_ms", 1.25), ("p99", "p99_ms", 1.5)]
_IDLE_PERCENT = 1
_FAILOVER_S = 1
_DISK_PER_GB = 3.2  # three replicas, with their records' framing and their indexes
_AT_DISK_SPEED = {"timeout": "20m"}  # More is written than the page cache holds.


def partitions(arena):
    arena.close()
    few, many = (round(count * arena.effort.growth) for count in (1000, 10_000))
    with _confined(arena) as cluster:
        alone = _busy_partition(arena, cluster)
        topic = cluster.create(few)
        _fill(cluster, topic)
        _settle(arena, cluster)
        small = _costs(arena, cluster, topic, **GENTLY)
    with _confined(arena) as cluster:
        brokers = cluster.brokers()
        topic = cluster.create(many)
        with usage.sampling(lambda: max(map(_open_files, brokers))) as open_files:
            _fill(cluster, topic)
        name = f"Open files of a broker with {many:,} partitions"
        note = f"each written and read back, under a hard limit of {few_descriptors.LIMIT:,}"
        yield _peak(name, "files", open_files, few_descriptors.LIMIT, note)

        settling_s = _settle(arena, cluster)
        meters = [usage.Meter([broker]) for broker in brokers]
        time.sleep(arena.effort.idle_s)
        percents = [100 * meter.cores() for meter in meters]
        name = f"CPU of an idle broker with {many:,} partitions"
        note = f"the busiest of three; settling before that took up to {settling_s:.0f} s of CPU"
        yield _peak(name, "% of a core", percents, _IDLE_PERCENT, note)

        crowded = _busy_partition(arena, cluster)
        for what, key, bound in _LATENCY_BOUNDS:
            name = f"{what} latency on one partition, beside {many:,} idle ones"
            sides = results.summary("with", crowded, key), results.summary("without", alone, key)
            yield results.ratio(name, "ms", *sides, at_most=bound)
        large = _costs(arena, cluster, topic, **GENTLY)
    yield from _rows("partitions", few, small, many, large)


def failover(arena):
    """kafkalite alone, against a fixed limit."""
    arena.close()
    count = round(10_000 * arena.effort.growth)
    with Kafkalite(arena.directory) as cluster:
        topic = cluster.create(count)
        _fill(cluster, topic)
        for victim, kills_controller in ("the controller", True), ("another broker", False):
            rounds = _costs(arena, cluster, topic, kills_controller=kills_controller, **GENTLY)
            name = f"SIGKILL of {victim}, to a write on each of {count:,} partitions"
            ours = results.summary("kafkalite", rounds, "failover_s")
            yield results.limited(name, "s", ours, _FAILOVER_S)


def connections(arena):
    def costs(count):
        # A crowd that retried every 10 ms would be a flood, which is not what is measured here.
        load = {"size": 100, "unbatched": True, "rate": count / 2, "backoff": "500ms"}
        with Kafkalite(arena.directory) as cluster:
            topic, crowded = cluster.create(), cluster.create()
            with cluster.driving("produce", crowded, connections=count, wait=True, **load) as crowd:
                crowd.report()
                rounds = _costs(arena, cluster, topic)
                crowd.tell("")
                cluster.drive("consume", crowded, expect=crowd.report()["ledger"])
        return rounds

    arena.close()
    few, many = (round(count * arena.effort.growth) for count in (100, 1000))
    yield from _rows("connected producers", few, costs(few), many, costs(many))


def log(arena):
    def costs(gigabytes):
        with Kafkalite(arena.directory) as cluster:
            topic = cluster.create()
            count = int(gigabytes * 1e9 / LARGE["size"])
            load = LARGE | _AT_DISK_SPEED
            written = cluster.drive("produce", topic, count=count, **load)
            cluster.drive("consume", topic, expect=written["ledger"], **_AT_DISK_SPEED)
            return _costs(arena, cluster, topic)

    arena.close()
    few, many = arena.effort.growth, 10 * arena.effort.growth
    needed, free = many * _DISK_PER_GB, shutil.disk_usage(arena.directory).free / 1e9
    if free < needed:
        raise Violation(
            f"this needs {needed:g} GB of disk, and {arena.directory} has {free:.1f}. "
            "Set TMPDIR to somewhere larger."
        )
    yield from _rows("GB of log on each broker", few, costs(few), many, costs(many))


def brokers(arena):
    def costs(count):
        with Kafkalite(arena.directory, count) as cluster:
            # Eighteen partitions divide evenly among 3, 6 and 9.
            wrote = throughput.write_and_read(cluster, arena.effort, LARGE, partitions=18)
            return _costs(arena, cluster, cluster.create(18)), wrote["mb_per_s"]

    arena.close()
    small, base_rate = costs(3)
    for count in 6, 9:
        large, rate = costs(count)
        memory, *times = _rows("brokers", 3, small, count, large)
        yield memory | {"note": f"after producing at {rate:.0f} MB/s, against {base_rate:.0f}"}
        yield from times


@contextlib.contextmanager
def _confined(arena):
    """A cluster whose brokers have few descriptors."""
    # They do not look in the working directory for their module.
    path = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])])
    with (
        mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(path)),
        Kafkalite(arena.directory, module=few_descriptors.__name__) as cluster,
    ):
        yield cluster


def _fill(cluster, topic):
    """The driver always begins with a record for every partition."""
    written = cluster.drive("produce", topic, size=100, batch=1024, count=1)
    cluster.drive("consume", topic, expect=written["ledger"])


def _settle(arena, cluster):
    """Wait out the syncs that the writes left for later. Returns a broker's most CPU seconds."""
    meters = [usage.Meter([broker]) for broker in cluster.brokers()]
    os.sync()
    time.sleep(arena.effort.settle_s)
    usage.wait_quiet(cluster.brokers(), timeout_s=3 * arena.effort.settle_s, window_s=1)
    return max(meter.seconds() for meter in meters)


def _open_files(process):
    return process.num_fds() - len(process.net_connections("inet"))


def _busy_partition(arena, cluster):
    @latency.calmly
    def play(_):
        with cluster.topic(1) as topic:
            usage.wait_quiet(cluster.processes())
            return latency.measure(cluster, topic, arena.effort.seconds)

    return arena.alternate([cluster], play)[cluster]


def _costs(arena, cluster, topic, *, kills_controller=True, **flags):
    """Rounds of killing a broker and restarting it. Memory is from before the first."""
    megabytes = usage.resident_mb(cluster.processes())

    def play(_):
        controller = cluster.controller()
        victim = next(id_ for id_ in cluster.broker_ids if (id_ == controller) == kills_controller)
        failover_s = cluster.fail_over(topic, victim, **flags)
        return {"mb": megabytes, "failover_s": failover_s, "restart_s": cluster.revive(victim)}

    return arena.alternate([cluster], play, arena.effort.slow_rounds)[cluster]


def _rows(what, few, small, many, large):
    for cost, unit, key in _COSTS:
        kept = 1 if key == "mb" else None
        ours = results.summary(f"{many:,g}", large[:kept], key)
        base = results.summary(f"{few:,g}", small[:kept], key)
        name = f"{cost} at {many:,g} {what} against {few:,g}"
        yield results.ratio(name, unit, ours, base, at_most=many / few)


def _peak(name, unit, samples, limit, note):
    ours = results.summary("kafkalite", [{"peak": max(samples)}], "peak")
    return results.limited(name, unit, ours, limit, note=note)
