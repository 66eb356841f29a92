"""Rates of writing and reading, with what they cost the brokers.

A rate is of the values' bytes, into or out of the page cache. Broker CPU is that of all brokers
together. In reading, the client does most of the work, so broker CPU says more than the rate.

With 16 KB batches, a request holds one for each of a broker's two partitions. Kafka serves a
connection's requests one at a time, so each waits for its own round of replication, while kafkalite
overlaps them. More producers would help Kafka. Unbatched, each client has one record in flight.
"""

from tests.bench import usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import PARTITIONS

LARGE = {"size": 1000, "batch": 1_000_000}
SMALL = {"size": 100, "batch": 16384}
UNBATCHED = {"size": 100, "unbatched": True, "connections": 50}


def produce(name, load, *, brokers=3, tls=False, at_least=1):
    unit, key = ("records/s", "records_per_s") if load is UNBATCHED else ("MB/s", "mb_per_s")

    def scenario(arena):
        played = arena.compare(
            lambda cluster: write_and_read(cluster, arena.effort, load)[0], brokers=brokers, tls=tls
        )
        yield against_kafka(name, unit, played, key, at_least=at_least)

    return scenario


def consume(arena):
    def play(cluster):
        return write_and_read(cluster, arena.effort, LARGE, reread_s=arena.effort.seconds / 2)[1]

    yield against_kafka("Consume a backlog", "MB/s", arena.compare(play), "mb_per_s", at_least=1)


def write_and_read(cluster, effort, load, *, reread_s=0, partitions=PARTITIONS):
    """The driver's two reports. It fails unless it reads back exactly what was acknowledged."""
    most = int(effort.disk_bytes / cluster.replicas / load["size"])
    with cluster.topic(partitions) as topic:
        wrote = _metered(cluster, "produce", topic, effort.seconds, count=most, **load)
        read = _metered(cluster, "consume", topic, reread_s, expect=wrote["ledger"])
    return wrote, read


def _metered(cluster, command, topic, seconds, **flags):
    meter = usage.Meter(cluster.brokers())
    report = cluster.drive(command, topic, duration=f"{seconds}s", **flags)
    beside = {"broker_cpu_s_per_gb": meter.seconds() / (report["bytes"] / 1e9)}
    shown = "driver_cores", "mean_batch_bytes", "batches_per_request", "compression"
    return report | {"beside": beside | {name: report[name] for name in shown if name in report}}
