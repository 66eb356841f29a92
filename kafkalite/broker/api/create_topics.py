"""CreateTopics, and how a topic is made when a client only mentions it."""

import functools

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.configs import describe_topic
from kafkalite.broker.api.context import Context, Services
from kafkalite.broker.api.forwarding import NAMED_TWICE, administer, repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerTopic, explained
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import CreateTopic
from kafkalite.broker.metadata.internal_topics import layout_of
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.create_topics import (
    CREATE_TOPICS,
    CreatableTopic,
    CreatableTopicConfigs,
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)

_DENIED = ErrorCode.TOPIC_AUTHORIZATION_FAILED


def with_defaults(services: Services, name: str) -> CreateTopic:
    """A topic as it is created when nobody says how."""
    cache, settings = services.cache, services.cache.settings
    if name not in INTERNAL_TOPICS:
        return CreateTopic(
            name, settings[config_keys.NUM_PARTITIONS], cache.default_replication_factor
        )
    partitions, replication_factor, config = layout_of(name, settings)
    return CreateTopic(name, partitions, cache.fit_replicas(replication_factor), {}, config)


async def ensure_topic(services: Services, name: str) -> None:
    if name not in services.cache.topics:
        await administer(services, {name: with_defaults(services, name)}, 0)


async def create_topics(context: Context, request: CreateTopicsRequest) -> CreateTopicsResponse:
    services = context.services
    twice = repeated(topic.name for topic in request.topics)
    operations = {
        topic.name: NAMED_TWICE if topic.name in twice else _creation(services, topic)
        for topic in request.topics
    }
    outcomes = await administer(services, operations, request.timeout_ms, request.validate_only)

    @functools.cache  # the topics of one request mostly have the same settings
    def describe(config: frozenset[tuple[str, str]], replicas: int) -> list[CreatableTopicConfigs]:
        return [
            CreatableTopicConfigs(entry.name, entry.value, False, entry.config_source)
            for entry in describe_topic(services.cache.settings.for_topic(dict(config)), replicas)
        ]

    results = {}
    for name, outcome in outcomes.items():
        results[name] = result = CreatableTopicResult(
            name, outcome.topic_id, outcome.error_code, outcome.error_message
        )
        if outcome.ok and isinstance(operation := operations[name], CreateTopic):
            result.num_partitions = outcome.partitions
            result.replication_factor = outcome.replication_factor
            config = frozenset(operation.config.items())
            result.configs = list(describe(config, outcome.replication_factor))
    return CreateTopicsResponse(topics=[results[topic.name] for topic in request.topics])


def _creation(services: Services, topic: CreatableTopic) -> CreateTopic | ApiError:
    if unset := [entry.name for entry in topic.configs if entry.value is None]:
        return ApiError(ErrorCode.INVALID_CONFIG, f"The setting {unset[0][:100]} has no value.")
    if topic.assignments and (topic.num_partitions, topic.replication_factor) != (-1, -1):
        return ApiError(
            ErrorCode.INVALID_REQUEST,
            "Give either a replica assignment, or a partition count and replication factor.",
        )
    default = with_defaults(services, topic.name)
    return CreateTopic(
        topic.name,
        default.partitions if topic.num_partitions == -1 else topic.num_partitions,
        default.replication_factor if topic.replication_factor == -1 else topic.replication_factor,
        {entry.partition_index: tuple(entry.broker_ids) for entry in topic.assignments},
        default.config | {entry.name: entry.value or "" for entry in topic.configs},
    )


async def _guard(call: Call[CreateTopicsRequest, CreateTopicsResponse]) -> CreateTopicsResponse:
    twice = repeated(topic.name for topic in call.request.topics)  # which the handler refuses
    response = await call.per_item(
        _REFUSAL, lambda topic: 0 if topic.name in twice else creation_denial(call, topic.name)
    )
    for index, result in enumerate(response.topics):
        is_told = result.error_code in (0, _DENIED) or result.name in twice
        if is_told and not call.may(Operation.DESCRIBE_CONFIGS, Resource.TOPIC, result.name):
            response.topics[index] = CreatableTopicResult(
                result.name, NO_ID, result.error_code, result.error_message, _DENIED
            )
    return response


def creation_denial(caller: Caller, name: str) -> int:
    if caller.may(Operation.CREATE, Resource.CLUSTER):
        return 0
    return caller.denial(Operation.CREATE, Resource.TOPIC, name)


def _refused(topic: CreatableTopic, code: int) -> CreatableTopicResult:
    return explained(CreatableTopicResult(topic.name, error_code=code))


_REFUSAL = PerTopic(
    CREATE_TOPICS,
    _refused,
    items=lambda request: request.topics,
    results=lambda response: response.topics,
)
HANDLER = Handler(CREATE_TOPICS, create_topics, _guard, _REFUSAL)
