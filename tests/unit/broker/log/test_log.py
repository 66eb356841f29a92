"""Appending, reading and truncating, on real files."""

import os
import random

import pytest

from kafkalite.broker.log.log import LogConfig
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.retention import expired_offset
from kafkalite.protocol.batch import read_header, split_batches
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, ErrorCode
from tests.support.logs import Bench, make_batch, records_in


@pytest.fixture
def bench(tmp_path):
    return Bench(OsDisk(), tmp_path, segment_bytes=100_000)


def fill(bench, seed=1):
    """Batches of mixed sizes and unordered times, over several segments and index entries."""
    rng = random.Random(seed)
    for _ in range(300):
        values = [rng.randbytes(rng.choice([5, 50, 3000])) for _ in range(rng.randint(1, 3))]
        codec = rng.choice([Compression.NONE, Compression.LZ4])
        bench.append(*values, timestamp=rng.randrange(10_000), compression=codec)
    assert len(bench.log.segments) > 3
    return bench.records()


@pytest.mark.parametrize("state", ["in memory", "recovered", "checkpointed", "index lost"])
async def test_every_offset_and_time_is_found(bench, state):
    records = fill(bench)
    if state in ("checkpointed", "index lost"):
        await bench.commit()
        assert any(name.endswith(".idx") for name in bench.names())
    for name in bench.names() if state == "index lost" else ():
        if name.endswith(".idx"):
            bench.disk.create(f"{bench.directory}/{name}", b"nonsense")
    log = bench.log if state == "in memory" else bench.reopen()

    assert [record.offset for record in records] == list(range(log.end_offset))
    for record in records:
        assert record in records_in(log.read(record.offset, log.end_offset, 1))
    for time in range(0, 10_100, 97):
        assert log.find_by_time(time) == next((r for r in records if r.timestamp >= time), None)
    assert log.max_timestamp() == max(record.timestamp for record in records)


@pytest.mark.parametrize("reopened", [False, True])
def test_a_read_keeps_to_its_bounds(bench, reopened):
    size = bench.append(b"a" * 100).size
    for _ in range(9):
        bench.append(b"a" * 100)
    log = bench.reopen() if reopened else bench.log

    def offsets(*arguments, **options):
        return [record.offset for record in records_in(log.read(*arguments, **options))]

    assert offsets(2, 5, 10**6) == [2, 3, 4]
    assert offsets(2, 10, 3 * size + 1) == [2, 3, 4]
    assert offsets(2, 10, 1) == [2]
    assert offsets(2, 10, 1, at_least_one=False) == []
    assert offsets(5, 5, 10**6) == []


def test_deleted_records_do_not_count_toward_the_latest_time(bench):
    for time in (9000, 5000, 2000):
        bench.append(b"a", b"b", timestamp=time)
    bench.log.advance_high_watermark(6)
    for start, latest in [(1, 9001), (2, 5001), (5, 2001), (6, -1)]:
        bench.log.advance_start_offset(start)
        assert bench.log.max_timestamp() == latest


def test_a_segment_rolls_when_its_records_span_the_limit(bench):
    bench.log.config = LogConfig(segment_ms=100)
    for time in (1000, 1100, 1101, 1150):
        bench.append(b"v", timestamp=time)
    assert [segment.base_offset for segment in bench.log.segments] == [0, 2]


@pytest.mark.parametrize("committed", [False, True])
async def test_truncation_drops_whole_batches_and_their_segments(bench, committed):
    records = fill(bench)
    if committed:
        await bench.commit()
    start, _ = next((h, b) for h, b in bench.log.batches(100) if h.record_count > 1)
    bench.log.truncate(start.base_offset + 1)
    assert bench.log.end_offset == start.base_offset >= bench.log.high_watermark
    bench.append(b"new", epoch=1)

    for log in (bench.log, bench.reopen()):
        assert records_in(log.read(start.base_offset, log.end_offset, 1))[0].value == b"new"
        assert log.epochs.end_of(0, log.end_offset) == (0, start.base_offset)
    assert bench.values() == [record.value for record in records[: start.base_offset]] + [b"new"]


def test_a_follower_stores_the_leaders_bytes_in_the_same_segments(bench, tmp_path):
    fill(bench)
    follower = Bench(OsDisk(), tmp_path / "follower", segment_bytes=100_000)
    follower.log.append_as_follower(list(bench.log.batches(0)))
    assert follower.names() == bench.names()
    assert follower.records() == bench.records()


def test_a_follower_takes_a_batch_that_straddles_the_leaders_start(bench):
    """KAFKA-6975: DeleteRecords moved the start into a batch while the follower was away."""
    leader = Bench()
    leader.append(b"a")
    leader.append(b"b", b"c", b"d")
    bench.log.reset(2)
    bench.log.append_as_follower(list(split_batches(leader.log.read(1, 4, 1)[0])))
    bench.log.advance_high_watermark(4)
    bench.log.advance_start_offset(2)
    assert (bench.log.start_offset, bench.log.high_watermark, bench.log.end_offset) == (2, 4, 4)
    assert bench.log.find_by_time(0).value == b"c"


