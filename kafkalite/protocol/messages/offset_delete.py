"""OffsetDelete: forget a group's offsets in partitions that it no longer reads."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, message, string
from kafkalite.protocol.messages.common import TopicErrors


@message
class OffsetDeleteRequestPartition:
    partition_index: int = int32()


@message
class OffsetDeleteRequestTopic:
    name: str = string()
    partitions: list[OffsetDeleteRequestPartition] = array(OffsetDeleteRequestPartition)


@message
class OffsetDeleteRequest:
    group_id: str = string()
    topics: list[OffsetDeleteRequestTopic] = array(OffsetDeleteRequestTopic)


@message
class OffsetDeleteResponse:
    error_code: int = int16()
    throttle_time_ms: int = int32()
    topics: list[TopicErrors] = array(TopicErrors)


OFFSET_DELETE = Api(
    47, OffsetDeleteRequest, OffsetDeleteResponse, versions=range(1), flexible_since=None
)
