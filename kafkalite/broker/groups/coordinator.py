"""The group coordinator: a shard for each partition of `__consumer_offsets` that is led here."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import trio

from kafkalite.broker.coordination.shards import Shards
from kafkalite.broker.groups.consumer.patterns import Patterns
from kafkalite.broker.groups.offsets import cleanup
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.groups.replay import replay
from kafkalite.broker.groups.shard import Event, GroupShard
from kafkalite.broker.groups.step import Step, Waiter
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.markers import Marker

Request = TypeVar("Request")
Response = TypeVar("Response")


@dataclass(eq=False)
class GroupCoordinator:
    _cache: MetadataCache
    _rng: random.Random
    _now_ms: Callable[[], int]
    _nursery: trio.Nursery

    def __post_init__(self) -> None:
        self.shards = Shards(OFFSETS_TOPIC, self._cache, self._nursery, self._load)
        self.patterns = Patterns(self._cache)
        self._wakeup = Wakeup()

    async def run(self) -> None:
        """The one timer, which serves every session, rebalance and commit."""
        self._nursery.start_soon(self._expire_offsets)
        self._nursery.start_soon(self._follow_topic_deletions)
        while True:
            for shard in self.shards.loaded.values():
                shard.poll(trio.current_time())
            deadlines = (shard.next_deadline for shard in self.shards.loaded.values())
            await self._wakeup.wait(min(deadlines, default=math.inf))

    # Requests. A refusal is an `ApiError`.

    def decide(
        self,
        group_id: str,
        event: Callable[[Step, AnyGroup, Request], Response],
        request: Request,
    ) -> Response:
        """For a request that is answered at once."""
        return self.shards.shard_for(group_id).apply(group_id, lambda s, g: event(s, g, request))

    async def ask(
        self,
        group_id: str,
        event: Callable[[Step, AnyGroup, Request, Waiter[Response]], None],
        request: Request,
        wakeup: Wakeup | None = None,
    ) -> Response:
        """For a request whose answer may wait for other members, or for the log."""
        responses: list[Response] = []
        answered = wakeup or Wakeup()

        def waiter(response: Response) -> None:
            responses.append(response)
            answered.set()

        self.shards.shard_for(group_id).apply(group_id, lambda s, g: event(s, g, request, waiter))
        while not responses:
            await answered.wait()
        return responses[0]

    def groups(self) -> Iterator[AnyGroup]:
        for shard in self.shards.loaded.values():
            yield from shard.groups.values()

    def partition_of(self, group_id: str) -> Partition:
        return self.shards.shard_for(group_id).partition

    def _new_step(self) -> Step:
        cache, times = self._cache, (trio.current_time(), self._now_ms())
        topics = cache.topics, cache.topic_names, cache.changes, cache.deleted_topics
        return Step(cache.settings, *topics, self._rng, *times)

    def append_marker(self, partition: Partition, marker: Marker) -> None:
        """Refused during a load, which might miss it. The sender tries again."""
        self.shards.at(partition.key).append_marker(marker)

    async def _load(self, partition: Partition) -> GroupShard:
        groups = await replay(partition.log, self._cache)
        return GroupShard(partition, groups, self._new_step, self._wakeup)

    # Background tasks

    async def _expire_offsets(self) -> None:
        while True:
            await trio.sleep(self._cache.settings[config_keys.OFFSETS_RETENTION_CHECK_MS] / 1000)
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
        for shard in list(self.shards.loaded.values()):
            await shard.visit(event)
