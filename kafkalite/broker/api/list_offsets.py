"""ListOffsets: a partition's first offset, its end, or the offset for a time."""

import logging
from collections.abc import Iterator

from kafkalite.broker.api.authorization import on_topics
from kafkalite.broker.api.context import Context, Verdict
from kafkalite.broker.api.forwarding import repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.replication.partition import Partition
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import READ_COMMITTED
from kafkalite.protocol.messages.list_offsets import (
    EARLIEST_LOCAL_TIMESTAMP,
    EARLIEST_TIMESTAMP,
    LATEST_TIERED_TIMESTAMP,
    LATEST_TIMESTAMP,
    LIST_OFFSETS,
    MAX_TIMESTAMP,
    ListOffsetsPartitionResponse,
    ListOffsetsRequest,
    ListOffsetsResponse,
    ListOffsetsTopicResponse,
)

logger = logging.getLogger(__name__)

_FIRST_VERSION_WITH = {MAX_TIMESTAMP: 7, EARLIEST_LOCAL_TIMESTAMP: 8, LATEST_TIERED_TIMESTAMP: 9}


async def list_offsets(context: Context, request: ListOffsetsRequest) -> ListOffsetsResponse:
    twice = repeated((t.name, p.partition_index) for t in request.topics for p in t.partitions)
    is_committed_only = request.isolation_level == READ_COMMITTED
    response = ListOffsetsResponse()
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            await context.pacer.share()
            key = topic.name, wanted.partition_index
            result = ListOffsetsPartitionResponse(wanted.partition_index)
            try:
                if key in twice and context.version:
                    raise ApiError(ErrorCode.INVALID_REQUEST)
                _check_timestamp(wanted.timestamp, context.version)
                partition = context.services.replicas.leader(key, wanted.current_leader_epoch)
                log = partition.log
                end = log.stable_offset if is_committed_only else log.high_watermark
                if found := _find_offset(partition, wanted.timestamp, end, context.version):
                    result.timestamp, result.offset = found
                    result.leader_epoch = log.epochs.at(result.offset)
                    if wanted.timestamp == LATEST_TIMESTAMP:
                        result.leader_epoch = partition.state.leader_epoch
                    result.old_style_offsets = [result.offset][: wanted.max_num_offsets]
            except ApiError as error:
                result.error_code = error.code
            except OSError as error:
                logger.error("Cannot search %s-%d: %s", *key, error)
                result.error_code = ErrorCode.KAFKA_STORAGE_ERROR
            results.append(result)
        response.topics.append(ListOffsetsTopicResponse(topic.name, results))
    return response


def _check_timestamp(timestamp: int, version: int) -> None:
    if timestamp < EARLIEST_TIMESTAMP and version < _FIRST_VERSION_WITH.get(timestamp, 99):
        raise ApiError(ErrorCode.UNSUPPORTED_VERSION)


def _find_offset(
    partition: Partition, timestamp: int, end: int, version: int
) -> tuple[int, int] | None:
    """The timestamp and offset that answer the question, if any do."""
    log = partition.log
    if timestamp in (EARLIEST_TIMESTAMP, EARLIEST_LOCAL_TIMESTAMP):
        return -1, log.start_offset
    if timestamp == LATEST_TIERED_TIMESTAMP:
        return None
    if timestamp != LATEST_TIMESTAMP:
        is_max = timestamp == MAX_TIMESTAMP
        record = log.find_newest() if is_max else log.find_by_time(timestamp)
        if record and record.offset < end:
            return record.timestamp, record.offset
    # A new leader's high watermark may be behind what its predecessor reported (KIP-207).
    if log.high_watermark < partition.require_leader().start_offset:
        raise ApiError(
            ErrorCode.OFFSET_NOT_AVAILABLE if version >= 5 else ErrorCode.LEADER_NOT_AVAILABLE
        )
    return (-1, end) if timestamp == LATEST_TIMESTAMP else None


def _take_refused(
    context: Context, request: ListOffsetsRequest, verdict: Verdict
) -> Iterator[ListOffsetsTopicResponse]:
    for t in request.topics:
        if refused := take_partitions(t.name, t.partitions, lambda p: p.partition_index, verdict):
            results = [ListOffsetsPartitionResponse(*each) for each in refused]
            yield ListOffsetsTopicResponse(t.name, results)


def _contents(topic: ListOffsetsTopicResponse) -> tuple[str, list[ListOffsetsPartitionResponse]]:
    return topic.name, topic.partitions


_REFUSAL = PerPartition(LIST_OFFSETS, _take_refused, lambda response: response.topics, _contents)
HANDLER = Handler(LIST_OFFSETS, list_offsets, on_topics(Operation.DESCRIBE), _REFUSAL)
