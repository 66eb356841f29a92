"""CreateTopics, CreatePartitions and DeleteTopics."""

import functools

from kafkalite.broker.api.configs import describe_topic
from kafkalite.broker.api.context import Context, Services
from kafkalite.broker.api.forwarding import administer, duplicate_error, repeated
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.control import CreateTopic, DeleteTopic, GrowTopic, Operation
from kafkalite.broker.metadata.internal_topics import layout_of
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopicResult,
)
from kafkalite.protocol.messages.create_topics import (
    CreatableTopic,
    CreatableTopicConfigs,
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)
from kafkalite.protocol.messages.delete_topics import (
    DeletableTopicResult,
    DeleteTopicsRequest,
    DeleteTopicsResponse,
)


def with_defaults(services: Services, name: str) -> CreateTopic:
    """A topic as it is created when nobody says how."""
    cache, settings = services.cache, services.cache.settings
    if name not in INTERNAL_TOPICS:
        return CreateTopic(name, settings[table.NUM_PARTITIONS], cache.default_replication_factor)
    partitions, replication_factor, config = layout_of(name, settings)
    return CreateTopic(name, partitions, cache.fit_replicas(replication_factor), {}, config)


async def create_topics(context: Context, request: CreateTopicsRequest) -> CreateTopicsResponse:
    services = context.services
    twice = repeated(topic.name for topic in request.topics)
    operations = {
        topic.name: duplicate_error() if topic.name in twice else _creation(services, topic)
        for topic in request.topics
    }
    outcomes = await administer(
        services, list(operations.values()), request.timeout_ms, request.validate_only
    )

    @functools.cache  # the topics of one request mostly have the same settings
    def describe(config: frozenset[tuple[str, str]], replicas: int) -> list[CreatableTopicConfigs]:
        return [
            CreatableTopicConfigs(entry.name, entry.value, False, entry.config_source)
            for entry in describe_topic(services.cache.settings.for_topic(dict(config)), replicas)
        ]

    results = {}
    for (name, operation), outcome in zip(operations.items(), outcomes, strict=True):
        results[name] = result = CreatableTopicResult(
            name, outcome.topic_id, outcome.error_code, outcome.error_message
        )
        if outcome.ok and isinstance(operation, CreateTopic):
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


async def create_partitions(
    context: Context, request: CreatePartitionsRequest
) -> CreatePartitionsResponse:
    twice = repeated(topic.name for topic in request.topics)
    operations: dict[str, Operation | ApiError] = {}
    for topic in request.topics:
        given = topic.assignments
        assignment = None if given is None else [tuple(entry.broker_ids) for entry in given]
        growth = GrowTopic(topic.name, topic.count, assignment)
        operations[topic.name] = duplicate_error() if topic.name in twice else growth
    outcomes = await administer(
        context.services, list(operations.values()), request.timeout_ms, request.validate_only
    )
    return CreatePartitionsResponse(
        results=[
            CreatePartitionsTopicResult(name, outcome.error_code, outcome.error_message)
            for name, outcome in zip(operations, outcomes, strict=True)
        ]
    )


async def delete_topics(context: Context, request: DeleteTopicsRequest) -> DeleteTopicsResponse:
    asked = [(topic.name, topic.topic_id) for topic in request.topics]
    asked += [(name, NO_ID) for name in request.topic_names]
    known = context.services.cache.topic_names
    both = ApiError(ErrorCode.INVALID_REQUEST, "Name a topic by its name or its id, not both.")
    # One for each topic, however often and in whichever way it is named.
    operations: dict[object, Operation | ApiError] = {}
    keys: list[object] = []
    for name, topic_id in asked:
        is_ambiguous = name is not None and topic_id != NO_ID
        keys.append(
            both if is_ambiguous else known.get(topic_id, topic_id) if name is None else name
        )
        operations.setdefault(keys[-1], both if is_ambiguous else DeleteTopic(name, topic_id))
    results = [DeletableTopicResult(name or known.get(id_, name), id_) for name, id_ in asked]
    outcomes = await administer(context.services, list(operations.values()), request.timeout_ms)
    by_key = dict(zip(operations, outcomes, strict=True))
    for result, key in zip(results, keys, strict=True):
        result.error_code, result.error_message = by_key[key].error_code, by_key[key].error_message
        if result.error_code == ErrorCode.TOPIC_DELETION_DISABLED and context.version < 3:
            result.error_code = ErrorCode.INVALID_REQUEST
    return DeleteTopicsResponse(responses=results)
