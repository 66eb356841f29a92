"""Metadata: how clients find the leader of each partition."""

from kafkalite.broker.api.cluster import CLUSTER_OPERATIONS, TOPIC_OPERATIONS
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.topics import with_defaults
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.model import NO_LEADER, PartitionState, Topic
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS, check_topic_name
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.metadata import (
    MetadataRequest,
    MetadataResponse,
    MetadataResponseBroker,
    MetadataResponsePartition,
    MetadataResponseTopic,
)

_PASSING = (
    ErrorCode.NONE,
    ErrorCode.TOPIC_ALREADY_EXISTS,
    ErrorCode.NOT_CONTROLLER,
    ErrorCode.REQUEST_TIMED_OUT,
)


async def metadata(context: Context, request: MetadataRequest) -> MetadataResponse:
    await context.services.lost_peers.wait_for_news()
    cache = context.services.cache
    wanted = request.topics or []
    if context.version < 12 and any(t.name is None or t.topic_id != NO_ID for t in wanted):
        # Versions 10 and 11 have the field, but no way to answer for an id that is unknown.
        code = ErrorCode.INVALID_REQUEST
        return MetadataResponse(
            topics=[MetadataResponseTopic(code, t.name or "", t.topic_id) for t in wanted]
        )
    if request.topics is None or (context.version == 0 and not request.topics):
        topics = [_describe(context, topic) for topic in cache.topics.values()]
    elif ids := [topic.topic_id for topic in request.topics if topic.topic_id != NO_ID]:
        topics = [_describe_by_id(context, topic_id) for topic_id in dict.fromkeys(ids)]
    else:
        names = list(dict.fromkeys(topic.name or "" for topic in request.topics))
        errors = await _handle_missing(context, names, request.allow_auto_topic_creation)
        topics = [_describe_by_name(context, name, errors) for name in names]

    response = MetadataResponse(cluster_id=cache.cluster_id, topics=topics)
    for broker in cache.brokers.values():
        if address := context.address_of(broker.id):
            response.brokers.append(MetadataResponseBroker(broker.id, *address, broker.rack))
    if cache.controller_id in cache.brokers:
        response.controller_id = cache.controller_id
    if request.include_cluster_authorized_operations:
        response.cluster_authorized_operations = CLUSTER_OPERATIONS
    for topic in topics if request.include_topic_authorized_operations else ():
        if topic.name is not None:
            topic.topic_authorized_operations = TOPIC_OPERATIONS
    return response


async def _handle_missing(context: Context, names: list[str], may_create: bool) -> dict[str, int]:
    """Create the missing topics if that is wanted. Returns why each might still be missing."""
    services = context.services
    errors: dict[str, int] = {}
    legal = []
    for name in names:
        try:
            if name not in services.cache.topics:
                check_topic_name(name)
                legal.append(name)
        except ApiError as error:
            errors[name] = error.code
    if legal and may_create and services.cache.settings[table.AUTO_CREATE_TOPICS]:
        outcomes = await administer(services, [with_defaults(services, n) for n in legal], 0)
        for name, outcome in zip(legal, outcomes, strict=True):
            is_passing = outcome.error_code in _PASSING
            errors[name] = ErrorCode.LEADER_NOT_AVAILABLE if is_passing else outcome.error_code
    return errors


def _describe_by_name(context: Context, name: str, errors: dict[str, int]) -> MetadataResponseTopic:
    if topic := context.services.cache.topics.get(name):
        return _describe(context, topic)
    code = errors.get(name, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    return MetadataResponseTopic(code, name, is_internal=name in INTERNAL_TOPICS)


def _describe_by_id(context: Context, topic_id: bytes) -> MetadataResponseTopic:
    cache = context.services.cache
    if name := cache.topic_names.get(topic_id):
        return _describe(context, cache.topics[name])
    return MetadataResponseTopic(ErrorCode.UNKNOWN_TOPIC_ID, None, topic_id)


def _describe(context: Context, topic: Topic) -> MetadataResponseTopic:
    # Clients ask again and again during a failover, and most partitions are like some other.
    samples: dict[object, MetadataResponsePartition] = {}
    partitions = []
    for index in sorted(topic.partitions):
        state = topic.partitions[index]
        layout = state.leader, state.replicas, state.isr, state.offline, state.lost
        if (sample := samples.get(layout)) is None:
            sample = samples[layout] = _partition(context, index, state)
        partitions.append(
            MetadataResponsePartition(
                sample.error_code,
                index,
                sample.leader_id,
                state.leader_epoch,
                sample.replica_nodes,
                sample.isr_nodes,
                sample.offline_replicas,
            )
        )
    return MetadataResponseTopic(0, topic.name, topic.id, topic.name in INTERNAL_TOPICS, partitions)


def _partition(context: Context, index: int, state: PartitionState) -> MetadataResponsePartition:
    live = context.services.cache.brokers
    unusable = state.offline + state.lost
    offline = [broker for broker in state.replicas if broker not in live or broker in unusable]
    result = MetadataResponsePartition(
        0, index, state.leader, state.leader_epoch, list(state.replicas), list(state.isr), offline
    )
    if context.version == 0 and any(broker not in live for broker in offline):
        # Its clients look every replica up among the brokers
        result.error_code = ErrorCode.REPLICA_NOT_AVAILABLE
        result.replica_nodes = [broker for broker in state.replicas if broker in live]
        result.isr_nodes = [broker for broker in state.isr if broker in live]
    if context.address_of(state.leader) is None:
        result.leader_id = NO_LEADER
        result.error_code = ErrorCode.LEADER_NOT_AVAILABLE
        if state.leader in live and context.version >= 6:
            result.error_code = ErrorCode.LISTENER_NOT_FOUND
    return result
