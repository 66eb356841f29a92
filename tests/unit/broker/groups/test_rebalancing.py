"""Joining, syncing, heartbeats and leaving."""

import pytest
import trio

from kafkalite.protocol.errors import ErrorCode as E
from tests.support.groups import REBALANCE, SESSION, idle, subscription


@pytest.mark.parametrize("version", range(10))
async def test_a_member_s_life_in_every_version(rig, clock, version):
    client = rig.client()
    joined = await client.join_once(version)
    if version >= 4:
        assert joined.error_code == E.MEMBER_ID_REQUIRED
        assert joined.protocol_name == (None if version >= 7 else "")
        joined = await client.join_once(version)
    assert (joined.generation_id, joined.leader, joined.protocol_name) == (1, client.id, "range")
    assert [(m.member_id, m.metadata) for m in joined.members] == [(client.id, subscription("t"))]
    assert (await client.sync({client.id: b"mine"}, min(version, 5))).assignment == b"mine"
    assert await client.heartbeat(min(version, 4)) == E.NONE

    described = await rig.describe(version=min(version, 5))
    assert (described.group_state, described.protocol_data) == ("Stable", "range")
    (member,) = described.members
    assert (member.client_id, member.client_host) == ("client", "/10.0.0.7")
    assert (member.member_metadata, member.member_assignment) == (subscription("t"), b"mine")
    assert await rig.list(min(version, 5)) == ["g"]

    assert await client.leave(min(version, 5)) == E.NONE
    assert await client.leave(min(version, 5)) == E.UNKNOWN_MEMBER_ID
    assert await rig.delete(version=min(version, 2)) == E.NONE
    assert await rig.state() == "Dead"


async def test_a_newcomer_starts_a_rebalance_that_waits_for_everyone(rig, clock):
    (old,) = await rig.stable(rig.client())
    new = rig.client()
    joining = await rig.start(new.join())
    assert joining.response is None
    assert await old.heartbeat() == E.REBALANCE_IN_PROGRESS
    assert (await old.sync()).error_code == E.REBALANCE_IN_PROGRESS

    led = await old.join()
    await idle()
    assert [member.member_id for member in led.members] == [old.id, new.id]
    assert (joining.response.generation_id, joining.response.members) == (2, [])

    syncing = await rig.start(new.sync())
    assert syncing.response is None
    assert (await old.sync({new.id: b"all"})).assignment == b""
    await idle()
    assert syncing.response.assignment == b"all"


async def test_the_protocol_is_the_shared_one_with_most_votes(rig, clock):
    preferences = ["xab", "xba", "ba"]
    clients = [rig.client(protocols=dict.fromkeys(p, b"?"), kind="connect") for p in preferences]
    await rig.stable(*clients)
    assert (await rig.describe()).protocol_data == "b"


async def test_joins_that_are_refused_leave_the_group_alone(rig, clock):
    (member,) = await rig.stable(rig.client())
    hasty, slow, stranger = rig.client(), rig.client(), rig.client()
    hasty.session_ms, slow.session_ms, stranger.id = 5999, 30 * 60_000 + 1, "stranger"
    for client, error in [
        (hasty, E.INVALID_SESSION_TIMEOUT),
        (slow, E.INVALID_SESSION_TIMEOUT),
        (stranger, E.UNKNOWN_MEMBER_ID),
        (rig.client(group=""), E.INVALID_GROUP_ID),
        (rig.client(kind="connect"), E.INCONSISTENT_GROUP_PROTOCOL),
        (rig.client(protocols={"other": b""}), E.INCONSISTENT_GROUP_PROTOCOL),
        (rig.client(protocols={}, group="new"), E.INCONSISTENT_GROUP_PROTOCOL),
    ]:
        assert (await client.join()).error_code == error
    assert await member.heartbeat() == E.NONE
    assert await rig.list() == ["g"]


async def test_the_session_limits_are_settings(make_rig, clock):
    rig = await make_rig({"group.min.session.timeout.ms": 5, "group.max.session.timeout.ms": 9})
    client = rig.client()
    assert (await client.join()).error_code == E.INVALID_SESSION_TIMEOUT
    client.session_ms = 5
    assert (await client.join()).error_code == E.NONE


