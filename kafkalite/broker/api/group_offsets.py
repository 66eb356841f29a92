"""OffsetCommit, OffsetFetch and OffsetDelete."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.group_membership import named
from kafkalite.groups import cleanup, offsets
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitResponse,
    OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
)
from kafkalite.protocol.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)
from kafkalite.protocol.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartition,
    OffsetFetchResponseTopic,
)

_UNKNOWN = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


async def offset_commit(context: Context, request: OffsetCommitRequest) -> OffsetCommitResponse:
    services = context.services
    known = {
        key: partition
        for topic in request.topics
        for partition in topic.partitions
        if services.cache.partition(key := (topic.name, partition.partition_index))
    }
    outcomes: offsets.Outcomes = {}
    if known:
        try:
            call = offsets.Commit(request, known)
            outcomes = await services.groups.ask(request.group_id, offsets.commit, call)
        except ApiError as error:
            outcomes = dict.fromkeys(known, error.code)
    response = OffsetCommitResponse()
    for topic in request.topics:
        results = [
            OffsetCommitResponsePartition(index, outcomes.get((topic.name, index), _UNKNOWN))
            for index in dict.fromkeys(p.partition_index for p in topic.partitions)
        ]
        response.topics.append(OffsetCommitResponseTopic(topic.name, results))
    return response


async def offset_fetch(context: Context, request: OffsetFetchRequest) -> OffsetFetchResponse:
    if context.version >= 8:
        return OffsetFetchResponse(
            groups=[
                _fetch(context, group.group_id, offsets.Fetch(group.topics, request.require_stable))
                for group in {group.group_id: group for group in request.groups}.values()
            ]
        )
    found = _fetch(context, request.group_id, offsets.Fetch(request.topics, request.require_stable))
    if found.error_code and context.version < 2:
        # These versions have no error for the group, and would take silence for "no offset".
        for topic in request.topics or ():
            results = [
                OffsetFetchResponsePartition(index, error_code=found.error_code)
                for index in topic.partition_indexes
            ]
            found.topics.append(OffsetFetchResponseTopic(topic.name, results))
    return OffsetFetchResponse(topics=found.topics, error_code=found.error_code)


def _fetch(context: Context, group_id: str, call: offsets.Fetch) -> OffsetFetchResponseGroup:
    try:
        topics = context.services.groups.decide(group_id, offsets.fetch, call)
    except ApiError as error:
        return OffsetFetchResponseGroup(group_id, error_code=error.code)
    return OffsetFetchResponseGroup(group_id, topics)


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
