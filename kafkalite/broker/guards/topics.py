"""Guards for managing topics, and the settings of topics and brokers."""

from typing import Any

from kafkalite.broker.api.forwarding import repeated
from kafkalite.broker.guards.call import Call, Guard
from kafkalite.broker.guards.metadata import creation_denial
from kafkalite.broker.refusals import topic_name
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.create_partitions import CreatePartitionsRequest
from kafkalite.protocol.messages.create_topics import (
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)
from kafkalite.protocol.messages.delete_topics import DeleteTopicsRequest, DeleteTopicsResponse
from kafkalite.protocol.messages.describe_configs import ResourceType

_DENIED = ErrorCode.TOPIC_AUTHORIZATION_FAILED


async def create_topics(call: Call, request: CreateTopicsRequest) -> CreateTopicsResponse:
    twice = repeated(topic.name for topic in request.topics)  # which the handler refuses
    response: CreateTopicsResponse = await call.per_item(
        request, lambda topic: 0 if topic.name in twice else creation_denial(call, topic.name)
    )
    for index, result in enumerate(response.topics):
        is_told = result.error_code in (0, _DENIED) or result.name in twice
        if is_told and not call.may(Operation.DESCRIBE_CONFIGS, Resource.TOPIC, result.name):
            response.topics[index] = CreatableTopicResult(
                result.name, NO_ID, result.error_code, result.error_message, _DENIED
            )
    return response


async def create_partitions(call: Call, request: CreatePartitionsRequest) -> Any:
    twice = repeated(topic.name for topic in request.topics)  # which the handler refuses
    return await call.per_item(
        request,
        lambda t: 0 if t.name in twice else call.denial(Operation.ALTER, Resource.TOPIC, t.name),
    )


async def delete_topics(call: Call, request: DeleteTopicsRequest) -> DeleteTopicsResponse:
    def verdict(topic: Any) -> int:
        if (name := topic_name(call.context, topic)) is None:
            return ErrorCode.UNKNOWN_TOPIC_ID  # the controller may know it already
        is_by_id = not isinstance(topic, str) and topic.topic_id != NO_ID
        hidden = is_by_id and call.denial(Operation.DESCRIBE, Resource.TOPIC, name)
        return hidden or call.denial(Operation.DELETE, Resource.TOPIC, name)

    response: DeleteTopicsResponse = await call.per_item(request, verdict)
    for result in response.responses:
        if result.topic_id != NO_ID and (name := topic_name(call.context, result)) is not None:
            result.name = name if call.may(Operation.DESCRIBE, Resource.TOPIC, name) else None
    return response


def on_configs(operation: Operation) -> Guard:
    """A topic's settings go with the topic, and all others with the cluster."""

    async def guard(call: Call, request: Any) -> Any:
        def verdict(resource: Any) -> int:
            if resource.resource_type == ResourceType.TOPIC:
                return call.denial(operation, Resource.TOPIC, resource.resource_name)
            return call.denial(operation, Resource.CLUSTER)

        return await call.per_item(request, verdict)

    return guard
