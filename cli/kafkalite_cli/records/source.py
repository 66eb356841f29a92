"""The topic that `export` or `copy` reads, from its start to where it ends as they begin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from kafkalite.client import Admin, Batch, Consumer, TopicInfo, TopicPartition
from kafkalite.records.scan import Span, chosen_partitions

_FETCH_BYTES = 1024 * 1024


class Source:
    """Iterating ends only when all has been read, and raises otherwise."""

    def __init__(
        self, admin: Admin, consumer: Consumer, topic: TopicInfo, spans: dict[TopicPartition, Span]
    ) -> None:
        self.admin = admin
        self.consumer = consumer
        self.topic = topic
        self.partition_count = len(topic.partitions)
        self.spans = spans
        self.offsets_in_all = sum(stop - start for start, stop in spans.values())
        self.offsets_read = 0
        self._positions = {partition: start for partition, (start, _) in spans.items()}
        self._batches = consumer.read_batches(spans)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch:
        batch = await anext(self._batches)
        self.offsets_read += batch.next_offset - self._positions[batch.partition]
        self._positions[batch.partition] = batch.next_offset
        return batch


@asynccontextmanager
async def open_source(
    arguments: dict[str, Any], name: str, partition: int | None, read_committed: bool
) -> AsyncIterator[Source]:
    consumer: Consumer = Consumer(
        **arguments, read_committed=read_committed, fetch_size=_FETCH_BYTES
    )
    async with Admin(**arguments) as admin, consumer:
        (topic,) = await admin.describe_topics(name)
        partitions = [TopicPartition(name, index) for index in chosen_partitions(topic, partition)]
        starts = await admin.list_offsets(partitions, at="earliest")
        ends = await admin.list_offsets(partitions)
        yield Source(admin, consumer, topic, {p: (starts[p], ends[p]) for p in partitions})
