"""DescribeCluster: the cluster's id, controller and live brokers."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int8, int16, int32, message, string
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED

BROKER_ENDPOINTS, CONTROLLER_ENDPOINTS = 1, 2


@message
class DescribeClusterRequest:
    include_cluster_authorized_operations: bool = boolean()
    endpoint_type: int = int8(BROKER_ENDPOINTS, since=1)


@message
class DescribeClusterBroker:
    broker_id: int = int32()
    host: str = string()
    port: int = int32()
    rack: str | None = string(None)


@message
class DescribeClusterResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    endpoint_type: int = int8(BROKER_ENDPOINTS, since=1)
    cluster_id: str = string()
    controller_id: int = int32(-1)
    brokers: list[DescribeClusterBroker] = array(DescribeClusterBroker)
    cluster_authorized_operations: int = int32(OPERATIONS_OMITTED)


DESCRIBE_CLUSTER = Api(
    60, DescribeClusterRequest, DescribeClusterResponse, versions=range(2), flexible_since=0
)
