from kafkalite.protocol.errors import ErrorCode
from tests.support.wait import wait_until
from tests.support.wire import (
    batch_of,
    create_topic,
    now_ms,
    segment_files,
    stored_bytes,
    wait_for_leader,
)

DAY = 86_400_000
PROMPT = {
    "log.retention.check.interval.ms": 50,
    "replica.high.watermark.checkpoint.interval.ms": 1,  # so it also overlaps the broker's start
}
# Each topic gets five records, 30, 20, 10, 6 and 2 days old, in a segment apiece.
AGES = [30, 20, 10, 6, 2]
CASES = {
    "default": ({}, 3),
    "by-time": ({"retention.ms": str(15 * DAY)}, 2),
    "all-expired": ({"retention.ms": str(DAY)}, 5),
    "by-size": ({"retention.ms": "-1", "retention.bytes": "3500"}, 1),
    "forever": ({"retention.ms": "-1"}, 0),
    "compacted": ({"retention.ms": "1", "cleanup.policy": "compact"}, 0),
}


def wait_for_start(cluster, wire, topic, start):
    def first_segments():
        return {segment_files(cluster, b, topic)[0].stem for b in cluster.broker_ids}

    wait_until(lambda: wire.bounds(topic) == (start, 5), f"{topic} to start at {start}")
    wait_until(lambda: first_segments() == {f"{start:020}"}, f"the old files of {topic} to go")


def test_old_segments_go_and_offsets_never_restart(make_cluster, connect):
    cluster = make_cluster(2, PROMPT | {"min.insync.replicas": 2})
    wire = connect(cluster)
    for topic, (config, _) in CASES.items():
        create_topic(cluster, topic, [[1, 2]], config | {"segment.bytes": "1500"})
        for age in AGES:
            wire.write(topic, batch_of(bytes(1000), key=b"%d" % age, times=[now_ms() - age * DAY]))
    for topic, (_, start) in CASES.items():
        wait_for_start(cluster, wire, topic, start)
    assert wire.fetch("default", 2).error_code == ErrorCode.OFFSET_OUT_OF_RANGE

    assert wire.alter("forever", {"retention.bytes": "0"}).error_code == 0
    wait_for_start(cluster, wire, "forever", 5)
    starts = {topic: start for topic, (_, start) in CASES.items()} | {"forever": 5}

    for abruptly in (True, False):
        cluster.down(abruptly=abruptly)
        cluster.up()
        for topic, start in starts.items():
            leader = connect(cluster).describe(topic).partitions[0].leader_id
            wait_for_leader(cluster, leader, topic)
            wait_for_start(cluster, connect(cluster, leader), topic, start)

    assert stored_bytes(cluster, 1, "all-expired") == b""
    leader = connect(cluster).describe("all-expired").partitions[0].leader_id
    assert connect(cluster, leader).write("all-expired", batch_of(b"next")) == 5
