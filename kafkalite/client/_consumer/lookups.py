"""Runs what deserializers ask to have looked up."""

from collections.abc import Awaitable, Callable

import trio

from kafkalite.client._model import TopicPartition
from kafkalite.client._serializers import MAX_LOOKUPS, LookupNeeded, endless_lookups


class Lookups:
    """One at a time, since the partitions that wait most likely wait for the same thing.

    Each has a task of its own, or polls that time out sooner than it takes would never get past it.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        look_up: Callable[[LookupNeeded], Awaitable[None]],
        on_done: Callable[[], None],
    ) -> None:
        self.is_running = False
        self._nursery = nursery
        self._look_up = look_up
        self._on_done = on_done
        self._failure: Exception | None = None
        self._counts: dict[TopicPartition, tuple[int | None, int]] = {}  # at each one's last offset

    def start(self, needed: LookupNeeded, partition: TopicPartition, offset: int | None) -> None:
        if self.is_running or self._failure:
            return
        last, count = self._counts.get(partition, (None, 0))
        count = count + 1 if offset == last else 1
        self._counts[partition] = offset, count
        self.is_running = True
        self._nursery.start_soon(self._run, needed, count)

    def raise_failure(self) -> None:
        """The record is not at fault, so it is tried again after this."""
        if failure := self._failure:
            self._failure = None
            self._counts.clear()
            raise failure

    async def _run(self, needed: LookupNeeded, count: int) -> None:
        try:
            if count > MAX_LOOKUPS:
                raise endless_lookups()
            await self._look_up(needed)
        except Exception as error:
            self._failure = error
        self.is_running = False
        self._on_done()
