"""ElectLeaders: ask the controller for a preferred or an unclean leader election."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int8, int16, int32, message, string
from kafkalite.protocol.messages.common import TopicPartitions


@message
class ElectLeadersRequest:
    election_type: int = int8(since=1)  # 0: preferred; 1: unclean
    topic_partitions: list[TopicPartitions] | None = array(TopicPartitions)  # None: all
    timeout_ms: int = int32(60_000)


@message
class PartitionResult:
    partition_id: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)


@message
class ReplicaElectionResult:
    topic: str = string()
    partition_result: list[PartitionResult] = array(PartitionResult)


@message
class ElectLeadersResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16(since=1)
    replica_election_results: list[ReplicaElectionResult] = array(ReplicaElectionResult)


ELECT_LEADERS = Api(
    43, ElectLeadersRequest, ElectLeadersResponse, versions=range(3), flexible_since=2
)
