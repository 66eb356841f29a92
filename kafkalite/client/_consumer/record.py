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


TransactionState = Literal["committed", "aborted", "open", "held-back"]


class Batch(Struct, Generic[K, V], frozen=True):
    """Records that follow each other in one partition, and how far its log went at the time."""

    partition: TopicPartition
    records: list[Record[K, V]]
    next_offset: int  # past any markers, aborted records and gaps too
    stable_offset: int  # where the oldest open transaction begins, or else `end_offset`
    end_offset: int
    state: TransactionState | None
