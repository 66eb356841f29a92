"""The controller's decisions, as scripts: what happens, then who leads and who is in sync."""

import pytest

from kafkalite.broker.controller.decisions import ControllerMoved, Decisions
from kafkalite.broker.metadata.control import (
    AlterPartitions,
    DamagedReplica,
    DamageReport,
    Identity,
    IsrProposal,
    LogEnd,
    Withdrawal,
)
from kafkalite.broker.metadata.model import BrokerInfo, PartitionState, Topic
from kafkalite.broker.metadata.settings import Settings
from kafkalite.protocol.errors import ApiError

KEY, ID = ("t", 0), b"t" * 16


class Script:
    """One partition with replicas 1, 2 and 3."""

    def __init__(self, min_isr=2, **config):
        self.decisions = Decisions(1, Settings.static({"min.insync.replicas": str(min_isr)}))
        self.decisions.cluster.topics["t"] = Topic("t", ID, config, {0: PartitionState((1, 2, 3))})
        self.epochs = {1: 1, 2: 1, 3: 1}
        self.live(1, 2, 3)

    @property
    def state(self):
        return self.decisions.cluster.partition(KEY)

    def then(self, changes):
        self.decisions.commit(changes)
        return self.state.leader, list(self.state.isr)

    def identity(self, broker):
        return Identity(broker, self.epochs[broker])

    def live(self, *ids, restarted=(), unclean=()):
        for broker in (*restarted, *unclean):
            self.epochs[broker] += 1
        brokers = [BrokerInfo(broker, self.epochs[broker], {}) for broker in ids]
        return self.then(self.decisions.brokers_changed(brokers, dict.fromkeys(unclean, ())))

    def proposal(self, *isr, ahead=0):
        joining = {broker: self.epochs[broker] for broker in isr if broker not in self.state.isr}
        proposal = IsrProposal(KEY, ID, self.state.partition_epoch + ahead, isr, joining)
        return AlterPartitions(self.identity(self.state.leader), [proposal])

    def propose(self, request):
        return self.then(self.decisions.isr_proposed(request))

    def report(self, broker, last_epoch, end_offset):
        """Each epoch is taken to have begun at 50 times its number."""
        epochs = [(epoch, 50 * epoch) for epoch in range(last_epoch + 1)]
        log_end = LogEnd(KEY, ID, self.state.leader_epoch, epochs, end_offset)
        return self.then(self.decisions.log_ends_reported(self.identity(broker), [log_end]))

    def withdraw(self, broker):
        return self.then(self.decisions.broker_withdrew(Withdrawal(self.identity(broker))))

    def damaged(self, broker):
        replica = DamagedReplica(KEY, ID, self.state.leader_epoch)
        return self.then(
            self.decisions.damage_reported(DamageReport(self.identity(broker), [replica]))
        )


def test_a_dead_leader_is_replaced_from_the_isr_in_a_new_epoch():
    script = Script()
    assert script.live(1, 3) == (1, [1, 3])
    assert script.state.leader_epoch == 0
    assert script.live(2, 3) == (3, [3])
    assert script.state.leader_epoch == 1


def test_a_replica_that_fell_behind_is_not_elected():
    """Jepsen, 2013: the ISR shrinks to the leader, which acknowledges alone and then goes."""
    script = Script(min_isr=1)
    script.propose(script.proposal(1))
    assert script.live(2, 3) == (-1, [1])
    assert script.report(2, 0, 5) == script.report(3, 0, 5) == (-1, [1])
    assert script.live(1, 2, 3) == (1, [1])


def test_an_unclean_election_takes_the_fullest_live_replica():
    script = Script(min_isr=1, **{"unclean.leader.election.enable": "true"})
    script.propose(script.proposal(1))
    script.live(2, 3)
    assert script.report(2, 0, 5) == (-1, [1])
    assert script.report(3, 0, 6) == (3, [3])


