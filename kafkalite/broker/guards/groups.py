"""Guards for groups, their offsets, and finding coordinators."""

from typing import Any

from kafkalite.broker.guards.call import Call
from kafkalite.broker.refusals import refuse_offsets
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED
from kafkalite.protocol.messages.delete_groups import DeleteGroupsRequest
from kafkalite.protocol.messages.describe_groups import (
    DescribeGroupsRequest,
    DescribeGroupsResponse,
)
from kafkalite.protocol.messages.find_coordinator import (
    GROUP_KEY,
    SHARE_KEY,
    TRANSACTION_KEY,
    FindCoordinatorRequest,
)
from kafkalite.protocol.messages.list_groups import ListGroupsRequest, ListGroupsResponse
from kafkalite.protocol.messages.offset_commit import OffsetCommitRequest
from kafkalite.protocol.messages.offset_delete import OffsetDeleteRequest
from kafkalite.protocol.messages.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
)
from kafkalite.protocol.messages.txn_offset_commit import TxnOffsetCommitRequest

_COORDINATED = {GROUP_KEY: Resource.GROUP, TRANSACTION_KEY: Resource.TRANSACTIONAL_ID}


async def find_coordinator(call: Call, request: FindCoordinatorRequest) -> Any:
    def verdict(key: str) -> int:
        if resource := _COORDINATED.get(request.key_type):
            return call.denial(Operation.DESCRIBE, resource, key)
        if request.key_type == SHARE_KEY and call.context.version >= 6:
            return call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER)
        return 0  # the handler refuses any other type

    if call.context.version >= 4:
        return await call.per_item(request, verdict)
    return await call.unless(request, verdict(request.key))


async def list_groups(call: Call, request: ListGroupsRequest) -> ListGroupsResponse:
    response: ListGroupsResponse = await call.proceed(request)
    if not call.may(Operation.DESCRIBE, Resource.CLUSTER):
        response.groups = [
            g for g in response.groups if call.may(Operation.DESCRIBE, Resource.GROUP, g.group_id)
        ]
    return response


async def describe_groups(call: Call, request: DescribeGroupsRequest) -> DescribeGroupsResponse:
    response: DescribeGroupsResponse = await call.per_item(
        request, lambda group: call.denial(Operation.DESCRIBE, Resource.GROUP, group)
    )
    for group in response.groups:
        if group.authorized_operations != OPERATIONS_OMITTED:
            group.authorized_operations = call.operations(Resource.GROUP, group.group_id)
    return response


async def delete_groups(call: Call, request: DeleteGroupsRequest) -> Any:
    request.groups_names = list(dict.fromkeys(request.groups_names))
    return await call.per_item(
        request, lambda group: call.denial(Operation.DELETE, Resource.GROUP, group)
    )


async def offset_commit(call: Call, request: OffsetCommitRequest | TxnOffsetCommitRequest) -> Any:
    if denial := call.denial(Operation.READ, Resource.GROUP, request.group_id):
        return await call.refuse(request, denial)
    return await call.per_topic(request, Operation.READ)


async def offset_delete(call: Call, request: OffsetDeleteRequest) -> Any:
    if denial := call.denial(Operation.DELETE, Resource.GROUP, request.group_id):
        return await call.refuse(request, denial)
    response = await call.per_topic(request, Operation.READ)
    if response.error_code:
        response.topics = []
    return response


async def offset_fetch(call: Call, request: OffsetFetchRequest) -> Any:
    def verdict(group: Any) -> int:
        return call.denial(Operation.DESCRIBE, Resource.GROUP, group.group_id)

    if call.context.version < 8:
        response = await call.unless(request, verdict(request))
        _hide_offsets(call, response, were_named=request.topics is not None)
        return response
    were_named = {group.group_id: group.topics is not None for group in request.groups}
    response = await call.per_item(request, verdict)
    for group in response.groups:
        _hide_offsets(call, group, were_named[group.group_id])
    return response


def _hide_offsets(
    call: Call, found: OffsetFetchResponse | OffsetFetchResponseGroup, were_named: bool
) -> None:
    if found.error_code:
        return
    if not were_named:
        found.topics = [
            t for t in found.topics if call.may(Operation.DESCRIBE, Resource.TOPIC, t.name)
        ]
        return
    for position, topic in enumerate(found.topics):
        if code := call.denial(Operation.DESCRIBE, Resource.TOPIC, topic.name):
            indexes = [partition.partition_index for partition in topic.partitions]
            found.topics[position] = refuse_offsets(topic.name, indexes, code)
