"""Guards for writing and reading partitions."""

from typing import Any

from kafkalite.broker.guards.call import Call
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.batch import HEADER_SIZE, read_header
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.fetch import FetchRequest
from kafkalite.protocol.messages.offset_for_leader_epoch import OffsetForLeaderEpochRequest
from kafkalite.protocol.messages.produce import ProduceRequest


async def produce(call: Call, request: ProduceRequest) -> Any:
    # The handler refuses a transactional batch that comes with no id.
    if (
        (id_ := request.transactional_id) is not None
        and _is_transactional(request)
        and (denial := call.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, id_))
    ):
        return await call.refuse(request, denial)
    return await call.per_topic(request, Operation.WRITE)


def _is_transactional(request: ProduceRequest) -> bool:
    return any(
        isinstance(data.records, memoryview)
        and len(data.records) >= HEADER_SIZE
        and read_header(data.records).is_transactional
        for topic in request.topic_data
        for data in topic.partition_data
    )


async def fetch(call: Call, request: FetchRequest) -> Any:
    if max(request.replica_id, request.replica_state.replica_id) < 0:
        return await call.per_topic(request, Operation.READ)
    is_denied = call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER)
    return await call.unless(request, is_denied and ErrorCode.TOPIC_AUTHORIZATION_FAILED)


async def offset_for_leader_epoch(call: Call, request: OffsetForLeaderEpochRequest) -> Any:
    if call.may(Operation.CLUSTER_ACTION, Resource.CLUSTER):
        return await call.proceed(request)
    return await call.per_topic(request, Operation.DESCRIBE)
