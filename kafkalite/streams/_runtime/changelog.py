"""Bringing a store up to date from its changelog, by reading only what it has missed."""

from collections.abc import Mapping

from kafkalite.client import Admin, BrokerError, TopicPartition, UnavailableError
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.disk import Position
from kafkalite.streams._runtime.retries import logger
from kafkalite.streams._runtime.store import Store

Offsets = Mapping[TopicPartition, int]


async def make_valid(context: Context, store: Store, ends: Offsets) -> None:
    """Empty the store unless reading on from its position would give the right rows.

    `ends` are those of the partitions that fill it, which are of one topic.
    """
    admin, topic = context.admin, next(iter(ends)).topic
    await context.stores.adopt_if_empty(store)
    now = context.host.now_ms()
    (described,) = await admin.describe_topics(topic)
    starts = await admin.list_offsets(ends, at="earliest")
    position = store.position
    if position.offsets:
        if described.id != position.topic_id:
            flaw = "the topic has been created again"
        elif not (flaw := _out_of_range(position, starts, ends)):
            has_missed = any(position.offsets[p.partition] < end for p, end in ends.items())
            age = now - position.synced_at
            if not has_missed or age < await _tombstone_lifetime(admin, topic):
                return
            flaw = "it is so old that deletions which it missed may be gone from the topic"
        logger.warning("Rebuilding %s from %s: %s.", store.disk.path, topic, flaw)
        await store.replace()
    offsets = {partition.partition: start for partition, start in starts.items()}
    store.restore({}, Position(described.id, offsets, now))


def _out_of_range(position: Position, starts: Offsets, ends: Offsets) -> str:
    for partition, end in ends.items():
        offset = position.offsets.get(partition.partition, -1)
        if not starts[partition] <= offset <= end:
            return f"its offset {offset} is outside {starts[partition]} to {end} of {partition}"
    return ""


async def _tombstone_lifetime(admin: Admin, topic: str) -> float:
    configs = (await admin.describe_configs("topic", topic))[topic]
    is_compacted = "compact" in (configs["cleanup.policy"].value or "")
    return int(configs["delete.retention.ms"].value or 0) if is_compacted else float("inf")


class Changelog:
    """One partition of a changelog, and the store that follows it."""

    def __init__(self, context: Context, partition: TopicPartition, store: Store) -> None:
        self.partition = partition
        self.store = store
        self.restored = 0
        self.end: int | None = None  # once the store is known to be valid
        self._context = context

    @property
    def offset(self) -> int:
        return self.store.position.offsets.get(self.partition.partition, 0)

    def position_at(self, offset: int, synced_at: int | None = None) -> Position:
        old = self.store.position
        synced_at = old.synced_at if synced_at is None else synced_at
        return Position(old.topic_id, {self.partition.partition: offset}, synced_at)

    async def check(self, end: int) -> None:
        self.end = None
        await make_valid(self._context, self.store, {self.partition: end})
        self.end = end

    async def read_to(self, end: int, asked_at: int) -> None:
        """This waits for the outcome of any transaction that is open before `end`."""
        self.end = end
        try:
            if self.offset < end:
                await self._read(end)
        except BrokerError as error:
            if error.code != "OFFSET_OUT_OF_RANGE":
                raise
            await self.store.replace()
            raise UnavailableError(f"{error} Its store will be rebuilt.") from error
        await self.store.merge_runs()
        self.note_synced(asked_at)

    async def _read(self, end: int) -> None:
        span = {self.partition: (self.offset, end)}
        async for batch in self._context.restorer.read_batches(span):
            self.restored += batch.next_offset - self.offset
            changes = {each.key: each.value for each in batch.records if each.key is not None}
            position = self.position_at(batch.next_offset)
            self.store.restore(changes, position, left=end - batch.next_offset)
            await self._context.stores.relieve()

    def note_synced(self, now: int) -> None:
        """Only once a minute, as even a store that nothing changes must then be saved."""
        if now - self.store.position.synced_at > 60_000:
            self.store.restore({}, self.position_at(self.offset, now))