def test_a_replica_that_left_a_frozen_isr_may_lead():
    """KIP-966: 3 left while writes went on, but nothing was committed after 2 left."""
    script = Script()
    script.live(1, 2)
    script.live(1)
    assert script.live(3) == (-1, [1])
    assert script.live(2, 3) == (2, [2])
    assert script.state.eligible == (1,)
    script.propose(script.proposal(2, 3))
    assert script.state.eligible == ()


def test_the_last_replica_standing_does_not_lead_after_losing_data():
    script = Script()
    script.live(1, 2)
    script.live(1)
    assert script.live(1, unclean=[1]) == (-1, [])
    assert script.live(1, 2) == (2, [2])


def test_with_no_replica_to_trust_all_logs_are_compared_by_epoch_first():
    script = Script()
    assert script.live(1, 2, 3, unclean=[1, 2, 3]) == (-1, [])
    assert script.report(1, 0, 90) == script.report(2, 1, 70) == (-1, [])
    assert script.report(3, 1, 60) == (2, [2])


@pytest.mark.parametrize(("suspect_end", "winner"), [(60, 1), (40, 3), (0, 3)])
def test_a_replica_that_was_out_of_sync_wins_only_if_it_has_all_that_a_suspect_has(
    suspect_end, winner
):
    script = Script()
    script.live(1, 2)
    script.live(1, 2, 3, unclean=[1, 2])
    script.report(1, 0 if suspect_end else -1, suspect_end)
    script.report(2, -1, 0)
    assert script.report(3, 1, 70) == (winner, [winner])


def test_a_restart_between_two_looks_is_a_death_and_a_birth():
    """KIP-380."""
    assert Script().live(1, 2, 3, restarted=[1]) == (2, [2, 3])


def test_a_delayed_proposal_cannot_add_a_broker_that_has_restarted():
    """KAFKA-14140."""
    script = Script()
    script.live(1, 2)
    script.live(1, 2, 3)
    delayed = script.proposal(1, 2, 3)
    script.live(1, 2, 3, unclean=[3])
    assert script.propose(delayed) == (1, [1, 2])


def test_a_refused_proposal_cannot_be_accepted_when_it_comes_again():
    script = Script()
    script.live(1, 2)
    early = script.proposal(1, 2, 3)
    assert script.propose(early) == (1, [1, 2])
    script.live(1, 2, 3)
    assert script.propose(early) == (1, [1, 2])
    assert script.propose(script.proposal(1, 2, 3)) == (1, [1, 2, 3])


def test_a_leader_that_is_ahead_shows_the_controller_that_it_is_deposed():
    """KAFKA-14154."""
    script = Script()
    with pytest.raises(ControllerMoved):
        script.propose(script.proposal(1, 2, ahead=1))


def test_a_broker_that_withdraws_leads_only_as_a_last_resort():
    script = Script()
    assert script.withdraw(1) == (2, [2, 3])
    assert script.propose(script.proposal(1, 2, 3)) == (2, [2, 3])
    assert script.withdraw(2) == (3, [3])
    assert script.withdraw(3) == (3, [3])
    assert script.live(1, 2, 3, restarted=[1]) == (3, [3])
    assert script.propose(script.proposal(3, 1)) == (1, [1])


def test_a_damaged_replica_is_relieved_only_if_another_can_lead():
    script = Script()
    assert script.damaged(1) == (2, [2, 3])
    assert script.damaged(3) == (2, [2])
    assert (script.state.leader_epoch, script.state.eligible) == (2, ())
    assert script.damaged(2) == (2, [2])


def test_leadership_returns_once_the_preferred_replica_is_in_sync():
    script = Script()
    script.live(2, 3)
    script.live(1, 2, 3)
    assert script.decisions.leaders_to_rebalance() == []
    with pytest.raises(ApiError, match="not in sync"):
        script.decisions.elect(KEY, unclean=False)
    script.propose(script.proposal(2, 3, 1))
    assert script.decisions.leaders_to_rebalance() == [KEY]
    assert script.then({KEY: script.decisions.elect(KEY, unclean=False)}) == (1, [2, 3, 1])
