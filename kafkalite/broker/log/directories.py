"""All of a broker's `log.dirs`: which of them holds a log, and what is left when one fails.

A start calls `open`, `look_for_absent`, `load`, `count_start` and, once registered, `claim`.
"""

import contextlib
import logging
import posixpath
import random
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import trio

from kafkalite.broker.log import offline_markers
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.discovery import FoundLog, KnownTopics, find_logs, own_logs
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.duplicate_logs import set_aside_duplicates
from kafkalite.broker.log.flusher import Flusher
from kafkalite.broker.log.health import Health, is_out_of_space
from kafkalite.broker.log.identity import common_owner
from kafkalite.broker.log.last_start import LastStart
from kafkalite.broker.log.layout import LogId, LogKey
from kafkalite.broker.log.log import Log, Storage
from kafkalite.broker.log.loss_detection import detect_losses
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.log.tail import TailCache
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.ids import format_id, parse_id

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_directories(
    disk: Disk,
    now_ms: Callable[[], int],
    paths: Sequence[str],
    broker_id: int | None,
    rng: random.Random,
    *,
    is_kraft: bool = False,
) -> Iterator["LogDirectories"]:
    """Lock the directories and check their owner. Nothing in them changes until `load`."""
    with contextlib.ExitStack() as locks:
        directories = LogDirectories(disk, now_ms, paths, rng, locks)
        directories.open(broker_id, is_kraft=is_kraft)
        yield directories