async def test_joining_again_takes_a_rebalance_only_for_a_leader_or_a_change(rig, clock):
    leader, follower = await rig.stable(rig.client(), rig.client())
    assert (await follower.join()).generation_id == leader.generation
    assert await rig.state() == "Stable"
    await rig.start(leader.join())
    assert await rig.state() == "PreparingRebalance"

    generation = (await follower.join()).generation_id
    assert len((await leader.join()).members) == 2  # as if the first reply had been lost
    assert (leader.generation, await rig.state()) == (generation, "CompletingRebalance")

    follower.protocols = {"range": subscription("t", "u")}
    await rig.start(follower.join())
    assert await rig.state() == "PreparingRebalance"


async def test_requests_from_an_earlier_generation_are_refused(rig, clock):
    (member,) = await rig.stable(rig.client())
    member.protocol = "other"
    assert (await member.sync()).error_code == E.INCONSISTENT_GROUP_PROTOCOL
    member.generation -= 1
    assert await member.heartbeat() == E.ILLEGAL_GENERATION
    assert (await member.sync()).error_code == E.ILLEGAL_GENERATION
    assert await member.commit({("t", 0): 1}) == E.ILLEGAL_GENERATION


async def test_a_silent_member_is_removed_when_its_session_ends(rig, clock):
    silent, alive = await rig.stable(rig.client(), rig.client())
    await rig.wait(SESSION - 0.01, alive)
    assert await rig.members() == [silent.id, alive.id]
    await rig.wait(0.02, alive)
    assert await silent.heartbeat() == E.UNKNOWN_MEMBER_ID
    assert (await alive.join()).leader == alive.id


async def test_a_member_that_only_sends_heartbeats_is_left_out_of_the_rebalance(rig, clock):
    """The one that waits for it outlasts its own session, since it cannot send any."""
    prompt, busy = await rig.stable(rig.client(), rig.client())
    joining = await rig.start(prompt.join())
    await rig.wait(REBALANCE + 1, busy)
    assert joining.answered_at == pytest.approx(REBALANCE)
    assert [member.member_id for member in joining.response.members] == [prompt.id]


async def test_version_0_has_the_session_timeout_for_a_rebalance(rig, clock):
    old = rig.client()
    await old.join(0)
    await old.sync()
    joining = await rig.start(rig.client().join(0))
    await rig.wait(SESSION + 1, old)
    assert joining.answered_at == pytest.approx(SESSION)


async def test_a_leader_that_sends_heartbeats_but_no_assignment_is_removed(rig, clock):
    """KAFKA-12890: the others would wait in SyncGroup for ever."""
    leader, follower = await rig.stable(rig.client(), rig.client())
    await rig.start(leader.join())
    await follower.join()
    syncing = await rig.start(follower.sync())
    await rig.wait(REBALANCE + 1, leader)
    assert syncing.response.error_code == E.REBALANCE_IN_PROGRESS
    assert syncing.answered_at == pytest.approx(REBALANCE)
    assert await rig.members() == [follower.id]


async def test_a_follower_that_never_collects_its_assignment_is_removed(rig, clock):
    """KAFKA-12890: the group is stable, yet nobody reads that member's partitions."""
    leader, follower = await rig.stable(rig.client(), rig.client())
    await rig.start(leader.join())
    await follower.join()
    await idle()
    await leader.sync()
    await rig.wait(REBALANCE + 1, leader, follower)
    assert await rig.members() == [leader.id]


async def test_first_joins_that_a_client_gave_up_on_do_not_pile_up(rig, clock):
    """KAFKA-7610: each retry of an old client is a new member, however long the rebalance takes."""
    slow = rig.client()
    slow.rebalance_ms = 3_600_000
    await rig.stable(slow)
    ghosts = [await rig.start(rig.client().join(3)) for _ in range(3)]
    assert len(await rig.members()) == 4
    await rig.wait(5 * 60 + 1, slow)
    assert await rig.members() == [slow.id]
    assert [ghost.response.error_code for ghost in ghosts] == [E.UNKNOWN_MEMBER_ID] * 3


async def test_a_new_member_that_dies_after_joining_lasts_only_a_session(rig, clock):
    """KAFKA-9752: it kept the long deadline that it had while waiting to join."""
    await rig.client().join()
    await rig.wait(SESSION + 0.01)
    assert await rig.state() == "Empty"


async def test_an_id_that_is_never_used_delays_a_rebalance_by_a_session(rig, clock):
    """KIP-394."""
    (member,) = await rig.stable(rig.client())
    ghost = rig.client()
    await ghost.join_once()
    assert await member.heartbeat() == E.NONE
    await member.join()
    assert trio.current_time() == pytest.approx(SESSION)
    assert (await ghost.join_once()).error_code == E.UNKNOWN_MEMBER_ID


