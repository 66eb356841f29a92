"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs."""

from dataclasses import replace
from itertools import dropwhile
from typing import Any, TypeVar

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context, Handle
from kafkalite.broker.api.forwarding import NAMED_TWICE, administer, repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, Result, explained
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import AlterConfig, ConfigEdit
from kafkalite.broker.metadata.model import ALL_BROKERS, default_min_isr
from kafkalite.broker.metadata.settings import Origin, Setting, Settings
from kafkalite.broker.metadata.topic_names import check_topic_name
from kafkalite.broker.metadata.validation import SET
from kafkalite.broker.metadata.value_kinds import ConfigType
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.api import Request, Response
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages import alter_configs as whole
from kafkalite.protocol.messages import incremental_alter_configs as incremental
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    NO_EFFECT,
    ConfigSource,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
    DescribeConfigsResult,
    DescribeConfigsSynonym,
    ResourceType,
)

Entry = DescribeConfigsResourceResult
_Alterable = whole.AlterConfigsResource | incremental.AlterConfigsResource
_Altered = whole.AlterConfigsResourceResponse

_MAX_DESCRIBED = 10_000  # a resource takes a few bytes to ask for, and kilobytes to describe
# Kafka does not show these.
_AUTHORIZER_SETTINGS = (config_keys.SUPER_USERS, config_keys.ALLOW_WITHOUT_ACLS)
_SHOWN_ONLY_IF_SET = (
    config_keys.LEADER_THROTTLED_RATE,
    config_keys.FOLLOWER_THROTTLED_RATE,
    config_keys.ALTER_LOG_DIRS_RATE,
)
_UNSET_BY_DEFAULT = (
    config_keys.BROKER_RACK,
    config_keys.ADVERTISED_LISTENERS,
    config_keys.ZOOKEEPER_CONNECT,
    config_keys.CONNECTION_TIMEOUT_MS,
    config_keys.FLUSH_MS,
    *(s for s in config_keys.SETTINGS if s.kind.type == ConfigType.PASSWORD),
    *(config_keys.BY_BROKER_NAME[f"ssl.{kind}store.location"] for kind in ("key", "trust")),
)


async def describe_configs(
    context: Context, request: DescribeConfigsRequest
) -> DescribeConfigsResponse:
    response = DescribeConfigsResponse()
    resources = {(r.resource_type, r.resource_name): r for r in request.resources}
    for resource in resources.values():
        await context.pacer.share()
        result = DescribeConfigsResult(0, None, resource.resource_type, resource.resource_name)
        try:
            if len(resources) > _MAX_DESCRIBED:
                raise ApiError(ErrorCode.INVALID_REQUEST, f"Ask for {_MAX_DESCRIBED} at a time.")
            keys = set(resource.configuration_keys or ())
            result.configs = [e for e in _describe(context, resource) if not keys or e.name in keys]
        except ApiError as error:
            result.error_code, result.error_message = error.code, error.message
        for entry in result.configs:
            entry.synonyms = entry.synonyms if request.include_synonyms else []
            entry.documentation = entry.documentation if request.include_documentation else None
        response.results.append(result)
    return response


def _describe(context: Context, resource: DescribeConfigsResource) -> list[Entry]:
    cache = context.services.cache
    entity_type, name = _entity(context, resource.resource_type, resource.resource_name)
    if entity_type == "topics":
        check_topic_name(name)
        if name not in cache.topics:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        topic = cache.topics[name]
        replicas = len(topic.partitions[0].origin) if 0 in topic.partitions else 1
        return describe_topic(cache.settings.for_topic(topic.config), replicas)
    if name == ALL_BROKERS:
        source = ConfigSource.DYNAMIC_DEFAULT_BROKER_CONFIG
        return [
            _entry(config_keys.BY_BROKER_NAME[key], key, text, [Origin(source, key, text)])
            for key, text in cache.broker_configs.get(ALL_BROKERS, {}).items()
        ]
    replicas = cache.default_replication_factor
    settings = cache.settings.with_defaults(
        {
            config_keys.DEFAULT_REPLICATION_FACTOR: replicas,
            config_keys.MIN_INSYNC_REPLICAS: default_min_isr(replicas),
        }
    )
    return [
        _broker_entry(settings, name, setting)
        for name, setting in sorted(config_keys.BY_BROKER_NAME.items())
        if setting not in _AUTHORIZER_SETTINGS
        and (setting not in _SHOWN_ONLY_IF_SET or cache.settings.is_set(setting))
    ]


def describe_topic(settings: Settings, replicas: int) -> list[Entry]:
    settings = settings.with_defaults({config_keys.MIN_INSYNC_REPLICAS: default_min_isr(replicas)})
    entries = []
    for name, setting in sorted(config_keys.BY_TOPIC_NAME.items()):
        text = setting.kind.spell(settings.text(setting))
        origins = _synonyms(settings, setting, setting.name) if setting.name else []
        if next(settings.origins(setting)).source == ConfigSource.DYNAMIC_TOPIC_CONFIG:
            origins.insert(0, Origin(ConfigSource.DYNAMIC_TOPIC_CONFIG, name, text))
        entries.append(_entry(setting, name, text, origins))
    return entries


def _broker_entry(settings: Settings, name: str, setting: Setting[Any]) -> Entry:
    origins = _synonyms(settings, setting, name)
    entry = _entry(setting, name, setting.kind.spell(origins[0].text) if origins else None, origins)
    if dict(setting.broker_names)[name] > 1:  # minutes and hours
        entry.config_type = ConfigType.INT
    return entry


