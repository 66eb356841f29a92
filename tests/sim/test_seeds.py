"""The quick, fixed set of seeds, and proof that the checks behind them can fail."""

import dataclasses
import itertools
import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
from msgspec.structs import replace

from kafkalite.broker.controller import leader_election
from kafkalite.broker.groups import coordinator
from kafkalite.broker.log import cleaner, log
from kafkalite.broker.log.cleaner import CompactionPolicy
from kafkalite.broker.log.log import Log
from kafkalite.broker.log.producers import Producers
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.replication.leadership import Leadership
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.markers import Markers
from kafkalite.broker.transactions.transaction import Transaction
from tests.support.copies import Copies
from tests.support.history import History, Violation
from tests.support.sim.run import ENDINGS, run_seed


@pytest.mark.parametrize("seed", range(40))
def test_every_promise_holds(seed):
    counts, _ = run_seed(seed)
    assert counts["acknowledged"] > 0


@pytest.mark.parametrize("seed", range(7))
def test_every_promise_holds_in_kraft_mode(seed):
    counts, _ = run_seed(seed, kraft=True)
    assert counts["acknowledged"] > 0


@pytest.mark.parametrize("kraft", [False, True])
def test_a_run_with_faults_replays_exactly_beside_another_loop(kraft):
    alone, is_over = run_seed(3, kraft=kraft), threading.Event()

    async def keep_busy():
        while not is_over.is_set():
            async with trio.open_nursery() as nursery:
                for _ in range(3):
                    nursery.start_soon(trio.sleep, 0.02)

    with ThreadPoolExecutor(1) as beside:
        beside.submit(trio.run, keep_busy)
        try:
            assert run_seed(3, kraft=kraft) == alone
        finally:
            is_over.set()


def assert_caught(complaint, seeds):
    """One fault can trip several checks. Any may come first in a seed, but this one must fire."""
    others = []
    for seed in seeds:
        try:
            run_seed(seed)
        except Violation as violation:
            if re.search(complaint, str(violation)):
                return
            others.append(str(violation))
    pytest.fail(f"No seed complained of {complaint!r}. The other complaints were {others}")


def acknowledge_before_replication(patch):
    patch.setattr(Leadership, "replicated_offset", lambda self, own_offset, now: own_offset)


def truncate_to_the_high_watermark(patch):
    update = Partition.update

    def truncate_then_update(self, state, settings, now):
        if state.leader_epoch != self.state.leader_epoch and state.leader != self._cache.broker_id:
            self.log.truncate(self.log.high_watermark)
        update(self, state, settings, now)

    patch.setattr(Partition, "update", truncate_then_update)


def skip_deduplication(patch):
    patch.setattr(Producers, "check", lambda self, header: None)


def keep_the_leader_epoch(patch):
    patch.setattr(
        leader_election, "with_leader", lambda state, leader: replace(state, leader=leader)
    )


def forget_offsets_at_failover(patch):
    async def replay_nothing(log, cluster):
        return {}

    patch.setattr(coordinator, "replay", replay_nothing)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (acknowledge_before_replication, "committed|held|lost|withdrawn"),
        (truncate_to_the_high_watermark, "committed|held|lost|withdrawn"),
        (skip_deduplication, "duplicated"),
        (keep_the_leader_epoch, "both led"),
        (forget_offsets_at_failover, "committed offset"),
    ],
)
def test_a_broken_broker_is_caught(sabotage, complaint, monkeypatch):
    sabotage(monkeypatch)
    assert_caught(complaint, range(100))


def serve_open_transactions(patch):
    patch.setattr(Producers, "stable_offset", lambda self, limit: limit)


def list_no_aborts(patch):
    patch.setattr(Log, "aborts_in", lambda self, offset, part: [])


def never_time_out(patch):
    patch.setattr(Transaction, "has_timed_out", lambda self, now_ms: False)


def abort_wrongly(patch, is_victim):
    append = Markers._append

    def append_wrongly(self, marker, key, leader_epoch):
        wrong = marker._replace(is_commit=False) if is_victim(key) else marker
        return append(self, wrong, key, leader_epoch)

    patch.setattr(Markers, "_append", append_wrongly)


def abort_in_one_partition(patch):
    abort_wrongly(patch, lambda key: key[1] == 1)


