import random

import pytest

from kafkalite.streams._runtime.assignor import Candidate, TaskId, assign

MUCH = 1_000_000


def tasks_of(**counts):
    return [TaskId(name, n) for name, count in counts.items() for n in range(count)]


def after(duties, workers, *, warm):
    """What the workers report once they have done as told."""
    reports = []
    for worker in workers:
        own = duties[worker.id]
        copies = own.standby + (own.warming if warm else [])
        progress = dict.fromkeys(own.warming, 5) | dict.fromkeys(own.active + copies, MUCH)
        reports.append(Candidate(worker.id, worker.host, own.active, progress, copies))
    return reports


def settled(tasks, workers, standbys=0):
    stateful = {task.subtopology for task in tasks}
    for _ in range(4):
        duties = assign(tasks, stateful, workers, standbys)
        assert sorted(task for own in duties.values() for task in own.active) == sorted(tasks)
        workers = after(duties, workers, warm=True)
        if not any(own.warming for own in duties.values()):
            return workers
    raise AssertionError("tasks go on moving")


@pytest.mark.parametrize("seed", range(40))
def test_any_comings_and_goings_end_in_a_balance_that_stays(seed):
    rng = random.Random(seed)
    tasks = tasks_of(**{name: rng.randint(1, 9) for name in "abc"[: rng.randint(1, 3)]})
    workers, standbys = [], rng.randint(0, 2)
    for number in range(8):
        if len(workers) > 1 and rng.random() < 0.4:
            workers.remove(rng.choice(workers))
        else:
            workers.append(Candidate(f"w{number}"))
        workers = settled(tasks, workers, standbys)
        for name in [None, *"abc"]:
            counts = [sum(name in (None, t.subtopology) for t in w.owned) for w in workers]
            assert max(counts) - min(counts) <= 1
        for task in tasks:
            assert sum(task in w.following for w in workers) == min(standbys, len(workers) - 1)
            assert not any(task in w.following and task in w.owned for w in workers)
        assert settled(tasks, workers, standbys) == workers


def test_a_task_with_much_state_stays_until_its_new_worker_is_warm():
    tasks = tasks_of(a=4)
    workers = [*settled(tasks, [Candidate("old")]), Candidate("new")]
    first = assign(tasks, {"a"}, workers, 0)
    assert (first["old"].active, len(first["new"].warming)) == (tasks, 2)
    assert assign(tasks, {"a"}, after(first, workers, warm=False), 0) == first
    last = assign(tasks, {"a"}, after(first, workers, warm=True), 0)
    assert last["new"].active == first["new"].warming


def test_tasks_with_little_state_move_at_once_and_no_more_than_must():
    tasks = tasks_of(a=6)
    workers = [Candidate("x", owned=tasks[:3]), Candidate("y", owned=tasks[3:]), Candidate("z")]
    duties = assign(tasks, {"a"}, workers, 0)
    assert set(duties["x"].active) < set(tasks[:3])
    assert set(duties["y"].active) < set(tasks[3:])
    assert len(duties["z"].active) == 2


def test_a_dead_workers_tasks_go_to_their_standbys():
    tasks = tasks_of(a=6)
    dead, *others = settled(tasks, [Candidate(name) for name in "xyz"], standbys=1)
    duties = assign(tasks, {"a"}, others, 1)
    for task in dead.owned:
        (heir,) = [worker for worker in others if task in worker.following]
        assert task in duties[heir.id].active


def test_after_a_restart_of_all_each_task_returns_to_its_state():
    tasks = tasks_of(a=4)
    shares = {"x": tasks[2:], "y": tasks[:2]}
    workers = [Candidate(id_, progress=dict.fromkeys(own, 50)) for id_, own in shares.items()]
    assert {id_: own.active for id_, own in assign(tasks, {"a"}, workers, 0).items()} == shares


def test_a_standby_is_on_another_machine_and_only_for_state():
    tasks = tasks_of(a=1, stateless=1)
    workers = [Candidate("x", "here", tasks[:1]), Candidate("y", "here"), Candidate("z", "there")]
    standbys = {id_: own.standby for id_, own in assign(tasks, {"a"}, workers, 1).items()}
    assert standbys == {"x": [], "y": [], "z": tasks[:1]}
