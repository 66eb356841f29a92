"""OffsetForLeaderEpoch: where an epoch ended, which tells a reader if the log was truncated."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, int64, message, string


@message
class OffsetForLeaderPartition:
    partition: int = int32()
    current_leader_epoch: int = int32(-1, since=2)
    leader_epoch: int = int32()


@message
class OffsetForLeaderTopic:
    topic: str = string()
    partitions: list[OffsetForLeaderPartition] = array(OffsetForLeaderPartition)


@message
class OffsetForLeaderEpochRequest:
    replica_id: int = int32(-2, since=3)  # -1: a consumer; -2: not stated
    topics: list[OffsetForLeaderTopic] = array(OffsetForLeaderTopic)


@message
class EpochEndOffset:
    error_code: int = int16()
    partition: int = int32()
    leader_epoch: int = int32(-1, since=1)
    end_offset: int = int64(-1)


@message
class OffsetForLeaderTopicResult:
    topic: str = string()
    partitions: list[EpochEndOffset] = array(EpochEndOffset)


@message
class OffsetForLeaderEpochResponse:
    throttle_time_ms: int = int32(since=2)
    topics: list[OffsetForLeaderTopicResult] = array(OffsetForLeaderTopicResult)


OFFSET_FOR_LEADER_EPOCH = Api(
    23,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    versions=range(5),
    flexible_since=4,
)
