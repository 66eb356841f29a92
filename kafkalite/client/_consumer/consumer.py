"""`Consumer`, the public class of this package."""

import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Generic, Literal

import trio

from kafkalite.client._cluster import Bootstrap, Cluster
from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.assignors import Assignor, as_assignors
from kafkalite.client._consumer.committer import Committer
from kafkalite.client._consumer.counting import count_records
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.client._consumer.decoding import decode_with
from kafkalite.client._consumer.fetcher import Fetcher
from kafkalite.client._consumer.handover import Handover
from kafkalite.client._consumer.latest import LatestOffsets
from kafkalite.client._consumer.lookups import Lookups
from kafkalite.client._consumer.loop import Loop
from kafkalite.client._consumer.membership import GroupOptions
from kafkalite.client._consumer.positions import PositionFinder
from kafkalite.client._consumer.reading import (
    AsyncReadIterator,
    Readable,
    ReadContext,
    Reading,
    as_batches,
    as_records,
)
from kafkalite.client._consumer.rebalance import Callback, require_callbacks
from kafkalite.client._consumer.record import Batch, Record, TransactionState
from kafkalite.client._consumer.subscriber import Subscriber
from kafkalite.client._consumer.subscription import Subscription
from kafkalite.client._consumer.transactional import TransactionalReader
from kafkalite.client._coordinator import GroupCoordinator
from kafkalite.client._environment import Environment
from kafkalite.client._errors import KafkaError, UnavailableError, is_rebalance, no_such_partition
from kafkalite.client._lifetime import Client
from kafkalite.client._model import (
    K,
    Offset,
    TopicPartition,
    V,
    are_different_topics,
)
from kafkalite.client._offsets import NAMED_TIMES, list_offsets
from kafkalite.client._options import (
    as_offsets,
    as_partition,
    as_partitions,
    require_choice,
    require_int,
    require_positive,
    require_text,
    require_type,
)
from kafkalite.client._security import Security
from kafkalite.client._serializers import AnySerializer, LookupNeeded, look_up, require_serializers

AnyAssignor = Literal["range", "round-robin", "cooperative-sticky"] | Assignor

_GOODBYE_TIMEOUT = 2.0  # the most that an exception or Ctrl-C waits for the coordinator
_CONFIRMED_FOR = 2.0  # A healthy leader answers an idle fetch within 0.5 s.


