"""Compaction as unmodified clients see it, and what else a broker does meanwhile."""

import contextlib

import confluent_kafka

from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest
from kafkalite.protocol.records import Record, build_batch
from tests.support.readers import READERS, read_kafka_python
from tests.support.wait import wait_until
from tests.support.wire import Wire, batch_of, create_topic, now_ms, records_in, segment_files

DAY = 86_400_000
PROMPT = {
    "log.cleaner.backoff.ms": 50,
    "log.retention.check.interval.ms": 50,
    "log.cleaner.min.cleanable.ratio": 0,
    "group.initial.rebalance.delay.ms": 0,
}
SEGMENT_BYTES = 1024
PADDING = b"x" * 900  # no other batch fits in a segment with this


def stored(wire, topic):
    offset, end = wire.bounds(topic)
    found = {}
    for start in range(offset, end):  # A fetch may stop at the end of a segment.
        records = records_in(wire.fetch(topic, start).records or b"")
        found |= {record.offset: (record.offset, record.key, record.value) for record in records}
    return sorted(found.values())


def confluent_consumer(bootstrap, **settings):
    settings |= {"bootstrap.servers": bootstrap, "group.id": "g", "enable.metrics.push": False}
    return contextlib.closing(confluent_kafka.Consumer(settings | {"check.crcs": True}))


def read_with(read, bootstrap, topic, count):
    return [message[:3] for message in read(bootstrap, topic, count)]


def test_every_client_reads_a_compacted_topic_with_tombstones(make_cluster):
    cluster = make_cluster(1, PROMPT)
    config = {"cleanup.policy": "compact", "segment.bytes": str(SEGMENT_BYTES)}
    create_topic(cluster, "t", [[1]], config)
    batches = [
        [(b"a", b"old")],
        [(b"b", b"old"), (b"kept", b"1"), (b"gone", b"old")],
        [(b"a", b"new"), (b"gone", None), (b"b", b"old")],
        [(b"b", b"new")],
        [(b"last", PADDING)],
    ]
    expected = [
        (2, b"kept", b"1"),
        (4, b"a", b"new"),
        (5, b"gone", None),
        (7, b"b", b"new"),
        (8, b"last", PADDING),
    ]
    with Wire(cluster.address(1)) as wire:
        for pairs in batches:
            wire.write("t", build_batch([Record(i, now_ms(), *p) for i, p in enumerate(pairs)]))
        wait_until(lambda: stored(wire, "t") == expected, "the topic to be compacted")
    for read in READERS:
        assert read_with(read, cluster.bootstrap, "t", len(expected)) == expected, read.__name__


def test_compact_and_delete_together_do_both(make_cluster):
    cluster = make_cluster(1, PROMPT)
    config = {"cleanup.policy": "compact,delete", "segment.bytes": str(SEGMENT_BYTES)}
    create_topic(cluster, "t", [[1]], config | {"retention.ms": str(DAY)})
    with Wire(cluster.address(1)) as wire:
        # Compaction alone would keep the first record, and retention alone the second.
        wire.write("t", batch_of(PADDING, key=b"expired", times=[now_ms() - 2 * DAY]))
        for key in b"twice", b"twice", b"last":
            wire.write("t", batch_of(PADDING, key=key))
        expected = [(2, b"twice", PADDING), (3, b"last", PADDING)]
        wait_until(lambda: stored(wire, "t") == expected, "both policies to be applied")
    assert read_with(read_kafka_python, cluster.bootstrap, "t", 2) == expected


def test_produces_and_heartbeats_are_answered_in_the_middle_of_a_pass(make_cluster):
    cluster = make_cluster(1, PROMPT)
    create_topic(cluster, "long", [[1]])
    create_topic(cluster, "other", [[1]])
    (segment,) = segment_files(cluster, 1, "long")
    batch = build_batch([Record(i, now_ms(), b"%d" % i, b"v") for i in range(200)])
    with Wire(cluster.address(1)) as wire, confluent_consumer(cluster.bootstrap) as consumer:
        consumer.subscribe(["other"])
        wait_until(lambda: consumer.poll(0.05) is None and consumer.assignment())
        heartbeat = HeartbeatRequest("g", 1, consumer.memberid())
        for _ in range(2500):
            wire.write("long", batch, acks=1)
        size = segment.stat().st_size
        # The lag closes the one segment, which starts a pass.
        config = {"cleanup.policy": "compact", "max.compaction.lag.ms": "1"}
        assert wire.alter("long", config).error_code == 0

        # The copy's file is there from the start of the rewrite until it is swapped in.
        wait_until(segment.with_suffix(".cleaned").exists, "the pass to start")
        for topic in "other", "long":
            wire.write(topic, batch_of(b"meanwhile", key=b"key"), acks=1)
            assert wire.call(HEARTBEAT, heartbeat).error_code == 0
        assert segment.stat().st_size == size

        def has_shrunk():
            with contextlib.suppress(FileNotFoundError):  # a swap deletes before it renames
                return segment.stat().st_size < size

        wait_until(has_shrunk, "the pass to end")
