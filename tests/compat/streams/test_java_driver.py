"""Generated topologies give what Java's TopologyTestDriver gives, at each step and each record."""

from collections import Counter

import pytest

from kafkalite.streams import Hopping
from kafkalite.streams._operators import regroup, sessions, stream_join
from tests.support.topologies.building import run
from tests.support.topologies.generating import RECIPES, cogrouped, generate, versioned
from tests.support.topologies.oracle import ask_java, comparable

SINGLE_STEPS, TREES = range(500), range(500, 1000)


@pytest.fixture(scope="module")
def judged():
    cases = [generate(seed, depth=1) for seed in SINGLE_STEPS] + list(map(generate, TREES))
    cases += map(cogrouped, range(30))
    answers = ask_java(cases)
    assert [answer for answer in answers if isinstance(answer, str)] == []
    return [(case, comparable(case, answer)) for case, answer in zip(cases, answers, strict=True)]


def disagreements(judged):
    for seed, (case, answer) in enumerate(judged):
        for at, (ours, theirs) in enumerate(zip(run(case), answer, strict=False)):
            if ours != theirs:
                yield {"seed": seed, "record": at, "ours": ours, "java": theirs} | case
                break


def test_every_step_sends_the_same_keys_values_and_timestamps_in_the_same_order(judged):
    assert next(disagreements(judged), None) is None


def test_every_kind_of_step_has_many_results_to_compare(judged):
    results = Counter()
    for case, answer in judged:
        for n, *_ in (result for caused in answer for result in caused):
            step = case["steps"][n]
            results[step["op"], step.get("window", step.get("how")), step.get("emit")] += 1
    ops = {recipe[0] for recipes in RECIPES.values() for recipe in recipes} - {"windows"}
    assert {op for op, _, _ in results} >= ops
    assert min(results.values()) > 100
    assert sum(len(answer) for _, answer in judged) > 0.9 * 40 * len(judged)


def test_a_join_with_a_versioned_table_meets_the_same_rows():
    """Only the join is compared, since Java's table also sends the versions that are not latest."""
    cases, count = list(map(versioned, range(6))), 0
    for case, answer in zip(cases, ask_java(cases), strict=True):
        join = len(case["steps"]) - 1
        ours, theirs = (
            [result for caused in sent for result in caused if result[0] == join]
            for sent in (run(case), answer)
        )
        assert ours == theirs, case["steps"]
        count += len(ours)
    assert count > 60


def one_more(original):
    return lambda *arguments: original(*arguments) + 1


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Hopping, "first_start", lambda original: lambda self, time: original(self, time + 1)),
        (sessions.TimelineAggregate, "first_open_end", one_more),
        (stream_join.StreamStreamJoin, "_close_one", lambda original: lambda self: False),
        (regroup, "_is_same", lambda original: lambda one, other: False),
    ],
)
def test_a_planted_fault_is_found(judged, monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    assert next(disagreements(judged), None)
