"""Storing a consumer's progress with its group's coordinator, on request or at intervals."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping

import trio

from kafkalite.client.cluster import Cluster
from kafkalite.client.consumer.assignment import Assignment
from kafkalite.client.coordinator import GroupCoordinator
from kafkalite.client.errors import KafkaError
from kafkalite.client.model import TopicPartition

Offsets = Mapping[TopicPartition, int]


class Committer:
    """With no `interval`, nothing is committed unless the application asks."""

    def __init__(
        self,
        cluster: Cluster,
        coordinator: GroupCoordinator | None,
        assignment: Assignment,
        interval: float | None,
    ) -> None:
        self._send: Callable[[Offsets], Awaitable[None]] | None = None
        if coordinator:
            self._send = coordinator.commit_offsets
        self.turn = trio.StrictFIFOLock()  # so that an older commit never lands on a newer
        self._cluster = cluster
        self._assignment = assignment
        self._interval = interval if coordinator else None
        self._is_member = False
        self._owed: dict[TopicPartition, int] = {}  # for partitions that have been given up

    def commit_as_member(self, send: Callable[[Offsets], Awaitable[None]]) -> None:
        self._send, self._is_member = send, True

    async def run(self) -> None:
        while self._interval:
            await trio.sleep(self._interval)
            if not self._is_member:  # A group with no members keeps only offsets that are renewed.
                for cursor in self._assignment.cursors.values():
                    cursor.committed = None
            with contextlib.suppress(KafkaError):  # The next commit covers these records too.
                await self.commit_finished()

    async def commit(self, offsets: Offsets | None) -> None:
        if not self._send:
            raise RuntimeError("offsets belong to a group; give the consumer one with group=")
        # While this waits its turn, another task may be handed more, or give partitions up.
        held = dict(self._assignment.cursors)
        wanted = self._assignment.positions() if offsets is None else offsets
        self._assignment.heed_commit(wanted)
        for partition in wanted:
            self._owed.pop(partition, None)

        def read_offsets() -> Offsets:
            if offsets is not None:
                return offsets
            return {p: at for p, at in wanted.items() if self._assignment.cursors.get(p) is held[p]}

        await self._cluster.retry(lambda: self._attempt(read_offsets))

    async def commit_finished(self) -> None:
        """The automatic commit, if it is turned on."""
        if self._interval and self._uncommitted():
            await self._cluster.retry(lambda: self._attempt(self._uncommitted))

    def owe(self, partitions: list[TopicPartition]) -> None:
        """Keep the progress in partitions that are about to go, for `settle` or for closing."""
        uncommitted = self._uncommitted()
        self._owed |= {p: uncommitted[p] for p in partitions if p in uncommitted}

    async def settle(self) -> None:
        """A rebalance must go on. After a failure, the next owner reads a few records again."""
        if self._owed:
            with contextlib.suppress(KafkaError):
                await self.commit_finished()
            self._owed.clear()

    def _uncommitted(self) -> Offsets:
        cursors = self._assignment.cursors
        finished = self._assignment.finished()
        return self._owed | {p: at for p, at in finished.items() if at != cursors[p].committed}

    async def _attempt(self, read_offsets: Callable[[], Offsets]) -> None:
        assert self._send
        async with self.turn:
            if offsets := read_offsets():
                cursors = [c for p, c in self._assignment.cursors.items() if p in offsets]
                await self._send(offsets)
                for cursor in cursors:
                    cursor.committed = offsets[cursor.partition]
                self._owed = {p: at for p, at in self._owed.items() if offsets.get(p) != at}
