"""Committing and fetching offsets."""

import pytest
import trio

from kafkalite.protocol.errors import ErrorCode as E
from tests.support.groups import NO_OFFSET, SESSION, idle

T0, T1 = ("t", 0), ("t", 1)


@pytest.mark.parametrize("version", range(10))
async def test_what_is_committed_is_fetched_in_every_version(rig, clock, version):
    extra = {"committed_leader_epoch": 7, "committed_metadata": "note"}
    assert await rig.commit({T0: 5}, version, extra=extra) == E.NONE
    await rig.fail_over()
    found = await rig.fetch([T0, T1], version)
    assert (found[T0].committed_offset, found[T0].metadata) == (5, "note")
    assert found[T0].committed_leader_epoch == (7 if version >= 6 else -1)
    assert (found[T1].committed_offset, found[T1].error_code) == (NO_OFFSET, E.NONE)


async def test_a_group_without_a_name_may_store_offsets(rig, clock):
    assert await rig.commit({T0: 5}, group="", extra={"committed_metadata": None}) == E.NONE
    assert await rig.offsets(group="") == {T0: 5}


async def test_only_members_commit_while_there_are_any(rig, clock):
    assert await rig.commit({T0: 1}, generation_id_or_member_epoch=4) == E.ILLEGAL_GENERATION
    (member,) = await rig.stable(rig.client())
    assert await rig.commit({T0: 1}) == E.UNKNOWN_MEMBER_ID
    await rig.start(rig.client().join())
    assert await member.commit({T0: 2}) == E.NONE
    await member.join()
    assert await member.commit({T0: 3}) == E.REBALANCE_IN_PROGRESS
    assert await rig.offsets() == {T0: 2}


async def test_a_commit_counts_as_a_heartbeat(rig, clock):
    (member,) = await rig.stable(rig.client())
    for _ in range(3):
        await rig.wait(SESSION - 1)
        assert await member.commit({T0: 1}) == E.NONE


async def test_each_partition_is_judged_alone(make_rig, clock):
    rig = await make_rig({"offset.metadata.max.bytes": 4})
    assert await rig.commit({T0: 1, ("t", 3): 1, ("nowhere", 0): 1}) == {
        T0: E.NONE,
        ("t", 3): E.UNKNOWN_TOPIC_OR_PARTITION,
        ("nowhere", 0): E.UNKNOWN_TOPIC_OR_PARTITION,
    }
    assert await rig.commit({T0: 2}, extra={"committed_metadata": "four"}) == E.NONE
    too_long = {"committed_metadata": "five!"}
    assert await rig.commit({T0: 3}, extra=too_long) == E.OFFSET_METADATA_TOO_LARGE
    assert await rig.offsets() == {T0: 2}


async def test_an_offset_is_visible_only_once_it_is_committed(rig, clock):
    await rig.commit({T0: 1})
    rig.stall()
    committing = await rig.start(rig.commit({T0: 2}))
    assert (committing.response, await rig.offsets()) == (None, {T0: 1})
    found = await rig.fetch([T0, T1], require_stable=True)
    assert (found[T0].error_code, found[T1].error_code) == (E.UNSTABLE_OFFSET_COMMIT, E.NONE)
    await rig.flow()
    assert committing.response == E.NONE
    assert (await rig.fetch(require_stable=True))[T0].committed_offset == 2


async def test_a_commit_that_timed_out_takes_effect_when_it_is_replicated(make_rig, clock):
    """The next coordinator will find it in the log, so this one must not forget it."""
    rig = await make_rig({"offsets.commit.timeout.ms": 700})
    rig.stall()
    assert await rig.commit({T0: 2}) == E.REQUEST_TIMED_OUT
    assert (trio.current_time(), await rig.offsets()) == (pytest.approx(0.7), {})
    await rig.flow()
    assert await rig.offsets() == {T0: 2}


async def test_when_the_isr_is_too_small_only_what_was_appended_takes_effect(rig, clock):
    rig.stall()
    appended = await rig.start(rig.commit({T0: 1}))
    rig.freeze()
    await idle()
    assert appended.response == await rig.commit({T1: 1}) == E.COORDINATOR_NOT_AVAILABLE
    assert await rig.offsets() == {}
    await rig.flow()
    assert await rig.offsets() == {T0: 1}


async def test_a_full_disk_refuses_a_commit_with_a_retriable_error(rig, clock):
    rig.disk.is_full = True
    assert await rig.commit({T0: 1}) == E.NOT_COORDINATOR
    assert await rig.list() == []
    rig.disk.is_full = False
    rig.log.storage.health.try_to_resume()
    assert await rig.commit({T0: 1}) == E.NONE


async def test_a_commit_too_large_for_one_batch_is_refused_whole(make_rig, clock):
    rig = await make_rig({"message.max.bytes": 1000})
    rig.create_topic("wide", 100)
    offsets = {("wide", index): 1 for index in range(100)}
    assert await rig.commit(offsets) == E.INVALID_COMMIT_OFFSET_SIZE
    assert rig.entries() == []
