"""Compaction."""

import dataclasses
import random

import pytest
import trio
import trio.testing

from kafkalite.broker.log.cleaner import CompactionPolicy, cleanable_end, compact
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.records import Record, build_batch
from tests.support.logs import Bench, append_as_leader, make_batch, records_in
from tests.support.sim.disk import Killed

POLICY = CompactionPolicy(
    min_lag_ms=0, max_lag_ms=2**62, min_dirty_ratio=0, delete_retention_ms=500, buffer_bytes=10**7
)


async def clean(bench, **changes):
    """Compact until there is no more to do. Returns how many passes that took."""
    policy, passes = dataclasses.replace(POLICY, **changes), 0
    await bench.flusher.checkpoint(bench.log)
    while (end := cleanable_end(bench.log, policy)) is not None:
        await compact(bench.log, policy, end)
        passes += 1
    return passes


async def table(seed=0, keys=12, batches=40, segment_bytes=500):
    bench, rng = Bench(segment_bytes=segment_bytes, seed=seed), random.Random(seed)
    for _ in range(batches):
        pairs = [
            (b"%d" % rng.randrange(keys) * rng.choice([1, 20]), rng.randbytes(8))
            for _ in range(rng.randint(1, 4))
        ]
        bench.append(*pairs, compression=rng.choice(list(Compression)))
    bench.log.roll()
    await bench.commit()
    return bench, sorted({record.key: record for record in bench.records()}.values())


def pairs(bench):
    return [(record.key, record.value) for record in bench.records()]


@pytest.mark.parametrize("seed", range(5))
async def test_only_the_latest_record_of_each_key_is_left(seed, autojump_clock):
    bench, latest = await table(seed)
    end = bench.log.end_offset
    assert await clean(bench) == 1
    for log in (bench.log, bench.reopen()):
        assert bench.records() == latest
        assert (log.start_offset, log.end_offset) == (0, end)
        for offset in range(end):  # KAFKA-8764: a read from inside a gap gets past it
            assert read_header(log.read(offset, end, 1)[0]).next_offset > offset


@pytest.mark.parametrize("buffer_bytes", [0, 1500])
async def test_more_keys_than_the_buffer_holds_take_one_pass(buffer_bytes, autojump_clock):
    bench, latest = await table(keys=300, batches=300)
    assert await clean(bench, buffer_bytes=buffer_bytes) == 1
    assert bench.records() == latest
    assert not [name for name in bench.names() if name.endswith(".cleaned")]


async def test_a_record_that_stays_is_unchanged(autojump_clock):
    bench, headers = Bench(), (("name", b"value"), ("none", None))
    records = [
        Record(0, 5000, b"replaced", b"old"),
        Record(1, 900, b"", b"", headers),
        Record(2, 3000, b"k" * 300, None, headers),
        Record(3, 4000, None, b"from before the topic was compacted"),
    ]
    append_as_leader(bench.log, memoryview(build_batch(records, Compression.GZIP)), 0)
    bench.append((b"replaced", b"new"))
    bench.log.roll()
    await bench.commit()
    await clean(bench)
    assert bench.records()[:-1] == records[1:3]
    assert bench.log.max_timestamp() == 3000


async def test_shrunken_segments_are_merged(autojump_clock):
    bench = Bench(segment_bytes=300)
    for number in range(200):
        bench.append((b"key", b"%d" % number))
        if number % 20 == 0:
            await bench.commit()
            await clean(bench)
    assert len(bench.log.segments) < 15


async def test_an_uncommitted_record_supersedes_nothing(autojump_clock):
    """KAFKA-13194."""
    bench = Bench(segment_bytes=100)
    for value in (b"committed", b"doubtful", b"active"):
        bench.append((b"key", value))
    bench.log.advance_high_watermark(1)
    await clean(bench)
    bench.log.truncate(1)
    assert bench.values() == [b"committed"]


async def test_a_tombstone_stays_for_its_retention_and_then_goes(autojump_clock):
    """KIP-534: the time is in the batch, so neither a rewrite nor a restart moves it."""
    bench = Bench()
    bench.append((b"gone", b"1"), (b"kept", b"2"))
    bench.append((b"gone", None))
    bench.log.roll()
    await bench.commit()
    bench.now_ms = 50_000  # however old the tombstone is by the first cleaning
    await clean(bench)
    assert pairs(bench) == [(b"kept", b"2"), (b"gone", None)]
    assert bench.records()[-1].timestamp == 1000

    bench.reopen()
    bench.now_ms += 499
    await clean(bench)
    assert pairs(bench) == [(b"kept", b"2"), (b"gone", None)]
    bench.now_ms += 1
    await clean(bench)
    assert pairs(bench) == [(b"kept", b"2")]


async def test_the_greatest_timestamp_is_that_of_a_record_that_is_left(autojump_clock):
    bench = Bench()
    bench.append((b"kept", b"1"), timestamp=1000)
    bench.append((b"gone", None), timestamp=2000)
    bench.log.roll()
    await bench.commit()
    await clean(bench, delete_retention_ms=0)
    assert bench.log.find_newest().key == b"kept"


