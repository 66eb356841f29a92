"""Keeps the assigned partitions' cursors supplied, with one fetch at a time to each leader."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer.cursor import Cursor, OutOfRange
from kafkalite.client._errors import KafkaError, check, refusal
from kafkalite.client._model import TopicPartition, are_different_topics
from kafkalite.client._options import milliseconds
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.batch import NO_LEADER_EPOCH
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.fetch import (
    FETCH,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    PartitionData,
)
from kafkalite.protocol.parts import Deferred

_MAX_WAIT = 0.5  # how long a leader with nothing new holds a fetch
_LAST_BY_NAME = 12  # the last version of Fetch that needs no topic ids
_STALL_WARNING_AFTER = 10.0  # longer than a failover takes
_FAILURES_WHILE_STALE = 50  # about as long

_ByCursor = dict[Cursor, int]


async def send_fetch(cluster: Cluster, leader: Address, request: FetchRequest) -> FetchResponse:
    """A Kafka whose topics have no ids still offers the versions that name topics only by id."""
    newest = _LAST_BY_NAME if any(topic.topic_id == NO_ID for topic in request.topics) else None
    wait = request.max_wait_ms / 1000
    return await cluster.pool.call(leader, FETCH, request, wait=wait, newest=newest)


class _Fetch(NamedTuple):
    offsets: _ByCursor
    scope: trio.CancelScope


class Fetcher:
    """`on_change` is called whenever a cursor may have gained records or an error."""

    def __init__(
        self, cluster: Cluster, fetch_size: int, read_committed: bool, on_change: Callable[[], None]
    ) -> None:
        self.cursors: dict[TopicPartition, Cursor] = {}
        self.changed = Wakeup()  # to be set when a cursor has come, gone or moved
        self.needs_offsets = Wakeup()
        self.read_committed = read_committed
        self.on_change = on_change
        self._cluster = cluster
        self._fetch_size = fetch_size
        self._fetches: dict[Address, _Fetch] = {}
        self._retries: dict[TopicPartition, tuple[int, float]] = {}  # failures, when to try again
        self._rounds: dict[Address, int] = {}
        self._lacks_room = False

    def on_drained(self) -> None:
        if self._lacks_room:
            self.changed.set()

    def note_stall(self, cursor: Cursor, cause: str) -> None:
        """To the application, a partition that cannot be read looks like an idle one."""
        now, partition = trio.current_time(), cursor.partition
        if cursor.stalled_since is None:
            cursor.stalled_since = now
        elif now >= cursor.stalled_since + _STALL_WARNING_AFTER:
            cursor.stalled_since = now
            message = "Reading %s has been held up for %g s or more. %s"
            subject = "stalled", partition.topic
            self._cluster.warnings.give(subject, message, partition, _STALL_WARNING_AFTER, cause)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self.changed.wait(self._dispatch(nursery, trio.current_time()))

    def _dispatch(self, nursery: trio.Nursery, now: float) -> float:
        """Start the fetches that are due, and return when to look again."""
        wake_at = math.inf
        self._lacks_room = False
        by_leader: dict[Address, _ByCursor] = {}
        for partition, cursor in self.cursors.items():
            if topic := self._cluster.topics.get(partition.topic):
                self._follow(cursor, topic.topic_id)
            if cursor.next_id != NO_ID:
                self.on_change()
                continue
            if cursor.fetch_offset is None or cursor.reset or cursor.error or cursor.is_paused:
                continue
            _, retry_at = self._retries.get(partition, (0, now))
            if retry_at > now:
                wake_at = min(wake_at, retry_at)
            elif leader := self._cluster.leader(partition):
                by_leader.setdefault(leader, {})[cursor] = cursor.fetch_offset
            else:
                if topic:
                    self.note_stall(cursor, "It has no leader.")
                self._cluster.refresh_soon()
        for leader, offsets in by_leader.items():
            if running := self._fetches.get(leader):
                # A partition that is new here, or has moved, must not wait out an idle fetch.
                if not offsets.items() <= running.offsets.items():
                    running.scope.cancel()
            elif sum(cursor.buffered_bytes for cursor in offsets) < self._fetch_size:
                fetch = self._fetches[leader] = _Fetch(offsets, trio.CancelScope())
                nursery.start_soon(self._fetch, leader, fetch)
            else:
                self._lacks_room = True
        return wake_at

    def _follow(self, cursor: Cursor, topic_id: bytes) -> None:
        """Notice if the topic has been deleted and created again."""
        cursor.adopt(topic_id)
        is_stale = topic_id == cursor.former_id and self._may_be_stale(cursor)
        if are_different_topics(cursor.topic_id, topic_id) and not is_stale:
            cursor.next_id = topic_id

    def _may_be_stale(self, cursor: Cursor) -> bool:
        """Metadata that contradicts a cursor is believed only once fetches have failed for long."""
        failures, _ = self._retries.get(cursor.partition, (0, 0.0))
        return failures < _FAILURES_WHILE_STALE

    async def _fetch(self, leader: Address, fetch: _Fetch) -> None:
        # The answers are of these epochs, whatever is heard of an election in the meantime.
        epochs = {cursor: self._cluster.leader_epoch(cursor.partition) for cursor in fetch.offsets}
        with fetch.scope:
            try:
                request = self._request(leader, fetch.offsets, epochs)
                response = await send_fetch(self._cluster, leader, request)
                check(response.error_code, f"fetch from {leader}")
            except KafkaError as error:
                self._failed(fetch.offsets, error)
            else:
                self._deliver(fetch.offsets, epochs, response)
        del self._fetches[leader]
        self.changed.set()
        self.on_change()

    def _request(self, leader: Address, offsets: _ByCursor, epochs: _ByCursor) -> FetchRequest:
        # A leader fills its response in the order asked, so each partition takes a turn in front.
        self._rounds[leader] = turn = self._rounds.get(leader, -1) + 1
        wanted = sorted(offsets.items(), key=lambda item: item[0].partition)
        turn %= len(wanted)
        size = self._fetch_size
        topics: list[FetchTopic] = []
        for cursor, offset in wanted[turn:] + wanted[:turn]:
            topic, index = cursor.partition
            if not topics or topics[-1].topic != topic:
                topics.append(FetchTopic(topic, cursor.topic_id))
            epoch = epochs[cursor]
            # A log is not truncated within an epoch. And once Kafka has moved one to another disk,
            # it calls any offset out of range that comes with a current epoch that has no records.
            if (last_epoch := cursor.epoch_before(offset)) == epoch:
                last_epoch = NO_LEADER_EPOCH
            asked = FetchPartition(index, epoch, offset, last_epoch, partition_max_bytes=size)
            topics[-1].partitions.append(asked)
        return FetchRequest(
            max_wait_ms=milliseconds(_MAX_WAIT),
            min_bytes=1,
            max_bytes=size,
            isolation_level=int(self.read_committed),
            topics=topics,
        )

    def _deliver(self, offsets: _ByCursor, epochs: _ByCursor, response: FetchResponse) -> None:
        # By id where the broker can, so that a re-created topic is not read at an old offset.
        names = {cursor.topic_id: cursor.partition.topic for cursor in offsets}
        for topic in response.responses:
            name = topic.topic or names.get(topic.topic_id, "")
            for answer in topic.partitions:
                cursor = self.cursors.get(TopicPartition(name, answer.partition_index))
                # The application may have moved the cursor while the fetch was out.
                if cursor and cursor in offsets and cursor.fetch_offset == offsets[cursor]:
                    self._deliver_to(cursor, epochs[cursor], answer)

    def _deliver_to(self, cursor: Cursor, epoch: int, answer: PartitionData) -> None:
        """A reset waits until what was fetched before the log changed has been handed over."""
        offset, partition = cursor.fetch_offset, cursor.partition
        assert offset is not None
        if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            # A commit can be from a later epoch than the one whose leader we have asked.
            if cursor.epoch_before(offset) > epoch and self._may_be_stale(cursor):
                self._back_off(partition)
                self._cluster.refresh_soon()
            else:
                self._retries.pop(partition, None)
                cursor.reset = OutOfRange(offset)
        elif answer.error_code:
            self._failed([cursor], refusal(answer.error_code, f"read {partition}"))
        elif (diverging := answer.diverging_epoch).epoch >= 0:
            cursor.diverge(diverging.epoch, diverging.end_offset)
        else:
            self._retries.pop(partition, None)
            cursor.confirm(epoch)
            cursor.ends = answer.last_stable_offset, answer.high_watermark
            if answer.records:
                assert not isinstance(answer.records, Deferred)
                aborted = answer.aborted_transactions if self.read_committed else None
                cursor.add(answer.records, aborted or ())
            if self.read_committed and offset == answer.last_stable_offset < answer.high_watermark:
                self.note_stall(cursor, f"A transaction has been open from offset {offset}.")
            else:
                cursor.stalled_since = None

    def _failed(self, cursors: Iterable[Cursor], error: KafkaError) -> None:
        for cursor in cursors:
            self._back_off(cursor.partition)
            if error.retriable:
                self.note_stall(cursor, str(error))
            else:
                cursor.error = error
        self._cluster.refresh_soon()

    def _back_off(self, partition: TopicPartition) -> None:
        failures, _ = self._retries.get(partition, (0, 0.0))
        self._retries[partition] = failures + 1, trio.current_time() + backoff(failures)
