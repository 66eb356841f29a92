"""The values that producers and consumers deal in."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    import typing_extensions

    from kafkalite.client.errors import KafkaError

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


class Member(NamedTuple):
    """Who commits for a group. The defaults stand for a consumer that is assigned by hand."""

    generation: int = NO_GENERATION
    id: str = ""
    instance_id: str | None = None


class Progress(NamedTuple):
    """How far a consumer has read, for a transaction to commit; or why that must not commit."""

    group: str
    member: Member
    offsets: Mapping[TopicPartition, int]
    error: "KafkaError | None" = None
