"""What `offset_reset="latest"` means: the ends of the partitions when they were first asked for.

Everything written after that is read. So a partition that appears later has no such end, and nor
does any partition of a group that has started before.

A new group commits the ends of all its partitions before it reads from one. Otherwise a restart
would look like another first start, and other members would take their partitions for new ones.
"""

from collections.abc import Iterable

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer.committer import Committer
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.client._consumer.fetcher import Fetcher
from kafkalite.client._errors import KafkaError, is_rebalance
from kafkalite.client._log import logger
from kafkalite.client._model import Commit, TopicPartition
from kafkalite.client._offsets import ask_leaders
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.messages.list_offsets import LATEST_TIMESTAMP

_LEADER_WAIT = 2.0  # how long `subscribe` and `assign` wait for a partition with no leader


class LatestOffsets:
    """A partition's end is first wanted, then found, and usable once its group has stored it."""

    def __init__(self, cluster: Cluster, fetcher: Fetcher, committer: Committer) -> None:
        self._cluster = cluster
        self._fetcher = fetcher
        self._coordinator = committer.coordinator
        self._committer = committer
        self._wanted: dict[TopicPartition, bytes] = {}  # with its topic's id
        self._found: dict[TopicPartition, Commit] = {}
        self._usable: dict[TopicPartition, Commit] = {}
        self._has_group_started = False
        self._has_work = Wakeup()
        self._all_found = trio.lowlevel.ParkingLot()

    async def mark(self, partitions: Iterable[TopicPartition]) -> None:
        """Fix the ends of those partitions that are not being read yet."""
        if self._has_group_started:
            return
        for partition in partitions:
            is_marked = self._coordinator and self.is_pending(partition)
            topic = self._cluster.topics.get(partition.topic)
            if topic and partition not in self._fetcher.cursors and not is_marked:
                self._wanted[partition] = topic.topic_id
        if self._wanted:
            self._has_work.set()
            with trio.move_on_after(min(_LEADER_WAIT, self._cluster.timeout)):
                await self._all_found.park()

    def is_pending(self, partition: TopicPartition) -> bool:
        return partition in self._wanted or partition in self._found

    def take(self, cursor: Cursor) -> Commit | None:
        """The partition's end, which serves once."""
        end = self._usable.pop(cursor.partition, None)
        return end if end and end.topic_id == cursor.topic_id and not cursor.reset else None

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            failures = 0
            while self._wanted:
                await self._find()
                self._fetcher.needs_offsets.set()
                if self._wanted:
                    self._cluster.refresh_soon()
                    await trio.sleep(backoff(failures))
                    failures += 1
            self._all_found.unpark_all()

    async def _find(self) -> None:
        cluster, read_committed = self._cluster, self._fetcher.read_committed
        epochs = {p: cluster.leader_epoch(p) for p in self._wanted}  # of the leaders that we ask
        offsets, errors = await ask_leaders(cluster, list(epochs), LATEST_TIMESTAMP, read_committed)
        ends = self._found if self._coordinator else self._usable
        for partition, topic_id in list(self._wanted.items()):
            topic, error = cluster.topics.get(partition.topic), errors.get(partition)
            if not topic or topic.topic_id != topic_id or (error and not error.retriable):
                del self._wanted[partition]
            elif (offset := offsets.get(partition)) is not None:
                del self._wanted[partition]
                ends[partition] = Commit(offset, epochs[partition], topic_id)

    async def store(self) -> None:
        """Commit the ends if this is the group's first start, or else drop them. One attempt."""
        if not self._coordinator or not (self._found or self._wanted):
            return
        stored = await self._coordinator.fetch_offsets(None)
        if not self._has_group_started and (
            stored or await self._coordinator.has_committed([*self._found, *self._wanted])
        ):
            self._wanted.clear()
            self._found.clear()
        ends = {p: end for p, end in self._found.items() if p not in stored}
        is_committed = await self.commit_starts(ends)
        self._has_group_started = True
        self._found = {p: end for p, end in self._found.items() if not (p in ends or p in stored)}
        ends = self._unplaced(ends)
        held = self._fetcher.cursors
        self._usable |= {p: end for p, end in ends.items() if p in held or not is_committed}
        if topics := sorted({p.topic for p, end in ends.items() if end.offset}):
            logger.warning(
                "Group %r has no committed offsets, so it starts at the end of %s. "
                "To read the records from before, a new group must start at the earliest offset.",
                self._coordinator.group,
                ", ".join(map(repr, topics)),
            )

    async def commit_starts(self, starts: dict[TopicPartition, Commit]) -> bool:
        """Raises if another attempt may succeed. If none can, reading must go on without."""
        if not (self._coordinator and starts):
            return False
        try:
            await self._committer.attempt(lambda: self._unplaced(starts))
        except KafkaError as error:
            if error.retriable or (is_rebalance(error) and self._committer.is_member):
                raise
            logger.warning("%s A restart may pass over records until a commit succeeds.", error)
            return False
        return True

    def _unplaced(self, starts: dict[TopicPartition, Commit]) -> dict[TopicPartition, Commit]:
        """The application may have sought or committed meanwhile."""
        held = self._fetcher.cursors
        return {p: start for p, start in starts.items() if not (p in held and held[p].is_placed)}
