"""Rates of writing and reading, with what they cost the brokers.

A rate is of the values' bytes, into or out of the page cache. With 16 KB batches, a request holds
one for each of a broker's two partitions. Unbatched, each client has one record in flight.
"""

from tests.bench import usage
from tests.bench.arena import against_kafka
from tests.bench.clusters import LARGE, PARTITIONS, SMALL

_BACKLOG_BYTES = 300e6


def produce(name, load, *, at_least=1, on=None, tls=False, durable=False):
    """`durable` sets our default rule for syncing against Kafka's `flush.messages=1`."""
    unit, key = ("records/s", "records_per_s") if "unbatched" in load else ("MB/s", "mb_per_s")

    def scenario(arena):
        def play(cluster):
            configs = cluster.SYNCING if durable else {}
            return write_and_read(cluster, arena.effort, load, configs=configs, on=on)

        played = arena.compare(play, key, tls=tls, durable=durable)
        yield against_kafka(name, unit, played, key, at_least=at_least)

    return scenario


def produce_large(arena):
    """Memory is the peak resident size of ZooKeeper and the brokers together."""

    def play(cluster):
        processes = cluster.processes()
        with usage.sampling(lambda: usage.resident_mb(processes)) as sizes:
            wrote = write_and_read(cluster, arena.effort, LARGE)
        return wrote | {"peak_mb": max(sizes)}

    played = arena.compare(play, "mb_per_s")
    yield against_kafka("1 KB records, 1 MB batches", "MB/s", played, "mb_per_s", at_least=2)
    name, note = "Memory of the cluster under load", "Kafka fills whatever heap it is given"
    yield against_kafka(name, "MB", played, "peak_mb", at_most=0.15, note=note)


def consume(arena):
    count = int(_BACKLOG_BYTES * arena.effort.growth / LARGE["size"])
    backlogs = {}
    for cluster in arena.clusters():
        topic = cluster.create()
        backlogs[cluster] = topic, cluster.drive("produce", topic, count=count, **LARGE)["ledger"]

    def play(cluster):
        topic, ledger = backlogs[cluster]
        return cluster.drive("consume", topic, duration=f"{arena.effort.seconds}s", expect=ledger)

    played = arena.compare(play, "mb_per_s")
    yield against_kafka("Consume a backlog", "MB/s", played, "mb_per_s", at_least=1.2)


def write_and_read(cluster, effort, load, *, partitions=PARTITIONS, configs=None, on=None):
    """The writer's report. It fails unless exactly what was acknowledged is read back."""
    most = int(effort.disk_bytes / (len(on) if on else cluster.replicas) / load["size"])
    with cluster.topic(partitions, configs, on=on) as topic:
        wrote = cluster.drive("produce", topic, duration=f"{effort.seconds}s", count=most, **load)
        cluster.drive("consume", topic, expect=wrote["ledger"])
    return wrote


def with_codec(codec):
    return produce(f"100 B records, 16 KB batches, {codec}", SMALL | {"codec": codec})
