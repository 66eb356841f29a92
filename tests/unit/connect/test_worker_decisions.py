"""Who runs what, and when: the assignment and the supervisor, alone and in a simulation."""

import itertools

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kafkalite.connect._worker.assignment import Member, Report, assign
from kafkalite.connect._worker.config_state import RestartRequest
from kafkalite.connect._worker.supervisor import Backoff, Supervisor, Wanted
from kafkalite.connect._worker.units import Unit, units_of
from tests.support.sim.connect import Simulation

SEEDS = range(40)
TASK = Unit("a", 0)


def test_no_task_runs_twice_and_all_run_in_the_end():
    for seed in SEEDS:
        print("seed", seed)
        Simulation(seed).run()


def test_the_simulation_catches_a_leader_that_does_not_wait_for_the_holder():
    def hasty(reports):
        return assign({m: msgspec.structs.replace(it, held=[]) for m, it in reports.items()})

    with pytest.raises(AssertionError, match="two workers run"):
        [Simulation(seed, hasty).run() for seed in SEEDS]


def test_the_simulation_catches_a_worker_that_never_asks_for_another_round(monkeypatch):
    monkeypatch.setattr(Member, "needs_round", lambda *_: False)
    with pytest.raises(AssertionError, match="not what should"):
        [Simulation(seed).run() for seed in SEEDS]


def two_rounds(counts, held):
    for _ in range(2):
        plans = assign({member: Report(0, counts, units) for member, units in held.items()})
        held = {member: plan.share for member, plan in plans.items()}
    return held


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=4), st.integers(0, 4))
def test_no_more_tasks_move_than_balance_needs(loads, orphans):
    counts, numbers = {"a": sum(loads) + orphans}, itertools.count()
    held = {str(i): [Unit("a", next(numbers)) for _ in range(n)] for i, n in enumerate(loads)}
    after = two_rounds(counts, held)
    assert sorted(itertools.chain(*after.values())) == units_of(counts)
    sizes = [sum(unit.is_task for unit in share) for share in after.values()]
    assert max(sizes) - min(sizes) <= 1
    fewest = min(
        sum(max(load - size, 0) for load, size in zip(loads, order, strict=True))
        for order in itertools.permutations(sizes)
    )
    assert sum(len(set(held[member]) - set(after[member])) for member in held) == fewest


def test_a_new_worker_takes_some_of_each_connector():
    counts = {"a": 2, "b": 2}
    after = two_rounds(counts, {"old": units_of(counts), "new": []})
    assert sorted(unit.connector for unit in after["new"] if unit.is_task) == ["a", "b"]


def test_the_pause_after_a_failure_doubles_until_a_run_lasts():
    supervisor, wanted, now, pauses = Supervisor(Backoff(1, 5)), {TASK: Wanted(0, "STARTED")}, 0, []
    for lasts in 0, 0, 0, 0, 5:
        assert supervisor.step(wanted, now) == [("start", TASK)]
        supervisor.started(TASK, now)
        pauses.append(supervisor.ended(TASK, "the cause", now := now + lasts))
        assert supervisor.step(wanted, now + pauses[-1] - 0.01) == []
        assert supervisor.states() == {TASK: ("FAILED", "the cause")}
        now = supervisor.next_start(now)
    assert pauses == [1, 2, 4, 5, 1]


@pytest.mark.parametrize("is_asked", [True, False])
def test_a_restart_or_a_new_config_does_not_wait_for_the_pause(is_asked):
    supervisor = Supervisor(Backoff())
    supervisor.step({TASK: Wanted(0, "STARTED")}, 0)
    supervisor.ended(TASK, "the cause", 0)
    if is_asked:
        supervisor.restart(RestartRequest(Unit("a"), include_tasks=True, only_failed=True))
    assert supervisor.step({TASK: Wanted(0 if is_asked else 1, "STARTED")}, 0) == [("start", TASK)]


def test_the_tasks_of_a_new_split_wait_until_the_old_ones_have_stopped():
    supervisor, added = Supervisor(Backoff()), Unit("a", 1)
    supervisor.step({TASK: Wanted(0, "STARTED")}, 0)
    split = dict.fromkeys([TASK, added], Wanted(1, "STARTED"))
    assert supervisor.step(split, 0) == [("stop", TASK)]
    supervisor.ended(TASK, None, 0)
    assert supervisor.step(split, 0) == [("start", TASK), ("start", added)]


def test_a_task_is_paused_only_once_it_has_stopped():
    supervisor, paused = Supervisor(Backoff()), {TASK: Wanted(0, "PAUSED")}
    supervisor.step({TASK: Wanted(0, "STARTED")}, 0)
    supervisor.started(TASK, 0)
    assert supervisor.step(paused, 0) == [("stop", TASK)]
    assert supervisor.states() == {TASK: ("RUNNING", None)}
    supervisor.ended(TASK, None, 0)
    assert supervisor.step(paused, 0) == []
    assert supervisor.states() == {TASK: ("PAUSED", None)}
