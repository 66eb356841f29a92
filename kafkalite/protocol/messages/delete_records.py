"""DeleteRecords: move a partition's log start offset forward."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, int64, message, string


@message
class DeleteRecordsPartition:
    partition_index: int = int32()
    offset: int = int64()  # the first to keep; -1 is the high watermark


@message
class DeleteRecordsTopic:
    name: str = string()
    partitions: list[DeleteRecordsPartition] = array(DeleteRecordsPartition)


@message
class DeleteRecordsRequest:
    topics: list[DeleteRecordsTopic] = array(DeleteRecordsTopic)
    timeout_ms: int = int32()


@message
class DeleteRecordsPartitionResult:
    partition_index: int = int32()
    low_watermark: int = int64()
    error_code: int = int16()


@message
class DeleteRecordsTopicResult:
    name: str = string()
    partitions: list[DeleteRecordsPartitionResult] = array(DeleteRecordsPartitionResult)


@message
class DeleteRecordsResponse:
    throttle_time_ms: int = int32()
    topics: list[DeleteRecordsTopicResult] = array(DeleteRecordsTopicResult)


DELETE_RECORDS = Api(
    21, DeleteRecordsRequest, DeleteRecordsResponse, versions=range(3), flexible_since=2
)
