import random

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client._consumer.assignors import (
    ASSIGNORS,
    MemberSubscription,
    assign_cooperative_sticky,
    assign_range,
    assign_round_robin,
)


def partitions(**counts):
    return [TopicPartition(topic, i) for topic, count in counts.items() for i in range(count)]


def shown(plan):
    return {member: " ".join(map(str, share)) for member, share in plan.items()}


def test_range_splits_each_topic_alike():
    members = [MemberSubscription("y", ["a", "b"]), MemberSubscription("x", ["a", "b"])]
    assert shown(assign_range(members, partitions(a=3, b=3))) == {
        "x": "a-0 a-1 b-0 b-1",
        "y": "a-2 b-2",
    }


def test_round_robin_deals_across_topics_and_passes_over_non_readers():
    members = [
        MemberSubscription("x", ["a", "b"]),
        MemberSubscription("y", ["a", "b"]),
        MemberSubscription("z", ["a"]),
    ]
    assert shown(assign_round_robin(members, partitions(a=4, b=3))) == {
        "x": "a-0 a-3 b-1",
        "y": "a-1 b-0 b-2",
        "z": "a-2",
    }


@pytest.mark.parametrize("assign", [assign_range, assign_round_robin])
def test_a_static_member_keeps_its_share_under_a_new_member_id(assign):
    other = MemberSubscription("m", ["a"], "second")
    before = assign([MemberSubscription("a", ["a"], "first"), other], partitions(a=4))
    after = assign([MemberSubscription("z", ["a"], "first"), other], partitions(a=4))
    assert before["a"] == after["z"]


def random_group(rng):
    topics = {name: rng.randint(1, 9) for name in "abcd"}
    members = [MemberSubscription(f"m{i}", rng.sample("abcd", rng.randint(1, 3))) for i in range(5)]
    return members[: rng.randint(1, 5)], partitions(**topics)


@pytest.mark.parametrize("name", ASSIGNORS)
def test_every_wanted_partition_goes_to_exactly_one_of_its_readers(name):
    for seed in range(200):
        members, everything = random_group(random.Random(seed))
        plan = ASSIGNORS[name].assign(members, everything)
        wanted = [p for p in everything if any(p.topic in m.topics for m in members)]
        assert sorted(p for share in plan.values() for p in share) == wanted
        assert all(p.topic in m.topics for m in members for p in plan[m.id])


def rejoined(members, plan):
    return [member._replace(owned=plan.get(member.id, ()), generation=1) for member in members]


def test_cooperative_frees_a_partition_before_it_moves_it():
    everything = partitions(a=4)
    members = [MemberSubscription("x", ["a"], owned=everything), MemberSubscription("y", ["a"])]
    first = assign_cooperative_sticky(members, everything)
    assert shown(first) == {"x": "a-0 a-1", "y": ""}
    second = assign_cooperative_sticky(rejoined(members, first), everything)
    assert shown(second) == {"x": "a-0 a-1", "y": "a-2 a-3"}


def test_cooperative_believes_the_claim_from_the_later_generation():
    a0, a1 = everything = partitions(a=2)
    members = [
        MemberSubscription("x", ["a"], None, [a1], 7),
        MemberSubscription("y", ["a"], None, [a0, a1], 3),
    ]
    assert assign_cooperative_sticky(members, everything) == {"x": [a1], "y": [a0]}


def test_cooperative_settles_into_balance_without_ever_sharing_a_partition():
    for seed in range(200):
        members, everything = random_group(random.Random(seed))
        plan = assign_cooperative_sticky(members[:-1], everything)
        for _ in range(4):
            members = rejoined(members, plan)
            plan = assign_cooperative_sticky(members, everything)
            for member in members:
                held_by_others = {p for m in members if m is not member for p in m.owned}
                assert held_by_others.isdisjoint(plan[member.id])
        assert plan == {member.id: member.owned for member in members}
        for busy in members:
            for idle in members:
                if any(p.topic in idle.topics for p in plan[busy.id]):
                    assert len(plan[busy.id]) <= len(plan[idle.id]) + 1
