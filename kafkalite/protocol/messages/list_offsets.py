"""ListOffsets: find a partition's first offset, its end, or the offset for a time."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT64, array, int8, int16, int32, int64, message, string

# What a request's timestamp may be instead of a time.
LATEST_TIMESTAMP = -1
EARLIEST_TIMESTAMP = -2
MAX_TIMESTAMP = -3  # from version 7
EARLIEST_LOCAL_TIMESTAMP = -4  # from version 8
LATEST_TIERED_TIMESTAMP = -5  # from version 9


@message
class ListOffsetsPartition:
    partition_index: int = int32()
    current_leader_epoch: int = int32(-1, since=4)
    timestamp: int = int64()
    max_num_offsets: int = int32(1, until=0)


@message
class ListOffsetsTopic:
    name: str = string()
    partitions: list[ListOffsetsPartition] = array(ListOffsetsPartition)


@message
class ListOffsetsRequest:
    replica_id: int = int32(-1)  # a consumer; Kafka's default of 0 would claim to be a broker
    isolation_level: int = int8(since=2)
    topics: list[ListOffsetsTopic] = array(ListOffsetsTopic)


@message
class ListOffsetsPartitionResponse:
    partition_index: int = int32()
    error_code: int = int16()
    old_style_offsets: list[int] = array(INT64, until=0)
    timestamp: int = int64(-1, since=1)
    offset: int = int64(-1, since=1)
    leader_epoch: int = int32(-1, since=4)


@message
class ListOffsetsTopicResponse:
    name: str = string()
    partitions: list[ListOffsetsPartitionResponse] = array(ListOffsetsPartitionResponse)


@message
class ListOffsetsResponse:
    throttle_time_ms: int = int32(since=2)
    topics: list[ListOffsetsTopicResponse] = array(ListOffsetsTopicResponse)


LIST_OFFSETS = Api(2, ListOffsetsRequest, ListOffsetsResponse, versions=range(10), flexible_since=6)
