"""OffsetCommit: record how far a group has read."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicErrors


@message
class OffsetCommitRequestPartition:
    partition_index: int = int32()
    committed_offset: int = int64()  # the next offset to read
    committed_leader_epoch: int = int32(-1, since=6)
    commit_timestamp: int = int64(-1, since=1, until=1)
    committed_metadata: str | None = string()


@message
class OffsetCommitRequestTopic:
    name: str = string()
    partitions: list[OffsetCommitRequestPartition] = array(OffsetCommitRequestPartition)


@message
class OffsetCommitRequest:
    group_id: str = string()
    generation_id_or_member_epoch: int = int32(-1, since=1)  # -1: not from a member
    member_id: str = string(since=1)
    group_instance_id: str | None = string(None, since=7)
    retention_time_ms: int = int64(-1, since=2, until=4)
    topics: list[OffsetCommitRequestTopic] = array(OffsetCommitRequestTopic)


@message
class OffsetCommitResponse:
    throttle_time_ms: int = int32(since=3)
    topics: list[TopicErrors] = array(TopicErrors)


OFFSET_COMMIT = Api(
    8, OffsetCommitRequest, OffsetCommitResponse, versions=range(10), flexible_since=8
)
