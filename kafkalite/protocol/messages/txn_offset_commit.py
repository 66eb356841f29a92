"""TxnOffsetCommit: offsets that count only if the producer's transaction commits."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicErrors


@message
class TxnOffsetCommitRequestPartition:
    partition_index: int = int32()
    committed_offset: int = int64()
    committed_leader_epoch: int = int32(-1, since=2)
    committed_metadata: str | None = string()


@message
class TxnOffsetCommitRequestTopic:
    name: str = string()
    partitions: list[TxnOffsetCommitRequestPartition] = array(TxnOffsetCommitRequestPartition)


@message
class TxnOffsetCommitRequest:
    transactional_id: str = string()
    group_id: str = string()
    producer_id: int = int64()
    producer_epoch: int = int16()
    generation_id: int = int32(-1, since=3)  # -1: do not check the consumer's membership
    member_id: str = string(since=3)
    group_instance_id: str | None = string(None, since=3)
    topics: list[TxnOffsetCommitRequestTopic] = array(TxnOffsetCommitRequestTopic)


@message
class TxnOffsetCommitResponse:
    throttle_time_ms: int = int32()
    topics: list[TopicErrors] = array(TopicErrors)


TXN_OFFSET_COMMIT = Api(
    28, TxnOffsetCommitRequest, TxnOffsetCommitResponse, versions=range(5), flexible_since=3
)
