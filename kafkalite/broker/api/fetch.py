"""Fetch, for consumers. They see only committed records; followers have a call of their own."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import trio

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context, Handle, Verdict
from kafkalite.broker.api.fetch_session import (
    CLOSING_EPOCH,
    NO_SESSION,
    OPENING_EPOCH,
    FetchSession,
    TopicRef,
    Wanted,
)
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.leader_hint import leader_hint
from kafkalite.broker.api.refusal import PerPartition, take_partitions
from kafkalite.broker.api.throttling import Throttle
from kafkalite.broker.log.reading import has_records, read_for_consumer
from kafkalite.broker.log.segment import Segment
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.quotas import CONSUMER_BYTE_RATE
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.pipeline import Pipeline
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import READ_COMMITTED
from kafkalite.protocol.messages.fetch import (
    FETCH,
    AbortedTransaction,
    EpochEndOffset,
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    PartitionData,
)

logger = logging.getLogger(__name__)

# Unless fetch.max.bytes is set. A response is read and checked in one go, while others wait.
_USUAL_ROOM = 10 * 1024 * 1024
_MIN_ROOM = 1024 * 1024
# kafka-go passes over a lone empty batch safely only if it comes after the time that it allowed
# for the wait, which it rounds down to a millisecond.
_EMPTY_BATCH_DELAY = 0.005


async def fetch(context: Context, request: FetchRequest) -> FetchResponse:
    try:
        session = _session_for(context, request)
    except ApiError as error:
        return FetchResponse(error_code=error.code)
    try:
        work = _Fetch(context, request, session)
        if not work.is_enough and request.max_wait_ms > 0:
            deadline = trio.current_time() + request.max_wait_ms / 1000
            if work.has_only_empty_batches:
                deadline += _EMPTY_BATCH_DELAY
            wakeup = session.waiter = context.new_wakeup()
            while not work.is_enough and trio.current_time() < deadline:
                await wakeup.wait(deadline)
                work.look()
            session.waiter = None
        if uncached := work.uncached():
            await context.turns.leave()
            for segment, span in uncached:
                with suppress(OSError):  # the read itself will report it
                    await segment.prefetch(span.start, len(span))
            work.look()
        return work.finish()
    finally:
        if session.id == NO_SESSION:
            session.close()


def _is_full(request: FetchRequest) -> bool:
    return request.session_epoch in (OPENING_EPOCH, CLOSING_EPOCH)


def _is_from_replica(request: FetchRequest) -> bool:
    return max(request.replica_id, request.replica_state.replica_id) >= 0


def _session_for(context: Context, request: FetchRequest) -> FetchSession:
    sessions, has_topic_ids = context.services.fetch_sessions, context.version >= 13
    if not _is_full(request):
        return sessions.resume(context, request, has_topic_ids)
    if request.session_id != NO_SESSION:
        sessions.close(context, request.session_id)
    session = FetchSession(request, has_topic_ids)
    # A test's faults choose among the partitions that a request names, so each must name them all.
    if request.session_epoch == OPENING_EPOCH and not context.services.interceptor:
        sessions.open(context, request, session)
    return session


class _Unread(NamedTuple):
    partition: Partition
    end_offset: int


class _Fetch:
    """The answers to one request, as they stand. No record is read until `finish`."""

    def __init__(self, context: Context, request: FetchRequest, session: FetchSession) -> None:
        self._context = context
        self._request = request
        self._session = session
        self._response = FetchResponse(session_id=session.id)
        self._answers: dict[Wanted, PartitionData] = {}
        self._unread: dict[Wanted, _Unread] = {}
        # The bytes that are there, counted until they are enough. A response may hold fewer.
        self._backlog = 0
        self._must_answer = not session.wanted
        self.look()

    @property
    def is_enough(self) -> bool:
        return self._must_answer or self._backlog >= self._request.min_bytes

    @property
    def has_only_empty_batches(self) -> bool:
        return bool(self._unread) and not self._backlog

    def look(self) -> None:
        """Bring the answers up to date. Only those with records, or that are due, can be stale."""
        context, acls = self._context, self._context.services.acls
        terms = context.version, self._request.isolation_level, acls and acls.authorizer.updates
        due = [*self._unread, *(w for w in self._session.take_due(terms) if w not in self._unread)]
        self._unread, self._backlog = {}, 0
        topic, name, refusal = None, "", 0
        for wanted in due:
            if wanted.topic != topic:
                topic = wanted.topic
                name, refusal = self._judge(topic)
            self._answers[wanted] = self._answer(wanted, name, refusal)

    def uncached(self) -> list[tuple[Segment, range]]:
        """What `finish` would have to wait for the disk for."""
        found = []
        room = self._room() if self._unread else 0
        for wanted, (partition, _) in self._unread.items():
            size = min(wanted.asked.partition_max_bytes, room)
            with suppress(OSError):  # the read itself will report it
                if size > 0 and (
                    place := partition.log.file_range(wanted.asked.fetch_offset, size)
                ):
                    segment, span = place
                    room -= len(span)
                    if not segment.is_cached(span.stop):
                        found.append(place)
        return found

    def finish(self) -> FetchResponse:
        """Put in the records. Nothing may have been awaited since the last look."""
        if self._unread:
            self._read()
        topics, topic, due = self._response.responses, None, self._session.due
        is_full = _is_full(self._request)
        for wanted, answer in self._answers.items():
            offsets = answer.high_watermark, answer.last_stable_offset, answer.log_start_offset
            is_fault = answer.error_code or answer.diverging_epoch.epoch >= 0
            if is_full or is_fault or answer.records or offsets != wanted.told:
                if wanted.topic != topic:
                    topic = wanted.topic
                    topics.append(FetchableTopicResponse(*topic, []))
                topics[-1].partitions.append(answer)
            wanted.told = None if is_fault else offsets
            if is_fault or (wanted in self._unread and not answer.records):
                due[wanted] = None
        # Those that were served go last next time, so that none is starved.
        due.update(dict.fromkeys(self._unread))
        return self._response

    def _room(self) -> int:
        services, request = self._context.services, self._request
        settings, budget = services.cache.settings, services.connections.client_budget
        return min(
            request.max_bytes,
            settings[config_keys.FETCH_MAX_BYTES],
            settings.given(config_keys.FETCH_MAX_BYTES) or max(_USUAL_ROOM, request.min_bytes),
            # Responses shrink as memory fills, so that slow consumers need not be cut off.
            max((budget.limit - budget.used) // 4, _MIN_ROOM),
        )

    def _read(self) -> None:
        room = max_bytes = self._room()
        for wanted, (partition, end_offset) in self._unread.items():
            log, offset, answer = partition.log, wanted.asked.fetch_offset, self._answers[wanted]
            at_least_one = room == max_bytes  # so that no batch is too large (KIP-74)
            if room <= 0 and not at_least_one:
                break
            size = min(wanted.asked.partition_max_bytes, room)
            try:
                records = read_for_consumer(
                    log, offset, end_offset, size, at_least_one=at_least_one
                )
            except OSError as error:
                answer.error_code = self._storage_error(partition.key, error)
                answer.high_watermark = answer.last_stable_offset = answer.log_start_offset = -1
                answer.aborted_transactions = None
                continue
            answer.records = records
            room -= len(records)
            if answer.aborted_transactions is not None and records:
                answer.aborted_transactions = [
                    AbortedTransaction(abort.producer_id, abort.first_offset)
                    for abort in log.aborts_in(offset, records)
                ]

    def _judge(self, topic: TopicRef) -> tuple[str, int]:
        """The topic's name, and the error for all of its partitions or 0."""
        context = self._context
        if (name := _topic_name(context, *topic)) is None:
            return "", ErrorCode.UNKNOWN_TOPIC_ID
        if (
            context.services.acls
            and not _is_from_replica(self._request)
            and (denial := Caller(context, FETCH.name).denial(Operation.READ, Resource.TOPIC, name))
        ):
            return name, denial
        if context.version < 4:  # would need the batches converted to an older format
            return name, ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT
        return name, 0

    def _answer(self, wanted: Wanted, name: str, code: int) -> PartitionData:
        context, asked = self._context, wanted.asked
        key = name, asked.partition
        try:
            if not code:
                partition = context.services.replicas.leader(key, asked.current_leader_epoch)
                wanted.watch(partition)
                return self._look_at(partition, wanted)
        except ApiError as error:
            code = error.code
        except OSError as error:
            code = self._storage_error(key, error)
        wanted.watch(None)
        self._must_answer = True
        answer = PartitionData(asked.partition, code, high_watermark=-1, aborted_transactions=None)
        if context.version >= 16:
            answer.current_leader = leader_hint(context, key, code, self._response.node_endpoints)
        return answer

    def _storage_error(self, key: PartitionKey, error: OSError) -> ErrorCode:
        logger.error("Cannot read %s-%d: %s", *key, error)
        if self._context.version > 5:
            return ErrorCode.KAFKA_STORAGE_ERROR
        return ErrorCode.NOT_LEADER_OR_FOLLOWER

    def _look_at(self, partition: Partition, wanted: Wanted) -> PartitionData:
        knows_zstd = self._context.version >= 10
        if not knows_zstd and partition.settings[config_keys.COMPRESSION_TYPE] == "zstd":
            raise ApiError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)
        log, asked, offset = partition.log, wanted.asked, wanted.asked.fetch_offset
        answer = PartitionData(
            asked.partition, 0, log.high_watermark, log.stable_offset, log.start_offset
        )
        end = answer.last_stable_offset
        if self._request.isolation_level != READ_COMMITTED:
            end, answer.aborted_transactions = log.high_watermark, None
        if asked.last_fetched_epoch >= 0 and offset >= log.start_offset:
            epoch, end_offset = log.epochs.end_of(asked.last_fetched_epoch, log.end_offset)
            if epoch < 0:
                raise ApiError(ErrorCode.OFFSET_OUT_OF_RANGE)
            if epoch < asked.last_fetched_epoch or end_offset < offset:
                answer.diverging_epoch = EpochEndOffset(epoch, end_offset)
                self._must_answer = True
                return answer
        if not log.start_offset <= offset <= log.end_offset:
            raise ApiError(ErrorCode.OFFSET_OUT_OF_RANGE)
        if offset < end:
            if not self.is_enough and has_records(log, offset, end):
                self._backlog += log.size_between(offset, end) if self._request.min_bytes > 1 else 1
                # What is in later segments cannot join this response, so waiting would not help.
                self._must_answer = offset < log.segments[-1].base_offset
            self._unread[wanted] = _Unread(partition, end)
        return answer


