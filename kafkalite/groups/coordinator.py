"""The group coordinator: a shard for each partition of `__consumer_offsets` that is led here."""

import logging
import math
import random
from collections.abc import Callable, Iterator
from typing import TypeVar

import trio

from kafkalite.groups import cleanup, sessions
from kafkalite.groups.group import Group
from kafkalite.groups.placement import home_of
from kafkalite.groups.replay import SLICE_RECORDS, replay
from kafkalite.groups.shard import Event, Shard
from kafkalite.groups.step import Step, Waiter
from kafkalite.metadata import table
from kafkalite.metadata.cache import MetadataCache
from kafkalite.metadata.model import PartitionKey
from kafkalite.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.replication.partition import Partition

logger = logging.getLogger(__name__)

Request = TypeVar("Request")
Response = TypeVar("Response")

_LOAD_RETRY_DELAY = 5.0
_GROUP_COST = 5  # a visit to a group takes about as long as this many records


class GroupCoordinator:
    def __init__(
        self,
        cache: MetadataCache,
        rng: random.Random,
        now_ms: Callable[[], int],
        nursery: trio.Nursery,
    ) -> None:
        self._cache = cache
        self._rng = rng
        self._now_ms = now_ms
        self._nursery = nursery
        self._shards: dict[PartitionKey, Shard] = {}
        self._loads: dict[PartitionKey, trio.CancelScope] = {}
        self._wakeup = Wakeup()

    async def run(self) -> None:
        """The one timer, which serves every session, rebalance and commit."""
        self._nursery.start_soon(self._expire_offsets)
        self._nursery.start_soon(self._follow_topic_deletions)
        while True:
            for shard in self._shards.values():
                shard.poll(trio.current_time())
            deadlines = (shard.next_deadline for shard in self._shards.values())
            await self._wakeup.wait(min(deadlines, default=math.inf))

    # Requests. A refusal is an `ApiError`.

    def decide(
        self, group_id: str, event: Callable[[Step, Group, Request], Response], request: Request
    ) -> Response:
        return self._shard_of(group_id).apply(group_id, lambda s, g: event(s, g, request))

    async def ask(
        self,
        group_id: str,
        event: Callable[[Step, Group, Request, Waiter[Response]], None],
        request: Request,
    ) -> Response:
        """For a request whose answer may wait for other members, or for the log."""
        responses: list[Response] = []
        answered = trio.Event()

        def waiter(response: Response) -> None:
            responses.append(response)
            answered.set()

        self._shard_of(group_id).apply(group_id, lambda s, g: event(s, g, request, waiter))
        if not responses:
            await answered.wait()
        return responses[0]

    @property
    def is_loading(self) -> bool:
        return bool(self._loads)

    def groups(self) -> Iterator[Group]:
        for shard in self._shards.values():
            yield from shard.groups.values()

    def _shard_of(self, group_id: str) -> Shard:
        home = home_of(self._cache, group_id)
        if home in self._shards:
            return self._shards[home]
        is_loading = home in self._loads
        raise ApiError(
            ErrorCode.COORDINATOR_LOAD_IN_PROGRESS if is_loading else ErrorCode.NOT_COORDINATOR
        )

    def _new_step(self) -> Step:
        cache = self._cache
        return Step(cache.settings, cache.topics, self._rng, trio.current_time(), self._now_ms())

    # Leadership

    def role_changed(self, partition: Partition) -> None:
        """Nothing outlives its leader epoch, so loads cannot finish out of order (KAFKA-10614)."""
        if partition.key[0] != OFFSETS_TOPIC:
            return
        if load := self._loads.pop(partition.key, None):
            load.cancel()
        if shard := self._shards.pop(partition.key, None):
            shard.close()
        if partition.leadership:
            self._loads[partition.key] = trio.CancelScope()
            self._nursery.start_soon(self._load, partition, self._loads[partition.key])

    async def _load(self, partition: Partition, scope: trio.CancelScope) -> None:
        with scope:
            started = trio.current_time()
            groups = await self._replay(partition)
            await _wait_until_committed(partition)
            # A task that was woken and then cancelled still runs on to its next checkpoint.
            if scope.cancel_called:
                return
            del self._loads[partition.key]
            shard = self._shards[partition.key] = Shard(
                partition, groups, self._new_step, self._wakeup
            )
            if groups:
                elapsed_ms = (trio.current_time() - started) * 1000
                logger.info("Loaded %d groups from %s in %d ms", len(groups), partition, elapsed_ms)
            await self._visit(partition.key, shard, _resume)

    async def _replay(self, partition: Partition) -> dict[str, Group]:
        """Serving part of a log would have consumers start again from old offsets, or from none."""
        await trio.lowlevel.checkpoint_if_cancelled()
        while True:
            try:
                return await replay(partition.log, self._cache)
            except (OSError, ApiError) as error:
                logger.error("Cannot load the groups in %s: %s", partition, error)
                await trio.sleep(_LOAD_RETRY_DELAY)

    # Chores

    async def _expire_offsets(self) -> None:
        while True:
            await trio.sleep(self._cache.settings[table.OFFSETS_RETENTION_CHECK_MS] / 1000)
            await self._visit_all(cleanup.expire)

    async def _follow_topic_deletions(self) -> None:
        known: set[bytes] = set()
        while True:
            before, known = known, set(self._cache.topic_names)
            if before <= known:
                await self._cache.wait_for_change()
            else:
                await self._visit_all(cleanup.drop_orphans)

    async def _visit_all(self, event: Event[None]) -> None:
        for key, shard in list(self._shards.items()):
            await self._visit(key, shard, event)

    async def _visit(self, key: PartitionKey, shard: Shard, event: Event[None]) -> None:
        work = 0
        for group_id, group in list(shard.groups.items()):
            if self._shards.get(key) is not shard:
                return
            shard.apply(group_id, event)
            work += _GROUP_COST + len(group.offsets) + len(group.members)
            if work >= SLICE_RECORDS:
                work = 0
                await trio.lowlevel.checkpoint()


def _resume(step: Step, group: Group) -> None:
    sessions.resume(step, group)
    cleanup.drop_orphans(step, group)


async def _wait_until_committed(partition: Partition) -> None:
    """What lies above the high watermark could be gone after the next election."""
    log, progress = partition.log, Wakeup()
    partition.readers[progress] = None
    try:
        while log.high_watermark < log.end_offset:
            await progress.wait()
    finally:
        del partition.readers[progress]
