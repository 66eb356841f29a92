"""OffsetCommit and TxnOffsetCommit."""

from collections.abc import Iterator
from typing import TypeVar

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.delayed import Role, drop_if_delayed, drop_if_overtaken
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.groups.offsets import committing
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages import txn_offset_commit as txn
from kafkalite.protocol.messages.common import PartitionError, TopicErrors
from kafkalite.protocol.messages.offset_commit import (
    OFFSET_COMMIT,
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
    OffsetCommitResponse,
)
from kafkalite.protocol.messages.offset_delete import OffsetDeleteRequest

_Request = TypeVar("_Request", OffsetCommitRequest, txn.TxnOffsetCommitRequest, OffsetDeleteRequest)

_UNKNOWN = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


async def offset_commit(context: Context, request: OffsetCommitRequest) -> OffsetCommitResponse:
    drop_if_overtaken(context, request.group_id, request.member_id)
    return OffsetCommitResponse(topics=await _commit(context, request))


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
    return txn.TxnOffsetCommitResponse(topics=await _commit(context, plain, request))


async def _commit(
    context: Context,
    request: OffsetCommitRequest,
    transactional: txn.TxnOffsetCommitRequest | None = None,
) -> list[TopicErrors]:
    services = context.services
    known = {
        key: partition
        for topic in request.topics
        for partition in topic.partitions
        if services.cache.partition(key := (topic.name, partition.partition_index))
    }
    outcomes: committing.Outcomes = {}
    if known:
        try:
            producer = None
            if transactional:
                producer = await _verify(context, transactional)
                # Another await from here on would void the verification. A topic may have gone.
                known = {key: p for key, p in known.items() if services.cache.partition(key)}
            services.limits.admit_group(services.groups, request.group_id)
            call, wakeup = committing.Commit(request, known, producer), context.new_wakeup()
            outcomes = await services.groups.ask(request.group_id, committing.commit, call, wakeup)
        except ApiError as error:
            outcomes = dict.fromkeys(known, error.code)
    return results_of(request, outcomes)


def results_of(request: _Request, outcomes: committing.Outcomes) -> list[TopicErrors]:
    """Each partition is answered once. One that has no outcome does not exist."""
    topics = []
    for t in request.topics:
        indexes = dict.fromkeys(p.partition_index for p in t.partitions)
        results = [PartitionError(i, outcomes.get((t.name, i), _UNKNOWN)) for i in indexes]
        topics.append(TopicErrors(t.name, results))
    return topics


async def _verify(context: Context, request: txn.TxnOffsetCommitRequest) -> ProducerIdAndEpoch:
    services = context.services
    producer = ProducerIdAndEpoch(request.producer_id, request.producer_epoch)
    resigned_at = services.groups.shards.resigned_at(request.group_id)
    drop_if_delayed(
        context, Role.GROUP_COORDINATOR, request.transactional_id, producer, resigned_at
    )
    try:
        partition = services.groups.partition_of(request.group_id)
        verifications = await services.verifier.verify(
            request.transactional_id, producer, [partition], context.new_wakeup()
        )
        if services.groups.partition_of(request.group_id) is not partition:
            raise ApiError(ErrorCode.NOT_COORDINATOR)
    except ApiError as error:
        raise _for_version(error, context) from None
    try:
        verifications[partition].check(partition, knows_abortable=context.version >= 4)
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


async def _guard(call: Call[OffsetCommitRequest, OffsetCommitResponse]) -> OffsetCommitResponse:
    if denial := call.denial(Operation.READ, Resource.GROUP, call.request.group_id):
        return call.refuse(denial)
    return await call.per_topic(Operation.READ)


async def _guard_txn(
    call: Call[txn.TxnOffsetCommitRequest, txn.TxnOffsetCommitResponse],
) -> txn.TxnOffsetCommitResponse:
    denial = call.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, call.request.transactional_id)
    if denial := denial or call.denial(Operation.READ, Resource.GROUP, call.request.group_id):
        return call.refuse(denial)
    return await call.per_topic(Operation.READ)


def take_refused(context: Context, request: _Request, verdict: Verdict) -> Iterator[TopicErrors]:
    for t in request.topics:
        if refused := take_partitions(t.name, t.partitions, lambda p: p.partition_index, verdict):
            yield TopicErrors(t.name, [PartitionError(*each) for each in refused])


def contents(topic: TopicErrors) -> tuple[str, list[PartitionError]]:
    return topic.name, topic.partitions


_REFUSAL = PerPartition(OFFSET_COMMIT, take_refused, lambda response: response.topics, contents)
_TXN_REFUSAL = PerPartition(
    txn.TXN_OFFSET_COMMIT, take_refused, lambda response: response.topics, contents
)
HANDLERS = (
    Handler(OFFSET_COMMIT, offset_commit, _guard, _REFUSAL, runs_in_turn=True),
    Handler(txn.TXN_OFFSET_COMMIT, txn_offset_commit, _guard_txn, _TXN_REFUSAL, runs_in_turn=True),
)