class LogDirectories:
    def __init__(
        self,
        disk: Disk,
        now_ms: Callable[[], int],
        paths: Sequence[str],
        rng: random.Random,
        locks: contextlib.ExitStack,
    ) -> None:
        self.disk = disk
        self.flusher = Flusher()
        self.health_changed = Wakeup()
        tail_cache = TailCache()
        self.all = [
            LogDirectory(
                Storage(disk, now_ms, Health(disk, path, self.health_changed), tail_cache),
                path,
                self.flusher,
                rng,
            )
            for path in paths
        ]
        self.broker_id: int | None = None
        self.cluster_id: str | None = None
        self.this_start = LastStart({}, 0)
        # Until the cluster has been told that some logs may have lost data: those that have not.
        self.intact: set[LogId] | None = None
        self.known_topics = KnownTopics()  # to be filled in before `load`
        self._locks = locks
        self._is_kraft = False
        self._absent: list[LogDirectory] = []
        self._found: dict[LogDirectory, list[FoundLog]] = {}
        self._unseen: dict[LogKey, bytes] = {}

    def __str__(self) -> str:
        return ",".join(directory.path for directory in self.all)

    @property
    def online(self) -> list[LogDirectory]:
        return [d for d in self.all if not d.health.failure and d not in self._absent]

    # Starting

    def open(self, broker_id: int | None, *, is_kraft: bool = False) -> None:
        self._is_kraft = is_kraft
        for directory in self.all:
            with directory.health.failing_on_error():
                if self.disk.exists(directory.path):
                    directory.open(self._locks, is_kraft=self._is_kraft)
                else:
                    self._absent.append(directory)
        is_new_host = all(d.identity.broker_id is None and not d.health.failure for d in self.all)
        if is_new_host:
            self._create_absent()
        self.require_one()
        identities = [directory.identity for directory in self.online]
        self.broker_id, self.cluster_id = common_owner(identities, broker_id)

    def _create_absent(self) -> None:
        while self._absent:
            directory = self._absent.pop()
            with directory.health.failing_on_error():
                directory.open(self._locks, is_kraft=self._is_kraft)
                if len(self.all) > 1:  # or a power cut would have it taken for missing
                    self.disk.sync_now(posixpath.dirname(directory.path))

    def look_for_absent(self, last_start: LastStart | None) -> None:
        """A path that is new to `log.dirs` is created. Any other should have been there."""
        known = last_start.directories if last_start else {}
        found = {directory.identity.directory_id for directory in self.online}
        # Whichever path it had, since the disks may be mounted at each other's.
        one_is_missing = not found.issuperset(known.values())
        for directory in list(self._absent):
            if directory.path in known and one_is_missing:
                self._absent.remove(directory)
                directory.health.fail(
                    OSError("it is missing. Mount it, create it empty, or take it out of log.dirs")
                )
        self._create_absent()
        for directory in self.online:
            if directory.identity.broker_id is None and known.get(directory.path):
                logger.warning(
                    "%s is not the data directory that this broker last had there, so it is taken "
                    "for a new disk. If the old one is only not mounted, stop the broker",
                    directory.path,
                )

    def find_unlisted_topics(self) -> set[str]:
        """The topics that seem to have logs here, though no checkpoint lists those."""
        for directory in self.online:
            if directory not in self._found:
                with directory.health.failing_on_error():
                    directory.checkpoint.load()
                    found = find_logs(self.disk, directory.path, directory.checkpoint)
                    self._found[directory] = found
        return {log.key[0] for logs in self._found.values() for log in logs if not log.is_listed}

    def load(self, last_start: LastStart | None = None) -> None:
        """Open the broker's logs, and work out which of them may have lost records."""
        self._open_logs()
        lacks_logs = detect_losses(self.online, last_start)
        for directory in self.online:
            with directory.health.failing_on_error():
                directory.checkpoint.finish_loading()
        deleted = offline_markers.find(self.online, offline_markers.DELETED)
        for log in self.logs_of({parse_id(topic_id) for _, topic_id in deleted}):
            self.delete_log(*log)
        self.require_one()

        online, last_start = self.online, last_start or LastStart({}, 0)
        count = max(last_start.count, *(d.checkpoint.start_count for d in online)) + 1
        for directory in online:
            directory.checkpoint.start_count = count
        ids = {d.path: d.identity.directory_id if d in online else None for d in self.all}
        self.this_start = LastStart(ids, count, last_start.departed_after(ids.values()))
        complete = [directory for directory in online if not directory.may_have_lost_data]
        gone = set(last_start.directories.values()) - set(ids.values())
        if gone or complete != self.all:
            self.intact = {log_id for directory in complete for log_id in directory.log_ids()}
        if lacks_logs or gone or online != self.all:
            self.note_lost_log()

    def _open_logs(self) -> None:
        self.find_unlisted_topics()
        known = self.known_topics
        own = {d: own_logs(d.path, self._found.pop(d), d.checkpoint, known) for d in self.online}
        set_aside_duplicates(own)
        failed = {id_ for _, id_ in offline_markers.find(self.online, offline_markers.FAILED)}
        for directory in self.online:
            with directory.health.failing_on_error():
                if directory.identity.directory_id in failed:
                    directory.checkpoint.doubt()
                    directory.checkpoint.was_doubted = True
                directory.load(own[directory])
                directory.health.on_failure = partial(self._record_failure, directory)

    async def count_start(self, broker_id: int, cluster_id: str) -> None:
        """On disk before it is in ZooKeeper, so that a kill cannot leave ZooKeeper ahead."""

        async def count(directory: LogDirectory) -> None:
            await directory.count_start()
            if not directory.may_have_lost_data:  # Kafka's may have no id yet
                await directory.claim(broker_id, cluster_id)

        await self._for_each_online(count)

    async def claim(self, broker_id: int, cluster_id: str) -> None:
        """The cluster has accepted the broker, and has heard which logs are intact."""
        self.intact = None
        back = {directory.identity.directory_id for directory in self.online}
        for suffix in offline_markers.FAILED, offline_markers.DELETED:
            for directory, marked_id in offline_markers.find(self.online, suffix):
                if marked_id in back or self.online == self.all:
                    offline_markers.remove(directory, marked_id, suffix)
        await self._for_each_online(lambda directory: directory.claim(broker_id, cluster_id))

    def progress(self) -> int:
        """Changes when records are written."""
        return sum(log.end_offset for directory in self.online for log in directory.readable)

    async def count_again(self) -> None:
        """As at a start, so that every copy or snapshot from before now is an older one."""
        online = self.online
        count = max(directory.checkpoint.start_count for directory in self.all) + 1
        for directory in online:
            directory.checkpoint.start_count = count
            await directory.probe()
        # One that has failed keeps its count, or it would seem such a copy on its return.
        departed = self.this_start.departed_after([d.identity.directory_id for d in online])
        self.this_start = replace(self.this_start, count=count, departed=departed)

    # Failing

    def require_one(self) -> None:
        if not self.online:
            causes = (
                f"Cannot use {d.path} as a data directory: {error.strerror or error}."
                for d in self.all
                if (error := d.health.failure)
            )
            raise UnusableData(f"{' '.join(causes)} Check the disk and log.dirs, then start again.")

    async def stop_when_none_is_left(self) -> None:
        for directory in self.all:
            await directory.health.failed.wait()
        self.require_one()

    def _record_failure(self, failed: LogDirectory) -> None:
        """What it had not synced may be lost, though it should work again with no reboot."""
        with contextlib.suppress(OSError):
            failed.checkpoint.doubt_for_good()
        offline_markers.create(self.online, failed.identity.directory_id, offline_markers.FAILED)

    def note_deletions(self, topic_ids: Collection[bytes]) -> None:
        """The controller forgets a deletion once it is answered, offline directories or not."""
        for topic_id in topic_ids if self.online != self.all else ():
            offline_markers.create(self.online, format_id(topic_id), offline_markers.DELETED)

    async def _for_each_online(self, work: Callable[[LogDirectory], Awaitable[None]]) -> None:
        async def attempt(directory: LogDirectory) -> None:
            with directory.health.failing_on_error():
                await work(directory)

        async with trio.open_nursery() as nursery:
            for directory in self.online:
                nursery.start_soon(attempt, directory)
        self.require_one()

    # Lost logs

    @property
    def lacks_logs(self) -> bool:
        """If so, a log that is not there may have held records, and a new one only replaces it."""
        return any(directory.lacks_logs for directory in self.all)

    def note_lost_log(self) -> None:
        for directory in self.all:
            directory.lacks_logs = True

    def give_up_lost_logs(self) -> None:
        for directory in self.all:
            directory.give_up_lost_logs()

    # Serving

    def holder(self, key: LogKey, topic_id: bytes) -> LogDirectory | None:
        for directory in self.all:
            if directory.topic_id_of(key) == topic_id:
                return directory
        return None

    def note_first_assignment(self, key: LogKey, topic_id: bytes) -> None:
        """A log that is not found may be in a directory that could not be read.

        A new, empty one must not take its place, as it may be the only copy.
        """
        if None in self.this_start.directories.values() and not self.holder(key, topic_id):
            self._unseen[key] = topic_id

    def is_offline(self, key: LogKey, topic_id: bytes) -> bool:
        if directory := self.holder(key, topic_id):
            return directory.health.failure is not None
        return self._unseen.get(key) == topic_id

    def open_log(self, key: LogKey, topic_id: bytes) -> Log | None:
        """The partition's log, unless it is unreadable. A new one goes where there are fewest."""
        for directory in self.online:
            if directory.topic_id_of(key) not in (None, topic_id):
                logger.warning("The log of %s-%d belongs to another topic of the same name", *key)
                directory.set_aside(key)
        chosen = self.holder(key, topic_id) or min(
            self.online or self.all, key=lambda d: (d.health.write_error is not None, len(d.logs))
        )
        chosen.health.require_online()
        return chosen.open_log(key, topic_id)

    def logs_of(self, topic_ids: Collection[bytes]) -> list[tuple[LogKey, bytes]]:
        return [log for d in self.online for log in d.topic_ids().items() if log[1] in topic_ids]

    def delete_log(self, key: LogKey, topic_id: bytes) -> OSError | None:
        """What is offline goes when it is back. Returns an error if it is worth trying again."""
        directory = self.holder(key, topic_id)
        if directory and not directory.health.failure:
            try:
                directory.delete_log(key)
            except OSError as error:
                if is_out_of_space(error):
                    return error
                directory.health.fail(error)
        return None

    async def make_deletions_last(self) -> None:
        for directory in self.online:
            with directory.health.watching():
                await directory.make_deletions_last()

    async def close(self) -> None:
        await self._for_each_online(LogDirectory.close)
