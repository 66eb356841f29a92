"""AddPartitionsToTxn: tell the coordinator of a partition before writing to it.

Versions 4 and 5 are what Kafka's brokers send each other. No client uses them.
"""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT32, array, int16, int32, int64, message, string


@message
class AddPartitionsToTxnTopic:
    name: str = string()
    partitions: list[int] = array(INT32)


@message
class AddPartitionsToTxnRequest:
    transactional_id: str = string()
    producer_id: int = int64()
    producer_epoch: int = int16()
    topics: list[AddPartitionsToTxnTopic] = array(AddPartitionsToTxnTopic)


@message
class AddPartitionsToTxnPartitionResult:
    partition_index: int = int32()
    partition_error_code: int = int16()


@message
class AddPartitionsToTxnTopicResult:
    name: str = string()
    results_by_partition: list[AddPartitionsToTxnPartitionResult] = array(
        AddPartitionsToTxnPartitionResult
    )


@message
class AddPartitionsToTxnResponse:
    throttle_time_ms: int = int32()
    results: list[AddPartitionsToTxnTopicResult] = array(AddPartitionsToTxnTopicResult)


ADD_PARTITIONS_TO_TXN = Api(
    24, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, versions=range(4), flexible_since=3
)
