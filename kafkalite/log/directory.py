"""One of a broker's data directories: whose it is, and the logs in it."""

import logging
import random
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import trio

from kafkalite.log import state_file
from kafkalite.log.config import Storage
from kafkalite.log.disk import Disk
from kafkalite.log.flusher import PARTITION_METADATA_FILE, Flusher
from kafkalite.log.health import is_out_of_space
from kafkalite.log.log import Log
from kafkalite.log.segment import LOG_SUFFIX, DamagedSegment
from kafkalite.log.state_file import UnusableData
from kafkalite.log.trust import UNREADABLE, LastStart, LogId, Trust
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.ids import format_id, parse_id, random_id

logger = logging.getLogger(__name__)

DELETED_SUFFIX = "-delete"
STRAY_SUFFIX = "-stray"

_SYNCS_AT_ONCE = 16  # they share the file system's commits
_IDENTITY_FILE = "meta.properties"
_LOG_NAME = re.compile(r"(?P<topic>[\w.-]+)-(?P<partition>\d+)(\+[\w-]{22})?", re.ASCII)
_METADATA_VERSION = re.compile(rb"version: (\d{1,9})")
_TOPIC_ID = re.compile(rb"^topic_id: ([\w-]{22})\s*$", re.MULTILINE)

LogKey = tuple[str, int]  # a topic's name, and a partition


@dataclass(slots=True)
class StoredLog:
    topic_id: bytes
    log: Log


def log_key(name: str) -> LogKey | None:
    """The partition whose log a directory of this name holds, if it holds one."""
    match = _LOG_NAME.fullmatch(name)
    return (match["topic"], int(match["partition"])) if match else None


def read_topic_id(disk: Disk, path: str) -> bytes | None:
    data = disk.read(file := f"{path}/{PARTITION_METADATA_FILE}") or b""
    if version := _METADATA_VERSION.match(data):
        state_file.check_version(file, int(version[1]), 0)
    found = _TOPIC_ID.search(data)
    return parse_id(found[1].decode()) if found else None


def partition_metadata(topic_id: bytes) -> bytes:
    return f"version: 0\ntopic_id: {format_id(topic_id)}".encode()


