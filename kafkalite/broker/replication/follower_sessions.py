"""The leader's side of replication: answering its followers' fetches.

A session remembers one follower's position in each partition. A position tells the leader both what
to send next and what the follower has, which is what moves the high watermark.
"""

import logging
from collections.abc import Mapping, Sequence

import trio

from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication import tombstones
from kafkalite.broker.replication.messages import (
    Position,
    Progress,
    ReplicaFetch,
    ReplicaFetchResult,
)
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.replication.throttle import Bucket, Throttles
from kafkalite.net.peer import PeerRequest
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Part

logger = logging.getLogger(__name__)

_MAX_REPLY_BYTES = 8 * 1024 * 1024
_MAX_PARTITION_BYTES = 2 * 1024 * 1024
_FORGET_AFTER = 600.0  # a follower that has been silent so long comes back on a new connection


class FollowerSessions:
    """Each follower's latest connection. What was delayed on an earlier one must not count."""

    def __init__(self, partitions: Mapping[PartitionKey, Partition], throttles: Throttles) -> None:
        self._partitions = partitions
        self._throttles = throttles
        self._latest: dict[int, tuple[tuple[int, int], FollowerSession]] = {}

    def fetch(self, request: PeerRequest, fetch: ReplicaFetch) -> PendingReply:
        follower = fetch.follower
        connection = follower.broker_epoch, fetch.connection_number
        known = self._latest.get(follower.broker_id)
        if known and connection < known[0]:
            raise ApiError(ErrorCode.STALE_BROKER_EPOCH)
        if not known or connection > known[0]:
            if known:
                known[1].close()
            self._forget_silent()
            session = FollowerSession(self._partitions, self._throttles, follower)
            known = self._latest[follower.broker_id] = connection, session
        return known[1].fetch(request, fetch)

    def _forget_silent(self) -> None:
        for broker_id, (_, session) in list(self._latest.items()):
            if trio.current_time() - session.fetched_at > _FORGET_AFTER:
                session.close()
                del self._latest[broker_id]

    def reconsider(self, key: PartitionKey, now: float) -> None:
        for _, session in self._latest.values():
            session.consider(key, now)


