"""Metadata: how clients find the leader of each partition."""

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context, Handle, RequestPart, Verdict
from kafkalite.broker.api.create_topics import creation_denial, with_defaults
from kafkalite.broker.api.describe_cluster import CLUSTER_OPERATIONS, cluster_operations
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Refusal
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import NO_LEADER, PartitionState, Topic
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS, check_topic_name
from kafkalite.protocol.acls import OPERATIONS, Operation, Resource, as_bits
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED, NodeEndpoint
from kafkalite.protocol.messages.metadata import (
    METADATA,
    MetadataRequest,
    MetadataResponse,
    MetadataResponsePartition,
    MetadataResponseTopic,
)

_TOPIC_OPERATIONS = as_bits(OPERATIONS[Resource.TOPIC])  # unless the guard says otherwise
# After these outcomes of creating a topic, the client need only ask again.
_TRANSIENT = (
    ErrorCode.NONE,
    ErrorCode.TOPIC_ALREADY_EXISTS,
    ErrorCode.NOT_CONTROLLER,
    ErrorCode.REQUEST_TIMED_OUT,
)


async def metadata(context: Context, request: MetadataRequest) -> MetadataResponse:
    cache, wanted = context.services.cache, request.topics or []
    names = dict.fromkeys(topic.name or "" for topic in wanted)
    # As the guard saw them. One that is deleted during the wait must not be created again.
    missing = [name for name in names if name not in cache.topics]
    listed = context.brokers()
    await context.services.lost_peers.wait_for_news()
    if context.version < 12 and any(t.name is None or t.topic_id != NO_ID for t in wanted):
        # Versions 10 and 11 have the field, but no way to answer for an id that is unknown.
        code = ErrorCode.INVALID_REQUEST
        return MetadataResponse(
            topics=[MetadataResponseTopic(code, t.name or "", t.topic_id) for t in wanted]
        )
    if _wants_all(context, request):
        topics = [_describe(context, topic) for topic in cache.topics.values()]
    elif ids := [topic.topic_id for topic in wanted if topic.topic_id != NO_ID]:
        topics = [_describe_by_id(context, topic_id) for topic_id in dict.fromkeys(ids)]
    else:
        errors = await _handle_missing(context, missing, request.allow_auto_topic_creation)
        topics = [_describe_by_name(context, name, errors) for name in names]

    response = MetadataResponse(cluster_id=cache.cluster_id, topics=topics)
    # If one answer both drops a broker and moves its partitions, librdkafka forgets their new
    # leaders for up to a second. So one that has died since the question came is still listed.
    brokers = {each[0]: each for each in (*(listed if wanted else ()), *context.brokers())}
    response.brokers = [NodeEndpoint(*broker) for broker in brokers.values()]
    if cache.controller_id in cache.brokers:
        response.controller_id = cache.controller_id
    if request.include_cluster_authorized_operations:
        response.cluster_authorized_operations = CLUSTER_OPERATIONS
    for topic in topics if request.include_topic_authorized_operations else ():
        if topic.name is not None:
            topic.topic_authorized_operations = _TOPIC_OPERATIONS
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
    if legal and may_create and services.cache.settings[config_keys.AUTO_CREATE_TOPICS]:
        outcomes = await administer(services, {n: with_defaults(services, n) for n in legal}, 0)
        for name, outcome in outcomes.items():
            may_retry = outcome.error_code in _TRANSIENT
            errors[name] = ErrorCode.LEADER_NOT_AVAILABLE if may_retry else outcome.error_code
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


def _wants_all(context: Context, request: MetadataRequest) -> bool:
    return request.topics is None or (context.version == 0 and not request.topics)


async def _guard(call: Call[MetadataRequest, MetadataResponse]) -> MetadataResponse:
    request, wanted = call.request, call.request.topics or []
    refused: list[MetadataResponseTopic] = []
    if _wants_all(call.context, request):
        response = await call.proceed()
        response.topics = [
            t for t in response.topics if call.may(Operation.DESCRIBE, Resource.TOPIC, t.name or "")
        ]
    elif any(topic.topic_id != NO_ID for topic in wanted):  # then names are passed over
        response = await call.proceed()
        response.topics = [_hidden_if_denied(call, topic) for topic in response.topics]
    else:
        names = dict.fromkeys(topic.name or "" for topic in wanted)
        denials = {name: _denial(call, request, name) for name in names}
        refused = [denial for denial in denials.values() if denial]
        request.topics = [topic for topic in wanted if not denials[topic.name or ""]]
        response = await call.proceed()
        if not request.topics:  # which in version 0 has meant all of them
            response.topics = []
    for topic in response.topics:
        if topic.topic_authorized_operations != OPERATIONS_OMITTED:
            topic.topic_authorized_operations = call.operations(Resource.TOPIC, topic.name or "")
    response.topics += refused
    if response.cluster_authorized_operations != OPERATIONS_OMITTED:
        response.cluster_authorized_operations = cluster_operations(call)
    return response


def _hidden_if_denied(call: Caller, topic: MetadataResponseTopic) -> MetadataResponseTopic:
    if topic.error_code:
        return topic
    code = call.denial(Operation.DESCRIBE, Resource.TOPIC, topic.name or "")
    return MetadataResponseTopic(code, None, topic.topic_id) if code else topic


def _denial(call: Caller, request: MetadataRequest, name: str) -> MetadataResponseTopic | None:
    if code := call.denial(Operation.DESCRIBE, Resource.TOPIC, name):
        return MetadataResponseTopic(code, name)
    cache = call.context.services.cache
    would_create = (
        request.allow_auto_topic_creation and cache.settings[config_keys.AUTO_CREATE_TOPICS]
    )
    if would_create and name not in cache.topics and (code := creation_denial(call, name)):
        return MetadataResponseTopic(code, name, is_internal=name in INTERNAL_TOPICS)
    return None


class _Refusal(Refusal[MetadataRequest, MetadataResponse]):
    selects_by = ("topic",)

    def refuse(self, context: Context, request: MetadataRequest, code: int) -> MetadataResponse:
        names = (name or "" for name, _ in self.parts(context, request))
        return MetadataResponse(topics=[MetadataResponseTopic(code, name) for name in names])

    def parts(self, context: Context, request: MetadataRequest) -> list[RequestPart]:
        if _wants_all(context, request):
            return [(name, None) for name in context.services.cache.topics]
        return [(context.topic_name(t.name, t.topic_id), None) for t in request.topics or ()]

    async def refuse_parts(
        self,
        context: Context,
        request: MetadataRequest,
        verdict: Verdict,
        handle: Handle[MetadataRequest, MetadataResponse],
    ) -> MetadataResponse:
        """For faults only: the request is carried out as usual, and the answers are overwritten."""
        response = await handle(context, request)
        for topic in response.topics:
            if code := verdict(topic.name, None):
                topic.error_code, topic.partitions = code, []
        return response


HANDLER = Handler(METADATA, metadata, _guard, _Refusal())