async def test_a_tombstones_retention_begins_when_every_replica_has_compacted_it(autojump_clock):
    bench = Bench()
    bench.append((b"gone", b"1"))
    bench.append((b"gone", None))
    bench.log.roll()
    await bench.commit()
    assert await clean(bench, min_cleaned_offset=0) == 1
    bench.now_ms += 10_000
    assert await clean(bench, min_cleaned_offset=1) == 0
    assert await clean(bench, min_cleaned_offset=2) == 1
    bench.now_ms += 499
    await clean(bench, min_cleaned_offset=2)
    assert pairs(bench) == [(b"gone", None)]
    bench.now_ms += 1
    await clean(bench, min_cleaned_offset=2)
    assert pairs(bench) == []


async def test_a_pass_for_tombstones_leaves_the_dirty_part_to_its_ratio(autojump_clock):
    """Or on a topic with many deletions, every new segment would cost a pass over the whole log."""
    bench = Bench()
    bench.append((b"kept", bytes(1000)), (b"first", None))
    bench.log.roll()
    await bench.commit()
    await clean(bench)
    bench.append((b"second", None))
    bench.log.roll()
    await bench.commit()
    bench.now_ms += 500
    assert await clean(bench, min_dirty_ratio=0.5) == 1
    assert [key for key, _ in pairs(bench)] == [b"kept", b"second"]
    bench.now_ms += 500
    assert await clean(bench, min_dirty_ratio=0.5) == 0


async def test_retention_during_a_pass_does_not_undo_it(autojump_clock):
    bench, _ = await table(batches=100)
    end = bench.log.end_offset
    async with trio.open_nursery() as nursery:
        nursery.start_soon(compact, bench.log, POLICY, end)
        for _ in range(5):  # slices
            await trio.lowlevel.checkpoint()
        assert not any(name.endswith(".cleaned") for name in bench.names())
        bench.log.segments.pop(0).delete()
        bench.log.advance_start_offset(bench.log.segments[0].base_offset)
    assert bench.log.compaction.cleaned_offset == end
    assert len(pairs(bench)) == len(dict(pairs(bench)))


async def test_the_lags_and_the_dirty_ratio_decide_when(autojump_clock):
    bench = Bench(segment_bytes=100)
    for time in (1000, 2000, 3000):
        bench.append((b"key", b"%d" % time), timestamp=time)
    await bench.commit()
    bench.now_ms = 2500
    await clean(bench, min_lag_ms=1000)
    assert bench.values() == [b"1000", b"2000", b"3000"]
    assert await clean(bench, min_dirty_ratio=0.9) == 0

    bench.now_ms = 9000
    await clean(bench, min_dirty_ratio=0.9, max_lag_ms=5000)  # which reaches the active segment too
    assert bench.values() == [b"3000"]


async def test_a_new_replica_learns_a_producer_whose_records_are_all_gone(autojump_clock):
    """KAFKA-5490."""
    bench = Bench()
    idempotent = {"producer_id": 7, "producer_epoch": 0, "base_sequence": 0}
    bench.append((b"key", b"old"), (b"key", b"older"), **idempotent)
    bench.append((b"key", b"new"))
    bench.log.roll()
    await bench.commit()
    await clean(bench)
    replica = Bench()
    replica.log.append_as_follower(list(bench.log.batches(0)))
    assert replica.values() == [b"new"]
    assert replica.log.producers.check(read_header(make_batch(b"a", b"b", **idempotent)))


@pytest.mark.parametrize("power_cut", [False, True])
async def test_a_crash_at_any_step_loses_nothing(power_cut, autojump_clock):
    """KAFKA-12520."""
    steps = 0
    while True:
        bench, latest = await table(seed=steps % 3, keys=3, batches=10, segment_bytes=300)
        before = bench.records()
        bench.log.config = dataclasses.replace(bench.config, segment_bytes=700)  # so some merge
        bench.disk.steps_until_killed = steps
        try:
            await clean(bench)
            break
        except Killed:
            bench.disk.steps_until_killed = None
        if power_cut:
            bench.disk.lose_power()
        assert not bench.reopen(after_power_loss=power_cut).lost_data
        found = bench.records()
        assert found == [record for record in before if record in found or record in latest]
        await clean(bench)
        assert bench.records() == latest
        assert not [name for name in bench.names() if name.endswith((".swap", ".cleaned"))]
        steps += 1
    assert steps > 10


async def test_a_truncation_during_a_pass_wins_and_the_cleaner_starts_over(autojump_clock):
    """KAFKA-3330."""
    bench, _ = await table()
    await clean(bench)
    for value in (b"a", b"b"):
        bench.append((b"key", value))
    bench.log.roll()
    await bench.commit()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(clean, bench)
        await trio.testing.wait_all_tasks_blocked()
        bench.log.truncate(0)
    assert bench.records() == []
    for value in (b"c", b"d"):
        bench.append((b"key", value), epoch=1)
    bench.log.roll()
    await bench.commit()
    await clean(bench)
    assert records_in(bench.log.read(0, 2, 10**6))[0].value == b"d"


async def test_other_work_goes_on_between_slices(autojump_clock):
    bench = Bench()
    for number in range(200):
        bench.append(*[(b"%d" % (number * 100 + n), b"v") for n in range(100)])
    bench.log.roll()
    await bench.commit()
    turns = 0
    async with trio.open_nursery() as nursery:
        nursery.start_soon(clean, bench)
        while not any(name.endswith(".cleaned") for name in bench.names()):
            turns += 1
            await trio.lowlevel.checkpoint()
    assert turns >= 20_000 / 500
