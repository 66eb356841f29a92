"""Keeps the assigned partitions' cursors supplied, by fetching from each of their leaders."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer.cursor import Cursor, OutOfRange
from kafkalite.client._consumer.fetch_session import FetchSession, Question, Questions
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
    FetchRequest,
    FetchResponse,
    PartitionData,
)

_MAX_WAIT = 0.5  # how long a leader with nothing new holds a fetch
_SHORT_WAIT = 0.02
_LAST_BY_NAME = 12  # the last version of Fetch that needs no topic ids
_STALL_WARNING_AFTER = 10.0  # longer than a failover takes
_FAILURES_WHILE_STALE = 50  # about as long
_LARGE_BLOCK = 12 * 1024 * 1024

_ByCursor = dict[Cursor, int]
_Fetch = Callable[[], Awaitable[bool]]


async def send_fetch(
    cluster: Cluster, leader: Address, request: FetchRequest, *, is_by_name: bool = False
) -> FetchResponse:
    """A Kafka whose topics have no ids still offers the versions that name topics only by id."""
    is_by_name = is_by_name or any(topic.topic_id == NO_ID for topic in request.topics)
    newest, wait = _LAST_BY_NAME if is_by_name else None, request.max_wait_ms / 1000
    is_in_session = request.session_epoch >= 0
    return await cluster.pool.call(
        leader, FETCH, request, wait=wait, newest=newest, is_in_session=is_in_session
    )


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system beyond twice the largest block yet freed.

    With a fetch as the largest, the next would take a page fault for every 4 KB.
    """
    bytes(_LARGE_BLOCK)  # never touched, so it takes no time or memory


@dataclass
class _Leader:
    session: FetchSession = field(default_factory=lambda: FetchSession(is_kept=True))
    asked: _ByCursor | None = None  # by the fetch that it may be holding
    has_short_fetch: bool = False
    rounds: int = 0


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
        self._leaders: defaultdict[Address, _Leader] = defaultdict(_Leader)
        self._retries: dict[TopicPartition, tuple[int, float]] = {}  # failures, when to try again
        self._lacks_room = False
        _keep_freed_memory()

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
                self._lacks_room = False
                by_leader, wake_at = self._fetchable()
                for address, offsets in by_leader.items():
                    if fetch := self._next_fetch(address, offsets):
                        nursery.start_soon(self._catch_up, address, fetch)
                await self.changed.wait(wake_at)

    async def _catch_up(self, address: Address, fetch: _Fetch | None) -> None:
        """The next request leaves before any other task runs, so the leader works as we decode."""
        while fetch and await fetch():
            by_leader, _ = self._fetchable()
            fetch = self._next_fetch(address, by_leader.get(address, {}))

    def _fetchable(self) -> tuple[dict[Address, _ByCursor], float]:
        """The offsets that each leader can be asked for, and when to look again."""
        now, wake_at = trio.current_time(), math.inf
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
        return by_leader, wake_at

    def _next_fetch(self, address: Address, offsets: _ByCursor) -> _Fetch | None:
        """A partition that is new here, or has moved, must not wait out an idle fetch.

        To cancel that would close its connection. So until it returns, they get short fetches.
        """
        leader = self._leaders[address]
        held = leader.asked or {}
        unasked = {cursor: at for cursor, at in offsets.items() if held.get(cursor) != at}
        if leader.has_short_fetch or not unasked:
            return None
        if sum(cursor.buffered_bytes for cursor in offsets) >= self._fetch_size:
            self._lacks_room = True
            return None
        if held:
            leader.has_short_fetch = True
        else:
            leader.asked = unasked
        return partial(self._fetch, address, unasked, is_short=bool(held))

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

    async def _fetch(self, address: Address, offsets: _ByCursor, *, is_short: bool) -> bool:
        """Returns whether it brought records, and the leader has more."""
        leader = self._leaders[address]
        session = FetchSession(is_kept=False) if is_short else leader.session
        questions = self._questions(leader, offsets)
        is_urgent = is_short or not all(cursor.ends for cursor in offsets)
        asked_at = trio.current_time()
        request = FetchRequest(
            max_wait_ms=milliseconds(_SHORT_WAIT if is_urgent else _MAX_WAIT),
            min_bytes=1,
            max_bytes=self._fetch_size,
            isolation_level=int(self.read_committed),
        )
        session.fill_in(request, questions)
        try:
            response = await send_fetch(
                self._cluster, address, request, is_by_name=session.is_by_name
            )
            if session.accept(request, response):
                check(response.error_code, f"fetch from {address}")
                for partition, answer in session.answers(response):
                    cursor = self.cursors.get(partition)
                    # The application may have moved the cursor while the fetch was out.
                    if cursor and cursor in offsets and cursor.fetch_offset == offsets[cursor]:
                        self._deliver_to(cursor, questions[partition].leader_epoch, answer)
                        if not answer.error_code:
                            cursor.ends_at = asked_at
        except KafkaError as error:
            self._failed([c for c, at in offsets.items() if c.fetch_offset == at], error)
        if is_short:
            leader.has_short_fetch = False
        else:
            leader.asked = None
        self.changed.set()
        self.on_change()
        return any(c.ends and at < (c.fetch_offset or 0) < c.ends[0] for c, at in offsets.items())

    def _questions(self, leader: _Leader, offsets: _ByCursor) -> Questions:
        """The answers are of these epochs, whatever is heard of an election in the meantime."""
        # A leader fills its response in the order asked, so each partition takes a turn in front.
        wanted = sorted(offsets.items(), key=lambda item: item[0].partition)
        turn = leader.rounds % len(wanted)
        leader.rounds += 1
        questions = {}
        for cursor, offset in wanted[turn:] + wanted[:turn]:
            epoch = self._cluster.leader_epoch(cursor.partition)
            # A log is not truncated within an epoch. And once Kafka has moved one to another disk,
            # it calls any offset out of range that comes with a current epoch that has no records.
            if (last_epoch := cursor.epoch_before(offset)) == epoch:
                last_epoch = NO_LEADER_EPOCH
            questions[cursor.partition] = Question(cursor.topic_id, epoch, offset, last_epoch)
        return questions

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
