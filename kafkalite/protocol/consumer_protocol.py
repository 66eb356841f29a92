"""What consumers put in the opaque bytes of JoinGroup and SyncGroup, after an int16 version."""

from typing import TypeVar

from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.fields import INT32, STRING, array, blob, int32, message, string
from kafkalite.protocol.parts import Buffer

Message = TypeVar("Message")

PROTOCOL_TYPE = "consumer"
TOPIC_ID_PREFIX = "topic-id="  # begins the metadata of what kafkalite's consumer commits
LATEST_VERSION = 3


@message
class TopicPartition:
    topic: str = string()
    partitions: list[int] = array(INT32)


@message
class ConsumerProtocolSubscription:
    topics: list[str] = array(STRING)
    user_data: bytes | None = blob(None)
    owned_partitions: list[TopicPartition] = array(TopicPartition, since=1)
    generation_id: int = int32(-1, since=2)
    rack_id: str | None = string(None, since=3)


@message
class ConsumerProtocolAssignment:
    assigned_partitions: list[TopicPartition] = array(TopicPartition)
    user_data: bytes | None = blob(None)


SUBSCRIPTION = Codec(ConsumerProtocolSubscription, range(LATEST_VERSION + 1))
ASSIGNMENT = Codec(ConsumerProtocolAssignment, range(LATEST_VERSION + 1))


def encode_subscription(
    subscription: ConsumerProtocolSubscription, version: int = LATEST_VERSION
) -> bytes:
    return SUBSCRIPTION.encode_versioned(subscription, version)


def decode_subscription(data: Buffer) -> ConsumerProtocolSubscription:
    return _decode(SUBSCRIPTION, data)


def encode_assignment(assignment: ConsumerProtocolAssignment, version: int) -> bytes:
    return ASSIGNMENT.encode_versioned(assignment, version)


def decode_assignment(data: Buffer) -> ConsumerProtocolAssignment:
    """Empty bytes are what a member gets when the leader has left it out."""
    return _decode(ASSIGNMENT, data) if data else ConsumerProtocolAssignment()


def _decode(codec: Codec[Message], data: Buffer) -> Message:
    if len(data) < 2:
        raise MalformedMessage(f"{codec.message_type.__name__} lacks its version")
    # Versions only ever add fields at the end, so a newer one reads as the latest we know.
    return codec.decode(data, min(int.from_bytes(data[:2], signed=True), LATEST_VERSION), 2)
