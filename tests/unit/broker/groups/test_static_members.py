"""Members with a `group.instance.id` (KIP-345)."""

import pytest

from kafkalite.protocol.errors import ErrorCode as E
from tests.support.groups import REBALANCE, SESSION, idle


async def test_a_restart_keeps_the_assignment_and_fences_the_old_process(rig, clock):
    other, old = await rig.stable(rig.client(), rig.client(instance="a"))
    new = rig.client(instance="a")
    assert (await new.join_once()).generation_id == old.generation
    assert (await new.sync()).assignment == old.id.encode()
    assert await other.heartbeat() == E.NONE
    assert await old.heartbeat() == E.FENCED_INSTANCE_ID
    assert await old.commit({("t", 0): 1}) == E.FENCED_INSTANCE_ID
    assert (await old.join()).error_code == E.FENCED_INSTANCE_ID
    assert await old.leave() == E.FENCED_INSTANCE_ID


@pytest.mark.parametrize("version", [8, 9])
async def test_a_restarted_leader_makes_no_assignment(rig, clock, version):
    """KIP-814."""
    old, _ = await rig.stable(rig.client(instance="a"), rig.client())
    new = rig.client(instance="a")
    joined = await new.join(version)
    expected = (new.id, True, 2) if version == 9 else (old.id, False, 0)
    assert (joined.leader, joined.skip_assignment, len(joined.members)) == expected


async def test_a_restart_between_join_and_sync_starts_another_rebalance(rig, clock):
    """KAFKA-9801: the leader assigns to the old id, so the new one would get nothing."""
    leader, old = await rig.stable(rig.client(), rig.client(instance="a"))
    await rig.start(leader.join())
    await old.join()
    fenced = await rig.start(old.sync())
    new = rig.client(instance="a")
    await rig.start(new.join())
    assert fenced.response.error_code == E.FENCED_INSTANCE_ID
    assert (await leader.sync({old.id: b"lost"})).error_code == E.REBALANCE_IN_PROGRESS
    members = (await leader.join()).members
    await idle()
    assert [member.member_id for member in members] == [leader.id, new.id]


async def test_a_new_id_is_committed_before_it_is_given_out(rig, clock):
    """KAFKA-10284: the next coordinator knew only the old id, and fenced the running member."""
    await rig.stable(rig.client(instance="a"))
    rig.stall()
    new = rig.client(instance="a")
    joining = await rig.start(new.join())
    assert joining.response is None
    await rig.flow()
    await rig.fail_over()
    assert await new.heartbeat() == E.NONE


async def test_a_restart_whose_id_was_not_stored_can_try_again(rig, clock):
    (old,) = await rig.stable(rig.client(instance="a"))
    rig.freeze()
    new = rig.client(instance="a")
    refused = await new.join()
    assert (refused.error_code, refused.member_id) == (E.COORDINATOR_NOT_AVAILABLE, "")
    await rig.flow()
    await new.join()
    assert (await new.sync()).assignment == old.id.encode()


async def test_a_restart_that_a_rebalance_overtakes_joins_the_new_generation(rig, clock):
    leader, _ = await rig.stable(rig.client(), rig.client(instance="a"))
    rig.stall()
    restart = await rig.start(rig.client(instance="a").join())
    await rig.start(rig.client().join())
    await rig.flow()
    assert restart.response is None
    await leader.join()
    await idle()
    assert restart.response.generation_id == leader.generation == 3


async def test_a_restart_that_changes_the_vote_starts_a_rebalance(rig, clock):
    await rig.stable(rig.client(instance="a", protocols={"x": b"", "y": b""}))
    joined = await rig.client(instance="a", protocols={"y": b"", "x": b""}).join()
    assert (joined.generation_id, joined.protocol_name) == (2, "y")


async def test_a_static_member_sits_out_a_rebalance_until_its_session_ends(rig, clock):
    away = rig.client(instance="a")
    away.session_ms = 3 * REBALANCE * 1000
    _, present = await rig.stable(away, rig.client())
    present.protocols = {"range": b"changed"}
    joined = await present.join()
    assert (joined.leader, len(joined.members)) == (present.id, 2)


async def test_a_rebalance_that_no_static_member_joins_ends_with_their_sessions(rig, clock):
    away = rig.client(instance="a")
    away.session_ms = 3 * REBALANCE * 1000
    _, leaver = await rig.stable(away, rig.client())
    await leaver.leave()
    await rig.wait(3 * REBALANCE - SESSION)
    assert await rig.state() == "PreparingRebalance"
    await rig.wait(SESSION + 1)
    assert await rig.state() == "Empty"


async def test_an_administrator_removes_a_member_by_its_instance_id(rig, clock):
    await rig.stable(rig.client(instance="a"))
    assert await rig.client(instance="b").leave() == E.UNKNOWN_MEMBER_ID
    assert await rig.client(instance="a").leave() == E.NONE
    assert await rig.state() == "Empty"


async def test_the_longest_instance_id_still_makes_a_member_id_that_can_be_stored(rig, clock):
    (member,) = await rig.stable(rig.client(instance="i" * 32767))
    await rig.fail_over()
    assert await member.heartbeat() == E.NONE
