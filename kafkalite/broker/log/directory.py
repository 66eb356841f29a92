"""One of a broker's data directories: opening, creating, deleting and syncing the logs in it."""

import logging
import posixpath
import random
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import trio
from msgspec.structs import replace

from kafkalite.broker.log.broker_checkpoint import UNREADABLE, BrokerCheckpoint, LogHistory
from kafkalite.broker.log.discovery import FoundLog
from kafkalite.broker.log.flusher import Flusher
from kafkalite.broker.log.health import is_out_of_space
from kafkalite.broker.log.identity import DirectoryIdentity
from kafkalite.broker.log.layout import (
    DELETED_SUFFIX,
    PARTITION_METADATA_FILE,
    STRAY_SUFFIX,
    LogId,
    LogKey,
    deleted_log_key,
    has_segments,
    is_free_for,
    partition_metadata,
    read_topic_id,
)
from kafkalite.broker.log.log import Log, Storage
from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.ids import format_id, random_id

logger = logging.getLogger(__name__)

T = TypeVar("T")

_SYNCS_AT_ONCE = 16  # they share the file system's commits
_FILE_OF_LOG = re.compile(r"\d{20}[.-]|partition\.")


@dataclass(slots=True)
class StoredLog:
    topic_id: bytes
    log: Log


