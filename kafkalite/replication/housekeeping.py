"""The broker's regular work on its logs. A few timers serve all partitions."""

import logging
from collections.abc import Awaitable, Callable, Mapping

import trio

from kafkalite.log.cleaner import CompactionPolicy, cleanable_end, compact
from kafkalite.log.config import Storage
from kafkalite.log.directory import LogDirectory
from kafkalite.log.health import is_out_of_space
from kafkalite.log.retention import expired_offset
from kafkalite.log.scrub import Scrubber
from kafkalite.metadata import table
from kafkalite.metadata.cache import MetadataCache
from kafkalite.metadata.model import PartitionKey
from kafkalite.metadata.value_kinds import MAX_LONG
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError
from kafkalite.replication.partition import Partition

logger = logging.getLogger(__name__)

_SCRUB_INTERVAL = 24 * 3600
_MIN_INTERVAL = 0.01


class Housekeeping:
    def __init__(
        self,
        partitions: Mapping[PartitionKey, Partition],
        cache: MetadataCache,
        directory: LogDirectory,
        storage: Storage,
    ) -> None:
        self._partitions = partitions
        self._cache = cache
        self._directory = directory
        self._storage = storage
        self._flush_settings_changed = Wakeup()

    async def run(self) -> None:
        settings = self._cache.settings
        async with trio.open_nursery() as nursery:
            for interval, chore in (
                (table.HIGH_WATERMARK_CHECKPOINT_MS, self._save_state),
                (table.LOG_CHECKPOINT_MS, self._checkpoint_all),
                (table.RETENTION_CHECK_MS, self._apply_retention),
            ):
                nursery.start_soon(self._repeat, settings[interval] / 1000, chore)
            if settings[table.CLEANER_ENABLE]:
                backoff = max(settings[table.CLEANER_BACKOFF_MS] / 1000, _MIN_INTERVAL)
                nursery.start_soon(self._repeat, backoff, self._compact_all)
            nursery.start_soon(self._flush_on_time)
            nursery.start_soon(self._scrub_daily)
            nursery.start_soon(self._remove_deleted)
            while True:
                await self._cache.wait_for_change()
                self._flush_settings_changed.set()

    async def _remove_deleted(self) -> None:
        while True:
            await self._attempt(self._directory.remove_deleted())
            await self._directory.logs_changed.wait()

    async def _save_state(self) -> None:
        self._storage.disk.close_idle()
        await self._attempt(self._directory.save_state())
        # A start offset must not wait long to become durable, nor a segment to be deleted.
        for partition in list(self._partitions.values()):
            if partition.log.start_offset > partition.log.checkpointed[0]:
                await self._attempt(self._directory.flusher.checkpoint(partition.log))

    async def _checkpoint_all(self) -> None:
        expiration_ms = self._cache.settings[table.PRODUCER_ID_EXPIRATION_MS]
        for partition in list(self._partitions.values()):
            log = partition.log
            log.producers.expire(self._storage.now_ms() - expiration_ms)
            if log.checkpointed != (log.start_offset, log.high_watermark):
                await self._attempt(self._directory.flusher.checkpoint(log))

    async def _apply_retention(self) -> None:
        for partition in list(self._partitions.values()):
            # Followers take their start offset from the leader, so replicas stay alike.
            if partition.leadership and "delete" in partition.settings[table.CLEANUP_POLICY]:
                await self._attempt(self._expire(partition))

    async def _expire(self, partition: Partition) -> None:
        log, settings = partition.log, partition.settings
        if log.is_closed:
            return
        limits = settings[table.RETENTION_MS], settings[table.RETENTION_BYTES]
        if (offset := expired_offset(log, *limits)) > log.start_offset:
            partition.advance_start_offset(offset)
            await self._directory.flusher.checkpoint(log)

    async def _compact_all(self) -> None:
        for partition in list(self._partitions.values()):
            if "compact" in partition.settings[table.CLEANUP_POLICY]:
                try:
                    await self._attempt(self._compact(partition))
                except Exception:
                    # Every replica holds the same records, so a crash would take them all.
                    logger.exception("Cannot compact %s", partition)

    async def _compact(self, partition: Partition) -> None:
        log, settings = partition.log, partition.settings
        policy = CompactionPolicy(
            min_lag_ms=settings[table.MIN_COMPACTION_LAG_MS],
            max_lag_ms=settings[table.MAX_COMPACTION_LAG_MS],
            min_dirty_ratio=settings[table.MIN_CLEANABLE_RATIO],
            delete_retention_ms=settings[table.DELETE_RETENTION_MS],
            buffer_bytes=settings[table.CLEANER_BUFFER_BYTES],
            has_lagging_replica=len(partition.state.isr) < len(partition.state.replicas),
        )
        if log.is_closed or (end_offset := cleanable_end(log, policy)) is None:
            return
        if (
            await self._directory.flusher.rewrite_checkpoint(log)
            and log.stable_offset >= end_offset
        ):
            await compact(log, policy, end_offset)

    async def _scrub_daily(self) -> None:
        scrubber = Scrubber()
        while True:
            for stored in list(self._directory.logs.values()):
                await self._attempt(scrubber.scrub(stored.log))
            await trio.sleep(_SCRUB_INTERVAL)

    async def _flush_on_time(self) -> None:
        due_at: dict[Partition, float] = {}
        while True:
            timed = [p for p in self._partitions.values() if p.settings[table.FLUSH_MS] < MAX_LONG]
            due_at = {partition: due_at.get(partition, 0.0) for partition in timed}
            next_due = min(due_at.values(), default=float("inf"))
            while not await self._flush_settings_changed.wait(next_due):
                for partition, at in due_at.items():
                    if at <= (now := trio.current_time()):
                        interval = partition.settings[table.FLUSH_MS] / 1000
                        due_at[partition] = now + max(interval, _MIN_INTERVAL)
                        log = partition.log
                        await self._attempt(self._directory.flusher.sync(log, log.end_offset))
                next_due = min(due_at.values())

    async def _repeat(self, interval: float, chore: Callable[[], Awaitable[None]]) -> None:
        while True:
            await trio.sleep(interval)
            await self._attempt(chore())

    async def _attempt(self, work: Awaitable[None]) -> None:
        """A chore that fails comes round again. A failed sync also stops the broker."""
        try:
            await work
        except (OSError, ApiError) as error:
            if isinstance(error, OSError) and is_out_of_space(error):
                self._directory.health.write_failed(error)
            else:
                logger.error("Housekeeping failed: %s", error)