class LogDirectory:
    def __init__(self, storage: Storage, path: str, flusher: Flusher, rng: random.Random) -> None:
        self.path = path
        self.broker_id: int | None = None
        self.cluster_id: str | None = None
        self.directory_id = format_id(random_id(rng))  # unless it turns out to have one
        self.logs: dict[LogKey, StoredLog] = {}
        # Those too damaged to open: their topic's id, and their path.
        self.unreadable: dict[LogKey, tuple[bytes, str]] = {}
        self.logs_changed = Wakeup()  # time for `remove_deleted`
        self.storage = storage
        self.health = storage.health
        self.flusher = flusher
        self.trust = Trust(storage, path)
        self._disk = storage.disk
        self._rng = rng
        self._has_identity = False
        self._ids: dict[Log, LogId] = {}
        self._folded_paths: set[str] = set()
        self._to_remove: list[str] = []

    def open(self, locks: ExitStack) -> None:
        """Lock the directory, and read whose it is."""
        self._disk.make_directory(self.path)
        try:
            locks.enter_context(self._disk.lock(f"{self.path}/.lock"))
        except BlockingIOError:
            raise UnusableData(
                f"The data directory {self.path} is in use by another broker. "
                "Stop that one, or give this one its own log.dirs."
            ) from None
        identity = self._read_identity()
        if "node.id" in identity:
            raise UnusableData(
                f"The data directory {self.path} belongs to a KRaft node. Use another log.dirs."
            )
        if (version := identity.get("version", "")).isdecimal():
            state_file.check_version(f"{self.path}/{_IDENTITY_FILE}", int(version[:9]), 0)
        self.trust.load()  # Its version speaks for every file, so a newer one is refused at once.
        stored_id = identity.get("broker.id", "")
        self.broker_id = int(stored_id) if stored_id.isdecimal() else None
        self.cluster_id = identity.get("cluster.id")
        self.directory_id = identity.get("directory.id", self.directory_id)
        self._has_identity = {"broker.id", "cluster.id", "directory.id"} <= identity.keys()

    def _read_identity(self) -> dict[str, str]:
        text = (self._disk.read(f"{self.path}/{_IDENTITY_FILE}") or b"").decode(errors="replace")
        return dict(re.findall(r"^([\w.]+)=(\S+)", text, re.MULTILINE))

    def check_presence(self) -> None:
        """Files that are open go on taking writes after they have been removed or unmounted."""
        try:
            if (
                self._has_identity
                and self._read_identity().get("directory.id") != self.directory_id
            ):
                raise FileNotFoundError("it has been removed, unmounted or replaced")
        except (FileNotFoundError, PermissionError) as error:
            self.health.fail(error)
            raise

    @property
    def may_have_lost_data(self) -> bool:
        return self.trust.may_have_lost_data

    def load(self, last_start: LastStart | None = None) -> None:
        self.trust.load()
        whole = True
        for name in self._disk.names(self.path):
            if name.endswith(DELETED_SUFFIX):
                self._to_remove.append(f"{self.path}/{name}")
            elif key := log_key(name):
                whole &= self._load_log(key, name)
        whole &= self.trust.restore_high_watermarks(
            {log_id: log for log, log_id in self._ids.items()}, set(self._excused())
        )
        self.trust.judge(whole, self.directory_id, last_start)

    def _excused(self) -> Iterator[LogId]:
        """The logs that are not open, and yet have not gone missing."""
        for (_, partition), (topic_id, _) in self.unreadable.items():
            yield topic_id, partition
        for path in self._to_remove:
            key = log_key(path.rpartition("/")[2].rpartition(".")[0])
            if key and (deleted_id := read_topic_id(self._disk, path)):
                yield deleted_id, key[1]

    def _load_log(self, key: LogKey, name: str) -> bool:
        """Returns whether the log is whole."""
        path = f"{self.path}/{name}"
        if not (topic_id := read_topic_id(self._disk, path)) or key in self.logs:
            logger.warning("Cannot tell which topic %s belongs to", path)
            self.set_aside_path(path)
            return True  # if it was a log of ours, the saved state will miss it
        try:
            log = Log(self.storage, path, after_power_loss=self.trust.after_power_loss)
        except DamagedSegment as error:
            logger.error("%s", error.advice)
            self.unreadable[key] = topic_id, path
            self.trust.note((topic_id, key[1]), UNREADABLE)
            self._folded_paths.add(path.lower())
            return True  # the controller hears of this one replica; the rest can be trusted
        except OSError as error:
            has_segments = any(name.endswith(LOG_SUFFIX) for name in self._disk.names(path))
            if has_segments or not is_out_of_space(error):
                raise
            # There is no room for an empty segment, which is no reason to go offline for good.
            self.set_aside_path(path)
            return False
        self._add(key, topic_id, log)
        return not log.lost_data

    async def claim(self, broker_id: int, cluster_id: str) -> None:
        """Mark the directory as in use by a broker that the cluster has accepted."""
        if not self._has_identity:
            text = (
                f"version=0\nbroker.id={broker_id}\ncluster.id={cluster_id}\n"
                f"directory.id={self.directory_id}\n"
            )
            await state_file.replace(self._disk, f"{self.path}/{_IDENTITY_FILE}", text.encode())
            await self._disk.sync(self.path.rpartition("/")[0] or "/")
            self._has_identity = True
        try:
            await self.save_state()
        except OSError as error:  # a full disk must not keep its logs from being read
            self.health.write_failed(error)
            if self.health.failure:
                raise
            self.trust.forget()
            await self._disk.sync(self.path)
        self.trust.may_have_lost_data = False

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
        path = f"{self.path}/{key[0]}-{key[1]}"
        # Many file systems would give `Orders` and `orders` the same directory.
        if path.lower() in self._folded_paths:
            path = f"{self.path}/{key[0]}-{key[1]}+{format_id(topic_id)}"
        with self.health.watching():
            self._disk.make_directory(path)
            self._disk.create(f"{path}/{PARTITION_METADATA_FILE}", partition_metadata(topic_id))
            log = Log(self.storage, path)
        self._add(key, topic_id, log)
        return log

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
            self._to_remove.remove(path)
            await self._disk.remove_directory(path)

    async def save_state(self, *, stopped_cleanly: bool = False) -> None:
        self.check_presence()
        for log in self.storage.moved:
            if log_id := self._ids.get(log):
                self.trust.note(log_id, log.high_watermark)
        self.storage.moved.clear()
        await self.trust.save(stopped_cleanly=stopped_cleanly)

    async def close(self) -> None:
        """Sync every record and say so, which spares the next start any doubt.

        Logs that were never written to are not synced, since thousands would hold up the stop.
        """
        await self.remove_deleted()
        await self._for_each([stored.log for stored in self.logs.values()], self._sync_for_stop)
        with _unless_full():
            await self.save_state(stopped_cleanly=True)

    async def sync_logs(self, logs: Iterable[Log]) -> None:
        await self._for_each(logs, lambda log: self.flusher.sync(log, log.end_offset))

    async def probe(self) -> None:
        """Raises unless the disk is there and works. An idle one can fail with nobody noticing."""
        with self.health.watching():
            self.check_presence()
            await self._disk.sync(f"{self.path}/{_IDENTITY_FILE}")
        if self.health.failure:
            raise OSError(*self.health.failure.args)

    async def _for_each(self, logs: Iterable[Log], sync: Callable[[Log], Awaitable[None]]) -> None:
        remaining, errors = iter(logs), []

        async def sync_remaining() -> None:
            try:
                for log in remaining:
                    await sync(log)
            except OSError as error:
                errors.append(error)

        async with trio.open_nursery() as nursery:
            for _ in range(_SYNCS_AT_ONCE):
                nursery.start_soon(sync_remaining)
        if errors:
            raise errors[0]

    async def _sync_for_stop(self, log: Log) -> None:
        if not log.is_checkpointed or log.checkpointed[0] > log.segments[0].base_offset:
            with _unless_full():
                await self.flusher.checkpoint(log)
        if log.synced_offset < log.end_offset:
            await self.flusher.sync(log, log.end_offset)

    def _add(self, key: LogKey, topic_id: bytes, log: Log) -> None:
        self.logs[key] = StoredLog(topic_id, log)
        self._ids[log] = log_id = topic_id, key[1]
        self.trust.note(log_id, log.high_watermark)
        self.logs_changed.set()
        self._folded_paths.add(log.directory.lower())

    def _path_of(self, key: LogKey) -> str:
        return self.logs[key].log.directory if key in self.logs else self.unreadable[key][1]

    def _forget(self, key: LogKey) -> None:
        self._folded_paths.discard(self._path_of(key).lower())
        if stored := self.logs.pop(key, None):
            stored.log.close()
            del self._ids[stored.log]
        topic_id = stored.topic_id if stored else self.unreadable.pop(key)[0]
        self.trust.drop((topic_id, key[1]))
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


@contextmanager
def _unless_full() -> Iterator[None]:
    """For a note that only saves the next start some work."""
    try:
        yield
    except OSError as error:
        if not is_out_of_space(error):
            raise
