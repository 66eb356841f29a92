"""Listing, deleting and expiring groups and their offsets."""

import pytest

from kafkalite.broker.groups.classic.records import GroupEntry
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.protocol.errors import ErrorCode as E
from tests.support.groups import NO_OFFSET, idle, now_ms, subscription

T0, T1, U0 = ("t", 0), ("t", 1), ("u", 0)
RETENTION = 120


@pytest.fixture
async def rig(make_rig):
    return await make_rig(
        {"offsets.retention.minutes": 2, "offsets.retention.check.interval.ms": 1000}
    )


async def abandoned(rig, offsets):
    (member,) = await rig.stable(rig.client())
    await member.commit(offsets)
    await member.leave()


async def test_lists_are_filtered_by_state_and_type(rig, clock):
    await rig.stable(rig.client())
    await rig.commit({T0: 1}, group="simple")
    assert await rig.list(types_filter=["Classic"]) == ["g", "simple"]
    assert await rig.list(states_filter=["EMPTY"]) == ["simple"]
    assert await rig.list(types_filter=["consumer"]) == []


async def test_only_an_empty_group_can_be_deleted(rig, clock):
    assert await rig.delete() == await rig.delete_offsets(T0) == E.GROUP_ID_NOT_FOUND
    await rig.stable(rig.client())
    assert await rig.delete() == E.NON_EMPTY_GROUP


async def test_a_deleted_group_does_not_return_after_a_restart(rig, clock):
    """Redpanda's issue 4900: the offsets had no tombstones, and brought the group back."""
    await abandoned(rig, {T0: 1, U0: 2})
    assert await rig.delete() == E.NONE
    tombstones = [OffsetEntry("g", T0, None), OffsetEntry("g", U0, None), GroupEntry("g", None)]
    assert rig.entries()[-3:] == tombstones
    await rig.fail_over()
    assert (await rig.list(), await rig.offsets()) == ([], {})
    assert (await rig.client().join()).generation_id == 1


async def test_a_deletion_covers_a_commit_in_flight_and_counts_only_once_replicated(rig, clock):
    await abandoned(rig, {T0: 1})
    rig.stall()
    await rig.start(rig.commit({T1: 2}))
    assert await rig.delete() == E.COORDINATOR_NOT_AVAILABLE
    assert await rig.offsets() == {T0: 1}
    assert (await rig.client().join()).error_code == E.COORDINATOR_NOT_AVAILABLE
    assert await rig.commit({T0: 3}) == E.COORDINATOR_NOT_AVAILABLE
    await rig.flow()
    assert await rig.list() == []
    await rig.fail_over()
    assert await rig.list() == []


async def test_a_deletion_that_cannot_be_written_changes_nothing(rig, clock):
    await abandoned(rig, {T0: 1})
    rig.freeze()
    assert await rig.delete() == await rig.delete_offsets(T0) == E.COORDINATOR_NOT_AVAILABLE
    assert (await rig.state(), await rig.offsets()) == ("Empty", {T0: 1})


async def test_a_large_deletion_is_split_into_batches_within_the_limit(make_rig, clock):
    rig = await make_rig({"message.max.bytes": 300})
    rig.create_topic("wide", 100)
    for index in range(100):
        await rig.commit({("wide", index): 1})
    assert await rig.delete() == E.NONE
    assert max(header.size for header, _ in rig.log.batches(0)) <= 300
    await rig.fail_over()
    assert await rig.list() == []


async def test_offsets_can_be_deleted_unless_their_topic_is_being_read(rig, clock):
    (member,) = await rig.stable(rig.client())
    await member.commit({T0: 1, U0: 2})
    assert await rig.delete_offsets(T0, U0, ("u", 9)) == {
        T0: E.GROUP_SUBSCRIBED_TO_TOPIC,
        U0: E.NONE,
        ("u", 9): E.UNKNOWN_TOPIC_OR_PARTITION,
    }
    assert await rig.offsets() == {T0: 1}
    await member.leave()
    assert await rig.delete_offsets(T0) == E.NONE
    assert await rig.list() == []


@pytest.mark.parametrize(
    ("kind", "error"), [("connect", E.NON_EMPTY_GROUP), ("consumer", E.GROUP_SUBSCRIBED_TO_TOPIC)]
)
async def test_a_group_with_opaque_metadata_keeps_all_its_offsets(rig, clock, kind, error):
    (member,) = await rig.stable(rig.client(kind=kind, protocols={"x": b"?"}))
    await member.commit({U0: 1})
    assert await rig.delete_offsets(U0) == error
    await rig.wait(2 * RETENTION, member)
    assert await rig.offsets() == {U0: 1}


async def test_retention_counts_from_when_the_group_became_empty(rig, clock):
    """KIP-211. A failover does not start the count again."""
    (member,) = await rig.stable(rig.client())
    await member.commit({T0: 1, U0: 2})
    await rig.wait(2 * RETENTION, member)
    assert await rig.offsets() == {T0: 1}
    await member.leave()
    await rig.wait(RETENTION - 2)
    await rig.fail_over()
    assert await rig.offsets() == {T0: 1}
    await rig.wait(4)
    assert await rig.list() == []
    await rig.fail_over()
    assert await rig.list() == []


