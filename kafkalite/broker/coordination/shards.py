"""A coordinator's shards: one for each partition of its topic that this broker leads."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import trio

from kafkalite.broker.coordination.placement import partition_for
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.errors import ApiError, ErrorCode

logger = logging.getLogger(__name__)

_LOAD_RETRY_DELAY = 5.0


class CoordinatorShard(Protocol):
    async def run(self) -> None:
        """Called once the shard takes requests, and cancelled when it no longer does."""

    def close(self) -> None: ...


S = TypeVar("S", bound=CoordinatorShard)


@dataclass(eq=False)
class Shards(Generic[S]):
    """`_load` replays a partition into a shard, which has no effects until it is run."""

    _topic: str
    _cache: MetadataCache
    _nursery: trio.Nursery
    _load: Callable[[Partition], Awaitable[S]]

    def __post_init__(self) -> None:
        self.loaded: dict[PartitionKey, S] = {}
        self._scopes: dict[PartitionKey, trio.CancelScope] = {}  # loading or loaded
        self._epochs: dict[PartitionKey, int] = {}  # the last leader epoch that was led here
        self._resigned_at: dict[PartitionKey | None, float] = {}

    @property
    def is_loading(self) -> bool:
        return len(self.loaded) < len(self._scopes)

    def shard_for(self, id_: str) -> S:
        return self.at(partition_for(self._cache, self._topic, id_))

    def find(self, id_: str) -> S | None:
        key = partition_for(self._cache, self._topic, id_)
        return self.loaded.get(key) if key else None

    def resigned_at(self, id_: str) -> float:
        """When this broker last stopped being the id's coordinator, if it ever has."""
        return self._resigned_at.get(partition_for(self._cache, self._topic, id_), -math.inf)

    def at(self, key: PartitionKey | None) -> S:
        if key in self.loaded:
            return self.loaded[key]
        is_loading = key in self._scopes
        raise ApiError(
            ErrorCode.COORDINATOR_LOAD_IN_PROGRESS if is_loading else ErrorCode.NOT_COORDINATOR
        )

    def role_changed(self, partition: Partition) -> None:
        """Nothing outlives its leader epoch, so loads cannot finish out of order (KAFKA-10614)."""
        if partition.key[0] != self._topic:
            return
        epoch = partition.state.leader_epoch
        if scope := self._scopes.pop(partition.key, None):
            scope.cancel()
            # Another broker may have led in an epoch that this one never heard of.
            if not partition.leadership or epoch > self._epochs[partition.key] + 1:
                self._resigned_at[partition.key] = trio.current_time()
        if shard := self.loaded.pop(partition.key, None):
            shard.close()
        if partition.leadership:
            self._epochs[partition.key] = epoch
            self._scopes[partition.key] = trio.CancelScope()
            self._nursery.start_soon(self._serve, partition, self._scopes[partition.key])

    async def _serve(self, partition: Partition, scope: trio.CancelScope) -> None:
        with scope:
            started = trio.current_time()
            shard = await self._load_whole(partition)
            await _wait_until_committed(partition)
            # A task that was woken and then cancelled still runs on to its next checkpoint.
            if scope.cancel_called:
                return
            if partition.log.end_offset:
                logger.info("Loaded %s in %d ms", partition, (trio.current_time() - started) * 1000)
            self.loaded[partition.key] = shard
            await shard.run()

    async def _load_whole(self, partition: Partition) -> S:
        """Serving part of a log would take offsets back, or leave transactions half done."""
        await trio.lowlevel.checkpoint_if_cancelled()
        while True:
            try:
                return await self._load(partition)
            except (OSError, ApiError) as error:
                logger.error("Cannot load %s: %s", partition, error)
                await trio.sleep(_LOAD_RETRY_DELAY)


async def _wait_until_committed(partition: Partition) -> None:
    """What lies above the high watermark could be gone after the next election."""
    log, progress = partition.log, Wakeup()
    partition.readers[progress] = None
    try:
        while log.high_watermark < log.end_offset:
            await progress.wait()
    finally:
        del partition.readers[progress]


def append_batch(partition: Partition, batch: memoryview) -> None:
    """Raises the `ApiError` that the coordinator's client should get."""
    try:
        partition.append(batch, read_header(batch), needs_isr=True, now=trio.current_time())
    except ApiError as error:
        raise ApiError(as_coordinator_error(error.code), error.message) from None
    except OSError as error:
        logger.error("Cannot write to %s: %s", partition, error)
        raise ApiError(ErrorCode.NOT_COORDINATOR) from None


def as_coordinator_error(error: ErrorCode) -> ErrorCode:
    """Clients know nothing of the partition, so they hear of its troubles as the coordinator's."""
    if error in (ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND):
        return ErrorCode.COORDINATOR_NOT_AVAILABLE
    return ErrorCode.NOT_COORDINATOR if error == ErrorCode.NOT_LEADER_OR_FOLLOWER else error
