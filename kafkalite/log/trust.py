"""Whether a data directory's logs still hold all that the broker has told its leaders they hold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec
import trio

from kafkalite.log import state_file
from kafkalite.log.config import Storage
from kafkalite.log.health import is_out_of_space
from kafkalite.log.log import Log

_STATE_FILE = "broker.checkpoint"

UNREADABLE = -1  # in place of a high watermark

LogId = tuple[bytes, int]  # a topic's id, and a partition


@dataclass(frozen=True, slots=True)
class LastStart:
    """What the cluster remembers of the last broker to run under this one's id."""

    directories: Mapping[str, str | None]  # each path's directory id, or None if it was offline
    count: int


class _BrokerState(msgspec.Struct):
    start_count: int
    # Without a clean stop, the logs are whole only if the machine has stayed up since.
    stopped_cleanly: bool
    boot_id: str | None
    high_watermarks: list[tuple[bytes, int, int]]  # of every log, after its `LogId`


class Trust:
    """Keeps the file that vouches for a data directory's logs. Without it, nothing does."""

    def __init__(self, storage: Storage, directory: str) -> None:
        self.may_have_lost_data = True
        self.start_count = 0
        self._disk = storage.disk
        self._health = storage.health
        self._path = f"{directory}/{_STATE_FILE}"
        self._found: _BrokerState | None = None
        self._entries: dict[LogId, tuple[bytes, int, int]] = {}
        self._changes = 0
        self._saved: tuple[int, bool] | None = None
        self._saving = trio.Lock()  # two saves would share one temporary file
        self._is_revoked = False

    def load(self) -> None:
        self._found = state_file.load(self._disk, self._path, _BrokerState)
        self.start_count = self._found.start_count if self._found else 0

    @property
    def after_power_loss(self) -> bool:
        """Whether what the last process did not sync may be gone."""
        state, boot_id = self._found, self._disk.boot_id
        return not (state and (state.stopped_cleanly or (boot_id and boot_id == state.boot_id)))

    def restore_high_watermarks(
        self, logs: Mapping[LogId, Log], excused: Collection[LogId]
    ) -> bool:
        """Returns whether every log is still there, and as long as it was, and none was put in."""
        if self._found is None:
            return False
        whole, unlisted = True, dict(logs)
        for topic_id, partition, offset in self._found.high_watermarks:
            if log := unlisted.pop((topic_id, partition), None):
                log.advance_high_watermark(offset)
                whole &= 0 <= offset <= log.end_offset
            else:
                whole &= (topic_id, partition) in excused
        # One that was created just before a kill is not listed yet, but has no checkpoint either.
        was_killed = not self._found.stopped_cleanly
        return whole and all(was_killed and not log.synced_offset for log in unlisted.values())

    def judge(self, logs_are_whole: bool, directory_id: str, last_start: LastStart | None) -> None:
        """Count this start, and settle `may_have_lost_data`."""
        whole = logs_are_whole and not self.after_power_loss
        # The broker has run without this directory, or this is a backup of it.
        if last_start and (
            directory_id not in last_start.directories.values()
            or last_start.count > self.start_count
        ):
            whole, self.start_count = False, max(last_start.count, self.start_count)
        self.start_count += 1
        self.may_have_lost_data = not whole
        self._found = None
        if not whole:
            self.forget()  # so that another restart before registering finds the same

    def note(self, log_id: LogId, high_watermark: int) -> None:
        """For the next `save`."""
        if (entry := (*log_id, high_watermark)) != self._entries.get(log_id):
            self._entries[log_id] = entry
            self._changes += 1

    def drop(self, log_id: LogId) -> None:
        self._entries.pop(log_id, None)
        self._changes += 1

    async def save(self, *, stopped_cleanly: bool) -> None:
        async with self._saving:
            version = self._changes, stopped_cleanly
            if version != self._saved and not self._is_revoked:
                entries = list(self._entries.values())
                state = _BrokerState(self.start_count, stopped_cleanly, self._disk.boot_id, entries)
                data = state_file.encode(state)
                try:
                    await state_file.replace(self._disk, self._path, data)
                except OSError as error:
                    if not is_out_of_space(error) or self._disk.read(self._path) is None:
                        raise
                    self._health.write_failed(error)
                    await state_file.overwrite(self._disk, self._path, data)
                self._saved = version
        if self._is_revoked:
            self.forget()

    def revoke(self) -> None:
        """After a failure, nothing that this process could say of its logs would be sure."""
        self._is_revoked = True
        self.forget()

    def forget(self) -> None:
        self._disk.remove(self._path)
