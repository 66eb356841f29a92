"""Produce: append a record batch to each of several partitions."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, batches, int16, int32, int64, message, nested, string
from kafkalite.protocol.messages.common import LeaderIdAndEpoch, NodeEndpoint
from kafkalite.protocol.parts import Part


@message
class PartitionProduceData:
    index: int = int32()
    records: Part | None = batches()


@message
class TopicProduceData:
    name: str = string()
    partition_data: list[PartitionProduceData] = array(PartitionProduceData)


@message
class ProduceRequest:
    transactional_id: str | None = string(None, since=3)
    acks: int = int16()  # 0: no response; 1: the leader has it; -1: the whole ISR has it
    timeout_ms: int = int32()
    topic_data: list[TopicProduceData] = array(TopicProduceData)


@message
class BatchIndexAndErrorMessage:
    batch_index: int = int32()
    batch_index_error_message: str | None = string(None)


@message
class PartitionProduceResponse:
    index: int = int32()
    error_code: int = int16()
    base_offset: int = int64(-1)  # not Kafka's 0, which a client could take for a write
    log_append_time_ms: int = int64(-1, since=2)
    log_start_offset: int = int64(-1, since=5)
    record_errors: list[BatchIndexAndErrorMessage] = array(BatchIndexAndErrorMessage, since=8)
    error_message: str | None = string(None, since=8)
    current_leader: LeaderIdAndEpoch = nested(LeaderIdAndEpoch, since=10, tag=0)


@message
class TopicProduceResponse:
    name: str = string()
    partition_responses: list[PartitionProduceResponse] = array(PartitionProduceResponse)


@message
class ProduceResponse:
    responses: list[TopicProduceResponse] = array(TopicProduceResponse)
    throttle_time_ms: int = int32(since=1)
    node_endpoints: list[NodeEndpoint] = array(NodeEndpoint, since=10, tag=0)


PRODUCE = Api(0, ProduceRequest, ProduceResponse, versions=range(12), flexible_since=9)
