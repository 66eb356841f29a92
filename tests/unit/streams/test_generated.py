"""Generated topologies give one result, however their work is cut up."""

from functools import partial

import pytest

from kafkalite.streams import TestDriver, _driver
from tests.support.topologies.building import build, outputs, run
from tests.support.topologies.generating import OPS, generate

SEEDS = range(50)


def by_step(sent):
    return sorted(sent, key=lambda result: result[0])


def test_a_restart_or_an_empty_cache_changes_nothing(monkeypatch):
    cases = [generate(seed, length=25) for seed in SEEDS]
    expected = [run(case) for case in cases]
    for case, sent in zip(cases, expected, strict=True):
        assert run(case, TestDriver.restart) == sent, case
    monkeypatch.setattr(_driver, "Task", partial(_driver.Task, cache_bytes=0))
    for case, sent in zip(cases, expected, strict=True):
        assert run(case) == sent, case


def test_a_backlog_gives_what_single_records_give():
    compared = 0
    for case in map(generate, range(250)):
        topology = build(case).topology()
        if topology.repartition_topics or any(p.is_global for p in topology.subtopologies):
            continue  # Then records may overtake each other.
        if len(topology.app.source_topics) > 1:
            case["records"] = [[*r[:3], 1000 + 3 * n] for n, r in enumerate(case["records"])]
        driver = TestDriver(build(case))
        driver.send_many(case["records"])
        singly = [result for caused in run(case) for result in caused]
        assert outputs(case, driver) == by_step(singly), case
        compared += 1
    assert compared > 60


@pytest.mark.parametrize("seed", range(40))
def test_the_numbers_of_partitions_change_nothing(seed):
    # Each partition has its own stream time, and has no order with the others.
    ops = OPS - {"windows", "stream_join", "flat_map", "regroup", "foreign_key_join"}
    case = generate(seed, ops)
    partitions = {f"in-{n}": 2 + (n + seed) % 3 for n in range(len(case["steps"]))}
    for many, one in zip(run(case, partitions=partitions), run(case), strict=True):
        assert sorted(many, key=str) == sorted(one, key=str)