async def test_offsets_of_a_group_that_never_had_members_expire_one_by_one(rig, clock):
    await rig.commit({T0: 1, T1: 1})
    await rig.wait(RETENTION - 10)
    await rig.commit({T1: 2})
    await rig.wait(12)
    assert await rig.offsets() == {T1: 2}


async def test_old_clients_choose_their_own_retention_or_timestamp(rig, clock):
    await rig.commit({T0: 1}, 2, retention_time_ms=5000)
    await rig.commit({T1: 1}, 2, retention_time_ms=2**63 - 1)
    await rig.commit({U0: 1}, 1, extra={"commit_timestamp": now_ms() - RETENTION * 1000})
    await rig.fail_over()
    await rig.wait(2)
    assert await rig.offsets() == {T0: 1, T1: 1}
    await rig.wait(2 * RETENTION)
    assert await rig.offsets() == {T1: 1}


async def test_nothing_expires_during_a_rebalance(rig, clock):
    """KAFKA-13636: the member that is joining may be about to read those partitions."""
    await abandoned(rig, {U0: 1})
    await rig.wait(RETENTION - 10)
    member = rig.client()
    await member.join()
    await rig.wait(20, member)
    assert (await rig.state(), await rig.offsets()) == ("CompletingRebalance", {U0: 1})
    await member.sync()
    await rig.wait(RETENTION + 2, member)
    assert await rig.offsets() == {}


async def test_a_quiet_topics_offset_outlasts_a_restart_of_its_only_reader(rig, clock):
    reader = rig.client(protocols={"range": subscription("u")})
    other, _ = await rig.stable(rig.client(), reader)
    await reader.commit({U0: 2})
    await rig.wait(2 * RETENTION, other, reader)
    await reader.leave()
    await rig.stable(other)
    await rig.wait(10, other)
    assert await rig.offsets() == {U0: 2}


async def test_a_commit_to_a_group_that_has_long_been_empty_gets_the_whole_retention(rig, clock):
    """As after a reset of offsets, or from a consumer that has turned to `assign`."""
    await abandoned(rig, {T0: 1, T1: 1})
    await rig.wait(RETENTION - 5)
    await rig.commit({T0: 2})
    await rig.wait(RETENTION - 5)
    assert await rig.offsets() == {T0: 2}


async def test_offsets_do_not_expire_by_default(make_rig, clock):
    """The consumer would start again at the end, and skip all that had come meanwhile."""
    day = 24 * 3600
    rig = await make_rig({"offsets.retention.check.interval.ms": 30 * day * 1000})
    await abandoned(rig, {T0: 1})
    await rig.commit({U0: 2}, group="assigned")
    await rig.wait(400 * day)
    assert (await rig.offsets(), await rig.offsets("assigned")) == ({T0: 1}, {U0: 2})


async def test_expiry_does_not_bury_a_commit_in_flight(rig, clock):
    await rig.commit({T0: 1})
    await rig.wait(RETENTION - 1.5)
    rig.stall()
    await rig.start(rig.commit({T0: 2}))
    await rig.wait(3)
    await rig.flow()
    assert await rig.offsets() == {T0: 2}


async def test_offsets_go_with_their_topic(rig, clock):
    """KAFKA-2000: a new topic of the same name would be read from the old one's offsets."""
    await rig.commit({T0: 1, U0: 2})
    rig.stall()
    await rig.start(rig.commit({T1: 1}))
    rig.delete_topic("t")
    await rig.flow()
    assert rig.entries()[-2:] == [OffsetEntry("g", T0, None), OffsetEntry("g", T1, None)]
    assert await rig.offsets() == {U0: 2}


@pytest.mark.parametrize("fails_over", [False, True])
async def test_offsets_outlast_their_topics_absence(rig, clock, fails_over):
    await rig.commit({T0: 1})
    restore = rig.mislay_topic("t")
    if fails_over:
        await rig.fail_over()
    await rig.wait(5)
    # Other brokers may have the topic back already, and their consumers must not start afresh.
    assert (await rig.fetch([T0]))[T0].committed_offset == 1
    restore()
    await rig.fail_over()
    assert await rig.offsets() == {T0: 1}


async def test_a_topic_that_takes_an_absent_ones_name_starts_without_offsets(rig, clock):
    await rig.commit({T0: 1})
    rig.mislay_topic("t")
    await idle()
    rig.create_topic("t")
    assert (await rig.fetch([T0]))[T0].committed_offset == NO_OFFSET


@pytest.mark.parametrize("when", ["down", "loading", "frozen", "serving"])
async def test_a_topic_that_is_created_again_starts_without_offsets(rig, clock, when):
    """KAFKA-2000, for a coordinator that never sees the name missing, or cannot write."""
    await rig.commit({T0: 1, U0: 2})
    if when == "frozen":
        rig.freeze()
    elif when != "serving":
        rig.elect(2 if when == "down" else 1)
    rig.delete_topic("t")
    rig.create_topic("t")
    if when == "down":
        rig.elect()
    await idle()
    assert (await rig.fetch([T0]))[T0].committed_offset == NO_OFFSET
    if when == "frozen":
        await rig.flow()
        await rig.wait(2)
    assert rig.entries()[-1] == OffsetEntry("g", T0, None)
    await rig.commit({T0: 7})
    await rig.fail_over()
    assert await rig.offsets() == {T0: 7, U0: 2}
