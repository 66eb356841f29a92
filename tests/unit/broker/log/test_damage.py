"""Whichever bit of a segment flips, and whenever, a reader gets what was written or an error."""

import pytest

from kafkalite.broker.log import index
from kafkalite.broker.log.scrub import Scrubber
from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.protocol.batch import split_batches
from tests.support.logs import Bench


def copied(kept):
    """A replica with those of ten batches, of four records each, in two leader epochs."""
    leader, replica = Bench(), Bench()
    for number in range(10):
        leader.append(b"a", b"b", b"c", b"d", epoch=number // 5)
    batches = [batch for number, batch in enumerate(leader.log.batches(0)) if number in kept]
    segment = replica.log.segments[0]
    segment.append(batches)  # as the cleaner leaves them, with nothing in the gaps
    replica.reopen()
    return replica, [(header, bytes(batch)) for header, batch in batches]


def read(log, offset):
    return [bytes(batch) for _, batch in split_batches(b"".join(log.read(offset, 40, 10**6)))]


@pytest.mark.parametrize("kept", [range(10), [0, 2, 5, 6, 8, 9]], ids=["whole", "compacted"])
def test_no_flipped_bit_is_served_or_hides_a_batch(kept, monkeypatch):
    monkeypatch.setattr(index, "INTERVAL_BYTES", 250)
    bench, batches = copied(kept)
    log, size = bench.log, len(batches[0][1])
    stored = bench.disk.open(log.segments[0].path).data
    expected = {
        offset: [batch for header, batch in batches if header.last_offset >= offset]
        for offset in (0, 6, 11, 22, 39)
    }
    for offset, wanted in expected.items():
        assert read(log, offset) == wanted
    # The lowest three bits of each byte, and the highest, of each header up to its last offset.
    places = [at for at in range(len(stored)) if at % size < 27 or at % size == size - 1]
    for at, bit in ((at, bit) for at in places for bit in (1, 2, 4, 128)):
        stored[at] ^= bit
        for offset, wanted in expected.items():
            try:
                served = read(log, offset)
            except DamagedSegment:
                continue
            assert served, (at, bit, offset)
            assert served == wanted[: len(served)], (at, bit, offset)
        stored[at] ^= bit


async def test_an_offset_that_moves_within_a_gap_is_found_after_a_restart(autojump_clock):
    leader, bench = Bench(), Bench()
    for _ in range(40):
        leader.append(bytes(2000))
    batches = list(leader.log.batches(0))
    bench.log.segments[0].append(batches[:-1:2] + batches[-1:])
    bench.reopen()
    await bench.commit()
    bench.disk.open(bench.log.segments[0].path).data[batches[0][0].size + 7] ^= 1  # from 2 to 3
    with pytest.raises(DamagedSegment):
        bench.reopen().read(2, 40, 1)
    assert bench.reopen().damage is None
    await Scrubber().scrub(bench.log)
    assert bench.log.damage
