"""Where a log's readable records end, which is what lag is measured to."""

import random

import pytest

from kafkalite.broker.log import readable
from kafkalite.broker.log.readable import ReadableEndFinder
from tests.support.ledger import Ledger


def settle(finder, log):
    """The answers up to the first that is exact."""
    answers = [finder.find(log)]
    while not answers[-1].is_exact:
        answers.append(finder.find(log))
        assert len(answers) < 100
    return [answer.offset for answer in answers]


@pytest.mark.parametrize("seed", range(10))
def test_it_ends_after_the_last_record_that_was_not_aborted(seed, monkeypatch):
    monkeypatch.setattr(readable, "_BUDGET", 1)
    rng, finder, ledger = random.Random(seed), ReadableEndFinder(), Ledger(segment_bytes=40_000)
    log, ends = ledger.log, {"kept": 0}  # and for each open transaction, by producer
    ledger.end(1, True)
    for _ in range(200):
        producer, choice = rng.randrange(3), rng.random()
        if choice < 0.7:
            values = [b"x" * rng.choice([1, 5000])] * rng.randint(1, 3)
            ends[producer] = ledger.send(producer, *values).next_offset
        elif choice < 0.97:
            ledger.end(producer, is_commit := rng.random() < 0.1)
            ends["kept"] = max(ends["kept"], ends.pop(producer, 0) * is_commit)
        else:
            log.advance_start_offset(rng.randint(0, log.producers.last_marker_offset))
        log.advance_high_watermark(log.end_offset)
        answers = [max(answer, log.start_offset) for answer in settle(finder, log)]
        assert answers[-1] == min(answers) == max(log.start_offset, *ends.values())


async def test_a_long_aborted_run_is_looked_over_in_steps_and_only_once():
    ledger, finder = Ledger(), ReadableEndFinder()
    ledger.append(b"kept")
    for _ in range(5000):
        ledger.send(1, b"dropped")
    ledger.end(1, False)
    await ledger.commit()
    answers = settle(finder, ledger.log)
    assert len(answers) > 2
    assert answers[-1] == 1
    ledger.end(2, True)
    await ledger.commit()
    assert finder.find(ledger.log) == (1, True)


async def test_it_is_known_after_a_restart_though_the_producer_has_expired():
    ledger = Ledger()
    ledger.append(b"plain")
    assert ReadableEndFinder().find(ledger.log) is None
    ledger.send(1, b"kept")
    ledger.end(1, True)
    ledger.log.advance_high_watermark(3)
    ledger.log.producers.expire(ledger.now_ms + 1)
    await ledger.commit()
    assert ledger.reopen().producers.states == {}
    assert ReadableEndFinder().find(ledger.log) == (2, True)
