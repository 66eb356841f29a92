"""The plans of kl-reassign-partitions."""

import cProfile
import random
from collections import Counter

import pytest

from kafkalite.broker.controller.balancing import resize, spread
from kafkalite.broker.controller.placement import Load, place
from kafkalite.broker.metadata.model import BrokerInfo
from kafkalite.client import TopicPartition


def placed(racks, topics):
    brokers, assignment = [BrokerInfo(id_, 1, {}, rack) for id_, rack in racks.items()], {}
    for number, (count, factor) in enumerate(topics):
        lists = place(brokers, count, factor, Load.of([]), Load.of(list(assignment.values())))
        assignment |= {TopicPartition(f"t{number}", i): list(ids) for i, ids in enumerate(lists)}
    return assignment


def copies(before, after):
    return sum(broker not in before[p] for p in after for broker in after[p])


def gap(counts, brokers):
    return max(counts[b] for b in brokers) - min(counts[b] for b in brokers)


@pytest.mark.parametrize("size", [3, 4, 6])
def test_a_new_broker_gets_its_share_of_each_topic_and_nothing_else_moves(size):
    before = placed(dict.fromkeys(range(size)), [(4 * size * (size + 1), 3)] * 3)
    brokers = dict.fromkeys(range(size + 1))
    after = spread(before, brokers)
    assert copies(before, after) == 3 * len(before) // len(brokers)
    for topic in ("t0", "t1", "t2"):
        load = Load.of([ids for p, ids in after.items() if p.topic == topic])
        assert gap(load.holds, brokers) <= 2
        assert gap(load.leads, brokers) <= 2


def test_only_a_retiring_brokers_replicas_move():
    before = placed(dict.fromkeys(range(5)), [(40, 3), (20, 2), (10, 1)])
    after = spread(before, dict.fromkeys(range(4)))
    assert copies(before, after) == sum(4 in ids for ids in before.values())


@pytest.mark.parametrize("racks", ["aaaa", "aabb", "aabbcc", "aaabbc", "abcd"])
def test_any_assignment_becomes_even_and_then_stays(racks):
    brokers, rng = dict(enumerate(racks)), random.Random(racks)
    for _ in range(20):
        before = {
            TopicPartition(rng.choice("xyz"), index): rng.sample(range(1, 8), rng.randint(2, 3))
            for index in range(rng.randint(1, 40))
        }
        after = spread(before, brokers)
        for partition, ids in after.items():
            assert len(set(ids) & brokers.keys()) == len(before[partition])
            assert len({racks[b] for b in ids}) == min(len(ids), len(set(racks)))
        holds = Counter(b for ids in after.values() for b in ids)
        for rack in set(racks):
            assert gap(holds, [b for b in brokers if racks[b] == rack]) <= 1
        if len(set(racks)) == 1:
            assert gap(Counter(ids[0] for ids in after.values()), brokers) <= 1
        assert spread(after, brokers) == after


@pytest.mark.parametrize("per_topic", [2, 10_000])
def test_planning_costs_no_more_than_the_partitions_do(per_topic):
    def calls(count):
        before = {TopicPartition(f"t{i // per_topic}", i): [0, 1, 2] for i in range(count)}
        with cProfile.Profile() as profile:
            spread(before, dict.fromkeys(range(3)))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(3000) < 15 * calls(300)


def test_new_replicas_go_to_other_racks_and_idle_brokers():
    racks = {1: "a", 2: "a", 3: "b", 4: "b"}
    current = {("t", 0): [1], ("other", 0): [3]}
    assert resize(current, racks, {("t", 0): [1]}, 2) == {("t", 0): [1, 4]}


@pytest.mark.parametrize(
    ("live", "in_sync", "kept"),
    [([1, 2, 3], [1, 2, 3], [1]), ([1, 2, 3], [3], [3]), ([2], [1, 2], [2])],
)
def test_the_replica_that_is_kept_has_every_record(live, in_sync, kept):
    plan = resize({("t", 0): [1, 2, 3]}, dict.fromkeys(live), {("t", 0): in_sync}, 1)
    assert plan == {("t", 0): kept}
