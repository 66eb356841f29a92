"""Storing a consumer's progress with its group's coordinator, on request or at intervals."""

from collections.abc import Awaitable, Callable, Mapping

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.assignment import Assignment
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.client._coordinator import GroupCoordinator
from kafkalite.client._errors import KafkaError, is_rebalance
from kafkalite.client._model import Commit, TopicPartition, metadata_of

Commits = Mapping[TopicPartition, Commit]


class Committer:
    """With no `interval`, progress is committed only when the application asks."""

    def __init__(
        self,
        cluster: Cluster,
        coordinator: GroupCoordinator | None,
        assignment: Assignment,
        interval: float | None,
    ) -> None:
        self._send: Callable[[Commits], Awaitable[None]] | None = None
        if coordinator:
            self._send = coordinator.commit
        self.turn = trio.StrictFIFOLock()  # so that an older commit never lands on a newer
        self.coordinator = coordinator
        self.is_member = False
        self._cluster = cluster
        self._assignment = assignment
        self._interval = interval if coordinator else None
        self._owed: dict[TopicPartition, Commit] = {}  # for partitions that have been given up
        self._lost: dict[TopicPartition, tuple[int | None, Commit]] = {}  # committed, finished

    def commit_as_member(self, send: Callable[[Commits], Awaitable[None]]) -> None:
        self._send, self.is_member = send, True

    async def run(self) -> None:
        while self._interval:
            await trio.sleep(self._interval)
            if not self.is_member:  # A group with no members keeps only offsets that are renewed.
                for cursor in self._assignment.cursors.values():
                    cursor.committed = None
            await self.try_to_commit_finished()  # If not, the next commit covers these records.

    def require_group(self) -> GroupCoordinator:
        if not self.coordinator:
            raise RuntimeError("offsets belong to a group; give the consumer one with group=")
        return self.coordinator

    async def commit(self, offsets: Mapping[TopicPartition, int] | None) -> None:
        self.require_group()
        # While this waits its turn, another task may be handed more, or give partitions up.
        held = dict(self._assignment.cursors)
        wanted = self._assignment.positions() if offsets is None else offsets
        commits = {
            p: held[p].commit_at(at) if p in held else Commit(at, metadata=metadata_of(at))
            for p, at in wanted.items()
        }
        self._assignment.note_commit(wanted)
        for partition in wanted:
            self._owed.pop(partition, None)

        def read_commits() -> Commits:
            if offsets is not None:
                return commits
            return {p: c for p, c in commits.items() if self._assignment.cursors.get(p) is held[p]}

        # A misspelt topic must not pass for one that was read and then deleted.
        await self._cluster.require(partition for partition in wanted if partition not in held)
        await self._cluster.retry(self.attempt, read_commits)

    async def commit_finished(self) -> None:
        """The automatic commit, if it is turned on."""
        if self._interval and self._uncommitted():
            await self._cluster.retry(self.attempt, self._uncommitted)

    async def try_to_commit_finished(self) -> None:
        try:
            await self.commit_finished()
        except KafkaError as error:
            if not (self.is_member and is_rebalance(error)):
                self._cluster.warnings.give("commit", "An automatic commit failed. %s", error)

    def owe(self, partitions: list[TopicPartition]) -> None:
        """Keep the progress in partitions that are about to go, for `settle` or for closing."""
        uncommitted = self._uncommitted()
        self._owed |= {p: uncommitted[p] for p in partitions if p in uncommitted}

    async def settle(self) -> None:
        """A rebalance must go on. After a failure, the next owner reads a few records again."""
        if self._owed:
            await self.try_to_commit_finished()
            self._owed.clear()

    def remember_lost(self, partitions: list[TopicPartition]) -> None:
        """Keep the progress that it is too late to commit, in case the partitions come back.

        Otherwise a record that outlasts `max_poll_interval` would be handed over for ever.
        """
        uncommitted = self._uncommitted() if self._interval else {}
        for partition in partitions:
            if partition in uncommitted:
                committed = self._assignment.cursors[partition].committed
                self._lost[partition] = committed, uncommitted[partition]

    def progress_when_lost(self, cursor: Cursor, stored: Commit | None) -> Commit | None:
        """What `remember_lost` kept, unless someone else has committed since."""
        if cursor.partition not in self._lost:
            return None
        committed, finished = self._lost.pop(cursor.partition)
        is_unchanged = committed == (stored.offset if stored else None)
        return finished if is_unchanged and finished.topic_id == cursor.topic_id else None

    def _uncommitted(self) -> Commits:
        cursors = self._assignment.cursors
        return self._owed | {
            partition: cursors[partition].commit_at(offset)
            for partition, offset in self._assignment.finished().items()
            if offset != cursors[partition].committed
        }

    async def attempt(self, read_commits: Callable[[], Commits]) -> None:
        assert self._send
        assert self.coordinator
        async with self.turn:
            deleted = await self.coordinator.find_deleted(read_commits())
            commits = read_commits()  # Partitions may have changed hands during that.
            cursors = [c for p, c in self._assignment.cursors.items() if p in commits]
            if live := {p: c for p, c in commits.items() if (p.topic, c.topic_id) not in deleted}:
                await self._send(live)
            for cursor in cursors:
                cursor.note_stored(commits[cursor.partition])
            self._owed = {p: c for p, c in self._owed.items() if commits.get(p) != c}
