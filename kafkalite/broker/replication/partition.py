"""One local replica: its log, its role, and the requests that wait on it. Nothing here awaits.

A produce request calls `stage` and, with `acks=all`, `when_committed`. At the end of that turn,
`write_staged` stores all the new batches and offers them to the followers. Each fetch by a follower
calls `follower_fetched`, which may advance the high watermark and so answer the producer.
"""

import logging
import math
from collections import deque
from collections.abc import Callable
from typing import Protocol

import trio

from kafkalite.broker.log.log import Log, LogConfig
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import DiskState, PartitionKey, PartitionState
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.replication.leadership import Leadership
from kafkalite.protocol.batch import BatchHeader, read_header
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker, build_marker

logger = logging.getLogger(__name__)

Callback = Callable[[ErrorCode], None]
_Queue = deque[tuple[int, Callback, float]]  # the offset awaited, and until when


class Effects(Protocol):
    """The slow work that a partition asks for."""

    def watch(self, partition: "Partition") -> None:
        """Call its `check_progress` now and then, until that returns False."""

    def propose_isr(self, partition: "Partition") -> None: ...

    def sync(self, partition: "Partition") -> None: ...


class FollowerListener(Protocol):
    def offer(self, key: PartitionKey, *, urgent: bool) -> None:
        """There is something new for the follower: records if urgent, else only offsets."""


class LeaderFetcher(Protocol):
    def report(self, key: PartitionKey) -> None:
        """The leader should hear this follower's position again."""


class Reader(Protocol):
    def set(self) -> None: ...