async def test_a_repeated_or_abandoned_request_is_still_answered(rig, clock):
    leader, follower = await rig.stable(rig.client(), rig.client())
    first, second = [await rig.start(leader.join()) for _ in range(2)]
    assert (first.response.error_code, second.response) == (E.REBALANCE_IN_PROGRESS, None)
    await follower.join()
    first, second = [await rig.start(follower.sync()) for _ in range(2)]
    assert (first.response.error_code, second.response) == (E.REBALANCE_IN_PROGRESS, None)
    await follower.leave()
    await idle()
    assert second.response.error_code == E.UNKNOWN_MEMBER_ID


async def test_an_assignment_is_handed_out_once_committed_and_is_the_one_stored(rig, clock):
    leader = rig.client()
    await leader.join()
    rig.stall()
    await rig.start(leader.sync({leader.id: b"first"}))
    retry = await rig.start(leader.sync({leader.id: b"second"}))
    assert retry.response is None
    await rig.flow()
    assert retry.response.assignment == b"first"
    await rig.fail_over()
    assert (await leader.sync()).assignment == b"first"


async def test_an_assignment_that_commits_after_the_next_rebalance_began_is_ignored(rig, clock):
    leader = rig.client()
    await leader.join()
    rig.stall()
    syncing = await rig.start(leader.sync())
    await rig.start(rig.client().join())
    await leader.join()
    await rig.flow()
    assert syncing.response.error_code == E.REBALANCE_IN_PROGRESS
    assert await rig.state() == "CompletingRebalance"


@pytest.mark.parametrize(
    ("fault", "size", "error"),
    [
        ("stall", 1, E.REBALANCE_IN_PROGRESS),
        ("freeze", 1, E.COORDINATOR_NOT_AVAILABLE),
        ("stall", 2 * 1024**2, E.UNKNOWN_SERVER_ERROR),
    ],
)
async def test_an_assignment_that_cannot_be_stored_starts_a_rebalance(
    rig, clock, fault, size, error
):
    leader = rig.client()
    await leader.join()
    getattr(rig, fault)()
    response = await leader.sync({leader.id: bytes(size)})
    assert (response.error_code, response.assignment) == (error, b"")
    assert await rig.state() == "PreparingRebalance"


@pytest.mark.parametrize(("rebalance_ms", "expected"), [(60_000, 6), (4000, 4)])
async def test_the_initial_delay_grows_while_members_keep_coming(
    make_rig, clock, rebalance_ms, expected
):
    """KIP-134."""
    rig = await make_rig({"group.initial.rebalance.delay.ms": 3000})
    first = rig.client()
    first.rebalance_ms = rebalance_ms
    joining = await rig.start(first.join())
    await trio.sleep(2)
    await rig.client().join()
    await idle()
    assert (joining.answered_at, len(joining.response.members)) == (pytest.approx(expected), 2)


async def test_a_deadline_that_is_set_for_the_very_moment_of_an_alarm_is_kept(make_rig, clock):
    """The initial delay ends, and at the same reading of the clock so does the time to sync."""
    rig = await make_rig({"group.initial.rebalance.delay.ms": 3000})
    member = rig.client()
    member.rebalance_ms = 0
    assert (await member.join()).generation_id == 1
    await rig.wait(1)
    assert await rig.state() == "Empty"


async def test_a_full_group_takes_restarts_but_no_newcomers(make_rig, clock):
    rig = await make_rig({"group.max.size": 2})
    await rig.stable(rig.client(), rig.client(instance="a"))
    assert (await rig.client().join()).error_code == E.GROUP_MAX_SIZE_REACHED
    assert (await rig.client(instance="a").join()).error_code == E.NONE
    assert await rig.state() == "Stable"


async def test_a_group_over_a_lowered_limit_loses_the_last_to_join(rig, clock):
    first, second = await rig.stable(rig.client(), rig.client())
    rig.cache.settings = rig.cache.settings.with_dynamic({"group.max.size": "1"}, {})
    await rig.fail_over()
    assert await second.heartbeat() == E.REBALANCE_IN_PROGRESS
    joining = await rig.start(second.join())
    assert (await first.join()).error_code == E.GROUP_MAX_SIZE_REACHED
    await idle()
    assert joining.response.leader == second.id


async def test_unused_ids_are_bounded(make_rig, clock):
    rig = await make_rig({"group.max.size": 2})
    clients = [rig.client() for _ in range(3)]
    for client in clients:
        await client.join_once()
    assert (await clients[0].join_once()).error_code == E.UNKNOWN_MEMBER_ID
    assert (await clients[1].join_once()).error_code == E.NONE
