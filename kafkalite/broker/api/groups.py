"""ListGroups, DescribeGroups and DeleteGroups."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import for_each
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, code_only
from kafkalite.broker.groups.classic.group import ClassicGroup, GroupState
from kafkalite.broker.groups.offsets import cleanup
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.groups.step import Step
from kafkalite.protocol.acls import OPERATIONS, Operation, Resource, as_bits
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED
from kafkalite.protocol.messages.delete_groups import (
    DELETE_GROUPS,
    DeletableGroupResult,
    DeleteGroupsRequest,
    DeleteGroupsResponse,
)
from kafkalite.protocol.messages.describe_groups import (
    DESCRIBE_GROUPS,
    DescribedGroup,
    DescribedGroupMember,
    DescribeGroupsRequest,
    DescribeGroupsResponse,
)
from kafkalite.protocol.messages.list_groups import (
    LIST_GROUPS,
    ListedGroup,
    ListGroupsRequest,
    ListGroupsResponse,
)

GROUP_OPERATIONS = as_bits(OPERATIONS[Resource.GROUP])  # unless a guard says otherwise


async def list_groups(context: Context, request: ListGroupsRequest) -> ListGroupsResponse:
    coordinator = context.services.groups
    states = {state.lower() for state in request.states_filter}
    types = {kind.lower() for kind in request.types_filter}
    return ListGroupsResponse(
        error_code=ErrorCode.COORDINATOR_LOAD_IN_PROGRESS if coordinator.shards.is_loading else 0,
        groups=[
            ListedGroup(group.id, group.protocol_type, group.state, group.type)
            for group in coordinator.groups()
            if (not states or group.state.lower() in states) and (not types or group.type in types)
        ],
    )


async def _guard_list(call: Call[ListGroupsRequest, ListGroupsResponse]) -> ListGroupsResponse:
    response = await call.proceed()
    if not call.may(Operation.DESCRIBE, Resource.CLUSTER):
        response.groups = [
            g for g in response.groups if call.may(Operation.DESCRIBE, Resource.GROUP, g.group_id)
        ]
    return response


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


def _describe(_step: Step, group: AnyGroup, request: DescribeGroupsRequest) -> DescribedGroup:
    if not isinstance(group, ClassicGroup):  # as in Kafka, only ConsumerGroupDescribe sees it
        group = ClassicGroup(group.id)
    state = GroupState.DEAD if group.is_blank else group.state
    described = DescribedGroup(0, group.id, state, group.protocol_type)
    if request.include_authorized_operations:
        described.authorized_operations = GROUP_OPERATIONS
    for member in group.members.values():
        entry = DescribedGroupMember(
            member.id, member.instance_id, member.client_id, member.client_host
        )
        if state is GroupState.STABLE:  # at any other time these are about to change
            described.protocol_data = group.protocol or ""
            entry.member_metadata = group.metadata_of(member)
            entry.member_assignment = member.assignment
        described.members.append(entry)
    return described


async def _guard_describe(
    call: Call[DescribeGroupsRequest, DescribeGroupsResponse],
) -> DescribeGroupsResponse:
    response = await call.per_item(
        _DESCRIBE_REFUSAL, lambda group: call.denial(Operation.DESCRIBE, Resource.GROUP, group)
    )
    for group in response.groups:
        if group.authorized_operations != OPERATIONS_OMITTED:
            group.authorized_operations = call.operations(Resource.GROUP, group.group_id)
    return response


def _not_described(group_id: str, code: int) -> DescribedGroup:
    return DescribedGroup(code, group_id)


async def delete_groups(context: Context, request: DeleteGroupsRequest) -> DeleteGroupsResponse:
    results = [DeletableGroupResult(group_id) for group_id in dict.fromkeys(request.groups_names)]
    coordinator = context.services.groups

    async def delete(result: DeletableGroupResult) -> None:
        try:
            result.error_code = await coordinator.ask(result.group_id, cleanup.delete_group, None)
        except ApiError as error:
            result.error_code = error.code

    await for_each(results, delete)
    return DeleteGroupsResponse(results=results)


async def _guard_delete(
    call: Call[DeleteGroupsRequest, DeleteGroupsResponse],
) -> DeleteGroupsResponse:
    call.request.groups_names = list(dict.fromkeys(call.request.groups_names))
    return await call.per_item(
        _DELETE_REFUSAL, lambda group: call.denial(Operation.DELETE, Resource.GROUP, group)
    )


_DESCRIBE_REFUSAL = PerItem(
    DESCRIBE_GROUPS,
    _not_described,
    items=lambda request: request.groups,
    results=lambda response: response.groups,
)
_DELETE_REFUSAL = PerItem(
    DELETE_GROUPS,
    DeletableGroupResult,
    items=lambda request: request.groups_names,
    results=lambda response: response.results,
)
HANDLERS = (
    Handler(LIST_GROUPS, list_groups, _guard_list, code_only(LIST_GROUPS)),
    Handler(DESCRIBE_GROUPS, describe_groups, _guard_describe, _DESCRIBE_REFUSAL),
    Handler(DELETE_GROUPS, delete_groups, _guard_delete, _DELETE_REFUSAL),
)
