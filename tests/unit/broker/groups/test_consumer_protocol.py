"""The group protocol of KIP-848."""

import itertools
import random

import pytest
import trio

from kafkalite.broker.groups.consumer import reconciling
from kafkalite.broker.groups.consumer.assignors import assign_ranges, assign_uniformly
from kafkalite.broker.groups.consumer.group import Member
from kafkalite.protocol import consumer_protocol as wire
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.errors import ErrorCode as Code
from kafkalite.protocol.messages.consumer_group_describe import (
    CONSUMER_GROUP_DESCRIBE,
    ConsumerGroupDescribeRequest,
)
from kafkalite.protocol.messages.consumer_group_heartbeat import CONSUMER_GROUP_HEARTBEAT
from kafkalite.protocol.messages.offset_commit import OffsetCommitRequest
from kafkalite.protocol.messages.offset_fetch import (
    OFFSET_FETCH,
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
)
from tests.support.consumer_members import ConsumerMember
from tests.support.groups import idle

AT_ONCE = {"group.consumer.assignment.interval.ms": 0}


@pytest.fixture
async def rig(make_rig):
    return await make_rig(AT_ONCE)


async def beat(rig, member, epoch=None):
    return member.hear(await rig.call(CONSUMER_GROUP_HEARTBEAT, member.request(epoch)))


async def settle(rig, *members):
    for _, member in itertools.product(range(4), members):
        await beat(rig, member)
        member.revoke()


async def describe(rig):
    return (await rig.call(CONSUMER_GROUP_DESCRIBE, ConsumerGroupDescribeRequest(["g"]))).groups[0]


async def commit(rig, member, epoch, index=0):
    identity = {"member_id": member.id, "generation_id_or_member_epoch": epoch}
    return await rig.commit({("t", index): 1}, **identity)


async def storm(rig, seed):
    """Members come, go and change. Replies are lost, writes fail, and the coordinator moves."""
    rng = random.Random(seed)
    members = [ConsumerMember(name, assignor=rng.choice([None, "range"])) for name in "abcd"]
    for _ in range(150):
        member, draw = rng.choice(members), rng.random()
        if draw < 0.5:
            await beat(rig, member)
        elif draw < 0.7:
            member.revoke()
        elif draw < 0.76:
            await rig.call(CONSUMER_GROUP_HEARTBEAT, member.request())
        elif draw < 0.82:
            member.topics = rng.sample(["t", "u"], rng.randint(1, 2))
        elif draw < 0.87:
            member.epoch, member.owned, member.assigned = 0, set(), set()
            await beat(rig, member, -1)
        elif draw < 0.92:
            rng.choice([rig.freeze, rig.stall])()
            await beat(rig, member)
            await rig.flow()
            for each in members:  # so that no session ends
                await beat(rig, each)
        elif draw < 0.97:
            await rig.fail_over()
        else:
            rig.delete_topic("u")
            rig.create_topic("u", rng.randint(1, 8))
        for one, other in itertools.combinations(members, 2):
            assert not one.owned & other.owned, "two owners"
    await settle(rig, *members)
    assert (await describe(rig)).group_state == "Stable"
    topics = [rig.cache.topics[name] for name in {t for m in members for t in m.topics}]
    wanted = [(topic.id, index) for topic in topics for index in topic.partitions]
    assert sorted(p for member in members for p in member.owned) == sorted(wanted)


@pytest.mark.parametrize("seed", range(8))
async def test_no_partition_has_two_owners_and_each_gets_one(rig, clock, seed):
    await storm(rig, seed)


async def test_the_storm_catches_a_coordinator_that_does_not_wait(rig, clock, monkeypatch):
    monkeypatch.setattr(reconciling, "free_for", lambda _group, member: list(member.target))
    with pytest.raises(AssertionError, match="two owners"):
        await storm(rig, 0)


