"""Metadata: the cluster's brokers, and the leader and replicas of each partition."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT32, array, boolean, int16, int32, message, string, uuid
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED, NodeEndpoint


@message
class MetadataRequestTopic:
    topic_id: bytes = uuid(since=10)
    name: str | None = string(nullable_since=10)


@message
class MetadataRequest:
    # Every topic is asked for with an empty list in version 0, and with None after that.
    topics: list[MetadataRequestTopic] | None = array(MetadataRequestTopic, nullable_since=1)
    allow_auto_topic_creation: bool = boolean(True, since=4)
    include_cluster_authorized_operations: bool = boolean(since=8, until=10)
    include_topic_authorized_operations: bool = boolean(since=8)


@message
class MetadataResponsePartition:
    error_code: int = int16()
    partition_index: int = int32()
    leader_id: int = int32()
    leader_epoch: int = int32(-1, since=7)
    replica_nodes: list[int] = array(INT32)
    isr_nodes: list[int] = array(INT32)
    offline_replicas: list[int] = array(INT32, since=5)


@message
class MetadataResponseTopic:
    error_code: int = int16()
    name: str | None = string(nullable_since=12)
    topic_id: bytes = uuid(since=10)
    is_internal: bool = boolean(since=1)
    partitions: list[MetadataResponsePartition] = array(MetadataResponsePartition)
    topic_authorized_operations: int = int32(OPERATIONS_OMITTED, since=8)


@message
class MetadataResponse:
    throttle_time_ms: int = int32(since=3)
    brokers: list[NodeEndpoint] = array(NodeEndpoint)
    cluster_id: str | None = string(None, since=2)
    controller_id: int = int32(-1, since=1)
    topics: list[MetadataResponseTopic] = array(MetadataResponseTopic)
    cluster_authorized_operations: int = int32(OPERATIONS_OMITTED, since=8, until=10)


METADATA = Api(3, MetadataRequest, MetadataResponse, versions=range(13), flexible_since=9)
