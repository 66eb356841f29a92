"""Work on whole logs: a new replica's catch-up, compaction, and recovery after a kill."""

import contextlib
import time

from kafkalite.client import TopicPartition
from tests.bench.arena import against_kafka
from tests.bench.clusters import LARGE, PARTITIONS, SMALL
from tests.support.history import Violation

_COPIED_BYTES = 600e6
_RECOVERED_BYTES = 300e6
_UPDATES, _KEYS, _SEGMENT_BYTES = 300_000, 30_000, 2_000_000


def catch_up(arena):
    """From the request for a second replica of each partition until all of them are in sync."""
    size = _COPIED_BYTES * arena.effort.growth
    logs = {cluster: _fill(cluster, size, on=[1]) for cluster in arena.clusters()}

    def play(cluster):
        topic, _ = logs[cluster]
        with cluster.admin() as admin, cluster.metered() as beside:
            seconds = _reassign(cluster, admin, topic, [1, 2])
        copy, original = (_log_bytes(cluster.folders(topic, id_)) for id_ in (2, 1))
        if copy != original:
            raise Violation(f"{cluster.label} copied {copy} bytes of {original}")
        with cluster.admin() as admin:
            _reassign(cluster, admin, topic, [1])
        cluster.outwait(lambda: cluster.folders(topic, 2) and "the copy is not deleted")
        return {"mb_per_s": size / 1e6 / seconds, "beside": beside}

    played = arena.compare(play, "mb_per_s")
    name = f"A new replica's catch-up on {size / 1e6:.0f} MB"
    yield against_kafka(name, "MB/s", played, "mb_per_s", at_least=1)


def compaction(arena):
    """From turning compaction on until the log is no larger than its keys and one segment need."""
    updates, keys, segment = (
        int(each * arena.effort.growth) for each in (_UPDATES, _KEYS, _SEGMENT_BYTES)
    )

    def play(cluster):
        with cluster.topic(1, {"segment.bytes": segment}, on=[1]) as topic:
            cluster.drive("produce", topic, count=updates, keys=keys, **SMALL)
            folders = cluster.folders(topic)
            bound = 1.05 * (_log_bytes(folders) * keys / updates + segment)
            with cluster.admin() as admin, cluster.metered() as beside:
                began = time.monotonic()
                admin.alter_configs("topic", topic, {"cleanup.policy": "compact"})
                cluster.outwait(lambda: _log_bytes(folders) > bound and "it is not compacted")
                seconds = time.monotonic() - began
            if not keys <= (kept := cluster.drive("consume", topic)["records"]) <= 2 * keys:
                raise Violation(f"{cluster.label} kept {kept} records of {keys} keys")
        cpu_s = beside["broker_cores"] * seconds
        return {"records_per_s": updates / seconds, "cpu_s": cpu_s, "beside": beside}

    played = arena.compare(play, "records_per_s")
    name = f"Compact {updates:,} records of {keys:,} keys"
    yield against_kafka(name, "records/s", played, "records_per_s", at_least=1)
    yield against_kafka(f"{name}: brokers' CPU", "s", played, "cpu_s", at_most=1)


def recovery(arena):
    """A broker is killed with records that it has not synced, and is started again once missed."""
    size = _RECOVERED_BYTES * arena.effort.growth

    def play(cluster):
        topic, ledger = _fill(cluster, size)
        controller = cluster.controller()
        victim = next(id_ for id_ in cluster.broker_ids if id_ != controller)
        with cluster.topic() as probe:  # Six partitions on three brokers: each leads two.
            failover_s = cluster.fail_over(probe, victim)
            recovery_s = cluster.revive(victim)
        cluster.drive("consume", topic, expect=ledger)
        cluster.delete(topic)
        return {"failover_s": failover_s, "recovery_s": recovery_s}

    played = arena.alternate(arena.clusters(), play, rounds=1)
    name = "SIGKILL of a leader, to the next write"
    yield against_kafka(name, "s", played, "failover_s", at_most=1 / 15)
    name = f"Recovery of {size / 1e6:.0f} MB after a kill, from start to in sync"
    yield against_kafka(name, "s", played, "recovery_s", at_most=1)


def _fill(cluster, size, **placement):
    topic = cluster.create(**placement)
    written = cluster.drive("produce", topic, count=int(size / LARGE["size"]), **LARGE)
    return topic, written["ledger"]


def _reassign(cluster, admin, topic, replicas):
    began = time.monotonic()
    targets = {TopicPartition(topic, index): replicas for index in range(PARTITIONS)}
    if refused := admin.reassign_partitions(targets):
        raise Violation(f"{cluster.label} refused to reassign: {refused}")
    cluster.outwait(lambda: admin.list_reassignments() and "replicas are still moving")
    return time.monotonic() - began


def _log_bytes(folders):
    """Segments come and go during compaction, so only two looks that agree count."""
    last = None
    while True:
        with contextlib.suppress(FileNotFoundError):
            sizes = {log: log.stat().st_size for each in folders for log in each.glob("*.log")}
            if sizes == last:
                return sum(sizes.values())
            last = sizes
