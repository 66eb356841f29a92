"""OffsetFetch: the offsets of one group, or from version 8 those of several."""

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, Whole
from kafkalite.broker.groups.offsets import fetching
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.messages.offset_fetch import (
    OFFSET_FETCH,
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartition,
    OffsetFetchResponseTopic,
)


async def offset_fetch(context: Context, request: OffsetFetchRequest) -> OffsetFetchResponse:
    if context.version >= 8:
        response = OffsetFetchResponse()
        for group_id, group in {group.group_id: group for group in request.groups}.items():
            await context.pacer.share()
            member = group.member_id, group.member_epoch
            call = fetching.Fetch(group.topics, request.require_stable, *member)
            response.groups.append(_fetch(context, group_id, call))
        return response
    call = fetching.Fetch(request.topics, request.require_stable)
    found = _fetch(context, request.group_id, call)
    if found.error_code:
        return _refuse(context, request, found.error_code)
    return OffsetFetchResponse(topics=found.topics)


def _fetch(context: Context, group_id: str, call: fetching.Fetch) -> OffsetFetchResponseGroup:
    try:
        topics = context.services.groups.decide(group_id, fetching.fetch, call)
    except ApiError as error:
        return OffsetFetchResponseGroup(group_id, error_code=error.code)
    return OffsetFetchResponseGroup(group_id, topics)


async def _guard(call: Call[OffsetFetchRequest, OffsetFetchResponse]) -> OffsetFetchResponse:
    request = call.request

    def denial(group_id: str) -> int:
        return call.denial(Operation.DESCRIBE, Resource.GROUP, group_id)

    if call.context.version < 8:
        response = await call.unless(denial(request.group_id))
        _hide_offsets(call, response, were_named=request.topics is not None)
        return response
    were_named = {group.group_id: group.topics is not None for group in request.groups}
    response = await call.per_item(_PER_GROUP, lambda group: denial(group.group_id))
    for group in response.groups:
        _hide_offsets(call, group, were_named[group.group_id])
    return response


def _hide_offsets(
    call: Caller, found: OffsetFetchResponse | OffsetFetchResponseGroup, were_named: bool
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
            found.topics[position] = _refused_topic(topic.name, indexes, code)


def _refuse(context: Context, request: OffsetFetchRequest, code: int) -> OffsetFetchResponse:
    if context.version >= 8:
        return _PER_GROUP.refuse(context, request, code)
    # The first two versions have no error for the group, and would take silence for "no offset".
    asked = request.topics or [] if context.version < 2 else []
    topics = [_refused_topic(topic.name, topic.partition_indexes, code) for topic in asked]
    return OffsetFetchResponse(topics=topics, error_code=code)


def _refused_topic(name: str, indexes: list[int], code: int) -> OffsetFetchResponseTopic:
    partitions = [OffsetFetchResponsePartition(index, error_code=code) for index in indexes]
    return OffsetFetchResponseTopic(name, partitions)


def _refused_group(group: OffsetFetchRequestGroup, code: int) -> OffsetFetchResponseGroup:
    return OffsetFetchResponseGroup(group.group_id, error_code=code)


_PER_GROUP = PerItem(
    OFFSET_FETCH,
    _refused_group,
    items=lambda request: request.groups,
    results=lambda response: response.groups,
)
HANDLER = Handler(OFFSET_FETCH, offset_fetch, _guard, Whole(_refuse))