class FollowerSession:
    """One connection from a follower.

    A position under another leader epoch is not answered. One of the two brokers is about to hear
    from the controller, and then the position is sent or looked at again.
    """

    def __init__(
        self, partitions: Mapping[PartitionKey, Partition], throttles: Throttles, follower: Identity
    ) -> None:
        self._partitions = partitions
        self._throttles = throttles
        self._follower = follower
        self._positions: dict[PartitionKey, Position] = {}
        self._with_news: dict[PartitionKey, None] = {}
        self._is_urgent = False
        self._held: dict[PartitionKey, None] = {}  # by a throttle, until `_release_at`
        self._release_at = 0.0
        self._follower_bucket: Bucket | None = None
        self._latest: _WaitingFetch | None = None
        self.fetched_at = 0.0

    def fetch(self, request: PeerRequest, fetch: ReplicaFetch) -> PendingReply:
        for key in fetch.forgotten:
            self._positions.pop(key, None)
        now = self.fetched_at = trio.current_time()
        for position in fetch.positions:
            self._positions[position.key] = position
            self.consider(position.key, now)
        if self._latest:
            self._latest.set_ready()
        allowed, deadline = fetch.allowance, now + fetch.max_wait_ms / 1000
        self._follower_bucket = Bucket(allowed.rate, allowed.balance, now) if allowed else None
        if self._held:
            deadline = min(deadline, self._release_at)
        self._latest = _WaitingFetch(self, request, deadline)
        self._latest.is_ready = self._is_urgent
        return self._latest

    def consider(self, key: PartitionKey, now: float) -> None:
        """Count the follower's position, provided that its log agrees with ours."""
        position = self._positions.get(key)
        if not position or not (partition := self._led_partition(position)):
            return
        if _disagreement(partition, position):
            self.offer(key, urgent=True)
            return
        follower, log = self._follower, partition.log
        partition.follower_sessions[follower.broker_id] = self
        offsets = position.start_offset, position.end_offset
        partition.follower_fetched(follower.broker_id, follower.broker_epoch, offsets, now)
        tombstones.note_position(partition, follower.broker_id, position)
        self.offer(key, urgent=position.end_offset < log.end_offset)

    def offer(self, key: PartitionKey, *, urgent: bool) -> None:
        if key in self._positions:
            self._with_news[key] = None
            if urgent and not self._is_urgent:
                self._is_urgent = True
                if self._latest:
                    self._latest.set_ready()

    def close(self) -> None:
        self._positions.clear()
        self._latest = None  # which refers back to this session

    def answer(self, fetch: "_WaitingFetch") -> list[Part]:
        answers: list[Progress] = []
        attached: list[Part] = []
        room = _MAX_REPLY_BYTES
        if self._held and trio.current_time() >= self._release_at:
            self._with_news, self._held = self._held | self._with_news, {}
        # What does not fit stays at the front, so no partition is starved.
        for key in list(self._with_news):
            if room <= 0:
                break
            del self._with_news[key]
            position = self._positions.get(key)
            if position and (partition := self._led_partition(position)):
                progress, batches = self._read(partition, position)
                answers.append(progress)
                attached += batches
                room -= progress.size
        self._is_urgent = bool(self._with_news)
        if self._latest is fetch:
            self._latest = None
        elif self._latest:
            self._latest.is_ready = self._is_urgent
        return fetch.request.reply(ReplicaFetchResult(answers), attached)

    def _read(self, partition: Partition, position: Position) -> tuple[Progress, Sequence[Part]]:
        log = partition.log
        batches: Sequence[Part] = ()
        is_throttled = False
        if progress := _disagreement(partition, position):
            del self._positions[position.key]
            return progress, ()
        try:
            if self._follower.broker_id in partition.state.isr:
                batches = log.read(position.end_offset, log.end_offset, _MAX_PARTITION_BYTES)
            else:
                batches, is_throttled = self._read_to_catch_up(partition, position)
        except DamagedSegment:
            pass  # the log has reported it
        except OSError as error:
            logger.error("Cannot read %s for a follower: %s", partition, error)
        if batches:
            del self._positions[position.key]  # spent: the follower will send the next
        size = sum(map(len, batches))
        progress = Progress(position, log.start_offset, log.high_watermark, size)
        progress.is_throttled = is_throttled
        progress.cleaning = tombstones.cleaning_for(partition, self._follower.broker_id)
        return progress, batches

    def _read_to_catch_up(
        self, partition: Partition, position: Position
    ) -> tuple[Sequence[Part], bool]:
        """As much as the throttles allow, and whether the follower's is among them."""
        log, now, its_bucket = partition.log, trio.current_time(), self._follower_bucket
        buckets = self._throttles.limiting(partition, self._follower.broker_id, its_bucket, now)
        if pauses := [bucket.pause() for bucket in buckets if bucket.balance <= 0]:
            if not self._held:
                self._release_at = now + max(pauses)
            self._held[position.key] = None
            return (), False
        limit = min([_MAX_PARTITION_BYTES, *(bucket.burst for bucket in buckets)])
        batches = log.read(position.end_offset, log.end_offset, limit)
        for bucket in buckets:
            bucket.balance -= sum(map(len, batches))
        return batches, its_bucket in buckets

    def _led_partition(self, position: Position) -> Partition | None:
        partition = self._partitions.get(position.key)
        if (
            partition
            and partition.leadership
            and partition.state.leader_epoch == position.leader_epoch
            and partition.topic_id == position.topic_id
            and self._follower.broker_id in partition.leadership.followers
        ):
            return partition
        return None


def _disagreement(partition: Partition, position: Position) -> Progress | None:
    """The answer for a follower that must truncate or start again. None if the logs agree."""
    log = partition.log
    if position.end_offset >= log.start_offset and position.last_epoch >= 0:
        epoch, end_offset = log.epochs.end_of(position.last_epoch, log.end_offset)
        if epoch >= 0 and (epoch < position.last_epoch or end_offset < position.end_offset):
            return Progress(position, log.start_offset, diverges=(epoch, end_offset))
    is_in_range = log.start_offset <= position.end_offset <= log.end_offset
    if not is_in_range or tombstones.may_miss_tombstones(position, log):
        return Progress(position, log.start_offset, is_out_of_range=True)
    return None


class _WaitingFetch(PendingReply):
    def __init__(self, session: FollowerSession, request: PeerRequest, deadline: float) -> None:
        super().__init__(deadline)
        self._session = session
        self.request = request

    def encode(self) -> list[Part]:
        return self._session.answer(self)
