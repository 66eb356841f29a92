"""ListTransactions and DescribeTransactions. Producers' APIs are in `producer_transactions`."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, code_only
from kafkalite.broker.transactions.transaction import State
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages import describe_transactions as describing
from kafkalite.protocol.messages import list_transactions as listing
from kafkalite.protocol.messages.common import TopicPartitions, by_topic

# Kafka has two more, which no transaction is ever seen in.
_STATE_NAMES = {*State, "Dead", "PrepareEpochFence"}


async def list_transactions(
    context: Context, request: listing.ListTransactionsRequest
) -> listing.ListTransactionsResponse:
    shards = context.services.transactions.shards
    if shards.is_loading:
        return listing.ListTransactionsResponse(error_code=ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
    states, ids = dict.fromkeys(request.state_filters), set(request.producer_id_filters)
    now_ms, duration_ms = context.services.now_ms(), request.duration_filter
    return listing.ListTransactionsResponse(
        unknown_state_filters=[name for name in states if name not in _STATE_NAMES],
        transaction_states=[
            listing.TransactionState(id_, txn.producer.id, txn.state)
            for shard in shards.loaded.values()
            for id_, txn in shard.transactions.items()
            if (not states or txn.state in states)
            and (not ids or txn.producer.id in ids)
            and (duration_ms < 0 or now_ms - txn.started_ms > duration_ms)
        ],
    )


async def _guard_list(
    call: Call[listing.ListTransactionsRequest, listing.ListTransactionsResponse],
) -> listing.ListTransactionsResponse:
    response = await call.proceed()
    response.transaction_states = [
        state
        for state in response.transaction_states
        if call.may(Operation.DESCRIBE, Resource.TRANSACTIONAL_ID, state.transactional_id)
    ]
    return response


async def describe_transactions(
    context: Context, request: describing.DescribeTransactionsRequest
) -> describing.DescribeTransactionsResponse:
    response = describing.DescribeTransactionsResponse()
    for id_ in dict.fromkeys(request.transactional_ids):
        await context.pacer.share()
        response.transaction_states.append(_describe(context, id_))
    return response


def _describe(context: Context, id_: str) -> describing.TransactionState:
    try:
        txn = context.services.transactions.shard_of(id_).transactions.get(id_)
    except ApiError as error:
        return describing.TransactionState(error.code, id_)
    if txn is None:
        return describing.TransactionState(ErrorCode.TRANSACTIONAL_ID_NOT_FOUND, id_)
    topics = [TopicPartitions(*item) for item in by_topic(txn.partitions).items()]
    return describing.TransactionState(
        0, id_, txn.state, txn.timeout_ms, txn.started_ms, *txn.producer, topics
    )


async def _guard_describe(
    call: Call[describing.DescribeTransactionsRequest, describing.DescribeTransactionsResponse],
) -> describing.DescribeTransactionsResponse:
    response = await call.per_item(
        _DESCRIBE_REFUSAL,
        lambda id_: call.denial(Operation.DESCRIBE, Resource.TRANSACTIONAL_ID, id_),
    )
    for state in response.transaction_states:
        state.topics = [
            t for t in state.topics if call.may(Operation.DESCRIBE, Resource.TOPIC, t.topic)
        ]
    return response


def _not_described(id_: str, code: int) -> describing.TransactionState:
    return describing.TransactionState(code, id_)


_LIST, _DESCRIBE = listing.LIST_TRANSACTIONS, describing.DESCRIBE_TRANSACTIONS
_DESCRIBE_REFUSAL = PerItem(
    _DESCRIBE,
    _not_described,
    items=lambda request: request.transactional_ids,
    results=lambda response: response.transaction_states,
)
HANDLERS = (
    Handler(_LIST, list_transactions, _guard_list, code_only(_LIST)),
    Handler(_DESCRIBE, describe_transactions, _guard_describe, _DESCRIBE_REFUSAL),
)