def _synonyms(settings: Settings, setting: Setting[Any], name: str) -> list[Origin]:
    """A broker's values for a setting, from the first that was given under this name."""
    *given, default = settings.origins(setting)
    origins = [origin for origin in given if origin.source != ConfigSource.DYNAMIC_TOPIC_CONFIG]
    if setting is config_keys.BROKER_ID:
        origins += [replace(default, name=name)]
    elif setting.aliases:  # Kafka has the default under the oldest name, where tools look for it
        oldest, factor = setting.aliases[-1]
        text = default.text if factor == 1 else str(int(default.text) // factor)
        origins.append(Origin(default.source, oldest, text))
    elif setting not in _UNSET_BY_DEFAULT:
        origins.append(default)
    return list(dropwhile(lambda origin: origin.name != name, origins))


def _entry(setting: Setting[Any], name: str, text: str | None, origins: list[Origin]) -> Entry:
    source = origins[0].source if origins else ConfigSource.DEFAULT_CONFIG
    is_secret = setting.kind.type == ConfigType.PASSWORD
    return Entry(
        name=name,
        value=None if is_secret else text,
        is_sensitive=is_secret,
        read_only=not setting.live,
        is_default=source == ConfigSource.DEFAULT_CONFIG,
        config_source=source,
        synonyms=[
            DescribeConfigsSynonym(o.name, None if is_secret else o.text, o.source) for o in origins
        ],
        config_type=setting.kind.type,
        documentation=setting.doc or NO_EFFECT,
    )


def _entity(context: Context, resource_type: int, name: str) -> tuple[str, str]:
    """Where under /config a resource's settings are."""
    if resource_type == ResourceType.TOPIC:
        return "topics", name
    if resource_type != ResourceType.BROKER:
        raise ApiError(ErrorCode.INVALID_REQUEST, "Only topics and brokers have settings here.")
    if name and not (name.isascii() and name.isdigit() and len(name) <= 10):
        raise ApiError(ErrorCode.INVALID_REQUEST, f"A broker id is a number, not {name[:50]!r}.")
    if name and int(name) != (own_id := context.services.cache.broker_id):
        raise ApiError(ErrorCode.INVALID_REQUEST, f"This is broker {own_id}. Ask broker {name}.")
    return "brokers", str(int(name)) if name else ALL_BROKERS


async def alter_configs(
    context: Context,
    request: whole.AlterConfigsRequest | incremental.IncrementalAlterConfigsRequest,
) -> whole.AlterConfigsResponse:
    keys = []
    operations: dict[tuple[int, str], AlterConfig | ApiError] = {}
    for resource in request.resources:
        keys.append(key := (resource.resource_type, resource.resource_name))
        operations[key] = NAMED_TWICE if key in operations else _alteration(context, resource)
    outcomes = await administer(context.services, operations, validate_only=request.validate_only)
    results = [_Altered(outcomes[k].error_code, outcomes[k].error_message, *k) for k in keys]
    return whole.AlterConfigsResponse(responses=results)


def _alteration(context: Context, resource: _Alterable) -> AlterConfig | ApiError:
    if isinstance(resource, whole.AlterConfigsResource):
        edits = [ConfigEdit(c.name, SET, c.value) for c in resource.configs]
    else:
        edits = [ConfigEdit(c.name, c.config_operation, c.value) for c in resource.configs]
    if repeated(edit.name for edit in edits):
        return NAMED_TWICE
    if resource.resource_type == ResourceType.TOPIC and not resource.resource_name:
        return ApiError(ErrorCode.INVALID_REQUEST, "Defaults for topics are set on brokers.")
    try:
        entity = _entity(context, resource.resource_type, resource.resource_name)
    except ApiError as error:
        return error
    return AlterConfig(*entity, edits, replace_all=isinstance(resource, whole.AlterConfigsResource))


_Resource = TypeVar("_Resource", bound=DescribeConfigsResource | _Alterable)


def _handler(
    handle: Handle[Request, Response],
    operation: Operation,
    refusal: PerItem[Request, Response, _Resource, Result],
) -> Handler[Request, Response]:
    """A topic's settings go with the topic, and all others with the cluster."""

    async def guard(call: Call[Request, Response]) -> Response:
        def verdict(resource: _Resource) -> int:
            if resource.resource_type == ResourceType.TOPIC:
                return call.denial(operation, Resource.TOPIC, resource.resource_name)
            return call.denial(operation, Resource.CLUSTER)

        return await call.per_item(refusal, verdict)

    return Handler(refusal.api, handle, guard, refusal)


def _not_described(resource: DescribeConfigsResource, code: int) -> DescribeConfigsResult:
    kind, name = resource.resource_type, resource.resource_name
    return explained(DescribeConfigsResult(code, None, kind, name))


def _not_altered(resource: _Alterable, code: int) -> _Altered:
    return explained(_Altered(code, None, resource.resource_type, resource.resource_name))


_DESCRIBE_REFUSAL = PerItem(
    DESCRIBE_CONFIGS,
    _not_described,
    items=lambda request: request.resources,
    results=lambda response: response.results,
)
_ALTER_REFUSAL = PerItem(
    whole.ALTER_CONFIGS,
    _not_altered,
    items=lambda request: request.resources,
    results=lambda response: response.responses,
)
_INCREMENTAL_REFUSAL = PerItem(
    incremental.INCREMENTAL_ALTER_CONFIGS,
    _not_altered,
    items=lambda request: request.resources,
    results=lambda response: response.responses,
)
HANDLERS = (
    _handler(describe_configs, Operation.DESCRIBE_CONFIGS, _DESCRIBE_REFUSAL),
    _handler(alter_configs, Operation.ALTER_CONFIGS, _ALTER_REFUSAL),
    _handler(alter_configs, Operation.ALTER_CONFIGS, _INCREMENTAL_REFUSAL),
)
