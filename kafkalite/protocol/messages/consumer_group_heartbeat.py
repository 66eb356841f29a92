"""ConsumerGroupHeartbeat: all that a member says to its group in the protocol of KIP-848."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import (
    INT32,
    STRING,
    array,
    int16,
    int32,
    message,
    optional,
    string,
    uuid,
)

# Member epochs with a meaning of their own.
JOINING = 0
LEAVING = -1
RESTARTING = -2  # a static member, whose partitions wait for its return


@message
class TopicPartitions:
    topic_id: bytes = uuid()
    partitions: list[int] = array(INT32)


@message
class ConsumerGroupHeartbeatRequest:
    group_id: str = string()
    member_id: str = string()
    member_epoch: int = int32()
    # From here on, the default stands for "as in my last heartbeat".
    instance_id: str | None = string(None)
    rack_id: str | None = string(None)
    rebalance_timeout_ms: int = int32(-1)
    subscribed_topic_names: list[str] | None = array(STRING, null_by_default=True)
    subscribed_topic_regex: str | None = string(None, since=1)
    server_assignor: str | None = string(None)
    topic_partitions: list[TopicPartitions] | None = array(TopicPartitions, null_by_default=True)


@message
class Assignment:
    topic_partitions: list[TopicPartitions] = array(TopicPartitions)


@message
class ConsumerGroupHeartbeatResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    member_id: str | None = string(None)
    member_epoch: int = int32()
    heartbeat_interval_ms: int = int32()
    assignment: Assignment | None = optional(Assignment)  # None: as before


CONSUMER_GROUP_HEARTBEAT = Api(
    68,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    versions=range(2),
    flexible_since=0,
)
