"""Everything that is measured, by the name that --only matches. Each yields its results."""

import contextlib

from tests.bench import (
    busy_failover,
    compaction,
    control,
    failover,
    footprint,
    growth,
    latency,
    libraries,
    results,
    startup,
    throughput,
)
from tests.bench.throughput import LARGE, SMALL, UNBATCHED, produce


def _with_fixed_limits(measure):
    def scenario(arena):
        arena.close()
        measuring = measure(arena.directory, quick=arena.effort.quick)
        with contextlib.closing(measuring):
            yield from map(results.from_row, measuring)

    return scenario


# Neighbours share their clusters. Kills come last, as a restarted JVM is no longer warm.
SCENARIOS = {
    "compare/start-and-memory": footprint.measure,
    "compare/produce-one-broker": produce(
        "Produce 1 KB records, one broker, acks=1", LARGE | {"acks": 1}, brokers=1
    ),
    "compare/produce-tls": produce("Produce 1 KB records, 1 MB batches, TLS", LARGE, tls=True),
    "compare/produce-100b-plain": produce("Produce 100 B records, 16 KB batches", SMALL),
    "compare/produce-100b-lz4": produce(
        "Produce 100 B records, 16 KB batches, lz4", SMALL | {"codec": "lz4"}
    ),
    "compare/produce-1kb": produce("Produce 1 KB records, 1 MB batches", LARGE),
    "compare/produce-unbatched": produce(
        "Unbatched 100 B records from 50 connections", UNBATCHED, at_least=0.7
    ),
    "compare/consume-backlog": throughput.consume,
    "compare/latency-quiet": latency.quiet,
    "compare/latency-compacting": latency.compacting,
    "compare/list-topics": control.list_topics,
    "compare/python-producer": libraries.produce,
    "compare/python-consumer": libraries.consume,
    "compare/create-and-depose": control.many_partitions,
    "compare/kill-leader": control.kill_leader,
    "compare/kill-controller": control.kill_controller,
    "growth/partitions": growth.partitions,
    "growth/connections": growth.connections,
    "growth/log": growth.log,
    "growth/brokers": growth.brokers,
    "limits/startup": _with_fixed_limits(startup.measure),
    "limits/failover": _with_fixed_limits(failover.measure),
    "limits/busy-failover": _with_fixed_limits(busy_failover.measure),
    "limits/lost-host": _with_fixed_limits(failover.measure_lost_host),
    "limits/compaction": _with_fixed_limits(compaction.measure),
}
