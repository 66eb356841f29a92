"""What a transactional producer asks of its coordinator, and InitProducerId for any producer."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.delayed import Role, drop_if_abandoned, drop_if_delayed
from kafkalite.broker.api.find_coordinator import ensure_topic
from kafkalite.broker.coordination.placement import home_of
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS, OFFSETS_TOPIC
from kafkalite.broker.transactions.transaction import Producer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.add_offsets_to_txn import (
    AddOffsetsToTxnRequest,
    AddOffsetsToTxnResponse,
)
from kafkalite.protocol.messages.add_partitions_to_txn import (
    AddPartitionsToTxnPartitionResult,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse,
    AddPartitionsToTxnTopicResult,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.end_txn import EndTxnRequest, EndTxnResponse
from kafkalite.protocol.messages.init_producer_id import (
    InitProducerIdRequest,
    InitProducerIdResponse,
)


async def init_producer_id(
    context: Context, request: InitProducerIdRequest
) -> InitProducerIdResponse:
    services, claimed = context.services, Producer(request.producer_id, request.producer_epoch)
    try:
        if (claimed.id == -1) != (claimed.epoch == -1):
            raise ApiError(ErrorCode.INVALID_REQUEST)
        if request.transactional_id is None:
            producer = Producer(await services.producer_ids.allocate(), 0)
        else:
            drop_if_abandoned(context)  # it would fence the epoch that its retry was given
            services.limits.admit_transactional_id(services.transactions, request.transactional_id)
            producer = await services.transactions.init(
                request.transactional_id,
                None if claimed.id == -1 else claimed,
                request.transaction_timeout_ms,
            )
    except ApiError as error:
        return InitProducerIdResponse(0, _code(error, context.version >= 4), -1, -1)
    return InitProducerIdResponse(0, 0, *producer)


async def add_partitions_to_txn(
    context: Context, request: AddPartitionsToTxnRequest
) -> AddPartitionsToTxnResponse:
    services, producer = context.services, Producer(request.producer_id, request.producer_epoch)
    _drop_if_delayed(context, request.transactional_id, producer)
    keys = dict.fromkeys((t.name, index) for t in request.topics for index in t.partitions)
    refused: dict[PartitionKey, ErrorCode] = {}
    for key in keys:
        if key[0] in INTERNAL_TOPICS:
            refused[key] = ErrorCode.TOPIC_AUTHORIZATION_FAILED
        elif not services.cache.partition(key):
            refused[key] = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    code = ErrorCode.OPERATION_NOT_ATTEMPTED if refused else ErrorCode.NONE
    try:
        if not refused:
            await services.transactions.add_partitions(request.transactional_id, producer, keys)
    except ApiError as error:
        code = _code(error, context.version >= 2)
    response = AddPartitionsToTxnResponse()
    for name, indexes in by_topic(keys).items():
        results = [
            AddPartitionsToTxnPartitionResult(index, refused.get((name, index), code))
            for index in indexes
        ]
        response.results.append(AddPartitionsToTxnTopicResult(name, results))
    return response


async def add_offsets_to_txn(
    context: Context, request: AddOffsetsToTxnRequest
) -> AddOffsetsToTxnResponse:
    services, producer = context.services, Producer(request.producer_id, request.producer_epoch)
    await ensure_topic(services, OFFSETS_TOPIC)  # whose size decides the group's partition
    _drop_if_delayed(context, request.transactional_id, producer)
    try:
        if not (home := home_of(services.cache, OFFSETS_TOPIC, request.group_id)):
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)
        await services.transactions.add_partitions(request.transactional_id, producer, [home])
    except ApiError as error:
        return AddOffsetsToTxnResponse(error_code=_code(error, context.version >= 2))
    return AddOffsetsToTxnResponse()


async def end_txn(context: Context, request: EndTxnRequest) -> EndTxnResponse:
    producer = Producer(request.producer_id, request.producer_epoch)
    _drop_if_delayed(context, request.transactional_id, producer)
    try:
        await context.services.transactions.end(
            request.transactional_id, producer, request.committed
        )
    except ApiError as error:
        return EndTxnResponse(error_code=_code(error, context.version >= 2))
    return EndTxnResponse()


def _drop_if_delayed(context: Context, id_: str, producer: Producer) -> None:
    resigned_at = context.services.transactions.shards.resigned_at(id_)
    drop_if_delayed(context, Role.TRANSACTION_COORDINATOR, id_, producer, resigned_at)


def _code(error: ApiError, knows_fenced: bool) -> ErrorCode:
    if error.code == ErrorCode.PRODUCER_FENCED and not knows_fenced:
        return ErrorCode.INVALID_PRODUCER_EPOCH
    return error.code
