"""DescribeProducers: the idempotent and transactional producers that a partition remembers."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicIndexes


@message
class DescribeProducersRequest:
    topics: list[TopicIndexes] = array(TopicIndexes)


@message
class ProducerState:
    producer_id: int = int64()
    producer_epoch: int = int32()
    last_sequence: int = int32(-1)
    last_timestamp: int = int64(-1)
    coordinator_epoch: int = int32()
    current_txn_start_offset: int = int64(-1)


@message
class PartitionResponse:
    partition_index: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    active_producers: list[ProducerState] = array(ProducerState)


@message
class TopicResponse:
    name: str = string()
    partitions: list[PartitionResponse] = array(PartitionResponse)


@message
class DescribeProducersResponse:
    throttle_time_ms: int = int32()
    topics: list[TopicResponse] = array(TopicResponse)


DESCRIBE_PRODUCERS = Api(
    61, DescribeProducersRequest, DescribeProducersResponse, versions=range(1), flexible_since=0
)
