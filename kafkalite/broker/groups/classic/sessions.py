"""How members stay in a group and how they go: heartbeats, LeaveGroup, and deadlines."""

import math

from kafkalite.broker.groups.classic.group import ClassicGroup, GroupState
from kafkalite.broker.groups.classic.rebalance import (
    end_join_phase,
    rebalance,
    refuse_waiting,
    remove_members,
)
from kafkalite.broker.groups.step import Step
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.heartbeat import HeartbeatRequest
from kafkalite.protocol.messages.leave_group import MemberIdentity, MemberResponse


def heartbeat(step: Step, group: ClassicGroup, request: HeartbeatRequest) -> ErrorCode:
    member = group.require_member(
        request.member_id, request.group_instance_id, request.generation_id
    )
    group.keep_alive(step, member)
    must_rejoin = group.state is GroupState.PREPARING
    return ErrorCode.REBALANCE_IN_PROGRESS if must_rejoin else ErrorCode.NONE


def leave(step: Step, group: ClassicGroup, leavers: list[MemberIdentity]) -> list[MemberResponse]:
    group.require_alive()
    results = [MemberResponse(who.member_id, who.group_instance_id) for who in leavers]
    for result in results:
        try:
            _leave(step, group, result.member_id, result.group_instance_id)
        except ApiError as error:
            result.error_code = error.code
    return results


def _leave(step: Step, group: ClassicGroup, member_id: str, instance_id: str | None) -> None:
    if member_id in group.pending_members:
        _remove_pending(step, group, [member_id])
    elif not member_id and instance_id in group.instances:
        remove_members(step, group, [group.instances[instance_id]], "an administrator named")
    else:
        remove_members(step, group, [group.require_member(member_id, instance_id)], "left")


def _remove_pending(step: Step, group: ClassicGroup, member_ids: list[str]) -> None:
    for member_id in member_ids:
        del group.pending_members[member_id]
    if group.state is GroupState.PREPARING:
        rebalance(step, group, "an id was not taken up")


def check_deadlines(step: Step, group: ClassicGroup) -> None:
    """The group's alarm has gone off. Heartbeats do not move it, so there may be nothing to do."""
    now = step.now
    if silent := [member for member in group.members.values() if member.expires_at <= now]:
        remove_members(step, group, silent, "sent no heartbeat in time")
    if lapsed := [member_id for member_id, at in group.pending_members.items() if at <= now]:
        _remove_pending(step, group, lapsed)
    if group.phase_deadline <= now:
        group.phase_deadline = math.inf
        if group.state is GroupState.PREPARING:
            end_join_phase(step, group)
        elif late := [group.members[member_id] for member_id in group.unsynced]:
            remove_members(step, group, late, "sent no SyncGroup in time")
    sessions = (member.expires_at for member in group.members.values())
    group.alarm = min([group.phase_deadline, *group.pending_members.values(), *sessions])


def on_loaded(step: Step, group: ClassicGroup) -> None:
    """This broker has become the coordinator. Each member gets a whole session to find it."""
    for member in group.members.values():
        group.keep_alive(step, member)
    if len(group.members) > step.settings[config_keys.GROUP_MAX_SIZE]:
        rebalance(step, group, "it is larger than group.max.size")


def on_unloaded(step: Step, group: ClassicGroup) -> None:
    """This broker is no longer the coordinator."""
    for member in group.members.values():
        refuse_waiting(step, group, member, ErrorCode.NOT_COORDINATOR)
