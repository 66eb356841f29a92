"""A leader's view of its followers. Broker 1 leads, and a follower may lag for 10 seconds."""

from msgspec.structs import replace

from kafkalite.broker.metadata.model import PartitionState
from kafkalite.broker.replication.leadership import Leadership


def leading(isr, start_offset=0, active=(2, 3), **state):
    state = PartitionState((1, 2, 3), 1, 0, 0, isr, **state)
    return Leadership(state, start_offset, 10, lambda broker, _: broker in active, now=0)


def fetch(leadership, broker, offset, leader_end, now=0, epoch=1):
    leadership.fetched(broker, epoch, (0, offset), leader_end, now)


def settle(leadership, isr):
    state = leadership.state
    leadership.state_changed(replace(state, isr=isr, partition_epoch=state.partition_epoch + 1), 0)


def test_the_high_watermark_is_the_slowest_in_sync_replica():
    leadership = leading((1, 2, 3))
    fetch(leadership, 2, 9, leader_end=10)
    assert leadership.replicated_offset(10, now=0) == -1
    fetch(leadership, 3, 7, leader_end=10)
    assert leadership.replicated_offset(10, now=0) == 7


def test_a_replica_counts_from_the_moment_it_is_proposed_until_the_verdict():
    """KIP-497: the controller may have accepted, and may elect it, before the leader hears."""
    leadership = leading((1, 2))
    fetch(leadership, 3, 10, leader_end=10)
    assert leadership.propose_growth(10, now=0) == ((1, 2, 3), {3: 1})
    fetch(leadership, 2, 20, leader_end=20, now=100)
    assert leadership.replicated_offset(20, now=100) == 10
    settle(leadership, (1, 2))
    assert leadership.replicated_offset(20, now=100) == 20


def test_a_replica_still_counts_while_its_removal_is_only_proposed():
    """KAFKA-13091."""
    leadership = leading((1, 2, 3))
    fetch(leadership, 2, 20, leader_end=20, now=11)
    assert leadership.propose_shrink(20, now=11).isr == (1, 2)
    assert leadership.replicated_offset(20, now=11) == -1
    settle(leadership, (1, 2))
    assert leadership.replicated_offset(20, now=11) == 20
    assert leadership.propose_growth(0, now=11) is None  # not before it fetches again


def test_reaching_a_new_leaders_stale_high_watermark_is_not_enough_to_join():
    """KAFKA-7128."""
    leadership = leading((1, 2), start_offset=10)
    fetch(leadership, 3, 5, leader_end=10)
    assert leadership.propose_growth(5, now=0) is None
    fetch(leadership, 3, 10, leader_end=10)
    assert leadership.propose_growth(5, now=0)


def test_a_broker_that_is_not_active_is_neither_proposed_nor_waited_for():
    leadership = leading((1,), active=())
    fetch(leadership, 2, 10, leader_end=10)
    assert leadership.propose_growth(10, now=0) is None
    assert leadership.replicated_offset(20, now=0) == 20


def test_followers_of_an_idle_partition_stay_in_sync():
    """KAFKA-7152, and the first write after the pause must not make them look late either."""
    leadership = leading((1, 2, 3))
    for broker in (2, 3):
        fetch(leadership, broker, 10, leader_end=10)
    assert leadership.propose_shrink(10, now=1000) is None
    leadership.appending_at(10, now=1000)
    assert leadership.propose_shrink(11, now=1009) is None
    assert leadership.propose_shrink(11, now=1011).isr == (1,)


def test_a_follower_that_is_always_one_fetch_behind_stays_in_sync():
    """KAFKA-4485. Broker 3 fetches as often, but falls ever further back."""
    leadership = leading((1, 2, 3))
    for second in range(1, 30):
        fetch(leadership, 2, (second - 1) * 10, leader_end=second * 10, now=second)
        fetch(leadership, 3, second, leader_end=second * 10, now=second)
    assert leadership.propose_shrink(300, now=30).isr == (1, 2)


def test_writes_are_refused_below_the_minimum_or_while_others_are_eligible():
    assert not leading((1, 2)).is_under_min_isr(2)
    assert leading((1,)).is_under_min_isr(2)
    assert leading((1,), eligible=(2,)).is_under_min_isr(1)
    assert not leading((1,), adding=(2, 3)).is_under_min_isr(2)


def test_below_the_minimum_only_what_the_eligible_replicas_have_is_committed():
    leadership = leading((1,), eligible=(2,), active=())
    fetch(leadership, 2, 7, leader_end=10)
    assert leadership.may_commit(2)
    assert leadership.replicated_offset(10, now=0) == 7
    assert not leading((1,)).may_commit(2)
    assert not leading((1,), eligible=(2,), last_known_eligible=(3,)).may_commit(2)
