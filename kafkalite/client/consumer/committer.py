"""Storing a consumer's progress with its group's coordinator, on request or at intervals."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping

import trio

from kafkalite.client.cluster import Cluster
from kafkalite.client.consumer.assignment import Assignment
from kafkalite.client.coordinator import Coordinator
from kafkalite.client.errors import BrokerError, KafkaError
from kafkalite.client.model import TopicPartition

Offsets = Mapping[TopicPartition, int]


def is_rebalance(error: KafkaError) -> bool:
    """Whether the error says that the group is moving on, or has done so without us."""
    codes = "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"
    return isinstance(error, BrokerError) and error.code in codes


class Committer:
    """With no `interval`, nothing is committed unless the application asks."""

    def __init__(
        self,
        cluster: Cluster,
        coordinator: Coordinator | None,
        assignment: Assignment,
        interval: float | None,
    ) -> None:
        # A member of the group replaces this, to commit in its own name.
        self.send: Callable[[Offsets], Awaitable[None]] | None = None
        if coordinator:
            self.send = coordinator.commit_offsets
        self.turn = trio.StrictFIFOLock()  # so that an older commit never lands on a newer
        self._cluster = cluster
        self._assignment = assignment
        self._interval = interval if coordinator else None

    async def run(self) -> None:
        while self._interval:
            await trio.sleep(self._interval)
            with contextlib.suppress(KafkaError):  # The next commit covers these records too.
                await self.commit_finished()

    async def commit(self, offsets: Offsets | None) -> None:
        if not self.send:
            raise RuntimeError("offsets belong to a group; give the consumer one with group=")
        # While this waits its turn, another task may be handed more, or give partitions up.
        held, positions = dict(self._assignment.cursors), self._assignment.positions()

        def read_offsets() -> Offsets:
            if offsets is not None:
                return {TopicPartition(*partition): at for partition, at in offsets.items()}
            return {
                p: at for p, at in positions.items() if self._assignment.cursors.get(p) is held[p]
            }

        await self._cluster.retry(lambda: self._attempt(read_offsets))

    async def commit_finished(self) -> None:
        """The automatic commit, if it is turned on."""
        if self._interval and self._uncommitted():
            await self._cluster.retry(lambda: self._attempt(self._uncommitted))

    def _uncommitted(self) -> Offsets:
        cursors = self._assignment.cursors
        finished = self._assignment.finished()
        return {p: offset for p, offset in finished.items() if offset != cursors[p].committed}

    async def _attempt(self, read_offsets: Callable[[], Offsets]) -> None:
        assert self.send
        async with self.turn:
            if offsets := read_offsets():
                cursors = [c for p, c in self._assignment.cursors.items() if p in offsets]
                await self.send(offsets)
                for cursor in cursors:
                    cursor.committed = offsets[cursor.partition]
