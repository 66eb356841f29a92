"""What a new cluster takes: the time to start, and its memory then.

The start runs from empty directories, through creating a topic, to a write on each partition.
Memory is the resident size of ZooKeeper and the brokers together.
"""

import time

from tests.bench import usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import PARTITIONS


def measure(arena):
    def play(kind):
        cluster = kind(arena.directory)
        began = time.time()
        with cluster:
            first = cluster.drive("first-write", cluster.new_name(), create=PARTITIONS, since=began)
            usage.wait_quiet(cluster.processes())
            return {"start_s": first["seconds"], "mb": usage.resident_mb(cluster.processes())}

    arena.close()
    played = arena.alternate(arena.kinds, play, rounds=1)
    yield against_kafka("Start, to the first write", "s", played, "start_s", at_most=1 / 5)
    yield against_kafka("Memory of a new, idle cluster", "MB", played, "mb", at_most=0.15)
