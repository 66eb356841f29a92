"""Transactions as one log sees them: the stable offset, the aborts, and their compaction."""

import contextlib
import random

import pytest

from kafkalite.broker.log.recovery import CHECKPOINT_FILE
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker
from tests.support.ledger import RETENTION_MS, Ledger
from tests.support.logs import make_batch
from tests.support.sim.disk import Killed


async def test_the_stable_offset_waits_for_the_oldest_transactions_marker_to_be_committed():
    ledger = Ledger()
    ledger.append(b"plain")
    ledger.send(1, b"first")
    ledger.send(2, b"second")
    ledger.end(2, True)
    await ledger.commit()
    assert ledger.log.stable_offset == ledger.reopen().stable_offset == 1
    ledger.end(1, True)
    assert ledger.log.stable_offset == 1  # KAFKA-6683: the marker may yet be truncated
    await ledger.commit()
    assert ledger.log.stable_offset == ledger.reopen().stable_offset == 5


async def test_truncating_a_marker_opens_its_transaction_again():
    ledger = Ledger()
    ledger.send(1, b"kept")
    await ledger.commit()
    ledger.end(1, False)
    ledger.send(2, b"dropped")
    ledger.log.truncate(1)
    assert ledger.log.stable_offset == 0
    ledger.end(1, True)
    await ledger.commit()
    assert ledger.read_committed() == [(None, b"kept")]


async def test_a_producer_with_an_open_transaction_never_expires():
    ledger = Ledger()
    ledger.send(1, b"open")
    ledger.send(2, b"ended")
    ledger.end(2, True)
    ledger.log.producers.expire(ledger.now_ms + 1)
    assert list(ledger.log.producers.states) == [1]


async def test_a_marker_fences_older_producers_and_coordinators():
    ledger = Ledger()
    ledger.send(1, b"a")
    producers = ledger.log.producers

    def batch(epoch, sequence, transactional=True):
        ids = {"producer_id": 1, "producer_epoch": epoch, "base_sequence": sequence}
        return read_header(make_batch(b"b", is_transactional=transactional, **ids))

    def refusal(check, argument):
        with pytest.raises(ApiError) as caught:
            check(argument)
        return caught.value.code

    assert refusal(producers.check, batch(0, 1, False)) == ErrorCode.INVALID_TXN_STATE
    ledger.end(1, False, epoch=1, coordinator_epoch=5)
    assert refusal(producers.check, batch(0, 1)) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert refusal(producers.check, batch(1, 1)) == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert producers.check(batch(1, 0)) is None
    old_coordinator = refusal(producers.check_marker, Marker(1, 1, True, 4))
    assert old_coordinator == ErrorCode.TRANSACTION_COORDINATOR_FENCED


def interleave(ledger, rng, steps):
    """Returns the committed records, in the order of their offsets."""
    committed, pending = [], {}
    for _ in range(steps):
        producer = rng.randrange(4)
        if rng.random() < 0.6:
            pair = b"%d" % rng.randrange(8), rng.randbytes(4)
            pending.setdefault(producer, []).append((ledger.send(producer, pair).base_offset, pair))
        else:
            ledger.end(producer, commit := rng.random() < 0.5)
            committed += pending.pop(producer, []) * commit
    for producer in pending:
        ledger.end(producer, False)
    return [pair for _, pair in sorted(committed)]


@pytest.mark.parametrize("seed", range(5))
async def test_readers_skip_exactly_what_was_aborted(seed):
    ledger = Ledger(segment_bytes=900)
    expected = interleave(ledger, random.Random(seed), 120)
    await ledger.commit()
    assert ledger.read_committed() == expected
    ledger.reopen()
    assert ledger.read_committed(max_bytes=1) == expected
    ledger.disk.remove(f"{ledger.directory}/{CHECKPOINT_FILE}")
    ledger.reopen().advance_high_watermark(ledger.log.end_offset)
    assert ledger.read_committed(max_bytes=10**6) == expected


async def test_a_read_from_a_file_lists_the_aborts_near_it_only():
    ledger = Ledger()
    for _ in range(100):
        ledger.send(1, bytes(20_000))
        ledger.end(1, False)
    await ledger.commit()
    log = ledger.log
    log.replace_segments(log.segments[:1], log.segments[0])  # which empties the tail
    (region,) = log.read(20, log.end_offset, 100_000)
    assert [abort.first_offset for abort in log.aborts_in(20, region)] == [20, 22, 24, 26]


@pytest.mark.parametrize("seed", range(12))
async def test_compaction_never_changes_the_committed_table(seed, autojump_clock):
    """S6, with kills and power cuts at any step of a pass."""
    ledger, rng, expected = Ledger(segment_bytes=700, seed=seed), random.Random(seed), {}
    for _ in range(8):
        expected |= interleave(ledger, rng, 25)
        await ledger.commit()
        for _ in range(2):
            ledger.now_ms += RETENTION_MS
            ledger.disk.steps_until_killed = rng.choice([None, rng.randrange(60)])
            with contextlib.suppress(Killed):
                await ledger.clean()
            ledger.disk.steps_until_killed = None
            ledger.disk.lose_power()
            ledger.reopen(after_power_loss=True)
            assert dict(ledger.read_committed()) == expected
    for _ in range(3):
        ledger.now_ms += RETENTION_MS
        await ledger.clean()
    assert sorted(ledger.read_committed()) == sorted(expected.items())
    assert len(ledger.markers()) <= len(expected) + 2 * 4
    ledger.disk.remove(f"{ledger.directory}/{CHECKPOINT_FILE}")  # as a new replica would see it
    ledger.reopen().advance_high_watermark(ledger.log.end_offset)
    assert ledger.log.stable_offset == ledger.log.end_offset
    assert dict(ledger.read_committed()) == expected


async def test_a_record_whose_key_is_a_markers_supersedes_no_marker(autojump_clock):
    """KAFKA-14055."""
    ledger = Ledger()
    ledger.send(1, (b"\0\0\0\1", b"committed"))
    ledger.end(1, True)
    ledger.send(1, (b"key", b"aborted"))
    ledger.end(1, False)
    ledger.append((b"\0\0\0\0", b"plain"))
    await ledger.clean()
    assert ledger.markers() == [1, 3]
    assert [value for _, value in ledger.read_committed()] == [b"committed", b"plain"]


async def test_nothing_is_compacted_behind_an_open_transaction(autojump_clock):
    """KAFKA-13194."""
    ledger = Ledger()
    ledger.append((b"key", b"committed"))
    ledger.send(1, (b"key", b"open"))
    await ledger.clean()
    ledger.end(1, False)
    await ledger.commit()
    assert ledger.read_committed() == [(b"key", b"committed")]


async def test_a_marker_outlives_its_records_and_waits_for_lagging_replicas(autojump_clock):
    ledger = Ledger()
    for commit in (False, True):
        ledger.send(1, (b"key", b"value"))
        ledger.end(1, commit)
    for _ in range(3):
        ledger.now_ms += RETENTION_MS
        await ledger.clean(has_lagging_replica=True)
    await ledger.clean()
    ledger.now_ms += RETENTION_MS - 1
    await ledger.clean()
    assert ledger.markers() == [1, 3]
    ledger.now_ms += 1
    await ledger.clean()
    assert ledger.markers() == [3]
    assert ledger.read_committed() == [(b"key", b"value")]