class Partition:
    def __init__(
        self, key: PartitionKey, topic_id: bytes, log: Log, cache: MetadataCache, effects: Effects
    ) -> None:
        self.key = key
        self.topic_id = topic_id
        self.log = log
        self.state = PartitionState(())
        self.settings = cache.settings
        self.leadership: Leadership | None = None
        self.follower_sessions: dict[int, FollowerListener] = {}
        self.fetcher: LeaderFetcher | None = None  # while it follows
        self.readers: dict[Reader, None] = {}  # woken by new offsets, and by a change of role
        self.sync_due_at = 0  # nothing before this offset is acknowledged until it is on disk
        self._commits_after_sync = False  # as the leader of an ISR that is all on one machine
        self._syncs_every_write = False
        self._cache = cache
        self._effects = effects
        self._awaiting_commit: _Queue | None = None
        self._awaiting_sync: _Queue | None = None

    def __str__(self) -> str:
        return f"{self.key[0]}-{self.key[1]}"

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.settings[config_keys.CLEANUP_POLICY]

    def update(self, state: PartitionState, settings: Settings, now: float) -> None:
        """Take the role that the controller has given this replica."""
        if settings is not self.settings or not self.state.replicas:
            self.settings = settings
            self.log.config = LogConfig(
                settings[config_keys.SEGMENT_BYTES], settings[config_keys.SEGMENT_MS]
            )
        if state.leader_epoch != self.state.leader_epoch:
            self.resign()
            self.log.check_no_epoch_after(state.leader_epoch)
        self.state = state
        if self.leadership:
            self.leadership.state_changed(state, now)
        elif state.leader == self._cache.broker_id:
            self.log.begin_epoch(state.leader_epoch)
            max_lag = settings[config_keys.REPLICA_LAG_TIME_MAX_MS] / 1000
            self.leadership = Leadership(
                state, self.log.end_offset, max_lag, self._may_join_isr, now
            )
        self._syncs_every_write = state.is_handing_over or not settings[config_keys.FLUSH_MS]
        self._commits_after_sync = (
            self.leadership is not None
            and settings.given(config_keys.FLUSH_MESSAGES) is None
            and not self._has_copy_on_another_machine()
        )
        # For what it wrote in an earlier role or life, or while another machine had it too.
        if self.leadership and self.is_sync_due():
            self._effects.sync(self)
        self.review(now)

    def _has_copy_on_another_machine(self) -> bool:
        """If not, one power cut could take a record from the whole ISR, unless it is on disk."""
        brokers = self._cache.brokers
        me = brokers.get(self._cache.broker_id)
        return me is not None and any(
            brokers[other].is_apart_from(me) for other in self.state.isr if other in brokers
        )

    def _may_join_isr(self, broker: int, broker_epoch: int) -> bool:
        is_healthy = self.state.disk_state_of(broker) is DiskState.HEALTHY
        return is_healthy and self._cache.is_active(broker, broker_epoch)

    def resign(self) -> None:
        self.leadership = None
        self._commits_after_sync = False
        self.follower_sessions = {}
        _fail(self._awaiting_commit, ErrorCode.NOT_LEADER_OR_FOLLOWER)
        _fail(self._awaiting_sync, ErrorCode.NOT_LEADER_OR_FOLLOWER)
        self._wake_readers()

    def require_leader(self, leader_epoch: int = -1) -> Leadership:
        """`leader_epoch` is the one that the client believes in, if it says (KIP-320)."""
        if leader_epoch != -1 and leader_epoch < self.state.leader_epoch:
            raise ApiError(ErrorCode.FENCED_LEADER_EPOCH)
        if leader_epoch > self.state.leader_epoch:
            raise ApiError(ErrorCode.UNKNOWN_LEADER_EPOCH)
        if self.leadership is None:
            raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        return self.leadership

    # Writing, as leader

    def is_new_to(self, producer_id: int) -> bool:
        """Whether the producer has written here, but only under earlier leaders."""
        state, leadership = self.log.producers.states.get(producer_id), self.leadership
        if state is None or leadership is None or not state.batches:
            return False
        return state.batches[-1].base_offset < leadership.start_offset

    def append(
        self, batch: memoryview, header: BatchHeader, *, needs_isr: bool, now: float
    ) -> tuple[int, int, int]:
        """As `stage`, but it is written at once, and a failure of the disk is raised."""
        placed = self.stage(batch, header, needs_isr=needs_isr)
        self._write(now)
        return placed

    def stage(
        self, batch: memoryview, header: BatchHeader, *, needs_isr: bool
    ) -> tuple[int, int, int]:
        """Give a validated batch its place. Returns its base offset, next offset and timestamp."""
        leadership, log = self.require_leader(), self.log
        if needs_isr and leadership.is_under_min_isr(
            self.settings.given(config_keys.MIN_INSYNC_REPLICAS)
        ):
            raise ApiError(
                ErrorCode.NOT_ENOUGH_REPLICAS,
                f"Too few replicas of {self} are in sync for min.insync.replicas: "
                f"only {list(self.state.isr)}.",
            )
        if header.producer_id >= 0 and (original := log.producers.check(header)):
            return original.base_offset, original.next_offset, original.max_timestamp
        header = log.stage(batch, self.state.leader_epoch)
        return header.base_offset, header.next_offset, header.max_timestamp

    def write_staged(self) -> None:
        """A failure of the disk reaches those who wait for the batches that it has cost."""
        try:
            self._write(trio.current_time())
        except OSError as error:
            logger.error("Cannot write to %s: %s", self, error)

    def _write(self, now: float) -> None:
        leadership, log = self.require_leader(), self.log
        before = log.end_offset
        try:
            log.write_staged()
        except OSError:
            _fail_beyond(self._awaiting_commit, log.end_offset)
            _fail_beyond(self._awaiting_sync, log.end_offset)
            raise
        finally:
            if log.end_offset > before:  # also if it failed at a second segment
                leadership.appending_at(before, now)
                self._announce_batches(leadership, now)

    def _announce_batches(self, leadership: Leadership, now: float) -> None:
        self._effects.watch(self)
        for session in self.follower_sessions.values():
            session.offer(self.key, urgent=True)
        if self.is_sync_due():
            self._effects.sync(self)
        self._advance_high_watermark(leadership, now)
        _complete(self._awaiting_sync, self._stored_offset())

    def append_marker(self, marker: Marker, now_ms: int, now: float) -> None:
        self.log.producers.check_marker(marker)
        batch = memoryview(build_marker(marker, now_ms))
        self.append(batch, read_header(batch), needs_isr=True, now=now)

    def is_sync_due(self) -> bool:
        log = self.log
        unsynced = log.end_offset - max(log.synced_offset, self.sync_due_at)
        if unsynced >= self.settings[config_keys.FLUSH_MESSAGES] or self._syncs_every_write:
            self.sync_due_at = log.end_offset
        self.sync_due_at = min(self.sync_due_at, log.end_offset)
        due_at = log.end_offset if self._commits_after_sync else self.sync_due_at
        return due_at > log.synced_offset

    def when_committed(self, offset: int, callback: Callback, deadline: float = math.inf) -> None:
        """Call back when everything before `offset` is committed, or may never be."""
        if offset <= self.log.high_watermark:
            callback(ErrorCode.NONE)
        elif self._awaiting_commit is None:
            self._awaiting_commit = deque([(offset, callback, deadline)])
        else:
            self._awaiting_commit.append((offset, callback, deadline))

    def when_stored(self, offset: int, callback: Callback, deadline: float = math.inf) -> None:
        """Call back when everything before `offset` is as safe here as `flush.messages` asks."""
        if offset <= self._stored_offset():
            callback(ErrorCode.NONE)
        elif self._awaiting_sync is None:
            self._awaiting_sync = deque([(offset, callback, deadline)])
        else:
            self._awaiting_sync.append((offset, callback, deadline))

    def advance_start_offset(self, offset: int) -> None:
        self.log.advance_start_offset(offset)
        for session in self.follower_sessions.values():
            session.offer(self.key, urgent=True)
        self._wake_readers()

    # Following the followers

    def follower_fetched(
        self, broker: int, broker_epoch: int, offsets: tuple[int, int], now: float
    ) -> None:
        leadership = self.require_leader()
        start_moved = offsets[0] != leadership.followers[broker].start_offset
        leadership.fetched(broker, broker_epoch, offsets, self.log.end_offset, now)
        self.review(now)
        if start_moved:
            self._wake_readers()

    def check_progress(self, now: float) -> bool:
        """Time out slow followers and waiting producers. Returns whether any may be left."""
        if not (leadership := self.leadership):
            return False
        # With no controller to shrink the ISR, nothing else would empty these.
        self._awaiting_commit = _without_overdue(self._awaiting_commit, now)
        self._awaiting_sync = _without_overdue(self._awaiting_sync, now)
        log, state = self.log, self.state
        if leadership.propose_shrink(log.end_offset, now):
            self._effects.propose_isr(self)
        if log.high_watermark < log.end_offset or len(state.isr) < len(state.replicas):
            self.review(now)
            return True
        return any(each.end_offset < log.end_offset for each in leadership.followers.values())

    def review(self, now: float) -> None:
        """As leader: grow the ISR and advance the high watermark, if what has changed allows it."""
        if not (leadership := self.leadership):
            return
        self._effects.watch(self)
        if leadership.propose_growth(self.log.high_watermark, now):
            self._effects.propose_isr(self)
        _complete(self._awaiting_sync, self._stored_offset())
        self._advance_high_watermark(leadership, now)

    def _advance_high_watermark(self, leadership: Leadership, now: float) -> None:
        min_isr = self.settings.given(config_keys.MIN_INSYNC_REPLICAS)
        own_offset = self.log.synced_offset if self._commits_after_sync else self._stored_offset()
        offset = leadership.replicated_offset(own_offset, now)
        if offset > self.log.high_watermark and leadership.may_commit(min_isr):
            self.log.advance_high_watermark(offset)
            self._wake_readers()
            _complete(self._awaiting_commit, offset)
            for session in self.follower_sessions.values():
                session.offer(self.key, urgent=False)
        if self._awaiting_commit and leadership.is_under_min_isr(min_isr):
            _fail(self._awaiting_commit, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)

    def _stored_offset(self) -> int:
        log = self.log
        return log.synced_offset if log.synced_offset < self.sync_due_at else log.end_offset

    def _wake_readers(self) -> None:
        for reader in self.readers:
            reader.set()


def _complete(waiting: _Queue | None, offset: int) -> None:
    while waiting and waiting[0][0] <= offset:
        waiting.popleft()[1](ErrorCode.NONE)


def _fail(waiting: _Queue | None, error: ErrorCode) -> None:
    while waiting:
        waiting.popleft()[1](error)


def _fail_beyond(waiting: _Queue | None, end_offset: int) -> None:
    """A retry waits for its original's offset, so the queue need not be in order."""
    if waiting:
        lost = deque(entry for entry in waiting if entry[0] > end_offset)
        kept = [entry for entry in waiting if entry[0] <= end_offset]
        waiting.clear()
        waiting.extend(kept)
        _fail(lost, ErrorCode.KAFKA_STORAGE_ERROR)


def _without_overdue(waiting: _Queue | None, now: float) -> _Queue | None:
    """Even empty, a queue takes 760 bytes, which an idle partition need not keep."""
    if not waiting:
        return None
    _fail(deque(entry for entry in waiting if entry[2] < now), ErrorCode.REQUEST_TIMED_OUT)
    return deque(entry for entry in waiting if entry[2] >= now)
