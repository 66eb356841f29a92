"""AlterConfigs: replace all of a topic's or broker's dynamic settings at once."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int8, int16, int32, message, string


@message
class AlterableConfig:
    name: str = string()
    value: str | None = string()


@message
class AlterConfigsResource:
    resource_type: int = int8()
    resource_name: str = string()
    configs: list[AlterableConfig] = array(AlterableConfig)


@message
class AlterConfigsRequest:
    resources: list[AlterConfigsResource] = array(AlterConfigsResource)
    validate_only: bool = boolean()


@message
class AlterConfigsResourceResponse:
    error_code: int = int16()
    error_message: str | None = string(None)
    resource_type: int = int8()
    resource_name: str = string()


@message
class AlterConfigsResponse:
    throttle_time_ms: int = int32()
    responses: list[AlterConfigsResourceResponse] = array(AlterConfigsResourceResponse)


ALTER_CONFIGS = Api(
    33, AlterConfigsRequest, AlterConfigsResponse, versions=range(3), flexible_since=2
)
