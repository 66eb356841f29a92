"""What a change of assignment means for the application: commits and callbacks, in order."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from kafkalite.client.consumer.assignment import Assignment
from kafkalite.client.consumer.committer import Committer, is_rebalance
from kafkalite.client.errors import KafkaError
from kafkalite.client.model import TopicPartition

Callback = Callable[[list[TopicPartition]], Awaitable[object]]


@dataclass
class Handover:
    assignment: Assignment
    committer: Committer
    on_assign: Callback | None = None
    on_revoke: Callback | None = None
    on_lose: Callback | None = None

    async def give(self, partitions: list[TopicPartition]) -> None:
        added = [partition for partition in partitions if partition not in self.assignment.cursors]

        async def step() -> None:
            self.assignment.add(added)
            if self.on_assign:
                await self.on_assign(list(added))

        if added:
            await self.assignment.in_poll(step)

    async def keep_only(self, partitions: list[TopicPartition]) -> bool:
        """Revoke the others in the next poll. Returns whether there were any."""
        if surplus := sorted(set(self.assignment.partitions).difference(partitions)):
            await self.assignment.in_poll(partial(self.revoke, surplus))
        return bool(surplus)

    async def revoke(self, partitions: list[TopicPartition], *, is_last: bool = False) -> None:
        """The partitions are still ours during the callback, so it may commit."""
        if not partitions:
            return
        if self.on_revoke:
            try:
                await self.on_revoke(list(partitions))
            except Exception:  # Its work may be half done, so nothing more is committed.
                self.assignment.remove(partitions)
                raise
        try:
            await self.committer.commit_finished()
        except KafkaError as error:
            # A rebalance must go on. The next owner will read a few records again.
            if is_last and not is_rebalance(error):
                raise
        self.assignment.remove(partitions)

    async def lose(self, partitions: list[TopicPartition]) -> None:
        """Another member may be reading the partitions already, so nothing is committed."""
        self.assignment.remove(partitions)
        if partitions and (callback := self.on_lose or self.on_revoke):
            await callback(list(partitions))
