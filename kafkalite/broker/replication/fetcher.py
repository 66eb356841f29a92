"""A follower's one connection to one leader, for all the partitions that it leads.

A reply is applied, and the next fetch sent, in the turn in which it arrives. The fetcher's task
connects, and sends the fetches that have to wait for a sync or for room in the socket.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import trio

from kafkalite.broker.log.flusher import Flusher
from kafkalite.broker.log.log import Log
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.model import BrokerInfo, PartitionKey
from kafkalite.broker.replication import follower
from kafkalite.broker.replication.messages import REPLICA_FETCH, ReplicaFetch, ReplicaFetchResult
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.replication.throttle import Throttles
from kafkalite.net.calls import failure_of
from kafkalite.net.peer import Dialer, Peer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.parts import Part

logger = logging.getLogger(__name__)

_RECONNECT_DELAY = 0.1
_FAILURE_BACKOFF = 1.0
_SILENCE_TIMEOUT = 10.0  # beyond the wait that the fetch asked for


class ReplicaFetcher:
    """It is replaced when either broker registers again."""

    def __init__(
        self,
        cache: MetadataCache,
        dialer: Dialer,
        flusher: Flusher,
        throttles: Throttles,
        connection_numbers: Iterator[int],  # shared by all of this broker's fetchers
        leader: BrokerInfo,
        identity: Identity,
    ) -> None:
        self.leader = leader
        self.identity = identity
        self._dialer = dialer
        self._flusher = flusher
        self._throttles = throttles
        self._connection_numbers = connection_numbers
        self.partitions: dict[PartitionKey, Partition] = {}
        self._connection_number = -1
        self._max_wait_ms = cache.settings[config_keys.REPLICA_FETCH_WAIT_MAX_MS]
        self._moved: dict[PartitionKey, None] = {}  # positions that the leader has not been sent
        self._retry_at: dict[PartitionKey, float] = {}
        self._task_is_needed = Wakeup()
        self._scope = trio.CancelScope()
        self._is_stopped = False
        self._unanswered = 0
        self._heard_at = 0.0
        # What is left of a fetch, and the logs to sync before it goes.
        self._unsent: tuple[Sequence[Part], list[Log]] | None = None
        self._failure: Exception | None = None

    def add(self, partition: Partition) -> None:
        self.partitions[partition.key] = partition
        partition.fetcher = self
        self.report(partition.key)

    def remove(self, key: PartitionKey) -> None:
        self.partitions.pop(key).fetcher = None
        self._moved[key] = None

    def report(self, key: PartitionKey) -> None:
        self._moved[key] = None
        self._task_is_needed.set()

    def stop(self) -> None:
        self._is_stopped = True
        self._scope.cancel()
        for partition in self.partitions.values():
            partition.fetcher = None

    async def run(self) -> None:
        with self._scope:
            while True:
                failure = await failure_of(self._connect())
                logger.debug("Fetching from broker %d: %s", self.leader.id, failure)
                await trio.sleep(_RECONNECT_DELAY)

    async def _connect(self) -> None:
        with await self._dialer.dial(self.leader.endpoints) as peer:
            await self._replicate(peer)

    async def _replicate(self, peer: Peer) -> None:
        self._connection_number = next(self._connection_numbers)
        self._moved = dict.fromkeys(self.partitions)
        self._unanswered, self._unsent, self._failure = 0, None, None
        self._heard_at = trio.current_time()
        patience = self._max_wait_ms / 1000 + _SILENCE_TIMEOUT
        peer.connection.watch(partial(self._read, peer))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send_slowly, peer)
            while trio.current_time() < self._heard_at + patience:
                await trio.sleep_until(self._heard_at + patience)
            raise TimeoutError("it has not answered")

    def _read(self, peer: Peer) -> None:
        connection = peer.connection
        if self._is_stopped or connection.is_closed:  # since the selector named it
            return
        try:
            reply = connection.receive_now()
            while reply is not None:
                self._unanswered -= 1
                result, records = peer.decode(REPLICA_FETCH, reply)
                self._apply(result, records)
                reply = connection.receive_now() if connection.has_more else None
            self._send_if_due(peer)
        except Exception as error:
            connection.unwatch()
            self._failure = error
            self._task_is_needed.set()

    def _send_if_due(self, peer: Peer) -> None:
        """Keep one fetch waiting at the leader, and send a second only to bring news."""
        while self._unsent is None and self._unanswered < (2 if self._moved else 1):
            fetch, unsynced = self._next_fetch()
            self._unanswered += 1
            parts = peer.encode(REPLICA_FETCH, fetch)
            if (rest := parts if unsynced else peer.connection.send_now(parts)) is not None:
                self._unsent = rest, unsynced
                self._task_is_needed.set()

    async def _send_slowly(self, peer: Peer) -> None:
        while not self._failure:
            self._send_if_due(peer)
            if self._unsent is None:
                await self._task_is_needed.wait()
                continue
            parts, unsynced = self._unsent
            async with trio.open_nursery() as nursery:
                for log in unsynced:
                    nursery.start_soon(self._flusher.sync, log, log.end_offset)
            await peer.connection.send(parts)
            self._unsent = None
        raise self._failure

    def _next_fetch(self) -> tuple[ReplicaFetch, list[Log]]:
        """Also returns the logs that must be on disk before it is sent."""
        moved, self._moved = self._moved, {}
        positions, forgotten, unsynced = [], [], []
        for key in moved:
            if (partition := self.partitions.get(key)) is None:
                forgotten.append(key)
                continue
            positions.append(follower.position_of(partition))
            # A position acknowledges the records before it, so `flush.messages` holds it back.
            if partition.is_sync_due() or (partition.state.adding and self._is_new(partition)):
                unsynced.append(partition.log)
        number, allowance = self._connection_number, self._throttles.allowance()
        wait_ms = self._max_wait_ms
        fetch = ReplicaFetch(self.identity, number, wait_ms, positions, forgotten, allowance)
        return fetch, unsynced

    def _is_new(self, partition: Partition) -> bool:
        """A move deletes copies that have long been on disk, so this one must get there first."""
        state, log, me = partition.state, partition.log, self.identity.broker_id
        return me in state.adding and me not in state.isr and log.synced_offset < log.end_offset

    def _apply(self, result: ReplicaFetchResult, records: memoryview) -> None:
        now = self._heard_at = trio.current_time()
        start = 0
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
        if self._retry_at:
            for key in [key for key, at in self._retry_at.items() if at <= now]:
                del self._retry_at[key]
                self._moved[key] = None
