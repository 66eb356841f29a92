"""The quick, fixed set of seeds, and proof that the checks behind them can fail."""

import pytest
from msgspec.structs import replace

from kafkalite.controller import leaders
from kafkalite.controller.writes import Writer
from kafkalite.groups import coordinator
from kafkalite.log.producers import Producers
from kafkalite.replication.leadership import Leadership
from kafkalite.replication.partition import Partition
from tests.sim import test_controller_hazards
from tests.sim.run import run_seed
from tests.support.history import History, Violation


@pytest.mark.parametrize("seed", range(40))
def test_every_promise_holds(seed):
    counts, _ = run_seed(seed)
    assert counts["acknowledged"] > 0


def test_a_run_with_faults_replays_exactly():
    assert run_seed(3) == run_seed(3)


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
    patch.setattr(leaders, "with_leader", lambda state, leader: replace(state, leader=leader))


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

    def run_many():
        for seed in range(100):
            run_seed(seed)

    with pytest.raises(Violation, match=complaint):
        run_many()


def test_a_controller_that_skips_the_epoch_check_is_caught(monkeypatch):
    monkeypatch.setattr(Writer, "write", lambda self, *ops: self._store.write(*ops))
    with pytest.raises(Violation, match=r"controller 1 wrote .* in epoch 2"):
        test_controller_hazards.test_a_deposed_controller_that_has_not_heard_yet_stores_nothing()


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
