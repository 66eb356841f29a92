"""OffsetDelete."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.group_membership import named
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.offset_commit import contents, results_of, take_refused
from kafkalite.broker.api.refusal import PerPartition
from kafkalite.broker.groups.offsets import cleanup
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.offset_delete import (
    OFFSET_DELETE,
    OffsetDeleteRequest,
    OffsetDeleteResponse,
)


async def offset_delete(context: Context, request: OffsetDeleteRequest) -> OffsetDeleteResponse:
    services = context.services
    keys = [(topic.name, p.partition_index) for topic in request.topics for p in topic.partitions]
    known = [key for key in keys if services.cache.partition(key)]
    try:
        outcomes = await services.groups.ask(named(request.group_id), cleanup.delete_offsets, known)
    except ApiError as error:
        outcomes = error.code
    if isinstance(outcomes, ErrorCode):
        return OffsetDeleteResponse(error_code=outcomes)
    return OffsetDeleteResponse(topics=results_of(request, outcomes))


async def _guard(call: Call[OffsetDeleteRequest, OffsetDeleteResponse]) -> OffsetDeleteResponse:
    if denial := call.denial(Operation.DELETE, Resource.GROUP, call.request.group_id):
        return OffsetDeleteResponse(error_code=denial)
    response = await call.per_topic(Operation.READ)
    if response.error_code:
        response.topics = []
    return response


_REFUSAL = PerPartition(OFFSET_DELETE, take_refused, lambda response: response.topics, contents)
HANDLER = Handler(OFFSET_DELETE, offset_delete, _guard, _REFUSAL)
