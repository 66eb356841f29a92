"""DescribeCluster and ElectLeaders."""

from itertools import groupby

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.metadata.control import ElectLeader
from kafkalite.protocol.acls import OPERATIONS, Resource, as_bits
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_cluster import (
    BROKER_ENDPOINTS,
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
)
from kafkalite.protocol.messages.elect_leaders import (
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReplicaElectionResult,
)

# Everything is allowed, unless a guard says otherwise.
CLUSTER_OPERATIONS = as_bits(OPERATIONS[Resource.CLUSTER])
TOPIC_OPERATIONS = as_bits(OPERATIONS[Resource.TOPIC])

_PREFERRED, _UNCLEAN = 0, 1
_CONTROLLER_ENDPOINTS = 2


async def describe_cluster(
    context: Context, request: DescribeClusterRequest
) -> DescribeClusterResponse:
    if request.endpoint_type != BROKER_ENDPOINTS:
        is_known = request.endpoint_type == _CONTROLLER_ENDPOINTS
        return DescribeClusterResponse(
            error_code=ErrorCode.MISMATCHED_ENDPOINT_TYPE
            if is_known
            else ErrorCode.UNSUPPORTED_ENDPOINT_TYPE,
            error_message="This is a broker, and the cluster has no KRaft controllers.",
        )
    cache = context.services.cache
    response = DescribeClusterResponse(cluster_id=cache.cluster_id)
    for broker in cache.brokers.values():
        if address := context.address_of(broker.id):
            response.brokers.append(DescribeClusterBroker(broker.id, *address, broker.rack))
    if cache.controller_id in cache.brokers:
        response.controller_id = cache.controller_id
    if request.include_cluster_authorized_operations:
        response.cluster_authorized_operations = CLUSTER_OPERATIONS
    return response


async def elect_leaders(context: Context, request: ElectLeadersRequest) -> ElectLeadersResponse:
    if request.election_type not in (_PREFERRED, _UNCLEAN):
        return ElectLeadersResponse(error_code=ErrorCode.INVALID_REQUEST)
    if request.topic_partitions is None:
        keys = [key for key, _ in context.services.cache.partitions()]
    else:
        keys = sorted(
            {(t.topic, index) for t in request.topic_partitions for index in t.partitions}
        )
    elections = [ElectLeader(key, request.election_type == _UNCLEAN) for key in keys]
    outcomes = await administer(context.services, elections, request.timeout_ms)
    results = [
        (topic, PartitionResult(index, outcome.error_code, outcome.error_message))
        for (topic, index), outcome in zip(keys, outcomes, strict=True)
        # When asked about everything, Kafka lists only the partitions that needed an election.
        if request.topic_partitions is not None
        or outcome.error_code != ErrorCode.ELECTION_NOT_NEEDED
    ]
    return ElectLeadersResponse(
        replica_election_results=[
            ReplicaElectionResult(topic, [result for _, result in group])
            for topic, group in groupby(results, key=lambda pair: pair[0])
        ]
    )
