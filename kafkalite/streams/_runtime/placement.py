"""Finds a topic that has another partitioner, before a join's results rely on it.

A task checks each key that it reads. But a key that is in the wrong partition is read by one task
and missed by another, which may be sooner. So every worker reads the first records of all
partitions itself, and commits nothing before it has. To do that for all records would leave nothing
to share among workers, so a partitioner that first shows later on stops the application.
"""

from collections.abc import Iterable, Mapping

from kafkalite.client import Admin, Consumer, TopicPartition
from kafkalite.streams._errors import Misplaced
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.retries import ignoring
from kafkalite.streams._topology import Topology

_SAMPLE = 100  # offsets


class FirstRecords:
    """Of the topics that streams are joined by. Once all have come, a check costs nothing."""

    def __init__(self, admin: Admin, topology: Topology) -> None:
        self._admin, self._topology = admin, topology
        self._checked_to = dict.fromkeys(partitions_of(topology.joined_topics), 0)

    async def check(self) -> None:
        if unread := [p for p, offset in self._checked_to.items() if offset < _SAMPLE]:
            ends = await self._admin.list_offsets(unread)
            stops = {p: min(end, _SAMPLE) for p, end in ends.items() if end > self._checked_to[p]}
            spans = {partition: (None, stop) for partition, stop in stops.items()}
            if misplaced := await _misplaced_in(self._admin, self._topology, spans):
                raise Misplaced(min(misplaced))
            self._checked_to |= stops


async def sample(admin: Admin, topology: Topology) -> set[str]:
    """The topics that have a misplaced key near either end of a partition."""
    if not (partitions := partitions_of(topology.checked_topics)):
        return set()
    starts = await admin.list_offsets(partitions, at="earliest")
    ends = await admin.list_offsets(partitions)
    heads = {p: (starts[p], min(ends[p], starts[p] + _SAMPLE)) for p in partitions}
    tails = {p: (max(stop, ends[p] - _SAMPLE), ends[p]) for p, (_, stop) in heads.items()}
    return await _misplaced_in(admin, topology, heads) | await _misplaced_in(admin, topology, tails)


async def require_found_in_time(admin: Admin, topology: Topology, misplaced: Iterable[str]) -> None:
    """`topology` is the one that has been running, and that relied on those topics' places."""
    for topic in sorted(topology.joined_topics.keys() & misplaced):
        ends = await admin.list_offsets(partitions_of({topic: topology.joined_topics[topic]}))
        firsts = {partition: (None, min(end, _SAMPLE)) for partition, end in ends.items()}
        if not await _misplaced_in(admin, topology, firsts):
            raise StreamsError(
                f"A producer with another partitioner than Java's has begun to write {topic!r}, "
                "so a join may have missed some of its records. Start the application again to go "
                "on with the topic repartitioned. To redo the results, put repartition() after "
                "its source and reset the application."
            )


def partitions_of(counts: Mapping[str, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, n) for topic in sorted(counts) for n in range(counts[topic])]


async def _misplaced_in(
    admin: Admin, topology: Topology, spans: Mapping[TopicPartition, tuple[int | None, int]]
) -> set[str]:
    """It reads past open transactions, which would hide the records behind them."""
    misplaced: set[str] = set()
    if spans:
        async with Consumer(admin, fetch_size=64 * 1024, read_committed=False) as consumer:
            with ignoring("OFFSET_OUT_OF_RANGE"):
                async for batch in consumer.read_batches(spans):
                    if topology.is_misplaced(batch):
                        misplaced.add(batch.partition.topic)
    return misplaced
