"""Reading and changing the settings of topics and brokers."""

import contextlib
import logging
from collections.abc import Iterable, Mapping

import trio

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.results import ConfigInfo
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import KafkaError, check, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import as_configs, names, require_choice
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    NO_EFFECT,
    ConfigSource,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    ResourceType,
)
from kafkalite.protocol.messages.incremental_alter_configs import (
    INCREMENTAL_ALTER_CONFIGS,
    AlterableConfig,
    AlterConfigsResource,
    ConfigOperation,
    IncrementalAlterConfigsRequest,
)

logger = logging.getLogger("kafkalite.client.settings")

_WARNING_TIMEOUT = 2.0
_TOPICS_PER_REQUEST = 200  # each takes kilobytes to describe, and the broker's loop meanwhile
_KINDS = {"topic": ResourceType.TOPIC, "broker": ResourceType.BROKER}
_SOURCES = {source.value: source.name for source in ConfigSource}


async def describe(
    cluster: Cluster, kind: str, resources: str | int | Iterable[str | int]
) -> dict[str, dict[str, ConfigInfo]]:
    wanted = _names(kind, [resources] if isinstance(resources, str | int) else resources)
    if kind == "broker":
        await _require(cluster, kind, wanted)
    described: dict[str, dict[str, ConfigInfo]] = {}

    async def attempt(together: list[str]) -> None:
        resources = [DescribeConfigsResource(_KINDS[kind], name) for name in together]
        request = DescribeConfigsRequest(resources, include_synonyms=True)
        response = await _ask(cluster, kind, together[0], DESCRIBE_CONFIGS, request)
        if kind == "topic":  # a look-up says why, and tells a missing topic from a very new one
            failed = [result.resource_name for result in response.results if result.error_code]
            await _require(cluster, kind, failed)
        for result in response.results:
            name = result.resource_name
            check(result.error_code, f"describe {kind} {name!r}", result.error_message)
            configs = sorted(result.configs, key=lambda config: config.name)
            described[name] = {config.name: _info(config) for config in configs}

    for together in in_batches(wanted, _TOPICS_PER_REQUEST if kind == "topic" else 1):
        await cluster.retry(attempt, together)
    return {name: described[name] for name in wanted}


async def alter(
    cluster: Cluster, kind: str, resource: str | int, changes: Mapping[str, str | float | None]
) -> None:
    configs = [
        AlterableConfig(
            key, ConfigOperation.DELETE if value is None else ConfigOperation.SET, value
        )
        for key, value in as_configs(changes).items()
    ]
    (name,) = _names(kind, [resource])
    await _require(cluster, kind, [name])
    request = IncrementalAlterConfigsRequest([AlterConfigsResource(_KINDS[kind], name, configs)])

    async def attempt() -> None:
        response = await _ask(cluster, kind, name, INCREMENTAL_ALTER_CONFIGS, request)
        for result in response.responses:
            check(result.error_code, f"alter {kind} {name!r}", result.error_message)

    await cluster.retry(attempt)
    keys = [config.name for config in configs if config.value is not None]
    await warn_if_without_effect(cluster, kind, name, keys)


async def warn_if_without_effect(cluster: Cluster, kind: str, name: str, keys: list[str]) -> None:
    """No reply of Kafka's has room for a warning, so this reads the settings' documentation."""
    if not keys:
        return
    wanted = [DescribeConfigsResource(_KINDS[kind], name, keys)]
    request = DescribeConfigsRequest(wanted, include_documentation=True)
    # The change has been made, and must not seem to have failed.
    with contextlib.suppress(KafkaError), trio.move_on_after(_WARNING_TIMEOUT):
        response = await _ask(cluster, kind, name, DESCRIBE_CONFIGS, request)
        for config in (config for result in response.results for config in result.configs):
            if config.documentation == NO_EFFECT:
                logger.warning("%s is set, but has no effect in kafkalite.", config.name)


def _names(kind: str, resources: Iterable[str | int]) -> list[str]:
    require_choice("kind", kind, _KINDS)
    return names(str(each) if isinstance(each, int) else each for each in resources)


async def _require(cluster: Cluster, kind: str, wanted: list[str]) -> None:
    if kind == "topic":
        await cluster.require(TopicPartition(name, 0) for name in wanted)
    else:
        await cluster.retry(cluster.metadata, [])


async def _ask(
    cluster: Cluster, kind: str, name: str, api: Api[Request, Response], request: Request
) -> Response:
    if kind == "topic" or not name:
        return await cluster.ask_any(api, request)
    # Only a broker itself knows what its file says.
    for broker_id, address in cluster.brokers.items():
        if str(broker_id) == name:
            return await cluster.pool.call(address, api, request)
    live = ", ".join(map(str, sorted(cluster.brokers)))
    detail = f"The live brokers are {live}"
    raise refusal(ErrorCode.BROKER_NOT_AVAILABLE, f"reach broker {name!r}", detail)


def _info(config: DescribeConfigsResourceResult) -> ConfigInfo:
    return ConfigInfo(
        config.value,
        _SOURCES.get(config.config_source, "UNKNOWN"),
        config.read_only,
        config.is_sensitive,
        [(_SOURCES.get(s.source, "UNKNOWN"), s.name, s.value) for s in config.synonyms],
    )