@pytest.mark.parametrize("seed", range(20))
def test_uniform_is_complete_even_and_sticky(seed):
    rng = random.Random(seed)
    topics = {name: (name.encode(), rng.randint(1, 20)) for name in "abcd"}
    members = []
    for number in range(8):
        names = rng.sample("abcd", rng.randint(1, 4)) if seed % 2 else "abcd"
        members.append(Member(str(number), topic_names=frozenset(names)))
        used = {name: topics[name] for m in members for name in m.topic_names}
        shares = assign_uniformly(members, used)
        every = sorted((id_, i) for id_, count in used.values() for i in range(count))
        assert sorted(p for share in shares.values() for p in share) == every
        for giver, taker in itertools.product(members, members):
            held = {id_.decode() for id_, _ in shares[giver.id]}
            assert held <= giver.topic_names
            if held & taker.topic_names:
                assert len(shares[giver.id]) <= len(shares[taker.id]) + 1
        if not seed % 2:  # only the newcomer gains
            assert all(set(shares[m.id]) <= m.target for m in members[:-1])
        for member in members:
            member.target = frozenset(shares[member.id])


def test_range_splits_topics_of_one_size_alike():
    members = [Member(id_, topic_names=frozenset("tu")) for id_ in "ba"]
    shares = assign_ranges(members, {"t": (b"t", 3), "u": (b"u", 3)})
    assert shares["b"] == [(b"t", 2), (b"u", 2)]


async def test_a_failover_changes_nothing(rig, clock):
    await settle(rig, *(members := [ConsumerMember("a"), ConsumerMember("b")]))
    before = await describe(rig)
    await rig.fail_over()
    await settle(rig, *members)
    assert await describe(rig) == before


async def test_silent_and_slow_members_are_removed(rig, clock):
    slow, silent, good = (ConsumerMember(name) for name in "abc")
    await settle(rig, slow)
    await beat(rig, silent)
    for seconds, left in (25, "abc"), (25, "ac"), (25, "c"):
        await beat(rig, good)
        await beat(rig, slow)
        await trio.sleep(seconds)
        assert sorted(m.member_id for m in (await describe(rig)).members) == list(left)
    await settle(rig, good)
    assert len(good.owned) == 3


async def test_a_static_member_comes_back_to_its_partitions(rig, clock):
    old, other = ConsumerMember("a", instance="i"), ConsumerMember("b")
    await settle(rig, old, other)
    new, owned, epoch = ConsumerMember("c", instance="i"), old.owned, other.epoch
    assert await beat(rig, new) == Code.UNRELEASED_INSTANCE_ID
    assert await beat(rig, old, 1000) == Code.FENCED_MEMBER_EPOCH
    assert await beat(rig, old) == Code.NONE
    await beat(rig, old, -2)
    await rig.fail_over()
    await settle(rig, other, new)
    assert (new.owned, other.epoch) == (owned, epoch)
    assert await beat(rig, old, epoch) == Code.FENCED_INSTANCE_ID


async def test_a_pattern_follows_the_topics(rig, clock):
    await settle(rig, member := ConsumerMember("a", [], pattern="(x+x+)+y|t"))
    member.pattern = None  # as before
    rig.create_topic("x" * 249, 5)  # which a backtracking matcher would never finish
    rig.create_topic("xxy", 1)
    await settle(rig, member)
    assert len(member.owned) == 4
    rig.delete_topic("t")
    await settle(rig, member)
    assert len(member.owned) == 1
    for bad in "(", "(?=t)t", "[a-z]{1000}" * 500:
        assert await beat(rig, ConsumerMember("b", pattern=bad)) == Code.INVALID_REGULAR_EXPRESSION


async def test_commits_are_fenced_by_the_epoch(rig, clock):
    await settle(rig, first := ConsumerMember("a", assignor="range"))
    epoch = first.epoch
    await settle(rig, first, ConsumerMember("b"))
    assert await commit(rig, first, epoch, 0) == Code.NONE  # its own all along
    assert await commit(rig, first, epoch, 2) == Code.STALE_MEMBER_EPOCH
    assert await commit(rig, first, first.epoch + 1) == Code.STALE_MEMBER_EPOCH
    assert await rig.commit({("t", 0): 1}) == Code.UNKNOWN_MEMBER_ID


