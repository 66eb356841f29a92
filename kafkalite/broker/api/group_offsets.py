"""OffsetCommit, TxnOffsetCommit, OffsetFetch and OffsetDelete."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.delayed import Role, drop_if_delayed, drop_if_overtaken
from kafkalite.broker.api.group_membership import named
from kafkalite.broker.groups import cleanup, offsets
from kafkalite.broker.refusals import refuse_offsets
from kafkalite.broker.transactions.transaction import Producer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages import txn_offset_commit as txn
from kafkalite.protocol.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
    OffsetCommitResponse,
    OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
)
from kafkalite.protocol.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)
from kafkalite.protocol.messages.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
)

_UNKNOWN = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


async def offset_commit(context: Context, request: OffsetCommitRequest) -> OffsetCommitResponse:
    drop_if_overtaken(context, request.group_id, request.member_id)
    outcomes = await _commit(context, request)
    return OffsetCommitResponse(
        topics=[
            OffsetCommitResponseTopic(name, [OffsetCommitResponsePartition(*r) for r in results])
            for name, results in outcomes
        ]
    )


async def txn_offset_commit(
    context: Context, request: txn.TxnOffsetCommitRequest
) -> txn.TxnOffsetCommitResponse:
    plain = OffsetCommitRequest(
        request.group_id, request.generation_id, request.member_id, request.group_instance_id
    )
    for topic in request.topics:
        partitions = [
            OffsetCommitRequestPartition(
                p.partition_index,
                p.committed_offset,
                p.committed_leader_epoch,
                committed_metadata=p.committed_metadata,
            )
            for p in topic.partitions
        ]
        plain.topics.append(OffsetCommitRequestTopic(topic.name, partitions))
    response = txn.TxnOffsetCommitResponse()
    for name, results in await _commit(context, plain, request):
        answers = [txn.TxnOffsetCommitResponsePartition(*result) for result in results]
        response.topics.append(txn.TxnOffsetCommitResponseTopic(name, answers))
    return response


async def _commit(
    context: Context,
    request: OffsetCommitRequest,
    transactional: txn.TxnOffsetCommitRequest | None = None,
) -> list[tuple[str, list[tuple[int, ErrorCode]]]]:
    """Each topic's name, with the outcome for each of its partitions."""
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
            producer = await _verify(context, transactional) if transactional else None
            # Another await in between would void the verification, and a topic may have gone.
            known = {key: p for key, p in known.items() if services.cache.partition(key)}
            services.limits.admit_group(services.groups, request.group_id)
            call = offsets.Commit(request, known, producer)
            outcomes = await services.groups.ask(request.group_id, offsets.commit, call)
        except ApiError as error:
            outcomes = dict.fromkeys(known, error.code)
    return [
        (
            topic.name,
            [
                (index, outcomes.get((topic.name, index), _UNKNOWN))
                for index in dict.fromkeys(p.partition_index for p in topic.partitions)
            ],
        )
        for topic in request.topics
    ]


async def _verify(context: Context, request: txn.TxnOffsetCommitRequest) -> Producer:
    services, producer = context.services, Producer(request.producer_id, request.producer_epoch)
    resigned_at = services.groups.shards.resigned_at(request.group_id)
    drop_if_delayed(
        context, Role.GROUP_COORDINATOR, request.transactional_id, producer, resigned_at
    )
    try:
        partition = services.groups.partition_of(request.group_id)
        permits = await services.verifier.verify(request.transactional_id, producer, [partition])
        if services.groups.partition_of(request.group_id) is not partition:
            raise ApiError(ErrorCode.NOT_COORDINATOR)
    except ApiError as error:
        raise _for_version(error, context) from None
    try:
        permits[partition].check(partition, knows_abortable=context.version >= 4)
    except ApiError as error:
        if not error.code.retriable:
            raise
        # The trouble is the other coordinator's, so the client should just ask this one again.
        raise _for_version(ApiError(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS), context) from None
    return producer


def _for_version(error: ApiError, context: Context) -> ApiError:
    """Clients that old give up on COORDINATOR_LOAD_IN_PROGRESS (KAFKA-7296)."""
    if context.version < 2 and error.code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
        return ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)
    return error


async def offset_fetch(context: Context, request: OffsetFetchRequest) -> OffsetFetchResponse:
    if context.version >= 8:
        response = OffsetFetchResponse()
        for group_id, topics in {group.group_id: group.topics for group in request.groups}.items():
            await context.pacer.share()
            call = offsets.Fetch(topics, request.require_stable)
            response.groups.append(_fetch(context, group_id, call))
        return response
    found = _fetch(context, request.group_id, offsets.Fetch(request.topics, request.require_stable))
    if found.error_code and context.version < 2:
        # These versions have no error for the group, and would take silence for "no offset".
        found.topics = [
            refuse_offsets(topic.name, topic.partition_indexes, found.error_code)
            for topic in request.topics or ()
        ]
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
