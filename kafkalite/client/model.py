"""The values that producers and consumers deal in."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    import typing_extensions

    # Keys and values are bytes unless a serializer says otherwise. Python 3.11 cannot say so.
    K = typing_extensions.TypeVar("K", default=bytes)
    V = typing_extensions.TypeVar("V", default=bytes)
else:
    K = TypeVar("K")
    V = TypeVar("V")


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.partition}"


class Record(NamedTuple, Generic[K, V]):
    """A record as a consumer reads it. `timestamp` is in milliseconds since 1970."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: K | None
    value: V | None
    headers: Sequence[tuple[str, bytes | None]]
    timestamp_type: Literal["CreateTime", "LogAppendTime"]

    @property
    def topic_partition(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)


class Receipt(NamedTuple):
    """Where a record was written. With `acks=0` nobody says, and `offset` is -1."""

    topic: str
    partition: int
    offset: int


def by_topic(partitions: Iterable[TopicPartition]) -> list[tuple[str, list[int]]]:
    """Nest partitions under their topics, as every request does."""
    topics: dict[str, list[int]] = {}
    for topic, partition in partitions:
        topics.setdefault(topic, []).append(partition)
    return list(topics.items())
