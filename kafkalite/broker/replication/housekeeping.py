"""The broker's regular work on its logs. A few timers serve all partitions."""

import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import trio

from kafkalite.broker.log.cleaner import CompactionPolicy, cleanable_end, compact
from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.log import Log
from kafkalite.broker.log.retention import expired_offset, report_deletion
from kafkalite.broker.log.scrub import Scrubber
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.broker.replication import tombstones
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError

logger = logging.getLogger(__name__)

_SCRUB_INTERVAL = 24 * 3600
_IDLE_FILE_INTERVAL = 5.0
_MIN_INTERVAL = 0.01
_UNHURRIED_COMPACTION = 30.0  # a round that takes longer may be losing ground to the producers


async def run_housekeeping(
    partitions: Mapping[PartitionKey, Partition], cache: MetadataCache, directories: LogDirectories
) -> None:
    async with trio.open_nursery() as nursery:
        for directory in directories.online:
            nursery.start_soon(Housekeeping(partitions, cache, directory).run)
        while True:
            await trio.sleep(_IDLE_FILE_INTERVAL)
            directories.disk.close_idle()


@dataclass(eq=False)
class Housekeeping:
    """For one directory, so that a slow disk holds up only its own chores."""

    _partitions: Mapping[PartitionKey, Partition]
    _cache: MetadataCache
    _directory: LogDirectory

    def __post_init__(self) -> None:
        self._flush_settings_changed = Wakeup()
        # The cleaner may come round many times a second, so it does not look at the others.
        self._compacted: list[Partition] = []
        self._is_compacted_stale = True

    async def run(self) -> None:
        settings = self._cache.settings
        async with trio.open_nursery() as nursery:
            for interval, chore in (
                (config_keys.HIGH_WATERMARK_CHECKPOINT_MS, self._save_state),
                (config_keys.LOG_CHECKPOINT_MS, self._checkpoint_all),
                (config_keys.RETENTION_CHECK_MS, self._apply_retention),
            ):
                nursery.start_soon(self._repeat, settings[interval] / 1000, chore)
            if settings[config_keys.CLEANER_ENABLE]:
                backoff = max(settings[config_keys.CLEANER_BACKOFF_MS] / 1000, _MIN_INTERVAL)
                nursery.start_soon(self._repeat, backoff, self._compact_all)
            nursery.start_soon(self._flush_on_time)
            nursery.start_soon(self._scrub_daily)
            nursery.start_soon(self._remove_deleted)
            nursery.start_soon(self._follow_settings)
            await self._directory.health.failed.wait()
            nursery.cancel_scope.cancel()

    async def _follow_settings(self) -> None:
        while True:
            await self._cache.wait_for_change()
            self._flush_settings_changed.set()
            self._is_compacted_stale = True

    async def _visit(self, predicate: Callable[[Partition], bool]) -> list[Partition]:
        storage = self._directory.storage
        return await visit(
            self._partitions.values(), lambda p: p.log.storage is storage and predicate(p)
        )

    async def _remove_deleted(self) -> None:
        while True:
            await self._attempt(self._directory.remove_deleted())
            await self._directory.logs_changed.wait()

    async def _save_state(self) -> None:
        await self._attempt(self._directory.save_state())
        # A start offset must not wait long to become durable, nor a segment to be deleted.
        trimmed = self._directory.storage.trimmed
        for log in list(trimmed):
            if _has_new_start(log):
                await self._attempt(self._directory.flusher.checkpoint(log))
            if not _has_new_start(log):
                del trimmed[log]

    async def _checkpoint_all(self) -> None:
        expiration_ms = self._cache.settings[config_keys.PRODUCER_ID_EXPIRATION_MS]
        written_before_ms = self._directory.storage.now_ms() - expiration_ms

        def tidy_up(partition: Partition) -> bool:
            partition.log.producers.expire(written_before_ms)
            return not partition.log.is_checkpointed

        for partition in await self._visit(tidy_up):
            await self._attempt(self._directory.flusher.checkpoint(partition.log))

    async def _apply_retention(self) -> None:
        for partition in await self._visit(_may_expire):
            await self._attempt(self._expire(partition))
            await trio.lowlevel.checkpoint()

    async def _expire(self, partition: Partition) -> None:
        log, settings = partition.log, partition.settings
        if not _may_expire(partition):
            return
        limits = settings[config_keys.RETENTION_MS], settings[config_keys.RETENTION_BYTES]
        offset, reason = expired_offset(log, *limits)
        if offset > log.start_offset:
            report_deletion(partition, log.start_offset, offset, reason)
            partition.advance_start_offset(offset)
            await self._directory.flusher.checkpoint(log)

    async def _compact_all(self) -> None:
        hurry_at = trio.current_time() + _UNHURRIED_COMPACTION
        if self._is_compacted_stale:
            self._is_compacted_stale = False
            self._compacted = await self._visit(lambda partition: partition.is_compacted)
        for partition in await visit(self._compacted, _may_compact):
            try:
                await self._attempt(self._compact(partition, hurry_at))
            except Exception:
                # Every replica holds the same records, so a crash would take them all.
                logger.exception("Cannot compact %s", partition)
            await trio.lowlevel.checkpoint()

    async def _compact(self, partition: Partition, hurry_at: float) -> None:
        log, settings, generation = partition.log, partition.settings, partition.log.generation
        tombstones.advance_min_cleaned_offset(partition)  # a leader may have no followers to report
        policy = CompactionPolicy(
            min_lag_ms=settings[config_keys.MIN_COMPACTION_LAG_MS],
            max_lag_ms=settings[config_keys.MAX_COMPACTION_LAG_MS],
            min_dirty_ratio=settings[config_keys.MIN_CLEANABLE_RATIO],
            delete_retention_ms=settings[config_keys.DELETE_RETENTION_MS],
            buffer_bytes=settings[config_keys.CLEANER_BUFFER_BYTES],
            min_cleaned_offset=log.compaction.min_cleaned_offset,
            has_lagging_replica=len(partition.state.isr) < len(partition.state.replicas),
            hurry_at=hurry_at,
        )
        if not _may_compact(partition) or (end_offset := cleanable_end(log, policy)) is None:
            return
        if (
            await self._directory.flusher.rewrite_checkpoint(log)
            and log.generation == generation
            and log.stable_offset >= end_offset
        ):
            await compact(log, policy, end_offset)
            tombstones.report_compaction(partition)

    async def _scrub_daily(self) -> None:
        scrubber = Scrubber()
        while True:
            for log in list(self._directory.readable):
                await self._attempt(scrubber.scrub(log))
            await trio.sleep(_SCRUB_INTERVAL)

    async def _flush_on_time(self) -> None:
        due_at: dict[int, float] = {}  # partitions with the same `flush.ms` share a timer
        while True:
            timed: dict[int, list[Log]] = {}
            for partition in await self._visit(_has_flush_time):
                timed.setdefault(partition.settings[config_keys.FLUSH_MS], []).append(partition.log)
            due_at = {flush_ms: due_at.get(flush_ms, 0.0) for flush_ms in timed}
            while not await self._flush_settings_changed.wait(min([math.inf, *due_at.values()])):
                for flush_ms, at in due_at.items():
                    if at <= (now := trio.current_time()):
                        due_at[flush_ms] = now + max(flush_ms / 1000, _MIN_INTERVAL)
                        for log in await visit(timed[flush_ms], _is_unsynced):
                            await self._attempt(self._directory.flusher.sync(log, log.end_offset))

    async def _repeat(self, interval: float, chore: Callable[[], Awaitable[None]]) -> None:
        while True:
            await trio.sleep(interval)
            await self._attempt(chore())

    async def _attempt(self, work: Awaitable[None]) -> None:
        """A chore that fails comes round again, unless its directory has failed."""
        try:
            await work
        except (OSError, ApiError) as error:
            if not (isinstance(error, OSError) and self._directory.health.note(error)):
                logger.error("Housekeeping failed: %s", error)


def _has_new_start(log: Log) -> bool:
    return log.start_offset > log.checkpointed[0] and not log.is_closed


def _may_expire(partition: Partition) -> bool:
    """Followers take their start offset from the leader, so replicas stay alike."""
    return (
        partition.leadership is not None
        and partition.log.start_offset < partition.log.high_watermark
        and "delete" in partition.settings[config_keys.CLEANUP_POLICY]
    )


def _may_compact(partition: Partition) -> bool:
    log, compaction = partition.log, partition.log.compaction
    return (
        partition.is_compacted
        and not log.is_closed
        and (
            compaction.cleaned_offset < log.end_offset
            or compaction.tombstones_due_ms is not None
            or compaction.waiting_offset is not None
        )
    )


def _has_flush_time(partition: Partition) -> bool:
    return partition.settings[config_keys.FLUSH_MS] < MAX_LONG


def _is_unsynced(log: Log) -> bool:
    return log.synced_offset < log.end_offset
