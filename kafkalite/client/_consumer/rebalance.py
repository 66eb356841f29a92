"""What a change of assignment means for the application: commits and callbacks, in order."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.committer import Committer
from kafkalite.client._model import TopicPartition

Callback = Callable[[list[TopicPartition]], Awaitable[object]]


def require_callbacks(*callbacks: object) -> None:
    for callback in callbacks:
        if not (callback is None or callable(callback)):
            raise TypeError(f"a callback must be a function, not {callback!r}")


@dataclass
class RebalanceHandler:
    """Each change runs a callback, so it belongs in the application's task."""

    assignment: Assignment
    committer: Committer
    on_assign: Callback | None = None
    on_revoke: Callback | None = None
    on_lose: Callback | None = None

    def surplus(self, share: list[TopicPartition]) -> list[TopicPartition]:
        return sorted(set(self.assignment.cursors).difference(share))

    def lacking(self, share: list[TopicPartition]) -> list[TopicPartition]:
        return [partition for partition in share if partition not in self.assignment.cursors]

    async def give(self, partitions: list[TopicPartition]) -> None:
        self.assignment.add(partitions)
        if partitions and self.on_assign:
            self.assignment.await_on_assign(partitions)
            await self.on_assign(list(partitions))
            self.assignment.await_on_assign(())

    async def revoke(self, partitions: list[TopicPartition]) -> None:
        """The partitions are still ours during the callback, so it may commit.

        If it fails its work may be half done, so nothing more is committed. Otherwise the automatic
        commit is left to `Committer.settle`, so that a poll need not wait for the coordinator.
        """
        self.assignment.has_chosen_offsets = False
        try:
            if partitions and self.on_revoke:
                await self.on_revoke(list(partitions))
            self.committer.owe(partitions)
        finally:
            self.assignment.remove(partitions)

    async def lose(self, partitions: list[TopicPartition]) -> None:
        """Another member may be reading the partitions already, so nothing is committed."""
        if not self.on_lose:  # which may discard the work that was done
            self.committer.remember_lost(partitions)
        self.assignment.has_chosen_offsets = False
        self.assignment.remove(partitions)
        if partitions and (callback := self.on_lose or self.on_revoke):
            await callback(list(partitions))
