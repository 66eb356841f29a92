"""JoinGroup: who may enter a group, and whether that takes a rebalance."""

import uuid
from typing import NamedTuple

from kafkalite.broker.groups.classic.group import ClassicGroup, GroupMember, GroupState
from kafkalite.broker.groups.classic.rebalance import (
    describe_generation,
    rebalance,
    refuse_waiting,
    remove_members,
    storage_error,
)
from kafkalite.broker.groups.step import Step, Waiter, Write
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.join_group import JoinGroupRequest, JoinGroupResponse

# A client that gives up on its first JoinGroup leaves a member behind that nobody speaks for.
NEW_MEMBER_TIMEOUT_MS = 5 * 60_000
# Names that clients choose become part of strings that must fit in 32767 bytes.
_MAX_NAME_LENGTH = 8000

_Joiner = Waiter[JoinGroupResponse]


class Join(NamedTuple):
    request: JoinGroupRequest
    version: int
    client_id: str
    client_host: str


def join(step: Step, group: ClassicGroup, call: Join, waiter: _Joiner) -> None:
    request = call.request
    applicant = applicant_of(step, call)
    _check(step, group, request, applicant)
    if request.member_id in group.pending_members and applicant.instance_id is None:
        del group.pending_members[request.member_id]
        _add_member(step, group, request, applicant, waiter)
    elif request.member_id:
        member = group.require_member(request.member_id, request.group_instance_id)
        _rejoin(step, group, member, applicant, waiter)
    else:
        applicant.id = new_member_id(step, applicant)
        if applicant.instance_id in group.instances:
            member = group.instances[applicant.instance_id]
            _replace_static_member(step, group, member, applicant, call.version, waiter)
        elif applicant.instance_id is None and call.version >= 4:
            _offer_id(step, group, applicant, waiter)
        else:
            _add_member(step, group, request, applicant, waiter)


def new_member_id(step: Step, applicant: GroupMember) -> str:
    name = applicant.client_id if applicant.instance_id is None else applicant.instance_id
    return f"{name[:_MAX_NAME_LENGTH]}-{uuid.UUID(bytes=step.rng.randbytes(16), version=4)}"


def applicant_of(step: Step, call: Join) -> GroupMember:
    request = call.request
    shortest = step.settings[config_keys.GROUP_MIN_SESSION_MS]
    longest = step.settings[config_keys.GROUP_MAX_SESSION_MS]
    if not shortest <= request.session_timeout_ms <= longest:
        raise ApiError(ErrorCode.INVALID_SESSION_TIMEOUT)
    protocols: dict[str, bytes] = {}
    for protocol in request.protocols:
        protocols.setdefault(protocol.name, protocol.metadata)
    return GroupMember(
        request.member_id,
        request.group_instance_id,
        call.client_id[:_MAX_NAME_LENGTH],
        call.client_host,
        request.session_timeout_ms,
        request.rebalance_timeout_ms if call.version >= 1 else request.session_timeout_ms,
        protocols,
    )


def _check(
    step: Step, group: ClassicGroup, request: JoinGroupRequest, applicant: GroupMember
) -> None:
    if request.member_id and group.is_blank:
        raise ApiError(ErrorCode.UNKNOWN_MEMBER_ID)
    group.require_alive()
    if not _has_room(step, group, applicant):
        group.pending_members.pop(applicant.id, None)
        if member := group.members.get(applicant.id):
            remove_members(step, group, [member], "would exceed group.max.size")
        raise ApiError(ErrorCode.GROUP_MAX_SIZE_REACHED)
    if group.state is GroupState.EMPTY:
        fits = bool(request.protocol_type and applicant.protocols)
    else:
        is_alike = request.protocol_type == group.protocol_type
        fits = is_alike and any(map(group.is_shared, applicant.protocols))
    if not fits:
        raise ApiError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


def _has_room(step: Step, group: ClassicGroup, applicant: GroupMember) -> bool:
    """In a rebalance places go to whoever comes first, so a group over the limit shrinks to it."""
    taken = group.joining if group.state is GroupState.PREPARING else group.members
    is_restart = not applicant.id and applicant.instance_id is not None
    former = group.instances.get(applicant.instance_id or "") if is_restart else None
    has_place = (former or applicant).id in taken
    return has_place or len(taken) < step.settings[config_keys.GROUP_MAX_SIZE]


