"""Making logs durable, off the loop, while appends and truncations go on."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from kafkalite.broker.log.health import is_out_of_space
from kafkalite.broker.log.layout import PARTITION_METADATA_FILE
from kafkalite.broker.log.log import Log
from kafkalite.broker.log.recovery import CHECKPOINT_FILE
from kafkalite.broker.log.state_file import TEMPORARY_SUFFIX


class Flusher:
    """Runs one sync at a time for each log, so that those who wait behind it share the next."""

    def __init__(self) -> None:
        self._busy: dict[Log, trio.Event] = {}

    async def sync(self, log: Log, offset: int) -> None:
        """Return once the log is on disk up to `offset`, or has been truncated or closed."""
        generation = log.generation
        async with self._turn(log):
            if log.synced_offset < offset and log.generation == generation and not log.is_closed:
                await self._sync_segments(log)
        log.storage.health.require_online()

    async def checkpoint(self, log: Log) -> None:
        """Record the log's committed state, then delete the segments that are before its start."""
        generation = log.generation
        async with self._turn(log):
            if log.is_closed or log.generation != generation:
                return
            try:
                if not log.is_checkpointed:
                    await self._write_checkpoint(log)
            except OSError as error:
                can_free = _starts_with_segment_before(log, log.start_offset)
                if log.storage.health.failure or not (is_out_of_space(error) and can_free):
                    raise
                # Room has to be made first. A crash in between has the log read in full.
                log.storage.disk.remove(f"{log.directory}/{CHECKPOINT_FILE}")
                _delete_segments_before(log, log.start_offset)
                await self._write_checkpoint(log)
            _delete_segments_before(log, log.checkpointed[0])

    async def rewrite_checkpoint(self, log: Log) -> bool:
        """For what compaction has changed, which moves no offset. Returns whether it was done."""
        async with self._turn(log):
            return not log.is_closed and await self._write_checkpoint(log)

    async def _write_checkpoint(self, log: Log) -> bool:
        start, end = log.start_offset, log.high_watermark
        if start == log.end_offset:
            log.roll()  # the empty segment's name keeps the offsets from starting over
        disk, path = log.storage.disk, f"{log.directory}/{CHECKPOINT_FILE}"
        disk.create(path + TEMPORARY_SUFFIX, log.encode_checkpoint())
        if await self._sync_segments(log, path + TEMPORARY_SUFFIX):
            disk.rename(path + TEMPORARY_SUFFIX, path)
            for segment in log.segments:
                segment.save_index(end)
            if await self._sync(log, log.directory):
                log.checkpointed = start, end
                return True
        return False

    async def _sync_segments(self, log: Log, *others: str) -> bool:
        end_offset = log.end_offset
        segments = log.segments_from(log.synced_offset)
        paths = [*(segment.path for segment in segments), *others]
        # A file is found after a power cut only if its name was synced, and its directory's.
        if segments[-1].base_offset >= log.synced_offset:
            paths.append(log.directory)
        if log.synced_offset <= log.segments[0].base_offset:
            metadata = f"{log.directory}/{PARTITION_METADATA_FILE}"
            paths += filter(log.storage.disk.exists, [metadata, posixpath.dirname(log.directory)])
        if not await self._sync(log, *paths):
            return False
        log.synced_offset = end_offset
        log.storage.moved[log] = None
        return True

    async def _sync(self, log: Log, *paths: str) -> bool:
        """Returns False if the log was truncated or closed meanwhile."""
        log.storage.health.require_online()
        generation = log.generation
        try:
            await log.storage.disk.sync(*paths)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and log.generation != generation:
                return False
            if error.filename is None:  # else it could not even be opened, and nothing is lost
                log.storage.health.fail(error)
            raise
        # The kernel reports a lost write only once, so a success after a failure proves nothing.
        log.storage.health.require_online()
        return log.generation == generation

    @asynccontextmanager
    async def _turn(self, log: Log) -> AsyncIterator[None]:
        while log in self._busy:
            await self._busy[log].wait()
        self._busy[log] = trio.Event()
        try:
            with log.storage.health.watching():
                yield
        finally:
            self._busy.pop(log).set()


def _starts_with_segment_before(log: Log, offset: int) -> bool:
    return not log.is_closed and len(log.segments) > 1 and log.segments[1].base_offset <= offset


def _delete_segments_before(log: Log, offset: int) -> None:
    while _starts_with_segment_before(log, offset):
        log.segments.pop(0).delete()
