"""DeleteRecords: move a log's start offset forward, on its leader and then on its followers."""

from collections.abc import Iterator

import trio

from kafkalite.broker.api.authorization import on_topics
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.forwarding import for_each
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.log.retention import report_deletion
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.delete_records import (
    DELETE_RECORDS,
    DeleteRecordsPartitionResult,
    DeleteRecordsRequest,
    DeleteRecordsResponse,
    DeleteRecordsTopicResult,
)


async def delete_records(context: Context, request: DeleteRecordsRequest) -> DeleteRecordsResponse:
    deadline = trio.current_time() + request.timeout_ms / 1000
    response = DeleteRecordsResponse()
    begun = []
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            result = DeleteRecordsPartitionResult(wanted.partition_index, low_watermark=-1)
            try:
                partition = context.services.replicas.leader((topic.name, wanted.partition_index))
                _advance_start(context, partition, wanted.offset)
                begun.append((partition, result))
            except ApiError as error:
                result.error_code = error.code
            results.append(result)
        response.topics.append(DeleteRecordsTopicResult(topic.name, results))

    async def finish(position: int) -> None:
        partition, result = begun[position]
        try:
            result.low_watermark = await _wait_for_replicas(context, partition, deadline)
        except ApiError as error:
            result.error_code = error.code
        except OSError:
            result.error_code = ErrorCode.KAFKA_STORAGE_ERROR

    await for_each(range(len(begun)), finish)
    return response


def _advance_start(context: Context, partition: Partition, offset: int) -> None:
    if partition.key[0] in INTERNAL_TOPICS:
        raise ApiError(ErrorCode.INVALID_TOPIC_EXCEPTION)
    if "delete" not in partition.settings[config_keys.CLEANUP_POLICY]:
        raise ApiError(ErrorCode.POLICY_VIOLATION)
    high_watermark = partition.log.high_watermark
    may_be_stale = high_watermark < partition.require_leader().start_offset
    if may_be_stale and not 0 <= offset <= high_watermark:
        raise ApiError(ErrorCode.LEADER_NOT_AVAILABLE)
    if not -1 <= offset <= high_watermark:
        raise ApiError(ErrorCode.OFFSET_OUT_OF_RANGE)
    offset = high_watermark if offset == -1 else offset
    reason = f"DeleteRecords from {context.principal} at {context.peer.host}"
    report_deletion(partition, partition.log.start_offset, offset, reason)
    partition.advance_start_offset(offset)


async def _wait_for_replicas(context: Context, partition: Partition, deadline: float) -> int:
    """Wait until no live replica would serve the deleted records, were it elected."""
    offset, live = partition.log.start_offset, context.services.cache.is_active
    await context.services.directories.flusher.checkpoint(partition.log)
    wakeup = Wakeup()
    partition.readers[wakeup] = None
    try:
        while any(
            follower.start_offset < offset
            and live(broker)
            and broker not in partition.state.offline
            for broker, follower in partition.require_leader().followers.items()
        ):
            if not await wakeup.wait(deadline):
                raise ApiError(ErrorCode.REQUEST_TIMED_OUT)
    finally:
        del partition.readers[wakeup]
    return offset


def _take_refused(
    context: Context, request: DeleteRecordsRequest, verdict: Verdict
) -> Iterator[DeleteRecordsTopicResult]:
    for t in request.topics:
        if refused := take_partitions(t.name, t.partitions, lambda p: p.partition_index, verdict):
            results = [DeleteRecordsPartitionResult(index, -1, code) for index, code in refused]
            yield DeleteRecordsTopicResult(t.name, results)


def _contents(topic: DeleteRecordsTopicResult) -> tuple[str, list[DeleteRecordsPartitionResult]]:
    return topic.name, topic.partitions


_REFUSAL = PerPartition(DELETE_RECORDS, _take_refused, lambda response: response.topics, _contents)
HANDLER = Handler(DELETE_RECORDS, delete_records, on_topics(Operation.DELETE), _REFUSAL)