def abort_some_offsets(patch):
    turns = itertools.count()
    abort_wrongly(patch, lambda key: key[0] == OFFSETS_TOPIC and next(turns) % 2 == 0)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (serve_open_transactions, "open or aborted"),
        (list_no_aborts, "open or aborted"),
        (never_time_out, "stuck"),
        (abort_in_one_partition, "torn"),
        (abort_some_offsets, "exactly once|copiers have committed"),
    ],
)
def test_broken_transactions_are_caught(sabotage, complaint, monkeypatch):
    sabotage(monkeypatch)
    assert_caught(complaint, range(1, 100, 2))


def drop_tombstones_that_a_replica_lacks(patch):
    patch.setattr(CompactionPolicy, "is_cleaned_everywhere", lambda self, offset: True)


def drop_markers_that_a_replica_lacks(patch):
    clean_marker = cleaner._Pass._clean_marker

    async def clean_regardless(self, *arguments):
        policy = self._policy
        self._policy = dataclasses.replace(
            policy, min_cleaned_offset=math.inf, has_lagging_replica=False
        )
        try:
            return await clean_marker(self, *arguments)
        finally:
            self._policy = policy

    patch.setattr(cleaner._Pass, "_clean_marker", clean_regardless)


def leave_a_gap_before_the_last_batch(patch):
    patch.setattr(log, "with_gaps_confirmed", lambda batches, end_offset, last_epoch: batches)


def let_aborted_records_supersede(patch):
    patch.setattr(cleaner._Pass, "_is_aborted", lambda self, header: False)


@pytest.mark.parametrize(
    ("sabotage", "first_seed", "complaint"),
    [
        (drop_tombstones_that_a_replica_lacks, 0, "deleted .* is back"),
        (drop_markers_that_a_replica_lacks, 1, "has the aborted|stuck"),
        (leave_a_gap_before_the_last_batch, 2, "was set to .* in broker"),
        (let_aborted_records_supersede, 1, "was (set to|deleted) .* in broker"),
    ],
)
def test_broken_compaction_is_caught(sabotage, first_seed, complaint, monkeypatch):
    sabotage(monkeypatch)
    # These seeds all end in the same way.
    assert_caught(complaint, range(first_seed, 200, 2 * len(ENDINGS)))


class TestHistory:
    @pytest.fixture
    def history(self):
        history = History()
        self.first, self.second = history.next_value("p"), history.next_value("p")
        history.acknowledge(self.first, ("t", 0, 0))
        return history

    def test_a_lost_record(self, history):
        with pytest.raises(Violation, match="is lost"):
            history.check_final({})

    def test_a_withdrawn_record(self, history):
        history.read(self.second, ("t", 0, 1))
        with pytest.raises(Violation, match="withdrawn"):
            history.check_final({("t", 0, 0): self.first})

    def test_a_duplicate(self, history):
        with pytest.raises(Violation, match="duplicated"):
            history.check_final({("t", 0, 0): self.first, ("t", 0, 1): self.first})

    def test_a_reordering(self, history):
        third = history.next_value("p")
        with pytest.raises(Violation, match="out of order"):
            history.check_final(
                {("t", 0, n): v for n, v in enumerate([self.first, third, self.second])}
            )


class TestCopies:
    @pytest.fixture
    def copies(self):
        return Copies(2)

    def copy(self, copies):
        """A committed transaction's records, by place."""
        attempt = copies.begin("commit")
        copies.may_commit.add(attempt)
        copies.committed.add(attempt)
        return {(index, attempt): value for index, value in copies.make(attempt, (0, 0))}

    def test_a_lost_transaction(self, copies):
        self.copy(copies)
        with pytest.raises(Violation, match="is lost"):
            copies.check_final({}, {0: 0})

    def test_a_withdrawn_copy(self, copies):
        copies.read(self.copy(copies)[0, 0], (0, 0))
        with pytest.raises(Violation, match="withdrawn"):
            copies.check_final({}, {0: 0})

    @pytest.mark.parametrize("offset", [0, 2])
    def test_an_offset_that_is_not_where_the_copies_end(self, copies, offset):
        contents = self.copy(copies)
        copies.check_final(contents, {0: 1})
        with pytest.raises(Violation, match="exactly once"):
            copies.check_final(contents, {0: offset})
