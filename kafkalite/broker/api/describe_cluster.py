"""DescribeCluster. Anyone who has logged in may learn of the brokers."""

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import code_and_message
from kafkalite.protocol.acls import OPERATIONS, Operation, Resource, as_bits
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED
from kafkalite.protocol.messages.describe_cluster import (
    BROKER_ENDPOINTS,
    CONTROLLER_ENDPOINTS,
    DESCRIBE_CLUSTER,
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
)

CLUSTER_OPERATIONS = as_bits(OPERATIONS[Resource.CLUSTER])  # unless the guard says otherwise


async def describe_cluster(
    context: Context, request: DescribeClusterRequest
) -> DescribeClusterResponse:
    if request.endpoint_type != BROKER_ENDPOINTS:
        code = ErrorCode.UNSUPPORTED_ENDPOINT_TYPE
        if request.endpoint_type == CONTROLLER_ENDPOINTS:
            code = ErrorCode.MISMATCHED_ENDPOINT_TYPE
        message = "This is a broker's listener, and not a controller's."
        return DescribeClusterResponse(error_code=code, error_message=message)
    cache = context.services.cache
    response = DescribeClusterResponse(cluster_id=cache.cluster_id)
    response.brokers = [DescribeClusterBroker(*broker) for broker in context.brokers()]
    if cache.controller_id in cache.brokers:
        response.controller_id = cache.controller_id
    if request.include_cluster_authorized_operations:
        response.cluster_authorized_operations = CLUSTER_OPERATIONS
    return response


async def _guard(
    call: Call[DescribeClusterRequest, DescribeClusterResponse],
) -> DescribeClusterResponse:
    response = await call.proceed()
    if response.cluster_authorized_operations != OPERATIONS_OMITTED:
        response.cluster_authorized_operations = cluster_operations(call)
    return response


def cluster_operations(caller: Caller) -> int:
    may_know = caller.may(Operation.DESCRIBE, Resource.CLUSTER)
    return caller.operations(Resource.CLUSTER) if may_know else 0


HANDLER = Handler(DESCRIBE_CLUSTER, describe_cluster, _guard, code_and_message(DESCRIBE_CLUSTER))
