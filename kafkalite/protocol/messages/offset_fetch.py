"""OffsetFetch: the offsets that a group has committed; from version 8, those of several groups.

Topics and partitions are laid out alike in both forms, so one set of classes serves for both.
"""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicIndexes


@message
class OffsetFetchRequestGroup:
    group_id: str = string()
    member_id: str | None = string(None, since=9)
    member_epoch: int = int32(-1, since=9)
    topics: list[TopicIndexes] | None = array(TopicIndexes)  # None: all


@message
class OffsetFetchRequest:
    group_id: str = string(until=7)
    topics: list[TopicIndexes] | None = array(TopicIndexes, until=7, nullable_since=2)
    groups: list[OffsetFetchRequestGroup] = array(OffsetFetchRequestGroup, since=8)
    require_stable: bool = boolean(since=7)


@message
class OffsetFetchResponsePartition:
    partition_index: int = int32()
    committed_offset: int = int64(-1)  # nothing committed
    committed_leader_epoch: int = int32(-1, since=5)
    metadata: str | None = string()
    error_code: int = int16()


@message
class OffsetFetchResponseTopic:
    name: str = string()
    partitions: list[OffsetFetchResponsePartition] = array(OffsetFetchResponsePartition)


@message
class OffsetFetchResponseGroup:
    group_id: str = string()
    topics: list[OffsetFetchResponseTopic] = array(OffsetFetchResponseTopic)
    error_code: int = int16()


@message
class OffsetFetchResponse:
    throttle_time_ms: int = int32(since=3)
    topics: list[OffsetFetchResponseTopic] = array(OffsetFetchResponseTopic, until=7)
    error_code: int = int16(since=2, until=7)
    groups: list[OffsetFetchResponseGroup] = array(OffsetFetchResponseGroup, since=8)


OFFSET_FETCH = Api(9, OffsetFetchRequest, OffsetFetchResponse, versions=range(10), flexible_since=6)
