"""Batches that a leader has staged, and writes together."""

import pytest

from kafkalite.broker.log.log import LogConfig
from tests.support.logs import Bench, make_batch


def stage(log, sequence, timestamp=1000):
    producer = {"producer_id": 7, "producer_epoch": 0, "base_sequence": sequence}
    return log.stage(make_batch(bytes(100), timestamp=timestamp, **producer), 0)


def test_staged_batches_are_unseen_until_written_and_roll_as_they_would_one_by_one():
    log = Bench().log
    log.config = LogConfig(segment_bytes=600, segment_ms=50)
    for sequence, timestamp in enumerate([1000, 1000, 1000, 1000, 1050, 1051]):
        assert stage(log, sequence, timestamp).base_offset == sequence
    assert (log.end_offset, log.size, list(log.batches(0))) == (0, 0, [])
    log.write_staged()
    assert (log.end_offset, [each.base_offset for each in log.segments]) == (6, [0, 3, 5])


def test_a_write_that_fails_at_its_second_segment_keeps_only_what_is_in_the_first(monkeypatch):
    bench = Bench(segment_bytes=400)
    log = bench.log
    headers = [stage(log, sequence) for sequence in range(4)]
    monkeypatch.setattr(bench.disk, "is_full_at", lambda path: not path.endswith("0.log"))
    with pytest.raises(OSError, match="No space"):
        log.write_staged()
    assert (log.end_offset, len(bench.values())) == (2, 2)
    assert log.producers.check(headers[1]).base_offset == 1
    assert log.producers.check(headers[2]) is None
