"""Fetches fixed ranges of offsets, for `Consumer.read`.

A consumer's own fetcher finds a new place when the log changes under it. This one fails instead,
since its caller relies on having seen everything.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer.decoding import Decoder, checked_batches
from kafkalite.client._consumer.fetcher import send_fetch
from kafkalite.client._consumer.outcomes import Batches, Outcomes
from kafkalite.client._consumer.record import TransactionState
from kafkalite.client._errors import BadRecordError, KafkaError, check, refusal
from kafkalite.client._model import TopicPartition, are_different_topics
from kafkalite.net.network import Address
from kafkalite.protocol.batch import NO_LEADER_EPOCH, BatchHeader
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.fetch import (
    FetchPartition,
    FetchRequest,
    FetchTopic,
    PartitionData,
)


@dataclass(eq=False)
class Span:
    partition: TopicPartition
    topic_id: bytes
    decoder: Decoder
    offset: int  # from which it has yet to be fetched
    stop: int
    epoch: int = NO_LEADER_EPOCH  # of the last batch
    stable_offset: float = math.inf
    failures: int = 0
    retry_at: float = -math.inf
    obstacle: str = "Its leader did not answer."


class Piece(NamedTuple):
    """A stored batch, or with no `state` one that the application is not to see."""

    header: BatchHeader
    batch: memoryview
    state: TransactionState | None


@dataclass
class Fetched:
    """One partition's part of one fetch."""

    span: Span
    offset: int  # from which it has yet to be decoded
    pieces: deque[Piece]
    stable_offset: int
    end_offset: int
    size: int
    damage: BadRecordError | None  # which comes after the pieces


