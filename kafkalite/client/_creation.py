"""Whether a topic that a broker was asked to create, and calls unknown, may yet appear.

With ZooKeeper, a broker that is creating a topic says that it has no leader. With KRaft, it says
that the topic is unknown, just as it does when automatic creation is turned off or has failed.
"""

from kafkalite import __version__
from kafkalite.client._pool import Pool
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.create_topics import (
    CREATE_TOPICS,
    CreatableTopic,
    CreateTopicsRequest,
)
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    ResourceType,
)

_SETTING = "auto.create.topics.enable"
_DESCRIBE_QUORUM = 55  # the key of an API that only a KRaft cluster serves


async def find_obstacle(pool: Pool, broker_id: int, address: Address, topic: str) -> int:
    """The error code that says why the topic will not appear, or 0 if it may."""
    if not await _may_create_topics(pool, broker_id, address):
        return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    trial = CreateTopicsRequest([CreatableTopic(topic, -1, -1)], validate_only=True)
    codes = [each.error_code for each in (await pool.call(address, CREATE_TOPICS, trial)).topics]
    # Other refusals may pass, or be due to defaults that automatic creation does not use.
    return ErrorCode.INVALID_TOPIC_EXCEPTION if ErrorCode.INVALID_TOPIC_EXCEPTION in codes else 0


async def _may_create_topics(pool: Pool, broker_id: int, address: Address) -> bool:
    resource = DescribeConfigsResource(ResourceType.BROKER, str(broker_id), [_SETTING])
    described = await pool.call(address, DESCRIBE_CONFIGS, DescribeConfigsRequest([resource]))
    for result in described.results:
        for config in result.configs:
            if config.name == _SETTING:
                return config.value != "false"
    # This user may not read the broker's settings.
    versions = await pool.call(address, API_VERSIONS, ApiVersionsRequest("kafkalite", __version__))
    return any(api.api_key == _DESCRIBE_QUORUM for api in versions.api_keys)
