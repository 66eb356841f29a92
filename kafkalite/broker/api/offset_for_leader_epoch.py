"""OffsetForLeaderEpoch: where an epoch ended, which tells a consumer if the log was truncated."""

from collections.abc import Iterator

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.messages.offset_for_leader_epoch import (
    OFFSET_FOR_LEADER_EPOCH,
    EpochEndOffset,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    OffsetForLeaderTopicResult,
)


async def offset_for_leader_epoch(
    context: Context, request: OffsetForLeaderEpochRequest
) -> OffsetForLeaderEpochResponse:
    response = OffsetForLeaderEpochResponse()
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            key = topic.topic, wanted.partition
            try:
                log = context.services.replicas.leader(key, wanted.current_leader_epoch).log
                epoch, end_offset = log.epochs.end_of(wanted.leader_epoch, log.end_offset)
                results.append(EpochEndOffset(0, wanted.partition, epoch, end_offset))
            except ApiError as error:
                results.append(EpochEndOffset(error.code, wanted.partition))
        response.topics.append(OffsetForLeaderTopicResult(topic.topic, results))
    return response


async def _guard(
    call: Call[OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse],
) -> OffsetForLeaderEpochResponse:
    if call.may(Operation.CLUSTER_ACTION, Resource.CLUSTER):
        return await call.proceed()
    return await call.per_topic(Operation.DESCRIBE)


def _take_refused(
    context: Context, request: OffsetForLeaderEpochRequest, verdict: Verdict
) -> Iterator[OffsetForLeaderTopicResult]:
    for t in request.topics:
        if refused := take_partitions(t.topic, t.partitions, lambda p: p.partition, verdict):
            results = [EpochEndOffset(code, index) for index, code in refused]
            yield OffsetForLeaderTopicResult(t.topic, results)


def _contents(topic: OffsetForLeaderTopicResult) -> tuple[str, list[EpochEndOffset]]:
    return topic.topic, topic.partitions


_REFUSAL = PerPartition(
    OFFSET_FOR_LEADER_EPOCH, _take_refused, lambda response: response.topics, _contents
)
HANDLER = Handler(OFFSET_FOR_LEADER_EPOCH, offset_for_leader_epoch, _guard, _REFUSAL)
