"""ListOffsets, OffsetForLeaderEpoch and DeleteRecords: the bounds of a log, and places in it."""

import logging

import trio

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import for_each, repeated
from kafkalite.broker.log.retention import report_deletion
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages import delete_records as deletion
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import offset_for_leader_epoch as epochs
from kafkalite.protocol.messages.common import READ_COMMITTED

logger = logging.getLogger(__name__)

_FIRST_VERSION_WITH = {
    listing.MAX_TIMESTAMP: 7,
    listing.EARLIEST_LOCAL_TIMESTAMP: 8,
    listing.LATEST_TIERED_TIMESTAMP: 9,
}


async def list_offsets(
    context: Context, request: listing.ListOffsetsRequest
) -> listing.ListOffsetsResponse:
    twice = repeated((t.name, p.partition_index) for t in request.topics for p in t.partitions)
    is_committed_only = request.isolation_level == READ_COMMITTED
    response = listing.ListOffsetsResponse()
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            await context.pacer.share()
            key = topic.name, wanted.partition_index
            result = listing.ListOffsetsPartitionResponse(wanted.partition_index)
            try:
                if key in twice and context.version:
                    raise ApiError(ErrorCode.INVALID_REQUEST)
                _check_question(wanted.timestamp, context.version)
                partition = context.services.replicas.leader(key, wanted.current_leader_epoch)
                log = partition.log
                end = log.stable_offset if is_committed_only else log.high_watermark
                if found := _find_offset(partition, wanted.timestamp, end, context.version):
                    result.timestamp, result.offset = found
                    result.leader_epoch = log.epochs.at(result.offset)
                    if wanted.timestamp == listing.LATEST_TIMESTAMP:
                        result.leader_epoch = partition.state.leader_epoch
                    result.old_style_offsets = [result.offset][: wanted.max_num_offsets]
            except ApiError as error:
                result.error_code = error.code
            except OSError as error:
                logger.error("Cannot search %s-%d: %s", *key, error)
                result.error_code = ErrorCode.KAFKA_STORAGE_ERROR
            results.append(result)
        response.topics.append(listing.ListOffsetsTopicResponse(topic.name, results))
    return response


def _check_question(timestamp: int, version: int) -> None:
    if timestamp < listing.EARLIEST_TIMESTAMP and version < _FIRST_VERSION_WITH.get(timestamp, 99):
        raise ApiError(ErrorCode.UNSUPPORTED_VERSION)


def _find_offset(
    partition: Partition, timestamp: int, end: int, version: int
) -> tuple[int, int] | None:
    """The timestamp and offset that answer the question, if any do."""
    log = partition.log
    if timestamp in (listing.EARLIEST_TIMESTAMP, listing.EARLIEST_LOCAL_TIMESTAMP):
        return -1, log.start_offset
    if timestamp == listing.LATEST_TIERED_TIMESTAMP:
        return None
    if timestamp != listing.LATEST_TIMESTAMP:
        is_max = timestamp == listing.MAX_TIMESTAMP
        record = log.find_newest() if is_max else log.find_by_time(timestamp)
        if record and record.offset < end:
            return record.timestamp, record.offset
    # A new leader's high watermark may be behind what its predecessor reported (KIP-207).
    if log.high_watermark < partition.require_leader().start_offset:
        raise ApiError(
            ErrorCode.OFFSET_NOT_AVAILABLE if version >= 5 else ErrorCode.LEADER_NOT_AVAILABLE
        )
    return (-1, end) if timestamp == listing.LATEST_TIMESTAMP else None


async def offset_for_leader_epoch(
    context: Context, request: epochs.OffsetForLeaderEpochRequest
) -> epochs.OffsetForLeaderEpochResponse:
    response = epochs.OffsetForLeaderEpochResponse()
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            key, result = (
                (topic.topic, wanted.partition),
                epochs.EpochEndOffset(0, wanted.partition),
            )
            try:
                log = context.services.replicas.leader(key, wanted.current_leader_epoch).log
                result.leader_epoch, result.end_offset = log.epochs.end_of(
                    wanted.leader_epoch, log.end_offset
                )
            except ApiError as error:
                result.error_code = error.code
            results.append(result)
        response.topics.append(epochs.OffsetForLeaderTopicResult(topic.topic, results))
    return response


async def delete_records(
    context: Context, request: deletion.DeleteRecordsRequest
) -> deletion.DeleteRecordsResponse:
    deadline = trio.current_time() + request.timeout_ms / 1000
    response = deletion.DeleteRecordsResponse()
    begun = []
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            result = deletion.DeleteRecordsPartitionResult(wanted.partition_index, low_watermark=-1)
            try:
                partition = context.services.replicas.leader((topic.name, wanted.partition_index))
                _advance_start(context, partition, wanted.offset)
                begun.append((partition, result))
            except ApiError as error:
                result.error_code = error.code
            results.append(result)
        response.topics.append(deletion.DeleteRecordsTopicResult(topic.name, results))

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
    if "delete" not in partition.settings[table.CLEANUP_POLICY]:
        raise ApiError(ErrorCode.POLICY_VIOLATION)
    high_watermark = partition.log.high_watermark
    if (
        high_watermark < partition.require_leader().start_offset
        and not 0 <= offset <= high_watermark
    ):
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
