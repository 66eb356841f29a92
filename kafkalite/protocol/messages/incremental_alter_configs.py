"""IncrementalAlterConfigs: change some dynamic settings, and leave the rest as they are."""

from enum import IntEnum

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int8, message, string
from kafkalite.protocol.messages.alter_configs import AlterConfigsResponse


class ConfigOperation(IntEnum):
    SET = 0
    DELETE = 1
    APPEND = 2  # this and SUBTRACT are for settings that are lists
    SUBTRACT = 3


@message
class AlterableConfig:
    name: str = string()
    config_operation: int = int8()
    value: str | None = string()


@message
class AlterConfigsResource:
    resource_type: int = int8()
    resource_name: str = string()
    configs: list[AlterableConfig] = array(AlterableConfig)


@message
class IncrementalAlterConfigsRequest:
    resources: list[AlterConfigsResource] = array(AlterConfigsResource)
    validate_only: bool = boolean()


INCREMENTAL_ALTER_CONFIGS = Api(
    44, IncrementalAlterConfigsRequest, AlterConfigsResponse, versions=range(2), flexible_since=1
)
