"""ListPartitionReassignments: the partitions that are being moved to other brokers."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT32, array, int16, int32, message, string
from kafkalite.protocol.messages.common import TopicIndexes


@message
class ListPartitionReassignmentsRequest:
    timeout_ms: int = int32(60_000)
    topics: list[TopicIndexes] | None = array(TopicIndexes, null_by_default=True)  # None: all


@message
class OngoingPartitionReassignment:
    partition_index: int = int32()
    replicas: list[int] = array(INT32)
    adding_replicas: list[int] = array(INT32)
    removing_replicas: list[int] = array(INT32)


@message
class OngoingTopicReassignment:
    name: str = string()
    partitions: list[OngoingPartitionReassignment] = array(OngoingPartitionReassignment)


@message
class ListPartitionReassignmentsResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    topics: list[OngoingTopicReassignment] = array(OngoingTopicReassignment)


LIST_PARTITION_REASSIGNMENTS = Api(
    46,
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    versions=range(1),
    flexible_since=0,
)
