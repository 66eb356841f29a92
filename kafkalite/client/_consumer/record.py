"""What a consumer hands over. It is no tuple, since a struct takes less time to make."""

from collections.abc import Sequence
from typing import Generic, Literal

from msgspec import Struct

from kafkalite.client._model import K, TopicPartition, V


class Record(Struct, Generic[K, V], frozen=True):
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
