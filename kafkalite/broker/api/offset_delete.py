"""OffsetDelete."""

from collections.abc import Iterator

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.group_membership import named
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.groups.offsets import cleanup
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.offset_delete import (
    OFFSET_DELETE,
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)

_UNKNOWN = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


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
    response = OffsetDeleteResponse()
    for topic in request.topics:
        results = [
            OffsetDeleteResponsePartition(index, outcomes.get((topic.name, index), _UNKNOWN))
            for index in dict.fromkeys(p.partition_index for p in topic.partitions)
        ]
        response.topics.append(OffsetDeleteResponseTopic(topic.name, results))
    return response


async def _guard(call: Call[OffsetDeleteRequest, OffsetDeleteResponse]) -> OffsetDeleteResponse:
    if denial := call.denial(Operation.DELETE, Resource.GROUP, call.request.group_id):
        return OffsetDeleteResponse(error_code=denial)
    response = await call.per_topic(_REFUSAL, Operation.READ)
    if response.error_code:
        response.topics = []
    return response


def _take_refused(
    context: Context, request: OffsetDeleteRequest, verdict: Verdict
) -> Iterator[OffsetDeleteResponseTopic]:
    for t in request.topics:
        if refused := take_partitions(t.name, t.partitions, lambda p: p.partition_index, verdict):
            results = [OffsetDeleteResponsePartition(*each) for each in refused]
            yield OffsetDeleteResponseTopic(t.name, results)


_REFUSAL = PerPartition[
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponseTopic,
    OffsetDeleteResponsePartition,
](
    OFFSET_DELETE,
    _take_refused,
    results=lambda response: response.topics,
    contents=lambda topic: (topic.name, topic.partitions),
)
HANDLER = Handler(OFFSET_DELETE, offset_delete, _guard, _REFUSAL)
