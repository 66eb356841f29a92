"""Looking into transactions and producers, and ending a transaction by hand."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC, check_topic_name
from kafkalite.broker.transactions.markers import Delivery
from kafkalite.broker.transactions.transaction import State
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker
from kafkalite.protocol.messages import describe_producers as producers
from kafkalite.protocol.messages import describe_transactions as describing
from kafkalite.protocol.messages import list_transactions as listing
from kafkalite.protocol.messages import write_txn_markers as writing
from kafkalite.protocol.messages.common import by_topic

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
    topics = [describing.TopicData(*item) for item in by_topic(txn.partitions).items()]
    return describing.TransactionState(
        0, id_, txn.state, txn.timeout_ms, txn.started_ms, *txn.producer, topics
    )


async def describe_producers(
    context: Context, request: producers.DescribeProducersRequest
) -> producers.DescribeProducersResponse:
    keys = dict.fromkeys((t.name, index) for t in request.topics for index in t.partition_indexes)
    response = producers.DescribeProducersResponse()
    for name, indexes in by_topic(keys).items():
        await context.pacer.share()
        results = [_producers_of(context, (name, index)) for index in indexes]
        response.topics.append(producers.TopicResponse(name, results))
    return response


def _producers_of(context: Context, key: PartitionKey) -> producers.PartitionResponse:
    try:
        check_topic_name(key[0])
        replicas = context.services.replicas  # a follower answers too
        states = (replicas.partitions.get(key) or replicas.leader(key)).log.producers.states
    except ApiError as error:
        return producers.PartitionResponse(key[1], error.code, error.message)
    active = [
        producers.ProducerState(
            id_,
            s.epoch,
            s.last_sequence,
            s.last_timestamp,
            s.coordinator_epoch,
            s.transaction_start,
        )
        for id_, s in states.items()
    ]
    return producers.PartitionResponse(key[1], active_producers=active)


async def write_txn_markers(
    context: Context, request: writing.WriteTxnMarkersRequest
) -> writing.WriteTxnMarkersResponse:
    response = writing.WriteTxnMarkersResponse()
    for wanted in request.markers:
        await context.pacer.share()
        marker = Marker(
            wanted.producer_id,
            wanted.producer_epoch,
            wanted.transaction_result,
            wanted.coordinator_epoch,
        )
        keys = dict.fromkeys(
            (t.name, index) for t in wanted.topics for index in t.partition_indexes
        )
        # Only its coordinator may write to that topic, and it has no transactions to end.
        allowed = [key for key in keys if key[0] != TRANSACTIONS_TOPIC]
        delivery = Delivery(marker, [(key, -1) for key in allowed])
        (codes,) = await context.services.markers.write([delivery])
        outcomes = dict(zip(allowed, codes, strict=True))
        for key, code in outcomes.items():  # Kafka goes by the logs that it has
            is_elsewhere = key not in context.services.replicas.partitions
            if is_elsewhere and code == ErrorCode.NOT_LEADER_OR_FOLLOWER:
                outcomes[key] = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        result = writing.WritableTxnMarkerResult(marker.producer_id)
        for name, indexes in by_topic(keys).items():
            partitions = [
                writing.WritableTxnMarkerPartitionResult(
                    index, outcomes.get((name, index), ErrorCode.INVALID_TOPIC_EXCEPTION)
                )
                for index in indexes
            ]
            result.topics.append(writing.WritableTxnMarkerTopicResult(name, partitions))
        response.markers.append(result)
    return response
