"""DescribeQuorum: who leads the metadata quorum, and how far its members have got."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, int64, message, string, uint16, uuid

METADATA_TOPIC = "__cluster_metadata"  # what Kafka calls the quorum's log


@message
class QuorumPartition:
    partition_index: int = int32()


@message
class QuorumTopic:
    topic_name: str = string()
    partitions: list[QuorumPartition] = array(QuorumPartition)


@message
class DescribeQuorumRequest:
    topics: list[QuorumTopic] = array(QuorumTopic)


@message
class ReplicaState:
    replica_id: int = int32()
    replica_directory_id: bytes = uuid(since=2)
    log_end_offset: int = int64()
    last_fetch_timestamp: int = int64(-1, since=1)
    last_caught_up_timestamp: int = int64(-1, since=1)


@message
class PartitionData:
    partition_index: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None, since=2)
    leader_id: int = int32()
    leader_epoch: int = int32()
    high_watermark: int = int64()
    current_voters: list[ReplicaState] = array(ReplicaState)
    observers: list[ReplicaState] = array(ReplicaState)


@message
class TopicData:
    topic_name: str = string()
    partitions: list[PartitionData] = array(PartitionData)


@message
class Listener:
    name: str = string()
    host: str = string()
    port: int = uint16()


@message
class Node:
    node_id: int = int32()
    listeners: list[Listener] = array(Listener)


@message
class DescribeQuorumResponse:
    error_code: int = int16()
    error_message: str | None = string(None, since=2)
    topics: list[TopicData] = array(TopicData)
    nodes: list[Node] = array(Node, since=2)


DESCRIBE_QUORUM = Api(
    55, DescribeQuorumRequest, DescribeQuorumResponse, versions=range(3), flexible_since=0
)
