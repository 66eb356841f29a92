"""Starting a rebalance, and ending its first phase with a new generation."""

import math

from kafkalite.broker.groups.classic.group import (
    ClassicGroup,
    GroupMember,
    GroupState,
    InitialDelay,
)
from kafkalite.broker.groups.step import Step, Write
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.join_group import JoinGroupResponse, JoinGroupResponseMember
from kafkalite.protocol.messages.sync_group import SyncGroupResponse

# Keeps a member with a tiny rebalance timeout from making the timer spin.
_MIN_EXTENSION_MS = 1000


def rebalance(step: Step, group: ClassicGroup, reason: str) -> None:
    """Start a rebalance unless one is under way, and go on with it if nobody is missing."""
    if group.state is not GroupState.PREPARING:
        _prepare(step, group, reason)
    if group.initial_delay:
        if group.phase_deadline <= step.now:
            end_join_phase(step, group)
    elif len(group.joining) == len(group.members) and not group.pending_members:
        end_join_phase(step, group)


def _prepare(step: Step, group: ClassicGroup, reason: str) -> None:
    """Members find out from their next heartbeat, unless they have a SyncGroup waiting."""
    step.log_lines.append(f"is rebalancing from generation {group.generation}: {reason}")
    answer_syncs(step, group, ErrorCode.REBALANCE_IN_PROGRESS)
    group.unsynced.clear()
    wait_ms = _rebalance_timeout_ms(group)
    if group.state is GroupState.EMPTY:
        group.initial_delay = InitialDelay(step.after(wait_ms))
        wait_ms = step.settings[config_keys.GROUP_INITIAL_DELAY_MS]
    group.phase_deadline = group.wake_by(step.after(wait_ms))
    group.become(step, GroupState.PREPARING)


def end_join_phase(step: Step, group: ClassicGroup) -> None:
    """Everyone has joined, or the time for it is up."""
    delay = group.initial_delay
    if delay and delay.has_newcomer and step.now < delay.limit:
        delay.has_newcomer = False
        extended = step.after(step.settings[config_keys.GROUP_INITIAL_DELAY_MS])
        group.phase_deadline = group.wake_by(min(extended, delay.limit))
        return
    group.initial_delay = None

    # A static member keeps its place until its session ends, since it may be restarting.
    for member in list(group.members.values()):
        if member.id not in group.joining and member.instance_id is None:
            step.log_lines.append(f"removed {member.id!r}, which did not join again in time")
            group.remove(member)
    if group.joining:
        _begin_generation(step, group)
    elif group.members:
        wait_ms = max(_rebalance_timeout_ms(group), _MIN_EXTENSION_MS)
        group.phase_deadline = group.wake_by(step.after(wait_ms))
    else:
        _become_empty(step, group)


def _begin_generation(step: Step, group: ClassicGroup) -> None:
    group.generation += 1
    group.protocol = group.elect_protocol()
    if group.leader not in group.joining:
        group.leader = next(iter(group.joining))
    group.read_subscriptions()
    group.become(step, GroupState.COMPLETING)
    group.has_assignment = False
    group.unsynced = dict.fromkeys(group.members)
    group.phase_deadline = group.wake_by(step.after(_rebalance_timeout_ms(group)))
    for member in group.members.values():
        member.is_new = False
        if waiter := group.joining.pop(member.id, None):
            step.reply(waiter, describe_generation(group, member))
        group.keep_alive(step, member)
    step.log_lines.append(f"began generation {group.generation} with {len(group.members)} members")


def _become_empty(step: Step, group: ClassicGroup) -> None:
    group.generation += 1
    group.protocol, group.phase_deadline = None, math.inf
    group.read_subscriptions()
    group.become(step, GroupState.EMPTY)
    # If this is lost, the next coordinator loads the old members, and their sessions expire.
    step.writes.append(Write([group.snapshot()]))
    step.log_lines.append(f"is empty in generation {group.generation}")


def _rebalance_timeout_ms(group: ClassicGroup) -> int:
    return max([0, *(member.rebalance_timeout_ms for member in group.members.values())])


def describe_generation(group: ClassicGroup, member: GroupMember) -> JoinGroupResponse:
    """Only the leader is told of the others, since it alone makes the assignment."""
    return JoinGroupResponse(
        generation_id=group.generation,
        protocol_type=group.protocol_type,
        protocol_name=group.protocol,
        leader=group.leader or "",
        member_id=member.id,
        members=[
            JoinGroupResponseMember(other.id, other.instance_id, group.metadata_of(other))
            for other in (group.members.values() if member.id == group.leader else ())
        ],
    )


def describe_assignment(group: ClassicGroup, member: GroupMember) -> SyncGroupResponse:
    return SyncGroupResponse(0, 0, group.protocol_type, group.protocol, member.assignment)


def answer_syncs(step: Step, group: ClassicGroup, error: ErrorCode) -> None:
    waiting, group.syncing = group.syncing, {}
    for member_id, waiter in waiting.items():
        member = group.members[member_id]
        response = SyncGroupResponse(0, error) if error else describe_assignment(group, member)
        step.reply(waiter, response)
        group.keep_alive(step, member)


def refuse_waiting(step: Step, group: ClassicGroup, member: GroupMember, error: ErrorCode) -> None:
    """A request that is never answered would hold its connection up for good."""
    if joiner := group.joining.pop(member.id, None):
        member_id = "" if error == ErrorCode.UNKNOWN_MEMBER_ID else member.id
        step.reply(joiner, JoinGroupResponse(error_code=error, member_id=member_id))
    if syncer := group.syncing.pop(member.id, None):
        step.reply(syncer, SyncGroupResponse(error_code=error))


def remove_members(step: Step, group: ClassicGroup, members: list[GroupMember], why: str) -> None:
    for member in members:
        refuse_waiting(step, group, member, ErrorCode.UNKNOWN_MEMBER_ID)
        group.remove(member)
        step.log_lines.append(f"removed {member.id!r}, which {why}")
    rebalance(step, group, "it lost a member")


def storage_error(error: ErrorCode) -> ErrorCode:
    """What a member hears when the group's own record could not be committed."""
    return {
        ErrorCode.REQUEST_TIMED_OUT: ErrorCode.REBALANCE_IN_PROGRESS,
        ErrorCode.MESSAGE_TOO_LARGE: ErrorCode.UNKNOWN_SERVER_ERROR,
    }.get(error, error)
