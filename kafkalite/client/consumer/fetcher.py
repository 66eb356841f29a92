"""Keeps the assigned partitions' cursors supplied, with one fetch at a time to each leader."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import trio

from kafkalite.client.cluster import Cluster, backoff
from kafkalite.client.consumer.cursor import Cursor
from kafkalite.client.errors import KafkaError, check, refusal
from kafkalite.client.model import TopicPartition
from kafkalite.client.options import milliseconds
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.fetch import (
    FETCH,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    PartitionData,
)
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.parts import Deferred

_MAX_WAIT = 0.5  # how long a leader with nothing new holds a fetch


class _Fetch(NamedTuple):
    offsets: dict[Cursor, int]
    scope: trio.CancelScope


class Fetcher:
    """`on_news` is called whenever a cursor may have gained records or an error."""

    def __init__(
        self, cluster: Cluster, fetch_size: int, read_committed: bool, on_news: Callable[[], None]
    ) -> None:
        self.cursors: dict[TopicPartition, Cursor] = {}
        self.changed = Wakeup()  # to be set when a cursor has come, gone or moved
        self.needs_offsets = Wakeup()
        self._cluster = cluster
        self._fetch_size = fetch_size
        self._read_committed = read_committed
        self._on_news = on_news
        self._fetches: dict[Address, _Fetch] = {}
        self._setbacks: dict[TopicPartition, tuple[int, float]] = {}  # failures, when to try again
        self._rounds: dict[Address, int] = {}
        self._lacks_room = False

    def on_drained(self) -> None:
        if self._lacks_room:
            self.changed.set()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self.changed.wait(self._dispatch(nursery, trio.current_time()))

    def _dispatch(self, nursery: trio.Nursery, now: float) -> float:
        """Start the fetches that are due, and return when to look again."""
        wake_at = math.inf
        self._lacks_room = False
        by_leader: dict[Address, dict[Cursor, int]] = {}
        for partition, cursor in self.cursors.items():
            topic = self._cluster.topics.get(partition.topic)
            if topic and topic.topic_id != NO_ID and cursor.follow(topic.topic_id):
                self.needs_offsets.set()
            if cursor.fetch_offset is None or cursor.error or cursor.is_paused:
                continue
            _, retry_at = self._setbacks.get(partition, (0, now))
            if retry_at > now:
                wake_at = min(wake_at, retry_at)
            elif leader := self._cluster.leader(partition):
                by_leader.setdefault(leader, {})[cursor] = cursor.fetch_offset
            else:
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

    async def _fetch(self, leader: Address, fetch: _Fetch) -> None:
        with fetch.scope:
            try:
                request = self._request(leader, fetch.offsets)
                response = await self._cluster.pool.call(leader, FETCH, request, wait=_MAX_WAIT)
                check(response.error_code, f"fetch from {leader}")
            except KafkaError as error:
                self._failed(fetch.offsets, error)
            else:
                self._deliver(fetch.offsets, response)
        del self._fetches[leader]
        self.changed.set()
        self._on_news()

    def _request(self, leader: Address, offsets: dict[Cursor, int]) -> FetchRequest:
        # A leader fills its response in the order asked, so each partition takes a turn in front.
        self._rounds[leader] = turn = self._rounds.get(leader, -1) + 1
        wanted = sorted(offsets.items(), key=lambda item: item[0].partition)
        turn %= len(wanted)
        topics: list[FetchTopic] = []
        for cursor, offset in wanted[turn:] + wanted[:turn]:
            topic, index = cursor.partition
            if not topics or topics[-1].topic != topic:
                topics.append(FetchTopic(topic, cursor.topic_id or NO_ID))
            epoch = self._cluster.leader_epoch(cursor.partition)
            topics[-1].partitions.append(
                FetchPartition(index, epoch, offset, partition_max_bytes=self._fetch_size)
            )
        return FetchRequest(
            max_wait_ms=milliseconds(_MAX_WAIT),
            min_bytes=1,
            max_bytes=self._fetch_size,
            isolation_level=int(self._read_committed),
            topics=topics,
        )

    def _deliver(self, offsets: dict[Cursor, int], response: FetchResponse) -> None:
        # By id where the broker can, so that a namesake is never read at the old topic's offset.
        names = {cursor.topic_id: cursor.partition.topic for cursor in offsets}
        for topic in response.responses:
            name = topic.topic or names.get(topic.topic_id, "")
            for answer in topic.partitions:
                cursor = self.cursors.get(TopicPartition(name, answer.partition_index))
                # The application may have moved the cursor while the fetch was out.
                if cursor and cursor in offsets and cursor.fetch_offset == offsets[cursor]:
                    self._deliver_to(cursor, answer)

    def _deliver_to(self, cursor: Cursor, answer: PartitionData) -> None:
        if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            if cursor.position == cursor.fetch_offset:
                cursor.fetch_offset = None
                self.needs_offsets.set()
            else:  # What was fetched before the log moved on is handed over first.
                self._back_off(cursor.partition)
        elif answer.error_code:
            self._failed([cursor], refusal(answer.error_code, f"read {cursor.partition}"))
        else:
            self._setbacks.pop(cursor.partition, None)
            if answer.records:
                assert not isinstance(answer.records, Deferred)
                aborted = answer.aborted_transactions if self._read_committed else None
                cursor.add(answer.records, aborted or ())

    def _failed(self, cursors: Iterable[Cursor], error: KafkaError) -> None:
        for cursor in cursors:
            self._back_off(cursor.partition)
            if not error.retriable:
                cursor.error = error
        self._cluster.refresh_soon()

    def _back_off(self, partition: TopicPartition) -> None:
        failures, _ = self._setbacks.get(partition, (0, 0.0))
        self._setbacks[partition] = failures + 1, trio.current_time() + backoff(failures)
