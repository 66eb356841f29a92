"""Guards for Metadata and DescribeCluster. Anyone who has logged in may learn of the brokers."""

from typing import Any

from kafkalite.broker.guards.call import Call
from kafkalite.broker.metadata import table
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED
from kafkalite.protocol.messages.describe_cluster import (
    DescribeClusterRequest,
    DescribeClusterResponse,
)
from kafkalite.protocol.messages.metadata import (
    MetadataRequest,
    MetadataResponse,
    MetadataResponseTopic,
)


async def metadata(call: Call, request: MetadataRequest) -> Any:
    response: MetadataResponse
    refused: list[MetadataResponseTopic] = []
    if request.topics is None or (call.context.version == 0 and not request.topics):
        response = await call.proceed(request)
        response.topics = [
            t for t in response.topics if call.may(Operation.DESCRIBE, Resource.TOPIC, t.name or "")
        ]
    elif any(topic.topic_id != NO_ID for topic in request.topics):  # then names are passed over
        response = await call.proceed(request)
        response.topics = [_hidden_if_denied(call, topic) for topic in response.topics]
    else:
        names = dict.fromkeys(topic.name or "" for topic in request.topics)
        refusals = {name: _refusal(call, request, name) for name in names}
        refused = [refusal for refusal in refusals.values() if refusal]
        request.topics = [topic for topic in request.topics if not refusals[topic.name or ""]]
        response = await call.proceed(request)
        if not request.topics:  # which in version 0 has meant all of them
            response.topics = []
    for topic in response.topics:
        if topic.topic_authorized_operations != OPERATIONS_OMITTED:
            topic.topic_authorized_operations = call.operations(Resource.TOPIC, topic.name or "")
    response.topics += refused
    _tell_cluster_operations(call, response)
    return response


def _hidden_if_denied(call: Call, topic: MetadataResponseTopic) -> MetadataResponseTopic:
    code = not topic.error_code and call.denial(
        Operation.DESCRIBE, Resource.TOPIC, topic.name or ""
    )
    return MetadataResponseTopic(code, None, topic.topic_id) if code else topic


def _refusal(call: Call, request: MetadataRequest, name: str) -> MetadataResponseTopic | None:
    if code := call.denial(Operation.DESCRIBE, Resource.TOPIC, name):
        return MetadataResponseTopic(code, name)
    cache = call.context.services.cache
    would_create = request.allow_auto_topic_creation and cache.settings[table.AUTO_CREATE_TOPICS]
    if would_create and name not in cache.topics and (code := creation_denial(call, name)):
        return MetadataResponseTopic(code, name, is_internal=name in INTERNAL_TOPICS)
    return None


def creation_denial(call: Call, name: str) -> int:
    if call.may(Operation.CREATE, Resource.CLUSTER):
        return 0
    return call.denial(Operation.CREATE, Resource.TOPIC, name)


async def describe_cluster(call: Call, request: DescribeClusterRequest) -> DescribeClusterResponse:
    response: DescribeClusterResponse = await call.proceed(request)
    _tell_cluster_operations(call, response)
    return response


def _tell_cluster_operations(
    call: Call, response: MetadataResponse | DescribeClusterResponse
) -> None:
    if response.cluster_authorized_operations != OPERATIONS_OMITTED:
        may_know = call.may(Operation.DESCRIBE, Resource.CLUSTER)
        response.cluster_authorized_operations = (
            call.operations(Resource.CLUSTER) if may_know else 0
        )
