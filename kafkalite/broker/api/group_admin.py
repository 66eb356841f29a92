"""ListGroups, DescribeGroups and DeleteGroups."""

import trio

from kafkalite.broker.api.context import Context
from kafkalite.broker.groups import cleanup
from kafkalite.broker.groups.group import Group, State
from kafkalite.broker.groups.step import Step
from kafkalite.protocol.acls import OPERATIONS, Resource, as_bits
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.delete_groups import (
    DeletableGroupResult,
    DeleteGroupsRequest,
    DeleteGroupsResponse,
)
from kafkalite.protocol.messages.describe_groups import (
    DescribedGroup,
    DescribedGroupMember,
    DescribeGroupsRequest,
    DescribeGroupsResponse,
)
from kafkalite.protocol.messages.list_groups import (
    ListedGroup,
    ListGroupsRequest,
    ListGroupsResponse,
)

_GROUP_OPERATIONS = as_bits(OPERATIONS[Resource.GROUP])  # unless a guard says otherwise
_GROUP_TYPE = "classic"
_MAX_CONCURRENT_DELETIONS = 100


async def list_groups(context: Context, request: ListGroupsRequest) -> ListGroupsResponse:
    coordinator = context.services.groups
    states = {state.lower() for state in request.states_filter}
    types = {kind.lower() for kind in request.types_filter}
    return ListGroupsResponse(
        error_code=ErrorCode.COORDINATOR_LOAD_IN_PROGRESS if coordinator.is_loading else 0,
        groups=[
            ListedGroup(group.id, group.protocol_type, group.state, _GROUP_TYPE)
            for group in coordinator.groups()
            if (not states or group.state.lower() in states) and (not types or _GROUP_TYPE in types)
        ],
    )


async def describe_groups(
    context: Context, request: DescribeGroupsRequest
) -> DescribeGroupsResponse:
    response = DescribeGroupsResponse()
    for group_id in dict.fromkeys(request.groups):
        await context.pacer.share()
        try:
            response.groups.append(context.services.groups.decide(group_id, _describe, request))
        except ApiError as error:
            response.groups.append(DescribedGroup(error.code, group_id))
    return response


def _describe(_step: Step, group: Group, request: DescribeGroupsRequest) -> DescribedGroup:
    state = State.DEAD if group.is_blank else group.state
    described = DescribedGroup(0, group.id, state, group.protocol_type)
    if request.include_authorized_operations:
        described.authorized_operations = _GROUP_OPERATIONS
    for member in group.members.values():
        entry = DescribedGroupMember(
            member.id, member.instance_id, member.client_id, member.client_host
        )
        if state is State.STABLE:  # at any other time these are about to change
            described.protocol_data = group.protocol or ""
            entry.member_metadata = group.metadata_of(member)
            entry.member_assignment = member.assignment
        described.members.append(entry)
    return described


async def delete_groups(context: Context, request: DeleteGroupsRequest) -> DeleteGroupsResponse:
    results = [DeletableGroupResult(group_id) for group_id in dict.fromkeys(request.groups_names)]
    remaining = iter(results)

    async def delete_remaining() -> None:
        coordinator = context.services.groups
        for result in remaining:
            try:
                result.error_code = await coordinator.ask(
                    result.group_id, cleanup.delete_group, None
                )
            except ApiError as error:
                result.error_code = error.code
            await trio.lowlevel.checkpoint()

    # Each deletion waits for a round of replication, which many can share.
    async with trio.open_nursery() as nursery:
        for _ in range(min(len(results), _MAX_CONCURRENT_DELETIONS)):
            nursery.start_soon(delete_remaining)
    return DeleteGroupsResponse(results=results)
