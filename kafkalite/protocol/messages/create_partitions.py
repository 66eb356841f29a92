"""CreatePartitions: grow topics to a greater number of partitions."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT32, array, boolean, int16, int32, message, string


@message
class CreatePartitionsAssignment:
    broker_ids: list[int] = array(INT32)


@message
class CreatePartitionsTopic:
    name: str = string()
    count: int = int32()  # the new total
    # One for each added partition; None leaves the placement to the controller.
    assignments: list[CreatePartitionsAssignment] | None = array(
        CreatePartitionsAssignment, null_by_default=True
    )


@message
class CreatePartitionsRequest:
    topics: list[CreatePartitionsTopic] = array(CreatePartitionsTopic)
    timeout_ms: int = int32()
    validate_only: bool = boolean()


@message
class CreatePartitionsTopicResult:
    name: str = string()
    error_code: int = int16()
    error_message: str | None = string(None)


@message
class CreatePartitionsResponse:
    throttle_time_ms: int = int32()
    results: list[CreatePartitionsTopicResult] = array(CreatePartitionsTopicResult)


CREATE_PARTITIONS = Api(
    37, CreatePartitionsRequest, CreatePartitionsResponse, versions=range(4), flexible_since=2
)
