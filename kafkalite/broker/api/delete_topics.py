"""DeleteTopics, which the controller carries out."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerTopic, explained
from kafkalite.broker.metadata.control import DeleteTopic
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeletableTopicResult,
    DeleteTopicsRequest,
    DeleteTopicsResponse,
    DeleteTopicState,
)


async def delete_topics(context: Context, request: DeleteTopicsRequest) -> DeleteTopicsResponse:
    asked = [(topic.name, topic.topic_id) for topic in _topics(request)]
    known = context.services.cache.topic_names
    both = ApiError(ErrorCode.INVALID_REQUEST, "Name a topic by its name or its id, not both.")
    # One for each topic, however often and in whichever way it is named.
    operations: dict[object, DeleteTopic | ApiError] = {}
    keys: list[object] = []
    for name, topic_id in asked:
        is_ambiguous = name is not None and topic_id != NO_ID
        known_as = known.get(topic_id, topic_id) if name is None else name
        keys.append(both if is_ambiguous else known_as)
        operations.setdefault(keys[-1], both if is_ambiguous else DeleteTopic(name, topic_id))
    results = [DeletableTopicResult(name or known.get(id_, name), id_) for name, id_ in asked]
    by_key = await administer(context.services, operations, request.timeout_ms)
    for result, key in zip(results, keys, strict=True):
        result.error_code, result.error_message = by_key[key].error_code, by_key[key].error_message
        if result.error_code == ErrorCode.TOPIC_DELETION_DISABLED and context.version < 3:
            result.error_code = ErrorCode.INVALID_REQUEST
    return DeleteTopicsResponse(responses=results)


def _topics(request: DeleteTopicsRequest) -> list[DeleteTopicState]:
    """Before version 6 a request has bare names. These are moved to the list of later versions."""
    request.topics += map(DeleteTopicState, request.topic_names)
    request.topic_names = []
    return request.topics


async def _guard(call: Call[DeleteTopicsRequest, DeleteTopicsResponse]) -> DeleteTopicsResponse:
    def verdict(topic: DeleteTopicState) -> int:
        if (name := call.context.topic_name(topic.name, topic.topic_id)) is None:
            return ErrorCode.UNKNOWN_TOPIC_ID  # the controller may know it already
        hidden = topic.topic_id != NO_ID and call.denial(Operation.DESCRIBE, Resource.TOPIC, name)
        return hidden or call.denial(Operation.DELETE, Resource.TOPIC, name)

    response = await call.per_item(_REFUSAL, verdict)
    for result in response.responses:
        name = call.context.topic_name(result.name, result.topic_id)
        if result.topic_id != NO_ID and name is not None:
            result.name = name if call.may(Operation.DESCRIBE, Resource.TOPIC, name) else None
    return response


def _refused(topic: DeleteTopicState, code: int) -> DeletableTopicResult:
    return explained(DeletableTopicResult(topic.name, topic.topic_id, code))


class _Refusal(
    PerTopic[DeleteTopicsRequest, DeleteTopicsResponse, DeleteTopicState, DeletableTopicResult]
):
    def name(self, context: Context, topic: DeleteTopicState) -> str | None:
        return context.topic_name(topic.name, topic.topic_id)


_REFUSAL = _Refusal(DELETE_TOPICS, _refused, _topics, lambda response: response.responses)
HANDLER = Handler(DELETE_TOPICS, delete_topics, _guard, _REFUSAL)
