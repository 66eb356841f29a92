"""ConsumerGroupDescribe: what DescribeGroups is to classic groups, for those of KIP-848."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import (
    INT32,
    STRING,
    array,
    boolean,
    frozen_message,
    int8,
    int16,
    int32,
    message,
    nested,
    string,
    uuid,
)
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED

CLASSIC_MEMBER, CONSUMER_MEMBER = 0, 1


@message
class ConsumerGroupDescribeRequest:
    group_ids: list[str] = array(STRING)
    include_authorized_operations: bool = boolean()


@message
class TopicPartitions:
    topic_id: bytes = uuid()
    topic_name: str = string()
    partitions: list[int] = array(INT32)


@frozen_message
class Assignment:
    topic_partitions: list[TopicPartitions] = array(TopicPartitions)


@message
class Member:
    member_id: str = string()
    instance_id: str | None = string(None)
    rack_id: str | None = string(None)
    member_epoch: int = int32()
    client_id: str = string()
    client_host: str = string()
    subscribed_topic_names: list[str] = array(STRING)
    subscribed_topic_regex: str | None = string(None)
    assignment: Assignment = nested(Assignment)
    target_assignment: Assignment = nested(Assignment)
    member_type: int = int8(-1, since=1)


@message
class DescribedGroup:
    error_code: int = int16()
    error_message: str | None = string(None)
    group_id: str = string()
    group_state: str = string()
    group_epoch: int = int32()
    assignment_epoch: int = int32()
    assignor_name: str = string()
    members: list[Member] = array(Member)
    authorized_operations: int = int32(OPERATIONS_OMITTED)


@message
class ConsumerGroupDescribeResponse:
    throttle_time_ms: int = int32()
    groups: list[DescribedGroup] = array(DescribedGroup)


CONSUMER_GROUP_DESCRIBE = Api(
    69,
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
    versions=range(2),
    flexible_since=0,
)
