"""The values that producers and consumers deal in."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

from kafkalite.protocol.ids import NO_ID

if TYPE_CHECKING:
    import typing_extensions

    # Keys and values are bytes unless a serializer says otherwise. Python 3.11 cannot say so.
    K = typing_extensions.TypeVar("K", default=bytes)
    V = typing_extensions.TypeVar("V", default=bytes)
else:
    K = TypeVar("K")
    V = TypeVar("V")


NO_GENERATION = -1


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.partition}"


class Receipt(NamedTuple):
    """Where a record was written. With `acks=0` nobody says, and `offset` is -1."""

    topic: str
    partition: int
    offset: int


class ConsumerGroupMetadata(NamedTuple):
    """Who commits for a group. The defaults stand for a consumer that is assigned by hand."""

    generation: int = NO_GENERATION
    id: str = ""
    instance_id: str | None = None


class Commit(NamedTuple):
    """Where a group is to resume, with what shows later whether that place is still the same."""

    offset: int
    leader_epoch: int = -1  # of the record before it
    topic_id: bytes = NO_ID


def are_different_topics(topic_id: bytes, other: bytes) -> bool:
    """Whether two ids that were seen under one name show that the topic was created again."""
    return topic_id != other and NO_ID not in (topic_id, other)
