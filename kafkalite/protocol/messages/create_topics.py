"""CreateTopics: make topics, from counts or from an explicit placement of replicas."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import (
    INT32,
    array,
    boolean,
    int8,
    int16,
    int32,
    message,
    string,
    uuid,
)


@message
class CreatableReplicaAssignment:
    partition_index: int = int32()
    broker_ids: list[int] = array(INT32)


@message
class CreatableTopicConfig:
    name: str = string()
    value: str | None = string()


@message
class CreatableTopic:
    name: str = string()
    # For both counts, -1 defers to the assignments, or else to the broker's default.
    num_partitions: int = int32(-1)
    replication_factor: int = int16(-1)
    assignments: list[CreatableReplicaAssignment] = array(CreatableReplicaAssignment)
    configs: list[CreatableTopicConfig] = array(CreatableTopicConfig)


@message
class CreateTopicsRequest:
    topics: list[CreatableTopic] = array(CreatableTopic)
    timeout_ms: int = int32(60_000)
    validate_only: bool = boolean(since=1)


@message
class CreatableTopicConfigs:
    name: str = string()
    value: str | None = string()
    read_only: bool = boolean()
    config_source: int = int8(-1)
    is_sensitive: bool = boolean()


@message
class CreatableTopicResult:
    name: str = string()
    topic_id: bytes = uuid(since=7)
    error_code: int = int16()
    error_message: str | None = string(None, since=1)
    topic_config_error_code: int = int16(since=5, tag=0)
    num_partitions: int = int32(-1, since=5)
    replication_factor: int = int16(-1, since=5)
    configs: list[CreatableTopicConfigs] | None = array(CreatableTopicConfigs, since=5)


@message
class CreateTopicsResponse:
    throttle_time_ms: int = int32(since=2)
    topics: list[CreatableTopicResult] = array(CreatableTopicResult)


CREATE_TOPICS = Api(
    19, CreateTopicsRequest, CreateTopicsResponse, versions=range(8), flexible_since=5
)
