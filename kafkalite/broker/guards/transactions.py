"""Guards for transactions and producer ids."""

from typing import Any

from kafkalite.broker.guards import groups
from kafkalite.broker.guards.call import Call
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.broker.refusals import refuse_additions
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from kafkalite.protocol.messages.add_partitions_to_txn import AddPartitionsToTxnRequest
from kafkalite.protocol.messages.describe_transactions import (
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
)
from kafkalite.protocol.messages.end_txn import EndTxnRequest
from kafkalite.protocol.messages.init_producer_id import InitProducerIdRequest
from kafkalite.protocol.messages.list_transactions import (
    ListTransactionsRequest,
    ListTransactionsResponse,
)
from kafkalite.protocol.messages.txn_offset_commit import TxnOffsetCommitRequest
from kafkalite.protocol.messages.write_txn_markers import WriteTxnMarkersRequest


def _denial(call: Call, transactional_id: str) -> int:
    return call.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, transactional_id)


async def init_producer_id(call: Call, request: InitProducerIdRequest) -> Any:
    if request.transactional_id is not None:
        return await call.unless(request, _denial(call, request.transactional_id))
    if call.may_on_some(Operation.WRITE, Resource.TOPIC):  # KIP-679
        return await call.proceed(request)
    return await call.unless(request, call.denial(Operation.IDEMPOTENT_WRITE, Resource.CLUSTER))


async def add_partitions_to_txn(call: Call, request: AddPartitionsToTxnRequest) -> Any:
    if denial := _denial(call, request.transactional_id):
        return await call.refuse(request, denial)
    names = {topic.name for topic in request.topics if topic.partitions}
    denied = {name for name in names if call.denial(Operation.WRITE, Resource.TOPIC, name)}
    if not denied:
        return await call.proceed(request)

    def verdict(name: str | None, index: int) -> int:
        if name in denied or name in INTERNAL_TOPICS:
            return ErrorCode.TOPIC_AUTHORIZATION_FAILED
        exists = call.context.services.cache.partition((name or "", index))
        return 0 if exists else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION

    return refuse_additions(request, verdict)


async def add_offsets_to_txn(call: Call, request: AddOffsetsToTxnRequest) -> Any:
    denial = _denial(call, request.transactional_id)
    denial = denial or call.denial(Operation.READ, Resource.GROUP, request.group_id)
    return await call.unless(request, denial)


async def txn_offset_commit(call: Call, request: TxnOffsetCommitRequest) -> Any:
    if denial := _denial(call, request.transactional_id):
        return await call.refuse(request, denial)
    return await groups.offset_commit(call, request)


async def end_txn(call: Call, request: EndTxnRequest) -> Any:
    return await call.unless(request, _denial(call, request.transactional_id))


async def write_txn_markers(call: Call, request: WriteTxnMarkersRequest) -> Any:
    if call.may(Operation.ALTER, Resource.CLUSTER):
        return await call.proceed(request)
    return await call.unless(request, call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER))


async def list_transactions(
    call: Call, request: ListTransactionsRequest
) -> ListTransactionsResponse:
    response: ListTransactionsResponse = await call.proceed(request)
    response.transaction_states = [
        state
        for state in response.transaction_states
        if call.may(Operation.DESCRIBE, Resource.TRANSACTIONAL_ID, state.transactional_id)
    ]
    return response


async def describe_transactions(
    call: Call, request: DescribeTransactionsRequest
) -> DescribeTransactionsResponse:
    response: DescribeTransactionsResponse = await call.per_item(
        request, lambda id_: call.denial(Operation.DESCRIBE, Resource.TRANSACTIONAL_ID, id_)
    )
    for state in response.transaction_states:
        state.topics = [
            t for t in state.topics if call.may(Operation.DESCRIBE, Resource.TOPIC, t.topic)
        ]
    return response