class SpanFetcher:
    """Its tasks last for one request each, so it may be dropped at any time."""

    def __init__(
        self,
        cluster: Cluster,
        spans: list[Span],
        fetch_size: int,
        read_committed: bool,
        on_change: Callable[[], None],
    ) -> None:
        self.spans = [span for span in spans if span.offset < span.stop]  # those left to fetch
        self.fetched: deque[Fetched] = deque()
        self.failure: KafkaError | None = None
        self._cluster = cluster
        self._fetch_size = fetch_size
        self._read_committed = read_committed
        self._on_change = on_change
        self._size = 0  # of what is `fetched`
        self._has_changed = True  # Going through the spans for each batch would be quadratic.
        self._busy_leaders: set[Address] = set()
        self._fetches: dict[Span, tuple[Address, trio.CancelScope]] = {}
        self._outcomes = {
            span: Outcomes(cluster, span.partition, partial(self._look_ahead, span))
            for span in self.spans
        }

    def dispatch(self, nursery: trio.Nursery) -> None:
        """Start the fetches that are due, unless enough is waiting to be decoded."""
        if (
            self.failure
            or self._size > self._fetch_size
            or (self.fetched and not self._has_changed)
        ):
            return
        self._has_changed = False
        now = trio.current_time()
        due: dict[tuple[Address, bool], list[Span]] = {}
        for span in self.spans:
            topic, leader = span.partition.topic, self._cluster.leader(span.partition)
            known = self._cluster.topics.get(topic)
            if not known or are_different_topics(known.topic_id, span.topic_id):
                self.failure = _lost(span, "Its topic was deleted during the read")
            elif span in self._fetches:
                asked, scope = self._fetches[span]
                if leader and leader != asked:  # A paused broker would never answer.
                    scope.cancel()
            elif not leader:
                span.obstacle = "It has no leader."
                self._cluster.refresh_soon()
            elif span.retry_at <= now:
                # Only a committed read says what was aborted, so it goes as far as it can.
                is_stable = self._read_committed or span.offset < span.stable_offset
                due.setdefault((leader, is_stable), []).append(span)
        for (leader, is_stable), spans in due.items():
            if leader not in self._busy_leaders:
                self._busy_leaders.add(leader)
                scope = trio.CancelScope()
                self._fetches |= dict.fromkeys(spans, (leader, scope))
                nursery.start_soon(self._fetch, leader, spans, is_stable, scope)

    def drop_first(self) -> None:
        self._size -= self.fetched.popleft().size

    async def _fetch(
        self, leader: Address, spans: list[Span], is_stable: bool, scope: trio.CancelScope
    ) -> None:
        before = [(span.offset, span.stable_offset) for span in spans]
        with scope:
            try:
                answers = await self._ask(leader, {span: span.offset for span in spans}, is_stable)
            except KafkaError as error:
                answers = {}
                for span in spans:
                    self._failed(span, error)
            for span, answer in answers.items():
                try:
                    await self._take(span, answer, is_stable)
                except KafkaError as error:
                    self._failed(span, error)
        # A partition also gets nothing when those before it have filled the response.
        if before == [(span.offset, span.stable_offset) for span in spans]:
            for span in spans:
                self._back_off(span)
        for span in spans:
            del self._fetches[span]
        self._busy_leaders.remove(leader)
        self.spans = [span for span in self.spans if span.offset < span.stop]
        self._has_changed = True
        self._on_change()

    async def _ask(
        self, leader: Address, offsets: dict[Span, int], is_stable: bool
    ) -> dict[Span, PartitionData]:
        topics: dict[str, FetchTopic] = {}
        for span, offset in offsets.items():
            name, index = span.partition
            epoch = self._cluster.leader_epoch(span.partition)
            is_checked = offset == span.offset and span.epoch != epoch
            last_epoch = span.epoch if is_checked else NO_LEADER_EPOCH
            asked = FetchPartition(index, epoch, offset, last_epoch, -1, self._fetch_size)
            topics.setdefault(name, FetchTopic(name, span.topic_id)).partitions.append(asked)
        request = FetchRequest(
            max_bytes=self._fetch_size, isolation_level=int(is_stable), topics=[*topics.values()]
        )
        response = await send_fetch(self._cluster, leader, request)
        check(response.error_code, f"fetch from {leader}")
        names = {topic.topic_id: name for name, topic in topics.items()}
        answers = {
            (topic.topic or names.get(topic.topic_id), answer.partition_index): answer
            for topic in response.responses
            for answer in topic.partitions
        }
        return {span: answers[span.partition] for span in offsets if span.partition in answers}

    async def _take(self, span: Span, answer: PartitionData, is_stable: bool) -> None:
        start, stable, end = span.offset, answer.last_stable_offset, answer.high_watermark
        if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            raise _lost(span, f"Offset {start} is not in its log. It may have been deleted")
        check(answer.error_code, f"read {span.partition}")
        if answer.diverging_epoch.epoch >= 0:
            raise _lost(span, "Its log was truncated during the read")
        pieces, reached, damage = self._split(span, answer)
        if not is_stable:
            pieces = await self._mark_unstable(span, pieces, stable)
        span.stable_offset = stable
        if reached > start:
            size = sum(len(piece.batch) for piece in pieces)
            self.fetched.append(Fetched(span, start, deque(pieces), stable, end, size, damage))
            self._size += size
            span.offset, span.failures = reached, 0
            span.epoch = pieces[-1].header.leader_epoch if pieces else span.epoch
            span.obstacle = "Its leader did not answer."
        elif stable <= start < end:
            span.obstacle = f"A transaction has been open from offset {stable}."
        else:
            span.obstacle = f"Its leader has nothing from offset {start} on."

    def _split(
        self, span: Span, answer: PartitionData
    ) -> tuple[list[Piece], int, BadRecordError | None]:
        """Also returns the offset reached, and what is wrong with the batch there, if anything."""
        pieces, reached = [], span.offset
        aborted: TransactionState | None = None if self._read_committed else "aborted"
        batches = checked_batches(answer.records or b"", answer.aborted_transactions or ())
        try:
            for header, batch, is_aborted in batches:
                if header.next_offset > reached:
                    state = None if header.is_control else aborted if is_aborted else "committed"
                    pieces.append(Piece(header, batch, state))
                    if (reached := header.next_offset) >= span.stop:
                        break
        except ApiError as error:
            return pieces, reached + 1, span.decoder.bad(reached, reached + 1, error.message)
        return pieces, reached, None

    async def _mark_unstable(self, span: Span, pieces: list[Piece], stable: int) -> list[Piece]:
        outcomes = await self._outcomes[span].of([(p.header, p.batch) for p in pieces])

        def state(header: BatchHeader) -> TransactionState:
            is_commit = outcomes.get(header.base_offset) if header.is_transactional else True
            if not is_commit:
                return "open" if is_commit is None else "aborted"
            return "committed" if header.base_offset < stable else "held-back"

        return [p._replace(state=state(p.header)) if p.state else p for p in pieces]

    async def _look_ahead(self, span: Span, offset: int) -> Batches:
        action = f"read {span.partition}"
        leader = self._cluster.require_leader(span.partition, action)
        if not (answer := (await self._ask(leader, {span: offset}, False)).get(span)):
            raise refusal(ErrorCode.THROTTLING_QUOTA_EXCEEDED, action)
        check(answer.error_code, action)
        try:
            batches = list(checked_batches(answer.records or b"", ()))
        except ApiError as error:
            raise refusal(error.code, action, error.message, final=True) from None
        return [(header, batch) for header, batch, _ in batches if header.next_offset > offset]

    def _failed(self, span: Span, error: KafkaError) -> None:
        if not error.retriable:
            self.failure = self.failure or error
        span.obstacle = str(error)
        self._back_off(span)
        self._cluster.refresh_soon()

    def _back_off(self, span: Span) -> None:
        if span.retry_at <= (now := trio.current_time()):
            span.retry_at = now + backoff(span.failures)
            span.failures += 1


def _lost(span: Span, cause: str) -> KafkaError:
    return refusal(ErrorCode.OFFSET_OUT_OF_RANGE, f"read all of {span.partition}", cause)
