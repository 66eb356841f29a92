"""Fetch: read record batches from partitions, waiting a while if there are too few."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import (
    INT32,
    array,
    batches,
    frozen_message,
    int8,
    int16,
    int32,
    int64,
    message,
    nested,
    string,
    uuid,
)
from kafkalite.protocol.messages.common import LeaderIdAndEpoch, NodeEndpoint
from kafkalite.protocol.parts import Part


@frozen_message
class ReplicaState:
    replica_id: int = int32(-1)
    replica_epoch: int = int64(-1)


@message
class FetchPartition:
    partition: int = int32()
    current_leader_epoch: int = int32(-1, since=9)
    fetch_offset: int = int64()
    last_fetched_epoch: int = int32(-1, since=12)
    log_start_offset: int = int64(-1, since=5)
    partition_max_bytes: int = int32()
    replica_directory_id: bytes = uuid(since=17, tag=0)


@message
class FetchTopic:
    topic: str = string(until=12)
    topic_id: bytes = uuid(since=13)
    partitions: list[FetchPartition] = array(FetchPartition)


@message
class ForgottenTopic:
    topic: str = string(until=12)
    topic_id: bytes = uuid(since=13)
    partitions: list[int] = array(INT32)


@message
class FetchRequest:
    cluster_id: str | None = string(None, since=12, tag=0)
    replica_id: int = int32(-1, until=14)  # -1 is a consumer
    replica_state: ReplicaState = nested(ReplicaState, since=15, tag=1)
    max_wait_ms: int = int32()
    min_bytes: int = int32()
    max_bytes: int = int32(2**31 - 1, since=3)
    isolation_level: int = int8(since=4)  # 0: read_uncommitted; 1: read_committed
    session_id: int = int32(since=7)
    session_epoch: int = int32(-1, since=7)  # -1: no session; 0: open one
    topics: list[FetchTopic] = array(FetchTopic)
    forgotten_topics_data: list[ForgottenTopic] = array(ForgottenTopic, since=7)
    rack_id: str = string(since=11)


@frozen_message
class EpochEndOffset:
    epoch: int = int32(-1)
    end_offset: int = int64(-1)


@frozen_message
class SnapshotId:
    end_offset: int = int64(-1)
    epoch: int = int32(-1)


@message
class AbortedTransaction:
    producer_id: int = int64()
    first_offset: int = int64()


@message
class PartitionData:
    partition_index: int = int32()
    error_code: int = int16()
    high_watermark: int = int64()
    last_stable_offset: int = int64(-1, since=4)
    log_start_offset: int = int64(-1, since=5)
    diverging_epoch: EpochEndOffset = nested(EpochEndOffset, since=12, tag=0)
    current_leader: LeaderIdAndEpoch = nested(LeaderIdAndEpoch, since=12, tag=1)
    snapshot_id: SnapshotId = nested(SnapshotId, since=12, tag=2)
    aborted_transactions: list[AbortedTransaction] | None = array(AbortedTransaction, since=4)
    preferred_read_replica: int = int32(-1, since=11)
    records: Part | None = batches()


@message
class FetchableTopicResponse:
    topic: str = string(until=12)
    topic_id: bytes = uuid(since=13)
    partitions: list[PartitionData] = array(PartitionData)


@message
class FetchResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16(since=7)
    session_id: int = int32(since=7)
    responses: list[FetchableTopicResponse] = array(FetchableTopicResponse)
    node_endpoints: list[NodeEndpoint] = array(NodeEndpoint, since=16, tag=0)


FETCH = Api(1, FetchRequest, FetchResponse, versions=range(18), flexible_since=12)