def _topic_name(context: Context, name: str, topic_id: bytes) -> str | None:
    return context.topic_name(name if context.version < 13 else None, topic_id)


async def _guard(call: Call[FetchRequest, FetchResponse]) -> FetchResponse:
    """Topics are judged as they are looked at, since a session's requests do not name them all."""
    is_denied = _is_from_replica(call.request) and call.denial(
        Operation.CLUSTER_ACTION, Resource.CLUSTER
    )
    return await call.unless(is_denied and ErrorCode.TOPIC_AUTHORIZATION_FAILED)


def _take_refused(
    context: Context, request: FetchRequest, verdict: Verdict
) -> Iterator[FetchableTopicResponse]:
    for topic in request.topics:
        name = _topic_name(context, topic.topic, topic.topic_id)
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
        response = FetchResponse(throttle_time_ms=throttle.charge(0))
        try:
            if not _is_full(request):  # its changes count, though it is told nothing
                response.session_id = _session_for(context, request).id
        except ApiError as error:
            response.error_code = error.code
        return response
    request.max_bytes = min(request.max_bytes, int(max(credit, throttle.quota.rate)))
    request.min_bytes = min(request.min_bytes, max(request.max_bytes, 1))
    response = await handle(context, request)
    size = sum(len(p.records or b"") for t in response.responses for p in t.partitions)
    response.throttle_time_ms = throttle.charge(size)
    return response


_REFUSAL = PerPartition(FETCH, _take_refused, lambda response: response.responses, _contents)
HANDLER = Handler(FETCH, fetch, _guard, _REFUSAL, _throttled, runs_in_turn=True)