def _offer_id(step: Step, group: ClassicGroup, applicant: GroupMember, waiter: _Joiner) -> None:
    """A client that knows its id before it waits can retry without adding members (KIP-394)."""
    if len(group.pending_members) >= step.settings[config_keys.GROUP_MAX_SIZE]:
        del group.pending_members[next(iter(group.pending_members))]
    group.pending_members[applicant.id] = group.wake_by(step.after(applicant.session_timeout_ms))
    error = ErrorCode.MEMBER_ID_REQUIRED
    step.reply(waiter, JoinGroupResponse(error_code=error, member_id=applicant.id))


def _add_member(
    step: Step, group: ClassicGroup, request: JoinGroupRequest, member: GroupMember, waiter: _Joiner
) -> None:
    member.is_new, member.expires_at = True, group.wake_by(step.after(NEW_MEMBER_TIMEOUT_MS))
    if group.initial_delay and group.generation == 0:
        group.initial_delay.has_newcomer = True
    group.protocol_type = request.protocol_type
    group.add(member)
    group.joining[member.id] = waiter
    rebalance(step, group, f"{member.id!r} joined")


def _rejoin(
    step: Step, group: ClassicGroup, member: GroupMember, applicant: GroupMember, waiter: _Joiner
) -> None:
    is_unchanged = list(member.protocols.items()) == list(applicant.protocols.items())
    # A leader joins again to ask for a new assignment, as when a topic gains partitions.
    is_asking = group.state is GroupState.STABLE and member.id == group.leader
    if is_unchanged and not is_asking and group.state is not GroupState.PREPARING:
        step.reply(waiter, describe_generation(group, member))  # it missed the first reply
        return
    refuse_waiting(step, group, member, ErrorCode.REBALANCE_IN_PROGRESS)
    _update(step, group, member, applicant, waiter)
    rebalance(step, group, f"{member.id!r} joined again")


def _update(
    step: Step, group: ClassicGroup, member: GroupMember, applicant: GroupMember, waiter: _Joiner
) -> None:
    group.set_protocols(member, applicant.protocols)
    member.session_timeout_ms = applicant.session_timeout_ms
    member.rebalance_timeout_ms = applicant.rebalance_timeout_ms
    group.joining[member.id] = waiter
    group.keep_alive(step, member)


def _replace_static_member(
    step: Step,
    group: ClassicGroup,
    member: GroupMember,
    applicant: GroupMember,
    version: int,
    waiter: _Joiner,
) -> None:
    """A static member has restarted. It gets its assignment back, and its old id is fenced."""
    old_leader = group.leader or ""
    refuse_waiting(step, group, member, ErrorCode.FENCED_INSTANCE_ID)
    group.rename(member, applicant.id)
    _update(step, group, member, applicant, waiter)
    # While COMPLETING, the leader is making an assignment for the old id (KAFKA-9801).
    if group.state is not GroupState.STABLE or group.elect_protocol() != group.protocol:
        rebalance(step, group, f"{member.instance_id!r} restarted")
        return

    def answer(step: Step, error: ErrorCode) -> None:
        if group.state is not GroupState.STABLE or group.joining.get(applicant.id) is not waiter:
            return  # it was replaced again, or is now part of a rebalance
        del group.joining[member.id]
        group.keep_alive(step, member)
        response = describe_generation(group, member)
        # A stable group takes no assignment, so the leader must not make one. A client that is
        # too old to be told so (KIP-814) is left to think that someone else leads.
        if error or version < 9:
            response.leader, response.members = old_leader, []
        else:
            response.skip_assignment = member.id == group.leader
        if error:
            response.error_code, response.member_id = storage_error(error), ""
        step.reply(waiter, response)

    # A coordinator that loaded the old id would fence the new one (KAFKA-10284).
    group.read_subscriptions()
    step.writes.append(Write([group.snapshot()], answer))
