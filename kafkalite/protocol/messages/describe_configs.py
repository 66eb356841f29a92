"""DescribeConfigs: the settings of topics and brokers, and where each value comes from."""

from enum import IntEnum

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, boolean, int8, int16, int32, message, string

# What our brokers give as the documentation of a setting that only Apache Kafka acts on.
NO_EFFECT = "Accepted, and has no effect in kafkalite."


class ResourceType(IntEnum):
    TOPIC = 2
    BROKER = 4
    BROKER_LOGGER = 8


class ConfigSource(IntEnum):
    UNKNOWN = 0
    DYNAMIC_TOPIC_CONFIG = 1
    DYNAMIC_BROKER_CONFIG = 2
    DYNAMIC_DEFAULT_BROKER_CONFIG = 3
    STATIC_BROKER_CONFIG = 4
    DEFAULT_CONFIG = 5
    DYNAMIC_BROKER_LOGGER_CONFIG = 6


@message
class DescribeConfigsResource:
    resource_type: int = int8()
    resource_name: str = string()
    configuration_keys: list[str] | None = array(STRING, null_by_default=True)  # None: all


@message
class DescribeConfigsRequest:
    resources: list[DescribeConfigsResource] = array(DescribeConfigsResource)
    include_synonyms: bool = boolean(since=1)
    include_documentation: bool = boolean(since=3)


@message
class DescribeConfigsSynonym:
    name: str = string()
    value: str | None = string()
    source: int = int8()


@message
class DescribeConfigsResourceResult:
    name: str = string()
    value: str | None = string()
    read_only: bool = boolean()
    is_default: bool = boolean(until=0)
    config_source: int = int8(-1, since=1)
    is_sensitive: bool = boolean()
    synonyms: list[DescribeConfigsSynonym] = array(DescribeConfigsSynonym, since=1)
    config_type: int = int8(since=3)
    documentation: str | None = string(None, since=3)


@message
class DescribeConfigsResult:
    error_code: int = int16()
    error_message: str | None = string(None)
    resource_type: int = int8()
    resource_name: str = string()
    configs: list[DescribeConfigsResourceResult] = array(DescribeConfigsResourceResult)


@message
class DescribeConfigsResponse:
    throttle_time_ms: int = int32()
    results: list[DescribeConfigsResult] = array(DescribeConfigsResult)


DESCRIBE_CONFIGS = Api(
    32, DescribeConfigsRequest, DescribeConfigsResponse, versions=range(5), flexible_since=4
)