def test_a_follower_refuses_a_batch_that_overlaps_its_records(bench):
    bench.append(b"a")
    with pytest.raises(ApiError, match="overlaps"):
        bench.log.append_as_follower(list(bench.log.batches(0)))
    assert bench.values() == [b"a"]


def test_a_failed_write_changes_nothing():
    """KAFKA-6683, KAFKA-7866: offsets and sequences move only once the write is done."""
    bench = Bench()
    bench.append(b"a", producer_id=7, producer_epoch=0, base_sequence=0)
    second = {"producer_id": 7, "producer_epoch": 0, "base_sequence": 1}
    bench.disk.is_full = True
    with pytest.raises(OSError, match="No space"):
        bench.append(b"b", **second)
    assert bench.log.producers.check(read_header(make_batch(b"b", **second))) is None
    assert bench.disk.size(bench.log.segments[0].path) == bench.log.segments[0].size

    bench.disk.is_full = False
    bench.log.storage.health.try_to_resume()
    assert bench.append(b"b", **second).base_offset == 1
    bench.reopen()
    assert bench.values() == [b"a", b"b"]


async def test_retention_stops_at_the_high_watermark_and_offsets_go_on():
    """KAFKA-5634: what is not committed must not take the place of what was."""
    bench = Bench(segment_bytes=100)
    for value in b"abcd":
        bench.append(bytes([value]), producer_id=7, producer_epoch=0, base_sequence=value - 97)
    bench.now_ms = 10**6
    bench.log.advance_high_watermark(2)
    assert expired_offset(bench.log, -1, -1) == (0, "")
    assert expired_offset(bench.log, 1000, -1)[0] == 2
    bench.log.advance_high_watermark(4)
    assert expired_offset(bench.log, -1, bench.log.segments[0].size)[0] == 3

    bench.log.advance_start_offset(expired_offset(bench.log, 1000, -1)[0])
    await bench.commit()
    log = bench.reopen()
    assert [name for name in bench.names() if name.endswith(".log")] == [f"{4:020d}.log"]
    assert (log.start_offset, log.end_offset) == (4, 4)
    # KIP-360: the producer's state outlives its records.
    retry = read_header(make_batch(b"d", producer_id=7, producer_epoch=0, base_sequence=3))
    assert log.producers.check(retry).base_offset == 3


class TestProducers:
    def check(self, bench, sequence, count=1, epoch=0):
        batch = make_batch(
            *[b"v"] * count, producer_id=7, producer_epoch=epoch, base_sequence=sequence
        )
        try:
            original = bench.log.producers.check(read_header(batch))
        except ApiError as error:
            return error.code
        return original.base_offset if original else "new"

    def write(self, bench, sequence, count=1, epoch=0, **options):
        bench.append(
            *[b"v"] * count, producer_id=7, producer_epoch=epoch, base_sequence=sequence, **options
        )

    def test_the_last_five_batches_are_recognised(self, bench):
        for sequence in range(6):
            self.write(bench, sequence)
        gap = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
        for _ in range(2):
            assert [self.check(bench, n) for n in range(8)] == [gap, 1, 2, 3, 4, 5, "new", gap]
            bench.reopen()

    def test_a_new_epoch_starts_at_zero_and_fences_the_old(self, bench):
        self.write(bench, 0)
        assert self.check(bench, 1, epoch=1) == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
        self.write(bench, 0, epoch=1)
        assert self.check(bench, 1, epoch=0) == ErrorCode.INVALID_PRODUCER_EPOCH

    def test_a_stranger_may_start_anywhere_and_sequences_wrap(self, bench):
        """KIP-360 and KAFKA-5283."""
        assert self.check(bench, 2**31 - 2, count=3) == "new"
        self.write(bench, 2**31 - 2, count=3)
        assert self.check(bench, 2**31 - 2, count=3) == 0
        assert self.check(bench, 1) == "new"

    def test_truncation_takes_the_state_back(self, bench):
        for sequence in range(8):
            self.write(bench, sequence)
        bench.log.truncate(2)
        assert [self.check(bench, n) for n in range(3)] == [0, 1, "new"]

    async def test_a_checkpoint_holds_only_what_is_committed(self, bench):
        for sequence in range(3):
            self.write(bench, sequence)
        bench.log.advance_high_watermark(1)
        await bench.flusher.checkpoint(bench.log)
        bench.log.truncate(1)
        bench.reopen()
        assert [self.check(bench, n) for n in range(2)] == [0, "new"]

    def test_expiry_goes_by_the_brokers_clock(self, bench):
        """A record's timestamp of -1 must not make its producer look idle."""
        self.write(bench, 0, timestamp=-1)
        bench.log.producers.expire(bench.now_ms)
        assert self.check(bench, 0) == 0
        bench.log.producers.expire(bench.now_ms + 1)
        assert self.check(bench, 0) == "new"


def test_many_logs_share_a_few_descriptors_and_idle_ones_hold_none(tmp_path):
    disk, before = OsDisk(), len(os.listdir("/dev/fd"))
    for number in range(300):
        Bench(disk, tmp_path / str(number)).append(b"v")
    assert len(os.listdir("/dev/fd")) <= before + 128
    disk.close_idle()
    disk.close_idle()
    assert len(os.listdir("/dev/fd")) <= before
