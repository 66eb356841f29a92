"""What a log holds after a kill, a power cut, or damage."""

import random

import pytest
import trio

from kafkalite.broker.log import state_file
from kafkalite.broker.log.recovery import CHECKPOINT_FILE
from kafkalite.broker.log.scrub import Scrubber
from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.protocol.batch import HEADER_SIZE
from tests.support.logs import Bench, records_in
from tests.support.sim.disk import Killed, SimFile

VALUES = [b"value %d" % number for number in range(6)]


def written(**options):
    bench = Bench(**options)
    for value in VALUES:
        bench.append(value)
    return bench, bench.log.segments[0].path, bench.log.segments[0].size


def flip(position):
    def change(data):
        data[position] ^= 0x10

    return change


def test_a_write_torn_at_any_byte_costs_only_itself():
    for missing in range(1, written()[2] // len(VALUES)):
        bench, path, size = written()
        bench.disk.open(path).truncate(size - missing)
        assert not bench.reopen().lost_data
        assert bench.append(b"next").base_offset == 5
        bench.reopen()
        assert bench.values() == [*VALUES[:5], b"next"]


@pytest.mark.parametrize("garbage", [bytes(500), random.Random(1).randbytes(500)])
@pytest.mark.parametrize("checkpointed", [False, True])
async def test_garbage_at_the_end_is_cut_off(garbage, checkpointed):
    bench, path, size = written()
    if checkpointed:
        await bench.commit()
    bench.disk.open(path).write(size, [garbage])
    bench.reopen()
    assert bench.values() == VALUES
    assert bench.disk.size(path) == size


async def test_losing_the_end_of_what_was_synced_is_admitted():
    bench, path, size = written()
    await bench.commit()
    bench.disk.open(path).truncate(size - 5)
    assert bench.reopen().lost_data
    assert bench.values() == VALUES[:5]
    assert bench.log.high_watermark <= 5


@pytest.mark.parametrize("field", [8, 11, 16, 17, 30, 66], ids=lambda byte: f"byte {byte}")
def test_good_batches_after_a_bad_one_are_never_dropped_without_a_power_cut(field):
    bench, path, size = written()
    bench.edit(path, flip(size // 3 + field))
    with pytest.raises(DamagedSegment, match=f"at byte {size // 3}$"):
        bench.reopen()
    assert bench.disk.size(path) == size

    bench.reopen(after_power_loss=True)
    assert bench.values() == VALUES[:2]


@pytest.mark.parametrize("seed", range(40))
async def test_a_power_cut_leaves_a_prefix_with_all_that_was_synced(seed, autojump_clock):
    """KAFKA-3968: new segments, their names and the checkpoint all have to be synced."""
    bench, rng, values, safe = Bench(segment_bytes=300, seed=seed), random.Random(seed), [], 0
    await bench.flusher.sync(bench.log, 1)
    for number in range(30):
        values.append(b"%d" % number)
        bench.append(values[-1], epoch=number // 7)
        if rng.random() < 0.15:
            await rng.choice([bench.commit, lambda: bench.flusher.sync(bench.log, len(values))])()
            safe = len(values)
    bench.disk.lose_power()
    log = bench.reopen(after_power_loss=True)
    assert log.end_offset >= safe
    assert bench.values() == values[: log.end_offset]
    assert [log.epochs.at(n) for n in range(log.end_offset)] == [
        n // 7 for n in range(log.end_offset)
    ]


def test_a_kill_during_recovery_leaves_it_to_the_next():
    """KAFKA-10471."""
    steps = 0
    while True:
        bench, path, size = written(segment_bytes=160)
        bench.disk.open(path).truncate(size - 5)
        bench.disk.steps_until_killed = steps
        try:
            bench.reopen(after_power_loss=True)
            break
        except Killed:
            bench.disk.steps_until_killed = None
            bench.reopen(after_power_loss=True)
            assert bench.values() == VALUES[:1]
            steps += 1
    assert steps >= 3


async def test_recovery_reads_only_what_follows_the_checkpoint(monkeypatch):
    bench = Bench(segment_bytes=1_000_000)
    for _ in range(250):
        bench.append(bytes(10_000))
    await bench.commit()
    bench.append(b"unsynced")
    sizes, read = [], SimFile.read
    monkeypatch.setattr(
        SimFile, "read", lambda *call: sizes.append(len(data := read(*call))) or data
    )
    assert bench.reopen().end_offset == 251
    assert 0 < sum(sizes) < 50_000


async def test_a_corrupt_checkpoint_is_rebuilt_and_a_newer_format_is_refused(monkeypatch):
    bench, _, _ = written()
    await bench.commit()
    path = f"{bench.directory}/{CHECKPOINT_FILE}"
    bench.edit(path, flip(-1))
    assert bench.reopen().high_watermark == 0
    assert bench.values() == VALUES

    with monkeypatch.context() as patch:
        patch.setattr(state_file, "FORMAT_VERSION", 2)
        await bench.commit()
    with pytest.raises(UnusableData, match="format 2"):
        bench.reopen()


async def old_log_with_damage(harm):
    bench = Bench(segment_bytes=200_000)
    for number in range(30):
        bench.append(bytes([number]) * 20_000)
    await bench.commit()
    harm(bench, bench.log.segments[1])
    assert bench.reopen().damage is None  # recovery does not read that far back
    return bench


HARMS = {
    "flipped": lambda bench, segment: bench.edit(segment.path, flip(100_500)),
    "cut short": lambda bench, segment: bench.disk.open(segment.path).truncate(segment.size // 9),
    "removed": lambda bench, segment: segment.delete(),
}


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
async def test_old_damage_is_never_served_nor_skipped(harm):
    log, offset = (await old_log_with_damage(harm)).log, 0

    def read_on():
        nonlocal offset
        while offset < 30:
            for record in records_in(log.read(offset, 30, 150_000)):
                assert (record.offset, record.value) == (offset, bytes([offset]) * 20_000)
                offset += 1

    with pytest.raises(DamagedSegment):
        read_on()
    assert log.damage
    assert records_in(log.read(29, 30, 1))[0].offset == 29


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
async def test_a_scrub_finds_damage_that_nobody_has_read(harm, autojump_clock):
    log = (await old_log_with_damage(harm)).log
    await Scrubber().scrub(log)
    assert log.damage


async def test_writes_that_wait_together_share_a_sync(autojump_clock):
    bench, _, _ = written()
    await bench.flusher.sync(bench.log, 6)
    before = bench.disk.sync_count
    async with trio.open_nursery() as nursery:
        for _ in range(50):
            nursery.start_soon(bench.flusher.sync, bench.log, bench.append(b"v").next_offset)
    assert bench.log.synced_offset == 56
    assert bench.disk.sync_count == before + 1


async def test_a_failed_sync_is_never_retried_into_a_success(autojump_clock):
    bench, _, _ = written()
    bench.disk.fail_next_sync = True
    for _ in range(2):
        with pytest.raises(OSError, match="Input/output"):
            await bench.flusher.sync(bench.log, 6)
    assert bench.log.synced_offset == 0
    assert bench.log.storage.health.failure


def copied_with_gaps():
    """A replica that has copied offsets 0, 2 and 6 of a compacted log, and has no checkpoint."""
    leader, replica = Bench(), Bench()
    for number in range(7):
        leader.append(b"%d" % number)
    batches = list(leader.log.batches(0))
    replica.log.append_as_follower([batches[0], batches[2]])
    before_last = replica.log.size
    replica.log.append_as_follower([batches[6]])
    return replica, replica.log.segments[0].path, before_last


def test_a_last_batch_after_a_gap_survives_a_kill():
    replica, _, _ = copied_with_gaps()
    assert not replica.reopen().lost_data
    assert replica.values() == [b"0", b"2", b"6"]
    replica.log.truncate(3)
    assert not replica.reopen().lost_data
    assert replica.values() == [b"0", b"2"]


def test_a_write_after_a_gap_that_is_torn_at_any_byte_costs_only_itself():
    whole, _, before_last = copied_with_gaps()
    for size in range(before_last, whole.log.size):
        replica, path, _ = copied_with_gaps()
        replica.disk.open(path).truncate(size)
        assert not replica.reopen().lost_data
        assert (replica.values(), replica.log.end_offset) == ([b"0", b"2"], 3)


def test_a_flipped_bit_in_the_last_offset_does_not_pass_for_a_gap():
    replica, path, before_last = copied_with_gaps()
    replica.edit(path, flip(before_last + HEADER_SIZE + 7))
    assert replica.reopen().lost_data
    assert replica.values() == [b"0", b"2"]
