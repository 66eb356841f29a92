"""A follower's one connection to one leader, for all the partitions that it leads."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import trio

from kafkalite.broker.log.flusher import Flusher
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.model import BrokerInfo, PartitionKey
from kafkalite.broker.replication import follower
from kafkalite.broker.replication.messages import REPLICA_FETCH, ReplicaFetch, ReplicaFetchResult
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.replication.throttle import Throttles
from kafkalite.net.peer import PEER_FAILURES, Dialer, Peer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError

logger = logging.getLogger(__name__)

_RECONNECT_DELAY = 0.1
_FAILURE_BACKOFF = 1.0
_SILENCE_TIMEOUT = 10.0  # beyond the wait that the fetch asked for


@dataclass(eq=False)
class ReplicaFetcher:
    """It is replaced when either broker registers again."""

    _cache: MetadataCache
    _dialer: Dialer
    _flusher: Flusher
    _throttles: Throttles
    _connection_numbers: Iterator[int]  # shared by all of this broker's fetchers
    leader: BrokerInfo
    identity: Identity

    def __post_init__(self) -> None:
        self.partitions: dict[PartitionKey, Partition] = {}
        self._connection_number = -1
        self._max_wait_ms = self._cache.settings[config_keys.REPLICA_FETCH_WAIT_MAX_MS]
        self._moved: dict[PartitionKey, None] = {}  # positions that the leader has not been sent
        self._retry_at: dict[PartitionKey, float] = {}
        self._has_news = Wakeup()
        self._scope = trio.CancelScope()
        self._unanswered = 0
        self._is_sending = False

    def add(self, partition: Partition) -> None:
        self.partitions[partition.key] = partition
        partition.fetcher = self
        self.report(partition.key)

    def remove(self, key: PartitionKey) -> None:
        self.partitions.pop(key).fetcher = None
        self._moved[key] = None

    def report(self, key: PartitionKey) -> None:
        self._moved[key] = None
        self._has_news.set()

    def stop(self) -> None:
        self._scope.cancel()
        for partition in self.partitions.values():
            partition.fetcher = None

    async def run(self) -> None:
        with self._scope:
            while True:
                try:
                    with await self._dialer.dial(self.leader.endpoints) as peer:
                        await self._replicate(peer)
                except* PEER_FAILURES as group:
                    logger.debug("Fetching from broker %d: %s", self.leader.id, group.exceptions[0])
                await trio.sleep(_RECONNECT_DELAY)

    async def _replicate(self, peer: Peer) -> None:
        self._connection_number = next(self._connection_numbers)
        self._moved = dict.fromkeys(self.partitions)
        self._unanswered, self._is_sending = 0, False
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._announce_news, peer)
            with trio.fail_at(float("inf")) as patience:
                while True:
                    patience.relative_deadline = self._max_wait_ms / 1000 + _SILENCE_TIMEOUT
                    await self._send_if_due(peer)
                    result, records = await peer.receive(REPLICA_FETCH)
                    self._unanswered -= 1
                    self._apply(result, records)

    async def _announce_news(self, peer: Peer) -> None:
        while True:
            await self._has_news.wait()
            await self._send_if_due(peer)

    async def _send_if_due(self, peer: Peer) -> None:
        """Keep one fetch waiting at the leader, and send a second only to bring news."""
        if self._is_sending:
            return
        self._is_sending = True
        while self._unanswered == 0 or (self._unanswered == 1 and self._moved):
            fetch = await self._next_fetch()
            self._unanswered += 1
            await peer.send(REPLICA_FETCH, fetch)
        self._is_sending = False

    async def _next_fetch(self) -> ReplicaFetch:
        moved, self._moved = self._moved, {}
        partitions = [self.partitions[key] for key in moved if key in self.partitions]
        positions = [follower.position_of(partition) for partition in partitions]
        forgotten = [key for key in moved if key not in self.partitions]
        # A position acknowledges the records before it, so `flush.messages` holds it back.
        due = [p.log for p in partitions if p.is_sync_due() or (p.state.adding and self._is_new(p))]
        if due:
            async with trio.open_nursery() as nursery:
                for log in due:
                    nursery.start_soon(self._flusher.sync, log, log.end_offset)
        number, allowance = self._connection_number, self._throttles.allowance()
        return ReplicaFetch(
            self.identity, number, self._max_wait_ms, positions, forgotten, allowance
        )

    def _is_new(self, partition: Partition) -> bool:
        """A move deletes copies that have long been on disk, so this one must get there first."""
        state, log, me = partition.state, partition.log, self.identity.broker_id
        return me in state.adding and me not in state.isr and log.synced_offset < log.end_offset

    def _apply(self, result: ReplicaFetchResult, records: memoryview) -> None:
        now, start = trio.current_time(), 0
        for progress in result.partitions:
            key, end = progress.position.key, start + progress.size
            if progress.is_throttled:
                self._throttles.received(progress.size)
            try:
                partition = self.partitions.get(key)
                if partition and follower.follow(partition, progress, records[start:end]):
                    self._moved[key] = None
            except (OSError, ApiError) as error:
                health = self.partitions[key].log.storage.health
                if isinstance(error, OSError):
                    health.note(error)
                if not health.write_error:  # reported already
                    logger.error("Cannot follow %s-%d: %s", *key, error)
                self._retry_at[key] = now + _FAILURE_BACKOFF
            start = end
        for key in [key for key, at in self._retry_at.items() if at <= now]:
            del self._retry_at[key]
            self._moved[key] = None
