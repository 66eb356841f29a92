import pytest

from kafkalite.protocol.batch import set_max_timestamp
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import delete_records as deletion
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import offset_for_leader_epoch as epochs
from kafkalite.protocol.messages.list_offsets import LIST_OFFSETS
from tests.support.wait import wait_until
from tests.support.wire import batch_of, create_topic, now_ms, stored_headers

T = now_ms() - 60_000


def timed(*steps, **options):
    return batch_of(*[b"x" * 100] * len(steps), times=[T + step for step in steps], **options)


def test_every_version_gives_both_ends(wire, log):
    assert wire.bounds(log) == (0, 0)
    wire.write(log, timed(0, 1, 2))
    for version in LIST_OFFSETS.versions:
        for end, offset in ((listing.EARLIEST_TIMESTAMP, 0), (listing.LATEST_TIMESTAMP, 3)):
            found = wire.list_offset(log, end, version=version)
            assert (found.old_style_offsets or [found.offset]) == [offset]
            assert (found.timestamp, found.leader_epoch) == (-1, 0 if version >= 4 else -1)
        unknown = wire.list_offset(log, T, partition=1, version=version)
        assert (unknown.error_code, unknown.offset) == (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1)


@pytest.mark.parametrize("codec", Compression)
def test_a_time_finds_the_first_record_at_or_after_it(shared_cluster, wire, topic, codec):
    """Also inside a compressed batch, and with times out of order (Redpanda #25200, #25769)."""
    create_topic(shared_cluster, topic, [[1, 2]], {"segment.bytes": "450"})
    steps = [10, 30, 20, 5, 15, 25, 40, 70, 70, 50, 60, 65]
    for start in range(0, len(steps), 3):
        wire.write(topic, timed(*steps[start : start + 3], codec=codec))
    for step in range(0, 80, 5):
        expected = next(((i, T + s) for i, s in enumerate(steps) if s >= step), (-1, -1))
        for version in LIST_OFFSETS.versions[1:]:
            found = wire.list_offset(topic, T + step, version=version)
            assert (found.error_code, found.offset, found.timestamp) == (0, *expected)
    newest = wire.list_offset(topic, listing.MAX_TIMESTAMP)
    assert (newest.offset, newest.timestamp) == (7, T + 70)


def test_the_broker_sets_the_leader_epoch_and_max_timestamp(shared_cluster, wire, log):
    """Some clients send rubbish in the one, and leave out the other (franz-go #1229)."""
    batch = timed(1, 9, 5, leader_epoch=42)
    set_max_timestamp(batch, -1, log_append_time=False)
    wire.write(log, batch)
    [header] = stored_headers(shared_cluster, 1, log)
    assert (header.leader_epoch, header.max_timestamp) == (0, T + 9)
    assert wire.list_offset(log, T + 2).offset == 1


@pytest.mark.parametrize(
    ("timestamp", "version", "code", "offset"),
    [
        (0, 9, 0, -1),
        (listing.MAX_TIMESTAMP, 7, 0, -1),
        (listing.MAX_TIMESTAMP, 6, ErrorCode.UNSUPPORTED_VERSION, -1),
        (listing.EARLIEST_LOCAL_TIMESTAMP, 8, 0, 0),
        (listing.EARLIEST_LOCAL_TIMESTAMP, 7, ErrorCode.UNSUPPORTED_VERSION, -1),
        (listing.LATEST_TIERED_TIMESTAMP, 9, 0, -1),
        (-6, 9, ErrorCode.UNSUPPORTED_VERSION, -1),
    ],
)
def test_special_times_in_an_empty_log(wire, log, timestamp, version, code, offset):
    found = wire.list_offset(log, timestamp, version=version)
    assert (found.error_code, found.offset) == (code, offset)


def end_of_epoch(wire, topic, epoch, version, current=-1):
    wanted = [epochs.OffsetForLeaderPartition(0, current, epoch)]
    request = epochs.OffsetForLeaderEpochRequest(-1, [epochs.OffsetForLeaderTopic(topic, wanted)])
    result = wire.call(epochs.OFFSET_FOR_LEADER_EPOCH, request, version).topics[0].partitions[0]
    return result.error_code, result.end_offset


def test_the_end_of_an_epoch(wire, log):
    wire.write(log, timed(0, 1))
    for version in epochs.OFFSET_FOR_LEADER_EPOCH.versions:
        assert end_of_epoch(wire, log, 0, version) == (0, 2)
        assert end_of_epoch(wire, log, 1, version) == (0, -1)
        assert end_of_epoch(wire, log, -1, version) == (0, -1)
        assert end_of_epoch(wire, "no", 0, version) == (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1)
    assert end_of_epoch(wire, log, 0, 4, current=1) == (ErrorCode.UNKNOWN_LEADER_EPOCH, -1)


def delete_before(wire, topic, offset, version=None):
    topics = [deletion.DeleteRecordsTopic(topic, [deletion.DeleteRecordsPartition(0, offset)])]
    request = deletion.DeleteRecordsRequest(topics, 20_000)
    result = wire.call(deletion.DELETE_RECORDS, request, version).topics[0].partitions[0]
    return result.error_code, result.low_watermark


def test_deleting_records_moves_the_start(wire, log):
    wire.write(log, timed(0, 1, 2, 3, 4))
    for start, version in enumerate(deletion.DELETE_RECORDS.versions, 1):
        assert delete_before(wire, log, start, version) == (0, start)
        assert wire.bounds(log) == (start, 5)
        assert wire.fetch(log, start - 1).error_code == ErrorCode.OFFSET_OUT_OF_RANGE
        assert wire.fetch(log, start).log_start_offset == start
        assert wire.list_offset(log, 0).offset == start
    assert delete_before(wire, log, 1) == (0, 3)
    assert delete_before(wire, log, -1) == (0, 5)
    assert wire.list_offset(log, 0).offset == -1
    assert wire.write(log, timed(5)) == 5


def test_deletions_that_are_refused(shared_cluster, connect, wire, log):
    wire.write(log, timed(0))
    follower, compacted = connect(shared_cluster, 2), f"{log}-compacted"
    create_topic(shared_cluster, compacted, [[1]], {"cleanup.policy": "compact"})
    wait_until(lambda: follower.describe(log).partitions)
    for version in deletion.DELETE_RECORDS.versions:
        for asked, topic, offset, code in [
            (wire, log, 2, ErrorCode.OFFSET_OUT_OF_RANGE),
            (wire, log, -2, ErrorCode.OFFSET_OUT_OF_RANGE),
            (wire, "absent", 0, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
            (wire, compacted, 0, ErrorCode.POLICY_VIOLATION),
            (follower, log, 1, ErrorCode.NOT_LEADER_OR_FOLLOWER),
        ]:
            assert delete_before(asked, topic, offset, version) == (code, -1)
    assert wire.bounds(log) == (0, 1)
