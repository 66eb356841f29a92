"""Fetch, for consumers. They see only committed records; followers have a call of their own."""

import logging

import trio

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.leader_hint import leader_hint
from kafkalite.metadata import table
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.common import READ_COMMITTED
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.fetch import (
    AbortedTransaction,
    EpochEndOffset,
    FetchableTopicResponse,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    PartitionData,
)
from kafkalite.protocol.parts import Deferred, Part
from kafkalite.replication.partition import Partition

logger = logging.getLogger(__name__)

_MAX_PINNED_FILES = 16  # each holds a descriptor until the response has been sent
_MIN_ROOM = 1024 * 1024


async def fetch(context: Context, request: FetchRequest) -> FetchResponse:
    # Sessions are declined, which clients take to mean that every fetch is a full one.
    if request.session_epoch not in (-1, 0):
        return FetchResponse(error_code=ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
    deadline = trio.current_time() + request.max_wait_ms / 1000
    reading = _Reading(context, request)
    if reading.is_enough or request.max_wait_ms <= 0:
        return reading.response
    wakeup, watched = Wakeup(), dict.fromkeys(reading.partitions)
    if len(watched) < len(reading.partitions):  # each append would mean reading every repeat again
        return reading.response
    for partition in watched:
        partition.readers[wakeup] = None
    try:
        while not reading.is_enough and trio.current_time() < deadline:
            had_records = reading.size > 0
            if had_records:
                del reading  # no budget covers them while they wait
            if await wakeup.wait(deadline) or had_records:
                reading = _Reading(context, request)
    finally:
        for partition in watched:
            partition.readers.pop(wakeup, None)
    return reading.response


class _Reading:
    """One pass over the partitions that a request asks for."""

    def __init__(self, context: Context, request: FetchRequest) -> None:
        self.partitions: list[Partition] = []
        self.response = FetchResponse()
        self._context = context
        self._request = request
        connections = context.services.connections
        budget = connections.client_budget
        self._max_bytes = min(
            request.max_bytes,
            context.services.cache.settings[table.FETCH_MAX_BYTES],
            # Responses shrink as memory fills, so that slow consumers need not be cut off.
            max((budget.limit - budget.used) // 4, _MIN_ROOM),
        )
        self._spare_files = min(_MAX_PINNED_FILES, connections.spare_files)
        self.size = 0
        self._must_answer = False
        for topic in request.topics:
            answers = [self._answer(topic, wanted) for wanted in topic.partitions]
            self.response.responses.append(
                FetchableTopicResponse(topic.topic, topic.topic_id, answers)
            )

    @property
    def is_enough(self) -> bool:
        return self._must_answer or not self.partitions or self.size >= self._request.min_bytes

    def _answer(self, topic: FetchTopic, wanted: FetchPartition) -> PartitionData:
        context = self._context
        name = (
            topic.topic
            if context.version < 13
            else context.services.cache.topic_names.get(topic.topic_id)
        )
        key = name or "", wanted.partition
        try:
            if name is None:
                raise ApiError(ErrorCode.UNKNOWN_TOPIC_ID)
            if context.version < 4:  # would need the batches converted to an older format
                raise ApiError(ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT)
            return self._read(
                context.services.replicas.leader(key, wanted.current_leader_epoch), wanted
            )
        except ApiError as error:
            code = error.code
        except OSError as error:
            logger.error("Cannot read %s-%d: %s", *key, error)
            code = (
                ErrorCode.KAFKA_STORAGE_ERROR
                if context.version > 5
                else ErrorCode.NOT_LEADER_OR_FOLLOWER
            )
        self._must_answer = True
        answer = PartitionData(wanted.partition, code, high_watermark=-1, aborted_transactions=None)
        if context.version >= 16:
            answer.current_leader = leader_hint(context, key, code, self.response.node_endpoints)
        return answer

    def _read(self, partition: Partition, wanted: FetchPartition) -> PartitionData:
        knows_zstd = self._context.version >= 10
        if not knows_zstd and partition.settings[table.COMPRESSION_TYPE] == "zstd":
            raise ApiError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)
        log, offset = partition.log, wanted.fetch_offset
        answer = PartitionData(
            wanted.partition, 0, log.high_watermark, log.stable_offset, log.start_offset
        )
        end = answer.last_stable_offset
        if self._request.isolation_level != READ_COMMITTED:
            end, answer.aborted_transactions = log.high_watermark, None
        if wanted.last_fetched_epoch >= 0 and offset >= log.start_offset:
            epoch, end_offset = log.epochs.end_of(wanted.last_fetched_epoch, log.end_offset)
            if epoch < 0:
                raise ApiError(ErrorCode.OFFSET_OUT_OF_RANGE)
            if epoch < wanted.last_fetched_epoch or end_offset < offset:
                answer.diverging_epoch = EpochEndOffset(epoch, end_offset)
                self._must_answer = True
                return answer
        if not log.start_offset <= offset <= log.end_offset:
            raise ApiError(ErrorCode.OFFSET_OUT_OF_RANGE)
        self.partitions.append(partition)
        if offset < end:
            answer.records = self._records(partition, wanted, end)
            if answer.aborted_transactions is not None and len(answer.records):
                answer.aborted_transactions = [
                    AbortedTransaction(abort.producer_id, abort.first_offset)
                    for abort in log.aborts_in(offset, answer.records)
                ]
            self.size += len(answer.records)
            # What is in later segments cannot join this response, so waiting would not help.
            self._must_answer |= offset < log.segments[-1].base_offset
        return answer

    def _records(self, partition: Partition, wanted: FetchPartition, end: int) -> Part:
        log = partition.log
        parts = log.read(
            wanted.fetch_offset,
            end,
            min(wanted.partition_max_bytes, self._max_bytes - self.size),
            at_least_one=not self.size,  # so that no batch is too large to ever be read (KIP-74)
            zero_copy=self._spare_files > 0,
        )
        if len(parts) == 1:
            self._spare_files -= isinstance(parts[0], Deferred)
            return parts[0]
        return b"".join(part for part in parts if not isinstance(part, Deferred))
