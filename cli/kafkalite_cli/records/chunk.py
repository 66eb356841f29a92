"""Records on their way to a topic, as columns, which is how a producer takes many at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

from kafkalite.client import Batch, TopicPartition

Headers = Sequence[tuple[str, bytes | None]]


class Chunk(NamedTuple):
    """None leaves a timestamp or partition to the producer."""

    places: Sequence[int]  # lines of a file, or offsets of `source`
    partition_counts: Sequence[int | None]  # of the topic that each came from, if that is known
    partitions: Sequence[int | None]
    timestamps: Sequence[int | None]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers]
    source: TopicPartition | None = None

    @classmethod
    def of_batch(cls, batch: Batch, partition_count: int) -> "Chunk":
        source, records = batch.partition, batch.records
        return cls(
            [record.offset for record in records],
            [partition_count] * len(records),
            [source.partition] * len(records),
            [record.timestamp for record in records],
            [record.key for record in records],
            [record.value for record in records],
            [record.headers for record in records],
            source,
        )

    def by_partition(self) -> Iterator[tuple[int | None, "Chunk"]]:
        """An export has long runs of one partition, so this goes by runs and not by records."""
        if len(distinct(self.partitions)) == 1:
            yield self.partitions[0], self
            return
        runs, start = defaultdict(list), 0
        for partition, run in groupby(self.partitions):
            runs[partition].append(slice(start, start := start + len(list(run))))
        for partition, own in runs.items():
            columns: list[Any] = [[*chain(*map(column.__getitem__, own))] for column in self[:-1]]
            yield partition, Chunk._make([*columns, self.source])


def distinct(column: Sequence[int | None]) -> set[int | None]:
    """Most columns repeat one small number, which is quicker to count than to hash."""
    if column and column[0] is column[-1] and column.count(column[0]) == len(column):
        return {column[0]}
    return set(column)


def place(number: int, source: TopicPartition | None) -> str:
    return f"Offset {number} of {source}" if source else f"Line {number}"