class LogDirectory:
    def __init__(self, storage: Storage, path: str, flusher: Flusher, rng: random.Random) -> None:
        self.path = path
        self.identity = DirectoryIdentity(storage.disk, path, format_id(random_id(rng)))
        self.logs: dict[LogKey, StoredLog] = {}
        # Those too damaged to open: their topic's id, and their path.
        self.unreadable: dict[LogKey, tuple[bytes, str]] = {}
        self.readable: dict[Log, LogId] = {}
        self.logs_changed = Wakeup()  # time for `remove_deleted`
        self.lacks_logs = False  # the broker has lost some, and has not yet replaced them all
        # What `load` has found, for `detect_losses`.
        self.not_lost: set[LogId] = set()  # missing, but only deleted or never written to
        self.has_unsynced_copies = False  # someone may have moved or copied files in
        self.storage = storage
        self.health = storage.health
        self.flusher = flusher
        self.checkpoint = BrokerCheckpoint(storage, path)
        self._disk = storage.disk
        self._rng = rng
        self._folded_paths: set[str] = set()
        self._to_remove: list[str] = []
        self._with_bare_gaps: list[Log] = []

    def open(self, locks: ExitStack, *, is_kraft: bool) -> None:
        """Lock the directory, and read whose it is."""
        self._disk.make_directory(self.path)
        try:
            locks.enter_context(self._disk.lock(f"{self.path}/.lock"))
        except BlockingIOError:
            raise UnusableData(
                f"The data directory {self.path} is in use by another broker. "
                "Stop that one, or give this one its own log.dirs."
            ) from None
        self.identity.load()
        self.identity.require_mode(is_kraft=is_kraft)
        self.checkpoint.load()  # its version speaks for every file: a newer one is refused at once

    def check_presence(self) -> None:
        """Files that are open go on taking writes after they have been removed or unmounted."""
        try:
            if not self.identity.is_still_there():
                raise FileNotFoundError("it has been removed, unmounted or replaced")
        except (FileNotFoundError, PermissionError) as error:
            self.health.fail(error)
            raise

    @property
    def may_have_lost_data(self) -> bool:
        return self.checkpoint.may_have_lost_data

    def load(self, own: Iterable[tuple[FoundLog, bytes]]) -> None:
        """Open these logs, which are the broker's own."""
        checkpoint = self.checkpoint
        self.has_unsynced_copies = (
            not self.identity.is_original or checkpoint.was_doubted or checkpoint.may_lack_logs
        )
        # One whose deletion is on record does not count: the partition has had a new log since.
        on_record = set(checkpoint.found.deleting if checkpoint.found else ())
        for name in self._disk.names(self.path):
            if key := deleted_log_key(name):
                self._to_remove.append(path := f"{self.path}/{name}")
                if name not in on_record and (topic_id := read_topic_id(self._disk, path)):
                    self.not_lost.add((topic_id, key[1]))
        for found, topic_id in own:
            self._load_log(found, topic_id)

    def _load_log(self, found: FoundLog, topic_id: bytes) -> None:
        disk, key, path = self._disk, found.key, f"{self.path}/{found.name}"
        after_power_loss = self.checkpoint.after_power_loss
        disk.make_private(path)
        if not found.has_metadata:
            logger.warning("Writing %s/%s again", path, PARTITION_METADATA_FILE)
            self.has_unsynced_copies = True
            with _unless_full():
                disk.create(f"{path}/{PARTITION_METADATA_FILE}", partition_metadata(topic_id))
        # The release that wrote no `meta.origin` wrote no placeholders either.
        bare = self.identity.is_original is None
        try:
            log = Log(self.storage, path, after_power_loss=after_power_loss, has_bare_gaps=bare)
        except DamagedSegment as error:
            logger.error("%s", error.advice)
            self.unreadable[key] = topic_id, path
            self._list(key, topic_id, path, UNREADABLE, may_be_stale=True)
        except OSError as error:
            # No room for an empty segment is no reason to go offline for good.
            if has_segments(disk, path) or not is_out_of_space(error):
                raise
            if after_power_loss:
                self.not_lost.add((topic_id, key[1]))
        else:
            self._add(key, topic_id, log)
            if not log.is_checkpointed:
                self._with_bare_gaps.append(log)

    async def count_start(self) -> None:
        """Store what `load` has found, and make sure that the logs it speaks of are on disk."""
        if self.identity.is_stored and self.may_have_lost_data:
            await self._save_if_room()
        if self.has_unsynced_copies:
            await self._sync_everything()
        # From the next start on, only a checkpoint can tell their gaps from damage.
        if self._with_bare_gaps and await self._save_if_room():
            await _sync_each(self._with_bare_gaps, self._sync_for_stop)
        self._with_bare_gaps.clear()
        if self.identity.is_stored:
            with _unless_full():
                await self.identity.mark_as_original()
            await self._save_if_room()

    async def _sync_everything(self) -> None:
        """`mv` and `cp` sync nothing, whatever the checkpoints that they copy may say."""

        async def sync_files(path: str) -> None:
            names = filter(_FILE_OF_LOG.match, self._disk.names(path))
            await self._disk.sync(*(f"{path}/{name}" for name in names), path)

        await _sync_each([log.directory for log in self.readable], sync_files)
        if self.identity.is_stored:
            await self._disk.sync(self.identity.path, self.path)
            with suppress(PermissionError):
                await self._disk.sync(posixpath.dirname(self.path))

    async def claim(self, broker_id: int, cluster_id: str) -> None:
        """Mark the directory as in use by a broker that the cluster has accepted."""
        await self.identity.store(broker_id, cluster_id)
        if await self._save_if_room() and self.may_have_lost_data:
            with _unless_full():
                self.checkpoint.clear_doubt()
            await self._disk.sync(self.path)
        with _unless_full():
            await self.identity.mark_as_original()

    async def _save_if_room(self) -> bool:
        try:
            await self.save_state()
        except OSError as error:  # a full disk must not keep its logs from being read
            self.health.write_failed(error)
            if self.health.failure:
                raise
            self.checkpoint.doubt()
            await self._disk.sync(self.path)
            return False
        return True

    def log_ids(self) -> set[LogId]:
        return {(topic_id, key[1]) for key, topic_id in self.topic_ids().items()}

    def note_in_sync(self, log_id: LogId, led_epoch: int | None) -> None:
        """The log is in its ISR, and so has all that was committed. With an epoch, it leads."""
        before = self.checkpoint.histories[log_id]
        epoch = before.led_epoch if led_epoch is None else led_epoch
        history = LogHistory(before.name, epoch, synced_offset=before.synced_offset)
        if history != before:
            self.checkpoint.note_history(log_id, history)
            self.logs_changed.set()

    def give_up_lost_logs(self) -> None:
        for log_id in self.checkpoint.histories.keys() - self.log_ids():
            self.checkpoint.drop(log_id)
        self.lacks_logs = False
        self.logs_changed.set()

    def topic_id_of(self, key: LogKey) -> bytes | None:
        if stored := self.logs.get(key):
            return stored.topic_id
        return self.unreadable[key][0] if key in self.unreadable else None

    def topic_ids(self) -> dict[LogKey, bytes]:
        readable = {key: stored.topic_id for key, stored in self.logs.items()}
        return readable | {key: topic_id for key, (topic_id, _) in self.unreadable.items()}

    def damaged(self) -> dict[LogKey, bytes]:
        readable = {key: stored.topic_id for key, stored in self.logs.items() if stored.log.damage}
        return readable | {key: topic_id for key, (topic_id, _) in self.unreadable.items()}

    def is_damaged(self, key: LogKey) -> bool:
        return key in self.unreadable or (key in self.logs and bool(self.logs[key].log.damage))

    def set_aside(self, key: LogKey) -> None:
        """Keep a log that cannot be used under another name, for its owner to look at."""
        with self.health.watching():
            self.set_aside_path(self._path_of(key))
        self._forget(key)

    def open_log(self, key: LogKey, topic_id: bytes) -> Log | None:
        """The partition's log, new if need be, unless it is unreadable."""
        if self.topic_id_of(key):
            return self.logs[key].log if key in self.logs else None
        with self.health.watching():
            path = self._path_for_new(key, topic_id)
            self._disk.make_directory(path)
            self._disk.create(f"{path}/{PARTITION_METADATA_FILE}", partition_metadata(topic_id))
            log = Log(self.storage, path)
        self._add(key, topic_id, log, may_be_stale=self.lacks_logs)
        return log

    def _path_for_new(self, key: LogKey, topic_id: bytes) -> str:
        """Its usual name may be taken by something that is no log of this broker's.

        Many file systems would also give `Orders` and `orders` the same directory.
        """
        usual = f"{self.path}/{key[0]}-{key[1]}"
        for path in usual, f"{usual}+{format_id(topic_id)}":
            if path.lower() not in self._folded_paths and is_free_for(self._disk, path, topic_id):
                return path
        raise FileExistsError(f"{path} is in the way. Move it out of log.dirs")

    def delete_log(self, key: LogKey) -> None:
        with self.health.watching():
            self._to_remove.append(self.retire(self._path_of(key), DELETED_SUFFIX))
        self._forget(key)  # not sooner, or another attempt would find nothing to delete

    async def make_deletions_last(self) -> None:
        await self.save_state()
        await self._disk.sync(self.path)  # which that does not do on a full disk

    async def remove_deleted(self) -> None:
        """First record which logs there are, so that a restart misses only those that are lost."""
        paths = list(self._to_remove)
        with _unless_full():
            await self.save_state()
        for path in paths:
            try:
                await self._disk.remove_directory(path)
            finally:
                self._to_remove.remove(path)

    async def save_state(self, *, stopped_cleanly: bool = False) -> None:
        self.check_presence()
        for log in self.storage.moved:
            if log_id := self.readable.get(log):
                synced = min(log.synced_offset, log.high_watermark)
                history = replace(self.checkpoint.histories[log_id], synced_offset=synced)
                self.checkpoint.note(log_id, log.high_watermark, history)
        self.storage.moved.clear()
        deleting = tuple(map(posixpath.basename, self._to_remove))
        await self.checkpoint.save(
            stopped_cleanly=stopped_cleanly, lacks_logs=self.lacks_logs, deleting=deleting
        )

    async def close(self) -> None:
        """Sync every record and say so, which spares the next start any doubt.

        Logs that were never written to are not synced, since thousands would hold up the stop.
        """
        await self.remove_deleted()
        await _sync_each([stored.log for stored in self.logs.values()], self._sync_for_stop)
        with _unless_full():
            await self.save_state(stopped_cleanly=True)

    async def sync_logs(self, logs: Iterable[Log]) -> None:
        await _sync_each(logs, lambda log: self.flusher.sync(log, log.end_offset))

    async def probe(self) -> None:
        """Raises unless the disk is there and takes a write. An idle one can fail unnoticed."""
        self.checkpoint.mark_unsaved()
        with self.health.watching():
            await self.save_state()
        self.health.require_online()

    async def _sync_for_stop(self, log: Log) -> None:
        if not log.is_checkpointed or log.checkpointed[0] > log.segments[0].base_offset:
            with _unless_full():
                await self.flusher.checkpoint(log)
        if log.synced_offset < log.end_offset:
            await self.flusher.sync(log, log.end_offset)

    def _add(self, key: LogKey, topic_id: bytes, log: Log, *, may_be_stale: bool = False) -> None:
        self.logs[key] = StoredLog(topic_id, log)
        self.readable[log] = topic_id, key[1]
        self._list(key, topic_id, log.directory, log.high_watermark, may_be_stale=may_be_stale)

    def _list(
        self, key: LogKey, topic_id: bytes, path: str, high_watermark: int, *, may_be_stale: bool
    ) -> None:
        history = LogHistory(posixpath.basename(path), may_be_stale=may_be_stale)
        self.checkpoint.note((topic_id, key[1]), high_watermark, history)
        self.logs_changed.set()
        self._folded_paths.add(path.lower())

    def _path_of(self, key: LogKey) -> str:
        return self.logs[key].log.directory if key in self.logs else self.unreadable[key][1]

    def _forget(self, key: LogKey) -> None:
        self._folded_paths.discard(self._path_of(key).lower())
        if stored := self.logs.pop(key, None):
            stored.log.close()
            del self.readable[stored.log]
        topic_id = stored.topic_id if stored else self.unreadable.pop(key)[0]
        self.checkpoint.drop((topic_id, key[1]))
        self.logs_changed.set()

    def set_aside_path(self, path: str) -> None:
        logger.warning("Moved %s to %s", path, self.retire(path, STRAY_SUFFIX))

    def retire(self, path: str, suffix: str) -> str:
        """Give a directory a name under which it is no partition's log, and return that."""
        name = path.rpartition("/")[2]
        # A file name has at most 255 bytes, and the partition at its end must stay.
        name = name[:160] + name[160:][-40:]
        target = f"{self.path}/{name}.{self._rng.randbytes(16).hex()}{suffix}"
        self._disk.rename(path, target)
        return target


async def _sync_each(items: Iterable[T], sync: Callable[[T], Awaitable[None]]) -> None:
    remaining, errors = iter(items), []

    async def sync_remaining() -> None:
        try:
            for item in remaining:
                await sync(item)
        except OSError as error:
            errors.append(error)

    async with trio.open_nursery() as nursery:
        for _ in range(_SYNCS_AT_ONCE):
            nursery.start_soon(sync_remaining)
    if errors:
        raise errors[0]


@contextmanager
def _unless_full() -> Iterator[None]:
    """For a note that only saves the next start some work."""
    try:
        yield
    except OSError as error:
        if not is_out_of_space(error):
            raise
