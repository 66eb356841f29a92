"""Produce: append each batch as it comes, and answer when the replicas have it.

Two checks come before an append. A transactional batch is taken only where its coordinator expects
it (KIP-890), and no batch may overtake an earlier one of its connection that failed.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import trio
from mypy_extensions import mypyc_attr

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Disconnect, Handle, RequestPart, Verdict
from kafkalite.broker.api.delayed import Role, drop_if_delayed
from kafkalite.broker.api.handler import PipelinedHandler
from kafkalite.broker.api.leader_hint import leader_hint
from kafkalite.broker.api.refusal import Refusal, explained, merge_topics, take_out
from kafkalite.broker.api.throttling import Throttle
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.quotas import PRODUCER_BYTE_RATE
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS, MAX_NAME_LENGTH
from kafkalite.broker.replication.admission import admit, admit_large
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch
from kafkalite.broker.transactions.verification import Verification
from kafkalite.net.pipeline import PendingReply, Pipeline
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.batch import COMPRESSION_MASK, HEADER_SIZE, MAGIC, BatchHeader, read_header
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, BadRecords, ErrorCode
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    BatchIndexAndErrorMessage,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
    TopicProduceResponse,
)
from kafkalite.protocol.parts import Part

logger = logging.getLogger(__name__)

_ACKS_ALL = -1
_RESULT_BYTES = 500  # roughly the memory for one entry of a response
_MAX_REFUSALS_KEPT = 1000


class WaitingProduce(PendingReply):
    """The response to one request, complete once every partition has its acknowledgement."""

    def __init__(self, context: Context, timeout_ms: int) -> None:
        super().__init__(trio.current_time() + timeout_ms / 1000)
        self.response = ProduceResponse([], 0, [])
        self.on_answer: Callable[[ProduceResponse, list[Part]], None] | None = None
        self._named = 0  # bad records
        self._context = context
        self._header = context.header
        self._waiting = 1  # for the request itself, until all of it has been appended

    def await_acks(
        self,
        partition: Partition,
        header: BatchHeader,
        offset: int,
        acks: int,
        result: PartitionProduceResponse,
    ) -> None:
        self._waiting += 1
        result.error_code = ErrorCode.REQUEST_TIMED_OUT  # unless the partition says otherwise
        acknowledged = partial(self._acknowledged, partition, header, result)
        if acks == _ACKS_ALL:
            partition.when_committed(offset, acknowledged, self.deadline)
        else:
            partition.when_stored(offset, acknowledged, self.deadline)

    def _acknowledged(
        self,
        partition: Partition,
        header: BatchHeader,
        result: PartitionProduceResponse,
        code: ErrorCode,
    ) -> None:
        if code:  # the batch may yet be truncated
            _remember_failure(self._context, partition.key, header)
            if code == ErrorCode.KAFKA_STORAGE_ERROR:
                result.error_message = _disk_failure(partition.log.storage.health.write_error)
        result.error_code = code
        self.count_down()

    def name_bad_records(self, result: PartitionProduceResponse, error: BadRecords) -> None:
        """The cap is for the whole reply, but each batch has at least its first one named."""
        faults = error.faults[: max(BadRecords.MAX_NAMED - self._named, 1)]
        result.record_errors = [BatchIndexAndErrorMessage(*fault) for fault in faults]
        self._named += len(faults)
        self.size += len(faults) * _RESULT_BYTES

    def count_down(self) -> None:
        self._waiting -= 1
        if not self._waiting:
            self.set_ready()

    def encode(self) -> list[Part]:
        version = self._header.api_version
        for topic in self.response.responses:
            for result in topic.partition_responses:
                if result.error_code:
                    self._explain(topic.name, result, version)
        parts = PRODUCE.encode_response(self.response, version, self._header.correlation_id)
        if self.on_answer:
            self.on_answer(self.response, parts)
        return parts

    def _explain(self, topic: str, result: PartitionProduceResponse, version: int) -> None:
        result.base_offset = result.log_append_time_ms = -1  # so that it cannot pass for a write
        if result.error_code == ErrorCode.KAFKA_STORAGE_ERROR and version < 4:
            result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
        result.current_leader = leader_hint(
            self._context, (topic, result.index), result.error_code, self.response.node_endpoints
        )


async def produce(context: Context, request: ProduceRequest) -> WaitingProduce | None:
    reply = WaitingProduce(context, request.timeout_ms)
    refusal = None
    verifications = (
        {} if request.transactional_id is None else await _verify_transaction(context, request)
    )
    for topic in request.topic_data:
        results: list[PartitionProduceResponse] = []
        reply.size += len(topic.name) + (1 + len(topic.partition_data)) * _RESULT_BYTES
        for data in topic.partition_data:
            if results or reply.response.responses:
                await context.pacer.share()
            key, result = (topic.name, data.index), PartitionProduceResponse(data.index)
            batch = data.records if isinstance(data.records, memoryview) else memoryview(b"")
            try:
                partition, header, offset = await _append(
                    context, request, key, batch, result, verifications
                )
                reply.await_acks(partition, header, offset, request.acks, result)
                context.turns.write_soon(partition.write_staged)
            except ApiError as error:
                result.error_code, result.error_message = error.code, error.message
                refusal = str(error)  # the error itself would keep the request in a cycle
                if isinstance(error, BadRecords):
                    reply.name_bad_records(result, error)
                if error.code.retriable:
                    _remember_refusal(context, key, batch)
            results.append(result)
        reply.response.responses.append(TopicProduceResponse(topic.name, results))
    if request.acks == 0 and refusal:
        raise Disconnect(f"a produce with acks=0 failed: {refusal}")
    reply.count_down()
    return reply if request.acks else None


async def _append(
    context: Context,
    request: ProduceRequest,
    key: PartitionKey,
    batch: memoryview,
    result: PartitionProduceResponse,
    verifications: Mapping[Partition, Verification],
) -> tuple[Partition, BatchHeader, int]:
    """Also returns the offset that must be reached for the batch to count."""
    if request.acks not in (0, 1, _ACKS_ALL):
        raise ApiError(ErrorCode.INVALID_REQUIRED_ACKS)
    if key[0] in INTERNAL_TOPICS:
        raise ApiError(ErrorCode.INVALID_TOPIC_EXCEPTION, f"Only brokers may write to {key[0]}.")
    services = context.services
    partition = services.replicas.leader(key)
    # Also with a refusal: it tells a producer whether its earlier batches have been deleted.
    result.log_start_offset = partition.log.start_offset
    # As it was sent: the topic's own codec is no concern of the producer's.
    if context.version < 7 and _is_zstd(batch):
        raise ApiError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, "zstd needs Produce version 7.")
    settings, now_ms = partition.settings, services.now_ms()
    if (admitted := admit(batch, settings, now_ms)) is None:
        await context.turns.leave()
        admitted = await admit_large(batch, settings, now_ms, services.large_expansions)
    batch, header = admitted
    if header.is_transactional:
        _check_verification(context, request, partition, header, verifications.get(partition))
    if context.refused_batches or partition.is_new_to(header.producer_id):
        _check_not_overtaking(context, partition, header)
    if header.producer_id >= 0 and header.producer_id not in partition.log.producers.states:
        services.limits.admit_producer(services.replicas.partitions, partition, header.producer_id)
    try:
        result.base_offset, next_offset, timestamp = (
            partition.stage(batch, header, needs_isr=request.acks == _ACKS_ALL)
            if request.acks
            # No reply could tell of a failure at the end of the turn.
            else partition.append(batch, header, needs_isr=False, now=trio.current_time())
        )
    except OSError as error:
        logger.error("Cannot write to %s: %s", partition, error)
        raise ApiError(ErrorCode.KAFKA_STORAGE_ERROR, _disk_failure(error)) from None
    if header.has_log_append_time:
        result.log_append_time_ms = timestamp
    return partition, header, next_offset


def _disk_failure(error: OSError | None) -> str:
    return f"The disk failed: {error.strerror if error else 'the log is damaged'}."


def _is_zstd(batch: memoryview) -> bool:
    if len(batch) < HEADER_SIZE:
        return False
    header = read_header(batch)
    return header.magic == MAGIC and header.attributes & COMPRESSION_MASK == Compression.ZSTD


async def _verify_transaction(
    context: Context, request: ProduceRequest
) -> dict[Partition, Verification]:
    """One question to the coordinator covers the request, which has only one producer."""
    services, producer, partitions = context.services, None, []
    for key, header in _transactional_batches(request):
        with contextlib.suppress(ApiError):  # which the append will meet again
            partitions.append(services.replicas.leader(key))
            producer = producer or ProducerIdAndEpoch(header.producer_id, header.producer_epoch)
    if producer is None:
        return {}
    id_ = request.transactional_id or ""
    # Sequence numbers are not enough: after an abort, some clients use them again.
    drop_if_delayed(context, Role.LEADER, id_, producer)
    return await services.verifier.verify(id_, producer, partitions, context.new_wakeup())


def _transactional_batches(request: ProduceRequest) -> Iterator[tuple[PartitionKey, BatchHeader]]:
    for topic in request.topic_data:
        for data in topic.partition_data:
            if isinstance(data.records, memoryview) and len(data.records) >= HEADER_SIZE:
                header = read_header(data.records)
                if header.is_transactional:
                    yield (topic.name, data.index), header


def _check_verification(
    context: Context,
    request: ProduceRequest,
    partition: Partition,
    header: BatchHeader,
    verification: Verification | None,
) -> None:
    if request.transactional_id is None:
        raise ApiError(
            ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            "A transactional batch needs a transactional id.",
        )
    if verification is None:
        raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER)  # as it was when the request came
    if verification.producer != (header.producer_id, header.producer_epoch):
        raise ApiError(
            ErrorCode.INVALID_PRODUCER_ID_MAPPING, "A request may have only one producer's batches."
        )
    try:
        verification.check(partition, knows_abortable=context.version >= 11)
    except ApiError as error:
        if not error.code.retriable:
            raise
        # Every client retries this one, and without asking for metadata first.
        message = f"Cannot confirm the transaction with its coordinator. {error}"
        raise ApiError(ErrorCode.NOT_ENOUGH_REPLICAS, message) from None


def _remember_refusal(context: Context, key: PartitionKey, batch: memoryview) -> None:
    if len(batch) >= HEADER_SIZE and len(key[0]) <= MAX_NAME_LENGTH:
        _remember_failure(context, key, read_header(batch))


def _remember_failure(context: Context, key: PartitionKey, header: BatchHeader) -> None:
    refused, sender = context.refused_batches, (header.producer_id, header.producer_epoch)
    is_first = refused.get(key, ())[:2] != sender and len(refused) < _MAX_REFUSALS_KEPT
    if is_first and header.magic == MAGIC and header.producer_id >= 0:
        refused[key] = (*sender, header.base_sequence)


def _check_not_overtaking(context: Context, partition: Partition, header: BatchHeader) -> None:
    """Batches that were pipelined behind one that failed are to be retried with it.

    Told that they are out of order, librdkafka starts a new producer epoch and sends again what
    other partitions already hold. And if the log does not know the producer, they would get in.

    The one that failed may also have gone to the previous leader, so a first gap gets one retry.
    """
    refused = context.refused_batches.get(partition.key)
    if refused and refused[:2] == (header.producer_id, header.producer_epoch):
        may_overtake = refused[2] < header.base_sequence
    else:
        may_overtake = partition.is_new_to(header.producer_id)
    if may_overtake and partition.log.producers.would_skip(header):
        raise ApiError(ErrorCode.NOT_ENOUGH_REPLICAS, "An earlier batch must be sent again first.")
    context.refused_batches.pop(partition.key, None)


_Answer = WaitingProduce | None


async def _guard(call: Call[ProduceRequest, _Answer]) -> _Answer:
    request = call.request
    # The handler refuses a transactional batch that comes with no id.
    if (
        (id_ := request.transactional_id) is not None
        and any(_transactional_batches(request))
        and (denial := call.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, id_))
    ):
        return call.refuse(denial)
    if all(call.may(Operation.WRITE, Resource.TOPIC, topic.name) for topic in request.topic_data):
        return await call.proceed()  # without a look at each partition
    return await call.per_topic(Operation.WRITE)


@mypyc_attr(native_class=False)
class _Refusal(Refusal[ProduceRequest, _Answer]):
    """By partition, as `PerPartition` is, but into a reply that may still be waiting."""

    selects_by = ("topic", "partition")

    def refuse(self, context: Context, request: ProduceRequest, code: int) -> _Answer:
        reply = WaitingProduce(context, request.timeout_ms)
        reply.count_down()
        refused = [
            _take_refused(context, t, lambda _topic, _index: code) for t in request.topic_data
        ]
        return _with_refused(reply if request.acks else None, refused)

    def parts(self, context: Context, request: ProduceRequest) -> list[RequestPart]:
        return [(t.name, data.index) for t in request.topic_data for data in t.partition_data]

    async def refuse_parts(
        self,
        context: Context,
        request: ProduceRequest,
        verdict: Verdict,
        handle: Handle[ProduceRequest, _Answer],
    ) -> _Answer:
        refused = [_take_refused(context, topic, verdict) for topic in request.topic_data]
        return _with_refused(await handle(context, request), refused)


def _take_refused(
    context: Context, topic: TopicProduceData, verdict: Verdict
) -> TopicProduceResponse:
    refused = TopicProduceResponse(topic.name)
    for data, code in take_out(topic.partition_data, lambda each: verdict(topic.name, each.index)):
        refused.partition_responses.append(explained(PartitionProduceResponse(data.index, code)))
        # As with the handler's own refusals, batches that are pipelined behind must not overtake.
        if ErrorCode(code).retriable and isinstance(data.records, memoryview):
            _remember_refusal(context, (topic.name, data.index), data.records)
    return refused


def _with_refused(reply: _Answer, topics: list[TopicProduceResponse]) -> _Answer:
    refused = [topic for topic in topics if topic.partition_responses]
    if reply:
        reply.size += sum(len(topic.partition_responses) for topic in refused) * _RESULT_BYTES
        merge_topics(reply.response.responses, refused, lambda t: (t.name, t.partition_responses))
    elif refused:
        code = ErrorCode(refused[0].partition_responses[0].error_code)
        raise Disconnect(f"a produce with acks=0 failed with {code.name}")
    return reply


async def _throttled(
    pipeline: Pipeline,
    handle: Handle[ProduceRequest, _Answer],
    context: Context,
    request: ProduceRequest,
) -> _Answer:
    if not (throttle := Throttle.find(context, pipeline, PRODUCER_BYTE_RATE)):
        return await handle(context, request)
    size = sum(len(p.records or b"") for t in request.topic_data for p in t.partition_data)
    wait_ms = throttle.charge(size)
    if reply := await handle(context, request):
        reply.response.throttle_time_ms = wait_ms
    return reply


HANDLER = PipelinedHandler(PRODUCE, produce, _guard, _Refusal(), _throttled, runs_in_turn=True)
