"""DeleteTopics: remove topics by name or, from version 6, by id."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int16, int32, message, string, uuid


@message
class DeleteTopicState:
    name: str | None = string(None)
    topic_id: bytes = uuid()


@message
class DeleteTopicsRequest:
    topics: list[DeleteTopicState] = array(DeleteTopicState, since=6)
    topic_names: list[str] = array(STRING, until=5)
    timeout_ms: int = int32()


@message
class DeletableTopicResult:
    name: str | None = string(nullable_since=6)
    topic_id: bytes = uuid(since=6)
    error_code: int = int16()
    error_message: str | None = string(None, since=5)


@message
class DeleteTopicsResponse:
    throttle_time_ms: int = int32(since=1)
    responses: list[DeletableTopicResult] = array(DeletableTopicResult)


DELETE_TOPICS = Api(
    20, DeleteTopicsRequest, DeleteTopicsResponse, versions=range(7), flexible_since=4
)
