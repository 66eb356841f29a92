"""Everything that is measured, by the name that --only matches. Each yields its results.

Those under compare/ are published, in this order.
"""

import contextlib

from tests.bench import (
    busy_failover,
    compaction,
    console,
    control,
    coordinators,
    failover,
    footprint,
    growth,
    latency,
    libraries,
    producers,
    replicas,
    results,
    startup,
    throughput,
)
from tests.bench.clusters import LARGE, SMALL, UNBATCHED, Kafka
from tests.bench.connect import rows as connect
from tests.bench.sql import scenarios as sql
from tests.bench.streams import scenarios as streams
from tests.bench.throughput import produce


def _with_fixed_limits(measure):
    def scenario(arena):
        arena.close()
        measuring = measure(arena.directory, quick=arena.effort.quick)
        with contextlib.closing(measuring):
            yield from map(results.from_row, measuring)

    return scenario


def _without_kafka(scenarios):
    """These compare clients or tools, so a Kafka left over from earlier rows would only idle."""

    def alone(scenario):
        def run(arena):
            arena.stop(Kafka)
            return scenario(arena)

        return run

    return {name: alone(scenario) for name, scenario in scenarios.items()}


# One Kafka serves all the rows down to the kills, each of which starts from the last one's warmth.
# So small requests come first, and rows that leave topics of Kafka's own behind come late.
SCENARIOS = {
    "compare/produce-unbatched": produce("Unbatched, 50 connections", UNBATCHED, at_least=1.5),
    "compare/produce-100b-eight": produce(
        "100 B records, 16 KB batches, eight producers", SMALL | {"connections": 8}, at_least=1.5
    ),
    "compare/produce-100b-one": produce(
        "100 B records, 16 KB batches, one producer", SMALL, at_least=2
    ),
    "compare/produce-1kb": throughput.produce_large,
    "compare/produce-one-broker": produce(
        "1 KB records to one broker, acks=1", LARGE | {"acks": 1}, on=[1], at_least=1.2
    ),
    "compare/consume-backlog": throughput.consume,
    "compare/latency-quiet": latency.quiet,
    "compare/idle-partitions": latency.among_idle_partitions,
    "compare/java": producers.java,
    "compare/librdkafka": producers.librdkafka,
    **{
        f"compare/codec-{codec}": throughput.with_codec(codec)
        for codec in ("lz4", "snappy", "zstd", "gzip")
    },
    "compare/catch-up": replicas.catch_up,
    "compare/compaction": replicas.compaction,
    "compare/latency-compacting": latency.compacting,
    "compare/synced-unbatched": produce(
        "Synced to disk: unbatched, 50 connections", UNBATCHED, durable=True
    ),
    "compare/synced-1kb": produce(
        "Synced to disk: 1 KB records, 1 MB batches", LARGE, durable=True
    ),
    **coordinators.SCENARIOS,
    "compare/list-topics": control.list_topics,
    "compare/kill-and-recover": replicas.recovery,
    "compare/many-partitions": control.many_partitions,
    "compare/produce-tls": produce(
        "1 KB records, 1 MB batches, TLS", LARGE, tls=True, at_least=1.2
    ),
    "compare/start": footprint.measure,
    "compare/failover-at-scale": growth.failover,
    **_without_kafka(
        {"compare/python-producer": libraries.produce, "compare/python-consumer": libraries.consume}
        | console.SCENARIOS
    ),
    **streams.SCENARIOS,
    **sql.SCENARIOS,
    **connect.SCENARIOS,
    "growth/partitions": growth.partitions,
    "growth/producers": growth.connections,
    "growth/log": growth.log,
    "growth/brokers": growth.brokers,
    "limits/startup": _with_fixed_limits(startup.measure),
    "limits/failover": _with_fixed_limits(failover.measure),
    "limits/busy-failover": _with_fixed_limits(busy_failover.measure),
    "limits/lost-host": _with_fixed_limits(failover.measure_lost_host),
    "limits/compaction": _with_fixed_limits(compaction.measure),
}
