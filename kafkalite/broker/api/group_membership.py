"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup."""

from typing import TypeVar

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, code_only
from kafkalite.broker.groups import protocols
from kafkalite.broker.groups.classic import joining
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.api import Response
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest, HeartbeatResponse
from kafkalite.protocol.messages.join_group import JOIN_GROUP, JoinGroupRequest, JoinGroupResponse
from kafkalite.protocol.messages.leave_group import (
    LEAVE_GROUP,
    LeaveGroupRequest,
    LeaveGroupResponse,
    MemberIdentity,
)
from kafkalite.protocol.messages.sync_group import SYNC_GROUP, SyncGroupRequest, SyncGroupResponse

_Request = TypeVar(
    "_Request", JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest
)


def named(group_id: str) -> str:
    """A group without a name may store offsets, as old clients did, but may not have members."""
    if not group_id:
        raise ApiError(ErrorCode.INVALID_GROUP_ID)
    return group_id


def client_of(context: Context) -> tuple[str, str]:
    """Its id and its host. Tools expect a host as Java prints one, with a slash before it."""
    return context.header.client_id or "", f"/{context.peer.host}"


async def join_group(context: Context, request: JoinGroupRequest) -> JoinGroupResponse:
    call = joining.Join(request, context.version, *client_of(context))
    services = context.services
    try:
        services.limits.admit_group(services.groups, named(request.group_id))
        wakeup = context.new_wakeup()
        response = await services.groups.ask(request.group_id, protocols.join, call, wakeup)
    except ApiError as error:
        member_id = "" if error.code == ErrorCode.GROUP_MAX_SIZE_REACHED else request.member_id
        response = JoinGroupResponse(error_code=error.code, member_id=member_id)
    if not response.protocol_name:
        response.protocol_name = None if context.version >= 7 else ""
    return response


async def sync_group(context: Context, request: SyncGroupRequest) -> SyncGroupResponse:
    if context.version >= 5 and None in (request.protocol_type, request.protocol_name):
        return SyncGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    try:
        groups, wakeup = context.services.groups, context.new_wakeup()
        return await groups.ask(named(request.group_id), protocols.sync, request, wakeup)
    except ApiError as error:
        # The rebalance went with the last coordinator, and old clients expect no other error.
        if error.code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
            return SyncGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS)
        return SyncGroupResponse(error_code=error.code)


async def heartbeat(context: Context, request: HeartbeatRequest) -> HeartbeatResponse:
    try:
        code = context.services.groups.decide(named(request.group_id), protocols.heartbeat, request)
    except ApiError as error:
        # Sessions start afresh after a load, so members may as well go on reading.
        is_loading = error.code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        code = ErrorCode.NONE if is_loading else error.code
    return HeartbeatResponse(error_code=code)


async def leave_group(context: Context, request: LeaveGroupRequest) -> LeaveGroupResponse:
    leavers = request.members if context.version >= 3 else [MemberIdentity(request.member_id)]
    try:
        results = context.services.groups.decide(named(request.group_id), protocols.leave, leavers)
    except ApiError as error:
        return LeaveGroupResponse(error_code=error.code)
    if context.version >= 3:
        return LeaveGroupResponse(members=results)
    return LeaveGroupResponse(error_code=results[0].error_code)


async def _guard(call: Call[_Request, Response]) -> Response:
    return await call.unless(call.denial(Operation.READ, Resource.GROUP, call.request.group_id))


def _refuse_join(context: Context, request: JoinGroupRequest, code: int) -> JoinGroupResponse:
    return JoinGroupResponse(error_code=code, protocol_name=None if context.version >= 7 else "")


HANDLERS = (
    Handler(JOIN_GROUP, join_group, _guard, Whole(_refuse_join), runs_in_turn=True),
    Handler(SYNC_GROUP, sync_group, _guard, code_only(SYNC_GROUP), runs_in_turn=True),
    Handler(HEARTBEAT, heartbeat, _guard, code_only(HEARTBEAT), runs_in_turn=True),
    Handler(LEAVE_GROUP, leave_group, _guard, code_only(LEAVE_GROUP)),
)
