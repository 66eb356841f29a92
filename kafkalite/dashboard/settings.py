"""Asks for the settings that decide what a topic's figures mean."""

from typing import NamedTuple

from kafkalite.client import Brokers
from kafkalite.net.network import Address
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    ResourceType,
)

_KEYS = ["min.insync.replicas", "cleanup.policy"]
_TOPICS_PER_REQUEST = 200


class TopicSettings(NamedTuple):
    """The defaults claim nothing. They stand for a topic whose settings are not known."""

    min_isr: int = 1
    is_compacted: bool | None = None


async def read_settings(
    client: Brokers, address: Address, topics: list[str]
) -> dict[str, TopicSettings]:
    found = dict.fromkeys(topics, TopicSettings())
    resources = [DescribeConfigsResource(ResourceType.TOPIC, topic, _KEYS) for topic in topics]
    for first in range(0, len(resources), _TOPICS_PER_REQUEST):
        request = DescribeConfigsRequest(resources[first : first + _TOPICS_PER_REQUEST])
        for result in (await client.call(address, DESCRIBE_CONFIGS, request)).results:
            values = {config.name: config.value for config in result.configs}
            min_isr, policy = map(values.get, _KEYS)
            is_compacted = "compact" in policy if policy else None
            found[result.resource_name] = TopicSettings(int(min_isr or 1), is_compacted)
    return found