class Consumer(Client, Generic[K, V]):
    """Reads records, from partitions that it is assigned or from topics that it subscribes to.

    Asking for more records tells the consumer that the application has finished with the last ones.
    Leaving its `async with` block says so only of a record at which `async for` met a `break`,
    and not after an exception. A list from `poll` may have been left half way.
    """

    def __init__(
        self,
        bootstrap: Bootstrap,
        *,
        key_serializer: AnySerializer[K] | None = None,
        value_serializer: AnySerializer[V] | None = None,
        offset_reset: Literal["earliest", "latest", "error"] = "latest",
        read_committed: bool = True,
        group: str | None = None,
        auto_commit: bool = True,
        auto_commit_interval: float = 5.0,
        assignors: AnyAssignor | Sequence[AnyAssignor] = ("range", "round-robin"),
        instance_id: str | None = None,
        session_timeout: float = 10.0,
        max_poll_interval: float = 300.0,
        auto_create_topics: bool = False,
        fetch_size: int = 2 * 1024 * 1024,
        security: Security | None = None,
        client_id: str = "kafkalite",
        timeout: float = 30.0,
        _environment: Environment | None = None,
    ) -> None:
        require_choice("offset_reset", offset_reset, ("earliest", "latest", "error"))
        require_positive(
            auto_commit_interval=auto_commit_interval,
            session_timeout=session_timeout,
            max_poll_interval=max_poll_interval,
        )
        require_int("fetch_size", fetch_size, 1)
        require_serializers(key_serializer, value_serializer)
        require_type(
            bool,
            read_committed=read_committed,
            auto_commit=auto_commit,
            auto_create_topics=auto_create_topics,
        )
        if instance_id is not None:
            require_text("instance_id", instance_id)
            if group is None:
                raise ValueError("instance_id names a member of a group, so it needs group= too")
        cluster = Cluster(bootstrap, client_id, timeout, _environment, security)
        super().__init__(cluster)
        self._clock: Callable[[], float] = float  # until it is open, for any thread to read
        self._auto_commit = auto_commit
        self._auto_create_topics = auto_create_topics
        self._coordinator = None if group is None else GroupCoordinator(cluster, group)
        self._group_options = GroupOptions(
            as_assignors(assignors), instance_id, session_timeout, max_poll_interval
        )
        self._fetch_size = min(fetch_size, 2**29)
        self._fetcher = Fetcher(cluster, self._fetch_size, read_committed, self._wake_waiters)
        self._decoders = decode_with(key_serializer), decode_with(value_serializer)
        self._assignment = Assignment(self._fetcher, *self._decoders)
        self._handover = Handover(self._assignment, self._require_open)
        commit_interval = auto_commit_interval if auto_commit else None
        self._committer = Committer(cluster, self._coordinator, self._assignment, commit_interval)
        self._latest = LatestOffsets(cluster, self._fetcher, self._committer)
        self._starts_at_latest = offset_reset == "latest"
        self._position_finder = PositionFinder(
            cluster, self._fetcher, self._committer, self._latest, offset_reset
        )
        self._subscriber = Subscriber(cluster, self._assignment, self._committer)
        self._rebalance = self._subscriber.rebalance
        cluster.on_refresh = self._fetcher.changed.set
        cluster.is_awaited = self._subscriber.is_awaited

    @contextlib.asynccontextmanager
    async def _running(self, nursery: trio.Nursery) -> AsyncIterator[None]:
        self._nursery, handover, subscriber = nursery, self._handover, self._subscriber
        self._clock = trio.lowlevel.current_clock().current_time
        self._assignment.lookups = Lookups(nursery, self._look_up, self._wake_waiters)
        self._read_context = ReadContext(
            self._cluster,
            nursery,
            self._decoders,
            self._fetch_size,
            self._fetcher.read_committed,
            self._look_up,
            self._require_open,
        )
        nursery.start_soon(self._fetcher.run)
        nursery.start_soon(self._position_finder.run)
        nursery.start_soon(self._latest.run)
        nursery.start_soon(self._committer.run)
        try:
            try:
                yield
            finally:
                # Work on the last record may go on in another task, or may have been cut short.
                if handover.current and not handover.has_met_break:
                    handover.hand_back()
                handover.fail(RuntimeError("the consumer closed while it was being read"))
            if handover.current:
                self._assignment.finish()
            if subscriber.membership and not subscriber.membership.is_member:
                await self._rebalance.lose(self._assignment.partitions)
            else:
                await self._rebalance.revoke(self._assignment.partitions)
                try:
                    await self._committer.commit_finished()
                except KafkaError as error:
                    if not is_rebalance(error):
                        raise
        finally:
            nursery.cancel_scope.cancel()
            with trio.move_on_after(_GOODBYE_TIMEOUT, shield=True):
                await self._committer.try_to_commit_finished()
                if subscriber.membership:
                    await subscriber.membership.leave()

    async def subscribe(
        self,
        topics: str | Iterable[str] | re.Pattern[str],
        *,
        on_assign: Callback | None = None,
        on_revoke: Callback | None = None,
        on_lose: Callback | None = None,
    ) -> None:
        """Read topics, now and as they appear or grow: a group's share, or else all of them.

        Callbacks run inside `poll`, with the partitions that have changed hands. Without a group,
        those that exist already are assigned here.
        """
        require_callbacks(on_assign, on_revoke, on_lose)
        self._require_open()
        if self._assignment.cursors and not self._subscriber.subscription:
            raise RuntimeError("this consumer has been assigned partitions, so it cannot subscribe")
        subscription = Subscription(self._cluster, topics)
        await subscription.start(create=self._auto_create_topics)
        if self._starts_at_latest:
            await self._latest.mark(self._cluster.partitions(subscription.topics))
        rebalance = self._rebalance
        rebalance.on_assign, rebalance.on_revoke, rebalance.on_lose = on_assign, on_revoke, on_lose
        if not self._subscriber.subscription:
            self._nursery.start_soon(self._follow_subscription)
        self._subscriber.subscription = subscription
        if not self._coordinator:
            await self._subscriber.assign_all_partitions()

    async def assign(self, partitions: Iterable[TopicPartition]) -> None:
        """Read exactly these partitions. Those that were assigned already keep their positions."""
        self._require_open()
        if self._subscriber.subscription:
            raise RuntimeError("this consumer has subscribed, so it cannot be assigned partitions")
        wanted = as_partitions(partitions)
        await self._cluster.require(wanted, create=self._auto_create_topics)
        await self._rebalance.revoke(self._rebalance.surplus(wanted))
        await self._committer.settle()
        if self._starts_at_latest:  # A group starts in all of a topic at once, whoever reads it.
            whole = self._cluster.partitions(dict.fromkeys(topic for topic, _ in wanted))
            await self._latest.mark(whole if self._coordinator else wanted)
        self._assignment.add(wanted)

    async def rejoin(self) -> None:
        """Have the group rebalance, as when an assignor's `user_data` has changed."""
        self._require_open()
        if not (self._coordinator and self._subscriber.subscription):
            raise RuntimeError("only a consumer that has subscribed with group= can join again")
        if self._subscriber.membership:
            self._subscriber.membership.rejoin()

    @property
    def assignment(self) -> list[TopicPartition]:
        return self._assignment.partitions

    @property
    def generation(self) -> int | None:
        """Of its group. None while it is no member, as when it has been cut off."""
        membership = self._subscriber.membership
        return membership.identity()[0] if membership and membership.is_member else None

    @property
    def unconfirmed(self) -> list[TopicPartition]:
        """Those that look read to their end, though no leader has said so lately."""
        since = self._clock() - _CONFIRMED_FOR
        return [
            partition
            for partition, cursor in self._assignment.cursors.items()
            if cursor.ends and cursor.ends_at < since and not cursor.is_paused
            if (cursor.position or 0) >= cursor.ends[0]
        ]

    async def partitions(self, topic: str) -> list[TopicPartition]:
        """Every partition of a topic."""
        require_text("topic", topic)
        self._require_open()
        return await self._cluster.present_partitions(topic, create=self._auto_create_topics)

    async def position(self, partition: TopicPartition) -> int:
        """The offset that reading will go on from."""
        with trio.move_on_after(self._cluster.timeout):
            await trio.lowlevel.checkpoint()
            while (position := (cursor := self._cursor(partition)).position) is None:
                if cursor.error:
                    raise cursor.error.with_traceback(None)
                if cursor.is_deferred:
                    cursor.is_deferred = False
                    self._fetcher.needs_offsets.set()
                await self._handover.waiters.park()
            return position
        raise UnavailableError(
            f"Gave up after {self._cluster.timeout:g} s: no broker can say where to start "
            f"{cursor.partition}. Check that its leader and the group's coordinator are running."
        )

    async def seek(
        self, partition: TopicPartition, offset: int | Literal["earliest", "latest"]
    ) -> None:
        self._cursor(partition)
        if isinstance(offset, str):
            require_choice("offset", offset, ("earliest", "latest"))
            offset = await self._offset_at(partition, NAMED_TIMES[offset]) or 0
        require_int("offset", offset)
        self._assignment.seek(self._cursor(partition), int(offset))

    async def seek_to_time(self, partition: TopicPartition, timestamp: int) -> None:
        """Go to the first record stamped at or after a time in milliseconds, or else to the end."""
        self._cursor(partition)
        require_int("timestamp", timestamp)
        # The end is read first, so that a record which arrives between the two is not passed over.
        end = await self._offset_at(partition, NAMED_TIMES["latest"]) or 0
        found = await self._offset_at(partition, timestamp)
        await self.seek(partition, end if found is None else found)

    async def pause(self, partitions: Iterable[TopicPartition]) -> None:
        """Hand over no records of these partitions until they are resumed or assigned anew."""
        self._assignment.set_paused([self._cursor(p) for p in as_partitions(partitions)], True)

    async def resume(self, partitions: Iterable[TopicPartition]) -> None:
        self._assignment.set_paused([self._cursor(p) for p in as_partitions(partitions)], False)

    async def poll(
        self, *, timeout: float | None = None, max_records: int = 500
    ) -> list[Record[K, V]]:
        """Return records as soon as there are any, or none after `timeout` seconds."""
        return await self._handover.poll(timeout, max_records)

    async def poll_batches(
        self, *, timeout: float | None = None, max_records: int = 5000
    ) -> list[Batch[K, V]]:
        """As `poll`, with a batch for each partition that has records, or whose end has moved."""
        state: TransactionState | None = "committed" if self._fetcher.read_committed else None
        return await self._handover.poll_batches(timeout, max_records, state)

    def read(self, what: Readable) -> AsyncIterator[Record[K, V]]:
        """Every record of a topic, of partitions, or of ranges of offsets, up to the present end.

        It has no part in the group or the assignment. It raises if it cannot read them all.
        """
        reading = self._reading_of(what)
        return AsyncReadIterator(reading, reading.fill, as_records)

    def read_batches(self, what: Readable) -> AsyncIterator[Batch[K, V]]:
        """As `read`, in batches that also give their transaction's state."""
        reading = self._reading_of(what)
        return AsyncReadIterator(reading, reading.fill, as_batches)

    def _reading_of(self, what: Readable) -> Reading:
        self._require_open()
        return Reading(self._read_context, what)

    async def committed(
        self, partitions: Iterable[TopicPartition] | None = None
    ) -> dict[TopicPartition, Offset]:
        """Where the group would resume, in those of the partitions where it has committed."""
        wanted = self._these_or_assigned(partitions)
        coordinator, cluster = self._committer.require_group(), self._cluster
        await cluster.require(wanted)
        ids = {topic: cluster.topics[topic].topic_id for topic, _ in wanted}
        commits = await cluster.retry(lambda: coordinator.fetch_commits(wanted, stable=True))
        return {
            partition: Offset(commit.offset, commit.metadata)
            for partition, commit in commits.items()
            if not are_different_topics(commit.topic_id, ids[partition.topic])
        }

    async def end_offsets(
        self, partitions: Iterable[TopicPartition] | None = None
    ) -> dict[TopicPartition, int]:
        """The offset after the last record that this consumer could read now."""
        return await self._offsets_at(self._these_or_assigned(partitions), "latest")

    async def lag(self) -> dict[TopicPartition, int]:
        """For each assigned partition, what `count` gives from its position to its end."""
        partitions = self._these_or_assigned(None)
        starts = await self._offsets_at(partitions, "earliest")
        ends = await self._offsets_at(partitions, "latest")
        ranges = {}
        for partition in partitions:
            with contextlib.suppress(ValueError):  # It has gone to another member meanwhile.
                start = max(await self.position(partition), starts[partition])
                ranges[partition] = start, ends[partition]
        return await self.count(ranges)

    async def count(
        self, ranges: Mapping[TopicPartition, tuple[int, int]]
    ) -> dict[TopicPartition, int]:
        """The most records that each range of offsets can hold. A short one is read to find out."""
        self._require_open()
        return await count_records(self._read_context, ranges)

    def _these_or_assigned(
        self, partitions: Iterable[TopicPartition] | None
    ) -> list[TopicPartition]:
        self._require_open()
        return self.assignment if partitions is None else as_partitions(partitions)

    async def _offsets_at(
        self, partitions: list[TopicPartition], time: str
    ) -> dict[TopicPartition, int]:
        read_committed = self._fetcher.read_committed
        found = await list_offsets(self._cluster, partitions, NAMED_TIMES[time], read_committed)
        return {partition: offset or 0 for partition, offset in found.items()}

    def __aiter__(self) -> Loop[Awaitable[Record[K, V]]]:
        return Loop(self.__anext__, self._handover.note_break)

    async def __anext__(self) -> Record[K, V]:
        # A pass of the scheduler costs as much as dozens of records.
        handover = self._handover
        if trio.current_time() < handover.slice_ends_at and (record := handover.next_decoded()):
            return record
        return await handover.next_record()

    async def commit(self, offsets: Mapping[TopicPartition, int] | None = None) -> None:
        """Store where the group is to resume: by default, past every record handed over."""
        self._require_open()
        await self._committer.commit(None if offsets is None else as_offsets(offsets))

    def _reading(self) -> TransactionalReader:
        self._require_open()
        if not self._coordinator or self._auto_commit:
            raise ValueError("a transaction's consumer needs group= and auto_commit=False")
        return TransactionalReader(
            self._assignment, self._coordinator.group, self._subscriber.member
        )

    def _has_joined(self) -> bool:
        membership = self._subscriber.membership
        return membership is not None and membership.is_member

    async def _look_up(self, needed: LookupNeeded) -> None:
        await look_up(needed, self._await_on_caller)

    def _wake_waiters(self) -> None:
        self._handover.wake()

    def _cursor(self, partition: TopicPartition) -> Cursor:
        self._require_open()
        partition = as_partition(partition)
        if cursor := self._assignment.cursors.get(partition):
            return cursor
        known = self._cluster.topics.get(partition.topic)
        if known and not self._cluster.partition(partition):
            raise ValueError(str(no_such_partition(partition, len(known.partitions), final=True)))
        raise ValueError(f"{partition} is not assigned to this consumer")

    async def _offset_at(self, partition: TopicPartition, time: int) -> int | None:
        found = await list_offsets(self._cluster, [partition], time, self._fetcher.read_committed)
        return found[as_partition(partition)]

    async def _follow_subscription(self) -> None:
        if self._coordinator:
            shares_loop = self._cluster.is_in_real_time and not self._has_portal
            failure = await self._subscriber.follow_in_group(
                self._coordinator, self._group_options, shares_loop=shares_loop
            )
            self._handover.fail(failure)
        else:
            await self._subscriber.follow_alone()
