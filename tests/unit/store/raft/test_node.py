from collections import Counter

import pytest
from msgspec.structs import replace

from kafkalite.net.network import Address
from kafkalite.store.raft import leader as leader_module
from kafkalite.store.raft.leader import Leader
from kafkalite.store.raft.messages import (
    Append,
    AppendReply,
    Member,
    Message,
    VoteReply,
    VoteRequest,
)
from kafkalite.store.raft.node import Node, Role
from tests.support.history import Violation
from tests.support.raft.bench import TIMEOUT, Bench, among
from tests.support.raft.storm import Storm


def led_by_1(count=3, spares=0):
    bench = Bench(count, spares=spares)
    bench.elect(1)
    return bench


@pytest.fixture
def small_messages(monkeypatch):
    monkeypatch.setattr(leader_module, "_MAX_MESSAGE_ENTRIES", 1)
    monkeypatch.setattr(leader_module, "MAX_MESSAGE_BYTES", 40)


def storms(seeds):
    return sum((Storm(seed).run(steps=1000) for seed in seeds), Counter())


def test_random_histories_keep_the_promises():
    counts = storms(range(30))
    assert min(counts[each] for each in ("reads", "restored", "changes", "wipes", "terms")) > 3


def test_random_histories_with_small_messages(small_messages):
    assert storms(range(30, 54))["restored"] > 3


def test_a_node_that_was_cut_off_does_not_depose_the_leader():
    bench = led_by_1()
    bench.run_for(10 * TIMEOUT, among(1, 2))
    bench.run_for(3 * TIMEOUT)
    assert [(bench[n].term, bench[n].leader_id) for n in (1, 2, 3)] == [(1, 1)] * 3


def test_a_leader_that_is_cut_off_steps_down():
    bench = led_by_1()
    bench.run_for(4 * TIMEOUT, among(2, 3))
    assert bench[1].leader is None
    assert bench.leader().id in (2, 3)


def test_a_known_death_is_followed_by_an_election_at_once():
    bench = led_by_1()
    for survivor in 2, 3:
        bench[survivor].on_death(1, bench.now)
    bench.run_for(TIMEOUT / 5, among(2, 3))
    assert bench.leader().term == 2


def test_a_handover_waits_for_the_successor_to_catch_up():
    bench = led_by_1()
    index = bench.propose(1, b"x", among(1, 2))
    bench[1].hand_over(3, bench.now)
    bench.step(1)
    bench.settle()
    assert (bench.leader().id, bench[3].log.commit_index) == (3, index + 1)


def test_the_first_election_needs_every_voter():
    bench = Bench(3)
    bench.run_for(10 * TIMEOUT, among(1, 2))
    assert bench.leader() is None


def test_a_wiped_voter_cannot_help_a_stale_one_to_lead():
    bench = led_by_1()
    index = bench.propose(1, b"precious", among(1, 2))
    bench.servers[2].format(bench.founders)
    bench.run_for(10 * TIMEOUT, among(2, 3))
    assert bench.leader() is None
    bench.run_for(10 * TIMEOUT)
    assert bench.chosen[index][0].command == b"precious"
    assert bench[2].is_voter
    assert b"precious" in bench.servers[2].applied


@pytest.mark.parametrize("term", [1, 2])
def test_a_wiped_voter_that_founds_a_quorum_of_its_own_finds_out(term):
    alone = led_by_1(1)[1]
    assert alone.is_from_rival(Message(2, "other", term, Append(1, 5, 1, [], 5)))
    assert not alone.is_from_rival(Message(2, "removed", term, VoteRequest(5, 1, is_trial=True)))


def test_a_learner_gets_a_snapshot_in_pieces_and_then_votes(small_messages):
    bench = led_by_1(1, spares=1)
    for number in range(50):
        bench.propose(1, b"%d" % number)
    bench.servers[1].compact()
    bench[1].leader.change_member(2, Member(Address("node", 2), bench[2].incarnation, False), 0)
    assert bench[1].log.voters == [1]
    bench.run_for(TIMEOUT)
    assert bench[2].log.voters == [1, 2]
    assert bench.servers[2].applied == bench.servers[1].applied
    assert bench[2].log.snapshot.index == 51


def test_a_leader_that_removes_itself_steps_down_once_that_is_committed():
    bench = led_by_1()
    bench[1].leader.change_member(1, None, bench.now)
    assert not bench[1].leader.may_change_members
    bench.run_for(5 * TIMEOUT)
    assert bench[1].role is Role.FOLLOWER
    assert bench.leader().log.voters == [2, 3]


def only_votes(*nodes):
    inside = among(*nodes)
    return lambda target, m: inside(target, m) and isinstance(m.body, VoteRequest | VoteReply)


def figure_8():
    """The paper's: an entry of an old term reaches a majority, and is then replaced."""
    bench = led_by_1(5)
    index = bench.propose(1, b"old", among(1, 2))
    bench.servers[1].restart()
    bench.elect(5, only_votes(3, 4, 5))
    bench.servers[5].restart()

    def up_to_the_old_entry(target, message):
        body = message.body
        is_newer = isinstance(body, Append) and body.previous_index + len(body.entries) > index
        is_probe = isinstance(body, Append) and bench[target].log.last_index < body.previous_index
        return among(1, 2, 3)(target, message) and (is_probe or not is_newer)

    for _ in range(2):  # The first try only tells it of the newer term.
        if not bench[1].leader:
            bench.elect(1, up_to_the_old_entry)
    bench[1].leader.request_heartbeat()
    bench.step(1)
    bench.settle(lambda t, m: up_to_the_old_entry(t, m) and (t != 2 or not m.body.entries))
    assert [bench[n].log.term_at(index) for n in (1, 2, 3)] == [1, 1, 1]
    for _ in range(2):
        if not bench[5].leader:
            bench.elect(5, among(2, 3, 4, 5))
    assert bench.chosen[index][0].term == 2


def test_an_earlier_terms_entry_is_not_committed_by_count(small_messages):
    figure_8()


def test_a_planted_commit_by_count_is_caught(small_messages, monkeypatch):
    monkeypatch.setattr(Leader, "_is_of_this_term", lambda self, index: True)
    with pytest.raises((Violation, AssertionError), match="committed"):
        figure_8()


def test_a_planted_vote_that_is_not_saved_is_caught(monkeypatch):
    take_output = Node.take_output

    def without_vote(self):
        output = take_output(self)
        ballot = output.ballot and replace(output.ballot, voted_for=None)
        return type(output)(**vars(output) | {"ballot": ballot})

    monkeypatch.setattr(Node, "take_output", without_vote)
    with pytest.raises(Violation, match=r"voted twice|two leaders"):
        storms(range(200))


def test_a_planted_stale_read_is_caught(monkeypatch):
    monkeypatch.setattr(Leader, "may_read", lambda self, ticket: self.knows_all_commits)
    with pytest.raises(Violation, match="stale state"):
        storms(range(200))


def test_a_late_refusal_does_not_set_a_follower_back():
    bench = led_by_1()
    bench.propose(1, b"x")
    bench[1].leader.on_reply(2, AppendReply(serial=1, is_match=False, index=0), bench.now)
    assert bench[1].leader.followers[2].next_index == 3
