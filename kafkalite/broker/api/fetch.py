"""Fetch, for consumers. They see only committed records; followers have a call of their own."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import trio

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Handle, Verdict
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.leader_hint import leader_hint
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.api.throttling import Throttle
from kafkalite.broker.log.reading import has_records, read_for_consumer
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.quotas import CONSUMER_BYTE_RATE
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.pipeline import Pipeline
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import READ_COMMITTED
from kafkalite.protocol.messages.fetch import (
    FETCH,
    AbortedTransaction,
    EpochEndOffset,
    FetchableTopicResponse,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    PartitionData,
)

logger = logging.getLogger(__name__)

_MIN_ROOM = 1024 * 1024
# kafka-go passes over a lone empty batch safely only if it comes after the time that it allowed
# for the wait, which it rounds down to a millisecond.
_EMPTY_BATCH_DELAY = 0.005


async def fetch(context: Context, request: FetchRequest) -> FetchResponse:
    # Sessions are declined, which clients take to mean that every fetch is a full one.
    if request.session_epoch not in (-1, 0):
        return FetchResponse(error_code=ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
    deadline = trio.current_time() + request.max_wait_ms / 1000
    attempt = _Attempt(context, request)
    if attempt.is_enough or request.max_wait_ms <= 0:
        return attempt.finish()
    wakeup, watched = Wakeup(), dict.fromkeys(attempt.partitions)
    if len(watched) < len(attempt.partitions):  # each append would mean judging every repeat again
        return attempt.finish()
    if attempt.has_only_empty_batches:
        deadline += _EMPTY_BATCH_DELAY
    for partition in watched:
        partition.readers[wakeup] = None
    try:
        while not attempt.is_enough and trio.current_time() < deadline:
            if await wakeup.wait(deadline) or attempt.unread:
                attempt = _Attempt(context, request)
    finally:
        for partition in watched:
            partition.readers.pop(wakeup, None)
    return attempt.finish()


class _Unread(NamedTuple):
    partition: Partition
    wanted: FetchPartition
    end_offset: int
    answer: PartitionData


class _Attempt:
    """One look at the partitions that a request asks for. No record is read until `finish`."""

    def __init__(self, context: Context, request: FetchRequest) -> None:
        self.partitions: list[Partition] = []
        self.unread: list[_Unread] = []
        self._response = FetchResponse()
        self._context = context
        self._request = request
        # The bytes that are there, counted until they are enough. A response may hold fewer.
        self._backlog = 0
        self._must_answer = False
        for topic in request.topics:
            name = _topic_name(context, topic)
            answers = [self._answer(name, wanted) for wanted in topic.partitions]
            self._response.responses.append(
                FetchableTopicResponse(topic.topic, topic.topic_id, answers)
            )

    @property
    def is_enough(self) -> bool:
        return self._must_answer or not self.partitions or self._backlog >= self._request.min_bytes

    @property
    def has_only_empty_batches(self) -> bool:
        return bool(self.unread) and not self._backlog

    def finish(self) -> FetchResponse:
        """Put in the records. Nothing may have been awaited since they were found."""
        if not self.unread:
            return self._response
        services = self._context.services
        budget = services.connections.client_budget
        room = max_bytes = min(
            self._request.max_bytes,
            services.cache.settings[config_keys.FETCH_MAX_BYTES],
            # Responses shrink as memory fills, so that slow consumers need not be cut off.
            max((budget.limit - budget.used) // 4, _MIN_ROOM),
        )
        for partition, wanted, end_offset, answer in self.unread:
            log, offset = partition.log, wanted.fetch_offset
            try:
                answer.records = records = read_for_consumer(
                    log,
                    offset,
                    end_offset,
                    min(wanted.partition_max_bytes, room),
                    at_least_one=room == max_bytes,  # so that no batch is too large (KIP-74)
                )
            except OSError as error:
                answer.error_code = self._storage_error(partition.key, error)
                answer.high_watermark = answer.last_stable_offset = answer.log_start_offset = -1
                answer.aborted_transactions = None
                continue
            room -= len(records)
            if answer.aborted_transactions is not None and len(records):
                answer.aborted_transactions = [
                    AbortedTransaction(abort.producer_id, abort.first_offset)
                    for abort in log.aborts_in(offset, records)
                ]
        return self._response

    def _answer(self, name: str | None, wanted: FetchPartition) -> PartitionData:
        context = self._context
        key = name or "", wanted.partition
        try:
            if name is None:
                raise ApiError(ErrorCode.UNKNOWN_TOPIC_ID)
            if context.version < 4:  # would need the batches converted to an older format
                raise ApiError(ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT)
            return self._look_at(
                context.services.replicas.leader(key, wanted.current_leader_epoch), wanted
            )
        except ApiError as error:
            code = error.code
        except OSError as error:
            code = self._storage_error(key, error)
        self._must_answer = True
        answer = PartitionData(wanted.partition, code, high_watermark=-1, aborted_transactions=None)
        if context.version >= 16:
            answer.current_leader = leader_hint(context, key, code, self._response.node_endpoints)
        return answer

    def _storage_error(self, key: PartitionKey, error: OSError) -> ErrorCode:
        logger.error("Cannot read %s-%d: %s", *key, error)
        if self._context.version > 5:
            return ErrorCode.KAFKA_STORAGE_ERROR
        return ErrorCode.NOT_LEADER_OR_FOLLOWER

    def _look_at(self, partition: Partition, wanted: FetchPartition) -> PartitionData:
        knows_zstd = self._context.version >= 10
        if not knows_zstd and partition.settings[config_keys.COMPRESSION_TYPE] == "zstd":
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
            if not self.is_enough and has_records(log, offset, end):
                self._backlog += log.size_between(offset, end) if self._request.min_bytes > 1 else 1
                # What is in later segments cannot join this response, so waiting would not help.
                self._must_answer = offset < log.segments[-1].base_offset
            self.unread.append(_Unread(partition, wanted, end, answer))
        return answer


def _topic_name(context: Context, topic: FetchTopic) -> str | None:
    return context.topic_name(topic.topic if context.version < 13 else None, topic.topic_id)


async def _guard(call: Call[FetchRequest, FetchResponse]) -> FetchResponse:
    request = call.request
    if max(request.replica_id, request.replica_state.replica_id) >= 0:
        is_denied = call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER)
        return await call.unless(is_denied and ErrorCode.TOPIC_AUTHORIZATION_FAILED)
    names = (_topic_name(call.context, topic) for topic in request.topics)
    if all(name is not None and call.may(Operation.READ, Resource.TOPIC, name) for name in names):
        return await call.proceed()  # without a look at each partition
    return await call.per_topic(Operation.READ)


def _take_refused(
    context: Context, request: FetchRequest, verdict: Verdict
) -> Iterator[FetchableTopicResponse]:
    for topic in request.topics:
        name = _topic_name(context, topic)
        if refused := take_partitions(name, topic.partitions, lambda p: p.partition, verdict):
            request.max_wait_ms = 0  # an error is reported at once
            results = [PartitionData(index, code, high_watermark=-1) for index, code in refused]
            yield FetchableTopicResponse(topic.topic, topic.topic_id, results)


def _contents(topic: FetchableTopicResponse) -> tuple[tuple[str, bytes], list[PartitionData]]:
    return (topic.topic, topic.topic_id), topic.partitions


async def _throttled(
    pipeline: Pipeline,
    handle: Handle[FetchRequest, FetchResponse],
    context: Context,
    request: FetchRequest,
) -> FetchResponse:
    if not (throttle := Throttle.find(context, pipeline, CONSUMER_BYTE_RATE)):
        return await handle(context, request)
    credit = throttle.manager.credit(throttle.quota, trio.current_time())
    # Connecting anew gains nothing. But one that has waited is served whatever the others on
    # its quota have taken since, or they could starve it.
    if credit < 0 and not context.was_throttled:
        return FetchResponse(throttle_time_ms=throttle.charge(0))
    request.max_bytes = min(request.max_bytes, int(max(credit, throttle.quota.rate)))
    request.min_bytes = min(request.min_bytes, max(request.max_bytes, 1))
    response = await handle(context, request)
    size = sum(len(p.records or b"") for t in response.responses for p in t.partitions)
    response.throttle_time_ms = throttle.charge(size)
    return response


_REFUSAL = PerPartition(FETCH, _take_refused, lambda response: response.responses, _contents)
HANDLER = Handler(FETCH, fetch, _guard, _REFUSAL, _throttled)