async def test_only_an_empty_group_is_deleted(rig, clock):
    await settle(rig, member := ConsumerMember("a"))
    await commit(rig, member, member.epoch)
    assert await rig.list(types_filter=["consumer"]) == ["g"]
    assert await rig.list(types_filter=["classic"]) == []
    assert await rig.delete() == Code.NON_EMPTY_GROUP
    assert await rig.delete_offsets(("t", 0)) == Code.GROUP_SUBSCRIBED_TO_TOPIC
    await beat(rig, member, -1)
    assert await rig.delete() == Code.NONE
    await rig.fail_over()
    assert await rig.list() == []


async def test_an_empty_group_expires_with_its_offsets(make_rig, clock):
    rig = await make_rig({"offsets.retention.minutes": 1})
    await settle(rig, member := ConsumerMember("a"))
    assert await commit(rig, member, member.epoch) == Code.NONE
    await trio.sleep(700)
    assert await rig.list() == []


async def test_limits(make_rig, clock):
    rig = await make_rig({"group.consumer.max.size": 1})
    huge = ConsumerMember("z", [f"{number:0249}" for number in range(5000)])
    assert await beat(rig, huge) == Code.INVALID_REQUEST
    assert await beat(rig, ConsumerMember("a")) == Code.NONE
    assert await beat(rig, ConsumerMember("b")) == Code.GROUP_MAX_SIZE_REACHED


async def classic_owner(rig, user_data=None):
    await (old := rig.client()).join()
    share = wire.ConsumerProtocolAssignment([wire.TopicPartition("t", [0, 1, 2])], user_data)
    await old.sync({old.id: wire.encode_assignment(share, 0)})
    return old


async def test_a_group_moves_between_the_protocols_with_its_offsets(rig, clock):
    async def rejoin():
        await rig.fail_over()
        assert await old.heartbeat() == Code.REBALANCE_IN_PROGRESS
        await old.join()
        (topic,) = wire.decode_assignment((await old.sync()).assignment).assigned_partitions
        return len(topic.partitions)

    old = await classic_owner(rig)
    await old.commit({("t", 0): 7})
    await settle(rig, new := ConsumerMember("z"))
    assert not new.owned
    kept = await rejoin()
    await settle(rig, new)
    assert sorted([kept, len(new.owned)]) == [1, 2]

    await beat(rig, new, -1)
    assert await rejoin() == 3
    await old.heartbeat()
    await idle()
    await rig.fail_over()
    assert await rig.list(types_filter=["classic"]) == ["g"]
    assert (await rig.members(), await rig.offsets()) == ([old.id], {("t", 0): 7})


async def test_a_group_whose_assignor_has_its_own_data_stays_classic(rig, clock):
    old = await classic_owner(rig, b"tasks")
    assert await beat(rig, ConsumerMember("z")) == Code.GROUP_ID_NOT_FOUND
    assert await old.heartbeat() == Code.NONE


async def test_fetches_and_transactions_are_fenced_by_the_epoch(rig, clock):
    def in_transaction(*identity):
        request = OffsetCommitRequest("g", *identity)
        return rig.groups.decide("g", lambda s, g, r: g.check_commit(s, r, True), request)

    await settle(rig, member := ConsumerMember("a"))
    for member_id, epoch, error in (
        ("a", member.epoch, Code.NONE),
        (None, -1, Code.NONE),
        ("a", member.epoch - 1, Code.STALE_MEMBER_EPOCH),
        ("b", member.epoch, Code.UNKNOWN_MEMBER_ID),
    ):
        request = OffsetFetchRequest(groups=[OffsetFetchRequestGroup("g", member_id, epoch)])
        assert (await rig.call(OFFSET_FETCH, request)).groups[0].error_code == error
    in_transaction(member.epoch, "a")
    in_transaction(-1, "")
    with pytest.raises(ApiError) as refusal:
        in_transaction(member.epoch + 1, "a")
    assert refusal.value.code == Code.ILLEGAL_GENERATION
