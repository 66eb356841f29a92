"""AddPartitionsToTxn, AddOffsetsToTxn and EndTxn: what a producer asks of its coordinator."""

from collections.abc import Callable, Iterable

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context, Handle, RequestPart, Verdict
from kafkalite.broker.api.create_topics import ensure_topic
from kafkalite.broker.api.delayed import Role, drop_if_delayed
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Refusal, code_only
from kafkalite.broker.coordination.placement import partition_for
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS, OFFSETS_TOPIC
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.add_offsets_to_txn import (
    ADD_OFFSETS_TO_TXN,
    AddOffsetsToTxnRequest,
    AddOffsetsToTxnResponse,
)
from kafkalite.protocol.messages.add_partitions_to_txn import (
    ADD_PARTITIONS_TO_TXN,
    AddPartitionsToTxnPartitionResult,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse,
    AddPartitionsToTxnTopicResult,
)
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.end_txn import END_TXN, EndTxnRequest, EndTxnResponse


async def add_partitions_to_txn(
    context: Context, request: AddPartitionsToTxnRequest
) -> AddPartitionsToTxnResponse:
    services = context.services
    producer = ProducerIdAndEpoch(request.producer_id, request.producer_epoch)
    _drop_if_delayed(context, request.transactional_id, producer)
    keys = dict.fromkeys((t.name, index) for t in request.topics for index in t.partitions)
    refused = {key: why for key in keys if (why := _partition_error(context, key))}
    code = ErrorCode.OPERATION_NOT_ATTEMPTED if refused else ErrorCode.NONE
    try:
        if not refused:
            await services.transactions.add_partitions(
                request.transactional_id, producer, keys, context.new_wakeup()
            )
    except ApiError as error:
        code = code_for_producer(error, context.version >= 2)
    return _added(by_topic(keys).items(), lambda name, index: refused.get((name, index), code))


def _partition_error(context: Context, key: PartitionKey) -> int:
    if key[0] in INTERNAL_TOPICS:
        return ErrorCode.TOPIC_AUTHORIZATION_FAILED
    return 0 if context.services.cache.partition(key) else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


def _added(
    topics: Iterable[tuple[str, list[int]]], code_of: Callable[[str, int], int]
) -> AddPartitionsToTxnResponse:
    response = AddPartitionsToTxnResponse()
    for name, indexes in topics:
        results = [AddPartitionsToTxnPartitionResult(i, code_of(name, i)) for i in indexes]
        response.results.append(AddPartitionsToTxnTopicResult(name, results))
    return response


def _add_none(
    request: AddPartitionsToTxnRequest, verdict: Callable[[str, int], int]
) -> AddPartitionsToTxnResponse:
    """A transaction gains all the partitions of a request, or none."""
    topics = ((topic.name, topic.partitions) for topic in request.topics)
    return _added(topics, lambda name, i: verdict(name, i) or ErrorCode.OPERATION_NOT_ATTEMPTED)


async def _guard_partitions(
    call: Call[AddPartitionsToTxnRequest, AddPartitionsToTxnResponse],
) -> AddPartitionsToTxnResponse:
    if denial := _denial(call, call.request.transactional_id):
        return call.refuse(denial)
    names = {topic.name for topic in call.request.topics if topic.partitions}
    denials = {name: call.denial(Operation.WRITE, Resource.TOPIC, name) for name in names}
    if not any(denials.values()):
        return await call.proceed()
    return _add_none(
        call.request, lambda name, i: denials[name] or _partition_error(call.context, (name, i))
    )


class _PartitionsRefusal(Refusal[AddPartitionsToTxnRequest, AddPartitionsToTxnResponse]):
    selects_by = ("topic", "partition")

    def refuse(
        self, context: Context, request: AddPartitionsToTxnRequest, code: int
    ) -> AddPartitionsToTxnResponse:
        return _add_none(request, lambda _name, _index: code)

    def parts(self, context: Context, request: AddPartitionsToTxnRequest) -> list[RequestPart]:
        return [(topic.name, index) for topic in request.topics for index in topic.partitions]

    async def refuse_parts(
        self,
        context: Context,
        request: AddPartitionsToTxnRequest,
        verdict: Verdict,
        handle: Handle[AddPartitionsToTxnRequest, AddPartitionsToTxnResponse],
    ) -> AddPartitionsToTxnResponse:
        if any(verdict(*part) for part in self.parts(context, request)):
            return _add_none(request, verdict)
        return await handle(context, request)


async def add_offsets_to_txn(
    context: Context, request: AddOffsetsToTxnRequest
) -> AddOffsetsToTxnResponse:
    services = context.services
    producer = ProducerIdAndEpoch(request.producer_id, request.producer_epoch)
    if OFFSETS_TOPIC not in services.cache.topics:  # whose size decides the group's partition
        await context.turns.leave()
        await ensure_topic(services, OFFSETS_TOPIC)
    _drop_if_delayed(context, request.transactional_id, producer)
    try:
        if not (home := partition_for(services.cache, OFFSETS_TOPIC, request.group_id)):
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)
        await services.transactions.add_partitions(
            request.transactional_id, producer, [home], context.new_wakeup()
        )
    except ApiError as error:
        return AddOffsetsToTxnResponse(error_code=code_for_producer(error, context.version >= 2))
    return AddOffsetsToTxnResponse()


async def _guard_offsets(
    call: Call[AddOffsetsToTxnRequest, AddOffsetsToTxnResponse],
) -> AddOffsetsToTxnResponse:
    denial = _denial(call, call.request.transactional_id)
    denial = denial or call.denial(Operation.READ, Resource.GROUP, call.request.group_id)
    return await call.unless(denial)


async def end_txn(context: Context, request: EndTxnRequest) -> EndTxnResponse:
    producer = ProducerIdAndEpoch(request.producer_id, request.producer_epoch)
    _drop_if_delayed(context, request.transactional_id, producer)
    try:
        await context.services.transactions.end(
            request.transactional_id, producer, request.committed, context.new_wakeup()
        )
    except ApiError as error:
        return EndTxnResponse(error_code=code_for_producer(error, context.version >= 2))
    return EndTxnResponse()


async def _guard_end(call: Call[EndTxnRequest, EndTxnResponse]) -> EndTxnResponse:
    return await call.unless(_denial(call, call.request.transactional_id))


def _denial(caller: Caller, transactional_id: str) -> int:
    return caller.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, transactional_id)


def _drop_if_delayed(context: Context, id_: str, producer: ProducerIdAndEpoch) -> None:
    resigned_at = context.services.transactions.shards.resigned_at(id_)
    drop_if_delayed(context, Role.TRANSACTION_COORDINATOR, id_, producer, resigned_at)


def code_for_producer(error: ApiError, knows_fenced: bool) -> ErrorCode:
    if error.code == ErrorCode.PRODUCER_FENCED and not knows_fenced:
        return ErrorCode.INVALID_PRODUCER_EPOCH
    return error.code


HANDLERS = (
    Handler(
        ADD_PARTITIONS_TO_TXN,
        add_partitions_to_txn,
        _guard_partitions,
        _PartitionsRefusal(),
        runs_in_turn=True,
    ),
    Handler(
        ADD_OFFSETS_TO_TXN,
        add_offsets_to_txn,
        _guard_offsets,
        code_only(ADD_OFFSETS_TO_TXN),
        runs_in_turn=True,
    ),
    Handler(END_TXN, end_txn, _guard_end, code_only(END_TXN), runs_in_turn=True),
)
