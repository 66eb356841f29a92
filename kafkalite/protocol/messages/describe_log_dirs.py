"""DescribeLogDirs: a broker's data directories, and the size of each log in them."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicPartitions


@message
class DescribeLogDirsRequest:
    topics: list[TopicPartitions] | None = array(TopicPartitions, null_by_default=True)


@message
class DescribeLogDirsPartition:
    partition_index: int = int32()
    partition_size: int = int64()
    offset_lag: int = int64()
    is_future_key: bool = boolean()


@message
class DescribeLogDirsTopic:
    name: str = string()
    partitions: list[DescribeLogDirsPartition] = array(DescribeLogDirsPartition)


@message
class DescribeLogDirsResult:
    error_code: int = int16()
    log_dir: str = string()
    topics: list[DescribeLogDirsTopic] = array(DescribeLogDirsTopic)
    total_bytes: int = int64(-1, since=4)
    usable_bytes: int = int64(-1, since=4)


@message
class DescribeLogDirsResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16(since=3)
    results: list[DescribeLogDirsResult] = array(DescribeLogDirsResult)


DESCRIBE_LOG_DIRS = Api(
    35, DescribeLogDirsRequest, DescribeLogDirsResponse, versions=range(5), flexible_since=2
)
