"""Reading parts of a topic for a query, and keeping account of what could not be read."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import trio

from kafkalite.client import (
    Admin,
    BadRecordError,
    Batch,
    BrokerError,
    Consumer,
    KafkaError,
    Record,
    TopicInfo,
    TopicPartition,
)
from kafkalite.records.query import Number, Query, selector
from kafkalite.records.registered import Schemas

if TYPE_CHECKING:
    from kafkalite.registry import Registry

Span = tuple[Number, Number]  # offsets, from the first up to but not including the second


class NoSuchPartition(Exception):
    pass


class Match(NamedTuple):
    record: Record
    state: str  # its batch's: committed, aborted, open or held-back


def chosen_partitions(topic: TopicInfo, partition: int | None) -> list[int]:
    count = len(topic.partitions)
    if partition is None:
        return list(range(count))
    if not 0 <= partition < count:
        raise NoSuchPartition(
            f"Topic {topic.name!r} has no partition {partition}. Its last is {count - 1}."
        )
    return [partition]


class Scan:
    """`consumer` must have `read_committed=False`, to tell what the committed view leaves out.

    A partition whose leader fails `is_answering` is reported without waiting for it.
    """

    def __init__(
        self,
        admin: Admin,
        consumer: Consumer,
        topic: TopicInfo,
        query: Query,
        is_answering: Callable[[int | None], bool] = lambda leader: True,
        registry: "Registry | None" = None,
    ) -> None:
        self.admin = admin
        self.consumer = consumer
        self.query = query
        self.partitions = chosen_partitions(topic, query.partition)
        self.schemas = Schemas(registry) if registry else None
        self.select = selector(query, self.schemas)
        self.problems: dict[int, str] = {}  # why a partition cannot be read for now
        self.losses: dict[str, None] = {}  # what can never be read
        self.held: dict[int, Span] = {}  # from each oldest open transaction to the log's end
        self.deleted_to: dict[int, int] = {}
        self.scanned = 0
        self.has_hidden_aborted = False
        self.has_gaps = False
        self._leaders = {each.partition: each.leader for each in topic.partitions}
        self._is_answering = is_answering

    def named(self, index: int) -> TopicPartition:
        return TopicPartition(self.query.topic, index)

    def can_read(self, index: int) -> bool:
        if not self._is_answering(self._leaders[index]):
            self.problems[index] = f"{self.named(index)} has no leader that answers."
        return index not in self.problems

    async def spans(
        self, partitions: Collection[int], after: Mapping[int, int] = {}
    ) -> dict[int, Span]:
        """Where the query's records can be, in those of the partitions that answer.

        `until` cannot shorten a span, since a record may be older than those before it.
        """
        spans: dict[int, Span] = {}

        async def ask(led: list[TopicPartition]) -> None:
            since = self.query.since
            try:
                starts = await self.admin.list_offsets(led, at=since or "earliest")
                ends = await self.admin.list_offsets(led)
                # Asked last, so that a record which arrives meanwhile does not look held back.
                stable = await self.admin.list_offsets(led, read_committed=True)
            except KafkaError as error:
                self.problems |= {each.partition: f"{each}: {error}" for each in led}
                return
            for each in led:
                index, end = each.partition, ends[each]
                self.held.pop(index, None)
                if stable[each] < end:
                    self.held[index] = stable[each], end
                    end = stable[each] if self.query.read_committed else end
                seen = after.get(index, 0)
                spans[index] = max(min(starts.get(each, end), end), seen), max(end, seen)

        def leader(index: int) -> str:
            return str(self._leaders[index])

        # By leader, so that one that is down costs only its own partitions.
        async with trio.open_nursery() as nursery:
            for _, led in groupby(sorted(filter(self.can_read, partitions), key=leader), leader):
                nursery.start_soon(ask, list(map(self.named, led)))
        return dict(sorted(spans.items()))


class Reading:
    """One span, read forwards. It goes on past records that are damaged or have been deleted."""

    def __init__(self, scan: Scan, index: int, start: int, stop: int) -> None:
        self.position = start
        self.timestamp = -1  # of the last record read, whether it matched or not
        self._scan = scan
        self._partition = scan.named(index)
        self._stop = stop
        self._batches: AsyncIterator[Batch] | None = None

    @property
    def is_done(self) -> bool:
        return self.position >= self._stop

    async def step(self) -> list[Match]:
        """The matches among the next few records."""
        scan, position = self._scan, self.position
        if (batch := await self._next_batch()) is None:
            return []
        records: Sequence[Record] = batch.records
        self.position = min(batch.next_offset, self._stop)
        self.timestamp = records[-1].timestamp if records else self.timestamp
        scan.scanned += len(records)
        scan.has_gaps |= self.position - position > len(records)
        if scan.schemas:
            await scan.schemas.learn(records)
            scan.losses |= scan.schemas.problems
        matches = scan.select(records)
        state = batch.state or "committed"  # None only if it has no records
        if scan.query.read_committed and state != "committed":
            scan.has_hidden_aborted |= bool(matches) and state == "aborted"
            return []
        return [Match(record, state) for record in matches]

    async def _next_batch(self) -> Batch | None:
        scan, partition = self._scan, self._partition
        if self._batches is None:
            self._batches = aiter(
                scan.consumer.read_batches({partition: (self.position, self._stop)})
            )
        try:
            return await anext(self._batches)
        except StopAsyncIteration:
            self.position = self._stop
        except BadRecordError as error:
            scan.losses[str(error).partition(" Seek to ")[0]] = None
            self.position = min(error.next_offset, self._stop)
        except BrokerError as error:
            if error.code != "OFFSET_OUT_OF_RANGE":
                raise
            earliest = (await scan.admin.list_offsets([partition], at="earliest"))[partition]
            if earliest <= self.position:
                raise
            loss = f"The records of {partition} before offset {earliest} have just been deleted."
            scan.losses[loss] = None
            scan.deleted_to[partition.partition] = earliest
            self.position = min(earliest, self._stop)
        self._batches = None
        return None
