"""The CPU that the cleaner needs for ten times the keys. A bound of 15 leaves room for noise."""

from confluent_kafka import Producer

from kafkalite.client.blocking import Admin
from tests.bench import usage
from tests.bench.clusters import PATIENCE_S, Kafkalite
from tests.bench.rows import Row
from tests.support.history import Violation

_WRITES_PER_KEY = 3


def measure(directory, *, quick):
    few = 20_000 if quick else 100_000
    small, large = _cleaning_seconds(directory, few), _cleaning_seconds(directory, 10 * few)
    name = f"The cleaner's CPU for {10 * few:,} keys against {few:,}"
    yield Row(name, round(large / small, 1), "x", 15, f"{large:.2f} s against {small:.2f} s")


def _cleaning_seconds(directory, keys):
    """Compaction is turned on only once all is written, so one pass does all of it."""
    with Kafkalite(directory, brokers=1) as cluster:
        topic = cluster.create(1, {"segment.bytes": 2_000_000})
        settings = {"batch.size": 16384, "queue.buffering.max.messages": 0, "log_level": 0}
        producer = Producer({"bootstrap.servers": cluster.bootstrap, **settings})
        for number in range(_WRITES_PER_KEY * keys):
            producer.produce(topic, key=b"key-%011d" % (number % keys), value=bytes(20))
        producer.flush(PATIENCE_S)
        brokers = cluster.brokers()
        usage.wait_quiet(brokers)
        meter = usage.Meter(brokers)
        with Admin(cluster.bootstrap) as admin:
            compacted = {"cleanup.policy": "compact", "max.compaction.lag.ms": 1}
            admin.alter_configs("topic", topic, compacted)
        usage.wait_quiet(brokers, timeout_s=PATIENCE_S, window_s=2, cores=0.02)
        seconds = meter.seconds()
        if (kept := cluster.drive("consume", topic)["records"]) != keys:
            raise Violation(f"compaction left {kept} records of {keys} keys")
        return seconds
