"""WriteTxnMarkers, with which an operator ends a hanging transaction. Brokers do not use it."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.broker.transactions.markers import Delivery
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.markers import Marker
from kafkalite.protocol.messages.common import PartitionError, TopicErrors, by_topic
from kafkalite.protocol.messages.write_txn_markers import (
    WRITE_TXN_MARKERS,
    WritableTxnMarkerResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)


async def write_txn_markers(
    context: Context, request: WriteTxnMarkersRequest
) -> WriteTxnMarkersResponse:
    response = WriteTxnMarkersResponse()
    for wanted in request.markers:
        await context.pacer.share()
        marker = Marker(
            wanted.producer_id,
            wanted.producer_epoch,
            wanted.transaction_result,
            wanted.coordinator_epoch,
        )
        keys = dict.fromkeys((t.name, i) for t in wanted.topics for i in t.partition_indexes)
        # Only its coordinator may write to that topic, and it has no transactions to end.
        allowed = [key for key in keys if key[0] != TRANSACTIONS_TOPIC]
        delivery = Delivery(marker, [(key, -1) for key in allowed])
        (codes,) = await context.services.markers.write([delivery])
        outcomes: dict[PartitionKey, int] = dict.fromkeys(keys, ErrorCode.INVALID_TOPIC_EXCEPTION)
        for key, code in zip(allowed, codes, strict=True):  # Kafka goes by the logs that it has
            is_elsewhere = key not in context.services.replicas.partitions
            is_unknown = is_elsewhere and code == ErrorCode.NOT_LEADER_OR_FOLLOWER
            outcomes[key] = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION if is_unknown else code
        result = WritableTxnMarkerResult(marker.producer_id)
        for name, indexes in by_topic(keys).items():
            partitions = [PartitionError(index, outcomes[name, index]) for index in indexes]
            result.topics.append(TopicErrors(name, partitions))
        response.markers.append(result)
    return response


async def _guard(
    call: Call[WriteTxnMarkersRequest, WriteTxnMarkersResponse],
) -> WriteTxnMarkersResponse:
    if call.may(Operation.ALTER, Resource.CLUSTER):
        return await call.proceed()
    return await call.unless(call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER))


def _refuse(
    context: Context, request: WriteTxnMarkersRequest, code: int
) -> WriteTxnMarkersResponse:
    response = WriteTxnMarkersResponse()
    for marker in request.markers:
        response.markers.append(result := WritableTxnMarkerResult(marker.producer_id))
        for t in marker.topics:
            partitions = [PartitionError(i, code) for i in t.partition_indexes]
            result.topics.append(TopicErrors(t.name, partitions))
    return response


HANDLER = Handler(WRITE_TXN_MARKERS, write_txn_markers, _guard, Whole(_refuse))
