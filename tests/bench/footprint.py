"""What a new cluster takes: time to start, then memory when idle and under load.

The start runs from empty directories, through creating a topic, to a write on each partition.
Memory is the resident size of ZooKeeper and the brokers together: after that write, and at its peak
while small and then large records are written and read. Nothing is warmed up.
"""

import functools
import time

from tests.bench import throughput, usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import PARTITIONS, Kafka


def measure(arena):
    arena.close()
    play = functools.partial(_play, arena)
    played = arena.alternate(arena.kinds, play, arena.effort.slow_rounds)
    name = "Cold start to the first acknowledged write"
    yield against_kafka(name, "s", played, "start_s", at_most=1 / 5)

    small = None
    if Kafka in arena.kinds and not arena.effort.quick:
        small = play(functools.partial(Kafka, heap="256M"))
    for state, key in ("idle", "idle_mb"), ("under load", "peak_mb"):
        name = f"Resident memory of the cluster, {state}"
        note = f"Kafka on 256 MB heaps, in one round: {small[key]:,.0f} MB" if small else ""
        yield against_kafka(name, "MB", played, key, at_most=1 / 5, note=note)


def _play(arena, kind):
    cluster = kind(arena.directory)
    began = time.time()
    with cluster:
        first = cluster.drive("first-write", cluster.new_name(), create=PARTITIONS, since=began)
        processes = cluster.processes()
        usage.wait_quiet(processes)
        idle_mb = usage.resident_mb(processes)
        with usage.sampling(lambda: usage.resident_mb(processes)) as loaded:
            for load in throughput.SMALL, throughput.LARGE:
                throughput.write_and_read(cluster, arena.effort, load)
    return {"start_s": first["seconds"], "idle_mb": idle_mb, "peak_mb": max(loaded)}
