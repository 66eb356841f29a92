"""The values that producers and consumers deal in."""

from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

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


class Offset(int):
    """An offset with a note, which the group stores with it."""

    metadata: str

    def __new__(cls, offset: int, metadata: str = "") -> Self:
        if not (isinstance(offset, int) and isinstance(metadata, str)):
            raise TypeError(f"an Offset is an int and a str, not {offset!r} and {metadata!r}")
        self = super().__new__(cls, offset)
        self.metadata = metadata
        return self

    def __repr__(self) -> str:
        return f"Offset({self:d}, {self.metadata!r})" if self.metadata else str(self)

    def __str__(self) -> str:
        return f"{self:d}"


def metadata_of(offset: object, default: str = "") -> str:
    return offset.metadata if isinstance(offset, Offset) else default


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
    metadata: str = ""  # the application's


def are_different_topics(topic_id: bytes, other: bytes) -> bool:
    """Whether two ids that were seen under one name show that the topic was created again."""
    return topic_id != other and NO_ID not in (topic_id, other)
