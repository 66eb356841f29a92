"""A failover while the controller and the brokers have bulk work, against one while they have none.

The broker that is killed holds none of the bulk topics. So its failover is as small as it can be,
and any waiting shows.
"""

import contextlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import trio
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from kafkalite.client import TopicPartition
from tests.bench import failover
from tests.bench.rows import Row
from tests.bench.traffic import TOPIC, Writer
from tests.support.chaos.network import CLIENTS
from tests.support.chaos.testbed import PATIENCE_S, Testbed
from tests.support.history import Violation
from tests.support.proxy import open_proxy

_HEAD_START_S = 0.3
_SETTLING_S = 3
_TIMEOUT = {"request_timeout": 2 * PATIENCE_S}


def measure(directory, *, quick):
    count, rounds = (1000, 3) if quick else (5000, 5)
    with Testbed(directory / "busy", zookeepers=1, broker_settings={}, tick_ms=500) as bed:
        bed.up()
        bulk = _Bulk(bed, count)
        cycle = {
            "creating": bulk.create,
            "changing the settings of": bulk.reconfigure,
            "moving": bulk.move,
            "deleting": bulk.delete,
        }
        quiet, busy = [], {name: [] for name in cycle}
        for _ in range(rounds):
            for name, work in cycle.items():
                busy[name].append(bulk.fail_over(work))
                if work == bulk.create:
                    quiet.append(bulk.fail_over())
        for name, samples in busy.items():
            yield _row(f"while {name} {count:,} topics", samples, quiet)

    with Testbed(directory / "reconnect", zookeepers=1, broker_settings={}, tick_ms=500) as bed:
        with _relay_to_zookeeper(bed) as hang_up:
            bed.up()
            bulk = _Bulk(bed, 2 * count)
            bulk.create()
            pairs = [(bulk.fail_over(hang_up), bulk.fail_over()) for _ in range(rounds)]
        yield _row(
            f"after a ZooKeeper reconnect, with {2 * count:,} topics", *zip(*pairs, strict=True)
        )


def _row(when, samples, quiet):
    busy_s, quiet_s = statistics.median(samples), statistics.median(quiet)
    note = f"{busy_s:.2f} s against {quiet_s:.2f} s, medians of {len(samples)}"
    ratios = [round(each / quiet_s, 2) for each in samples]
    name = f"SIGKILL of a leader {when}, against quiet"
    return Row(name, round(busy_s / quiet_s, 2), "x", 2, note, ratios)


class _Bulk:
    def __init__(self, bed, count):
        self._bed = bed
        self._names = [f"bulk-{number}" for number in range(count)]
        bed.create_topic(TOPIC, {"min.insync.replicas": "2"})
        self._controller = bed.view().controller_id
        self._other, self._victim = (id_ for id_ in bed.brokers if id_ != self._controller)

    def fail_over(self, work=lambda: None):
        """The seconds from the kill to a write on every partition."""
        bed = self._bed
        with Writer(bed.client_settings()) as writer, ThreadPoolExecutor(1) as pool:
            failover.warm_up(bed, writer)
            working = pool.submit(work)
            time.sleep(_HEAD_START_S)
            killed_at = failover.sigkill(bed.brokers[self._victim])
            seconds = max(failover.delays_since(bed, writer, killed_at).values())
            working.result()
        failover.restore(bed)
        time.sleep(_SETTLING_S)  # for files to be removed, and for the next sample to be quiet
        return seconds

    def create(self):
        topics = [NewTopic(name, 1, replica_assignment=[[self._other]]) for name in self._names]
        admin = self._bed.admin()
        _wait(admin.create_topics(topics, operation_timeout=PATIENCE_S, **_TIMEOUT))

    def reconfigure(self):
        entry = ConfigEntry("retention.ms", "1000", incremental_operation=AlterConfigOpType.SET)
        topics = [ConfigResource("topic", n, incremental_configs=[entry]) for n in self._names]
        admin = self._bed.admin()
        _wait(admin.incremental_alter_configs(topics, broker=self._controller, **_TIMEOUT))

    def move(self):
        targets = {TopicPartition(name, 0): [self._controller] for name in self._names}
        with self._bed.own_admin() as admin:
            if refused := admin.reassign_partitions(targets):
                raise Violation(f"a move was refused: {next(iter(refused.values()))}")
            self._bed.wait_out(lambda: admin.list_reassignments() and "moves go on", interval_s=1)

    def delete(self):
        admin = self._bed.admin()
        _wait(admin.delete_topics(self._names, operation_timeout=PATIENCE_S, **_TIMEOUT))


def _wait(futures):
    for future in futures.values():
        future.result()


@contextlib.contextmanager
def _relay_to_zookeeper(bed):
    """Yields a function that breaks the brokers' connections. Their sessions survive."""
    started = SimpleQueue()

    async def relay():
        async with open_proxy(bed.zookeepers[0].address, bed.network.address(CLIENTS)) as proxy:
            with trio.CancelScope() as scope:
                started.put((proxy, scope, trio.lowlevel.current_trio_token()))
                await trio.sleep_forever()

    def hang_up():
        proxy.cut()
        proxy.heal()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(trio.run, relay)
        proxy, scope, token = started.get(timeout=PATIENCE_S)
        try:
            for broker in bed.brokers.values():
                failover.amend(broker, {"zookeeper.connect": proxy.address})
            yield lambda: token.run_sync_soon(hang_up)
        finally:
            token.run_sync_soon(scope.cancel)
