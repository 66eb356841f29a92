"""Produce: append each batch as it comes, and answer when the replicas have it."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

import trio

from kafkalite.broker.api.context import Context, Disconnect
from kafkalite.broker.api.leader_hint import leader_hint
from kafkalite.broker.api.produce_order import (
    check_not_overtaking,
    remember_failure,
    remember_refusal,
)
from kafkalite.broker.api.produce_permits import check_permit, obtain_permits
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.broker.replication.admission import admit
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.verification import Permit
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol.bad_records import MAX_NAMED, BadRecords
from kafkalite.protocol.batch import COMPRESSION_MASK, HEADER_SIZE, MAGIC, BatchHeader, read_header
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    BatchIndexAndErrorMessage,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceResponse,
)
from kafkalite.protocol.parts import Part

logger = logging.getLogger(__name__)

_ACKS_ALL = -1
RESULT_BYTES = 500  # roughly the memory for one entry of a response


class WaitingProduce(PendingReply):
    """The response to one request, complete once every partition has its acknowledgement."""

    on_answer: Callable[[ProduceResponse, list[Part]], None] | None = None
    _named = 0  # bad records

    def __init__(self, context: Context, timeout_ms: int) -> None:
        super().__init__(trio.current_time() + timeout_ms / 1000)
        self.response = ProduceResponse()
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
        when = partition.when_committed if acks == _ACKS_ALL else partition.when_stored
        when(offset, partial(self._acknowledged, partition.key, header, result), self.deadline)

    def _acknowledged(
        self,
        key: PartitionKey,
        header: BatchHeader,
        result: PartitionProduceResponse,
        code: ErrorCode,
    ) -> None:
        if code:  # the batch may yet be truncated
            remember_failure(self._context, key, header)
        result.error_code = code
        self.count_down()

    def name_bad_records(self, result: PartitionProduceResponse, error: BadRecords) -> None:
        """The cap is for the whole reply, but each batch has at least its first one named."""
        faults = error.faults[: max(MAX_NAMED - self._named, 1)]
        result.record_errors = [BatchIndexAndErrorMessage(*fault) for fault in faults]
        self._named += len(faults)
        self.size += len(faults) * RESULT_BYTES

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


async def produce(context: Context, request: ProduceRequest) -> PendingReply | None:
    reply = WaitingProduce(context, request.timeout_ms)
    refusal = None
    permits = {} if request.transactional_id is None else await obtain_permits(context, request)
    for topic in request.topic_data:
        results: list[PartitionProduceResponse] = []
        reply.size += len(topic.name) + (1 + len(topic.partition_data)) * RESULT_BYTES
        for data in topic.partition_data:
            if results or reply.response.responses:
                await context.pacer.share()
            key, result = (topic.name, data.index), PartitionProduceResponse(data.index)
            batch = data.records if isinstance(data.records, memoryview) else memoryview(b"")
            try:
                partition, header, offset = await _append(
                    context, request, key, batch, result, permits
                )
                reply.await_acks(partition, header, offset, request.acks, result)
            except ApiError as error:
                result.error_code, result.error_message = error.code, error.message
                refusal = str(error)  # the error itself would keep the request in a cycle
                if isinstance(error, BadRecords):
                    reply.name_bad_records(result, error)
                if error.code.retriable:
                    remember_refusal(context, key, batch)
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
    permits: Mapping[Partition, Permit],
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
    batch, header = await admit(
        batch, partition.settings, services.now_ms(), services.large_expansions
    )
    if header.is_transactional:
        check_permit(context, request, partition, header, permits.get(partition))
    if context.refused_batches:
        check_not_overtaking(context, partition, header)
    if header.producer_id >= 0:
        services.limits.admit_producer(services.replicas.partitions, partition, header.producer_id)
    try:
        result.base_offset, next_offset, timestamp = partition.append(
            batch, header, needs_isr=request.acks == _ACKS_ALL, now=trio.current_time()
        )
    except OSError as error:
        logger.error("Cannot write to %s: %s", partition, error)
        raise ApiError(
            ErrorCode.KAFKA_STORAGE_ERROR, f"The disk failed: {error.strerror}."
        ) from None
    if header.has_log_append_time:
        result.log_append_time_ms = timestamp
    return partition, header, next_offset


def _is_zstd(batch: memoryview) -> bool:
    if len(batch) < HEADER_SIZE:
        return False
    header = read_header(batch)
    return header.magic == MAGIC and header.attributes & COMPRESSION_MASK == Compression.ZSTD
