"""A few seeds of workers under faults, and proof that the checks behind them can fail."""

import itertools

import pytest

from kafkalite.client import Consumer, UnavailableError
from kafkalite.streams._runtime.changelog import Changelog
from kafkalite.streams._runtime.committer import Committer
from kafkalite.streams._runtime.store import Store
from tests.support.history import Violation
from tests.support.sim.streams_run import run_streams_seed


def test_results_are_exact_and_a_run_replays_exactly():
    counts, _ = first = run_streams_seed(2, ["kill", "freeze"])
    assert counts["processed"] > 0
    assert run_streams_seed(2, ["kill", "freeze"]) == first


def test_results_are_exact_through_faults_of_the_brokers_too():
    assert run_streams_seed(3)[0]["processed"] > 0


def restore_nothing(patch):
    async def skip(self, end):
        self.store.restore({}, self.position_at(end))

    patch.setattr(Changelog, "_read", skip)


def fail_some_commits(patch):
    """The seeded faults seldom do that to a task which then stays where it is."""
    commit, numbers = Committer._commit, itertools.count(1)

    async def commit_or_fail(self, producer, pieces):
        topics = [output.topic for piece in pieces for output in piece.outputs]
        if any(topic.endswith("-changelog") for topic in topics) and next(numbers) in (2, 4, 6):
            raise UnavailableError("The commit is to fail.")
        return await commit(self, producer, pieces)

    patch.setattr(Committer, "_commit", commit_or_fail)


def test_results_are_exact_though_commits_fail(monkeypatch):
    fail_some_commits(monkeypatch)
    assert run_streams_seed(0, ["reset"])[0]["processed"] > 0


def keep_changes_that_were_aborted(patch):
    def keep(self):
        self.seal()
        while self._sealed:
            self.commit(self.position)

    fail_some_commits(patch)
    patch.setattr(Store, "roll_back", keep)


def commit_offsets_apart_from_the_results(patch):
    commit = Committer._commit

    async def commit_apart(self, producer, pieces):
        ends = await commit(self, producer, [piece._replace(offsets={}) for piece in pieces])
        await commit(self, producer, [piece._replace(outputs=[]) for piece in pieces])
        return ends

    patch.setattr(Committer, "_commit", commit_apart)


def read_aborted_records(patch):
    make = Consumer.__init__

    def make_careless(self, *arguments, **options):
        make(self, *arguments, **{"read_committed": "fetch_size" not in options} | options)

    patch.setattr(Consumer, "__init__", make_careless)


@pytest.mark.parametrize(
    ("sabotage", "fault"),
    [
        (restore_nothing, "lose_disk"),
        (keep_changes_that_were_aborted, "reset"),
        (commit_offsets_apart_from_the_results, "kill"),
        (read_aborted_records, "kill"),
    ],
)
def test_a_broken_runtime_is_caught(sabotage, fault, monkeypatch):
    sabotage(monkeypatch)
    runs = (run_streams_seed(seed, [fault] * 3) for seed in range(0, 100, 2))
    with pytest.raises(Violation, match=r"processed twice|made from a count|should have|hold"):
        list(runs)
