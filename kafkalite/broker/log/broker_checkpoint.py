"""`broker.checkpoint`: the file that lists a data directory's logs, with their high watermarks.

It tells the next start which logs to expect, and whether the broker stopped cleanly. While the logs
may have lost data and the controller has not yet heard so, it is named `broker.checkpoint.doubted`,
so that another restart reaches the same conclusion.
"""

import contextlib
from collections import defaultdict

import msgspec
import trio

from kafkalite.broker.log import state_file
from kafkalite.broker.log.health import is_out_of_space
from kafkalite.broker.log.layout import LogId
from kafkalite.broker.log.log import Storage

STATE_FILE = "broker.checkpoint"
_DOUBTED_SUFFIX = ".doubted"

UNREADABLE = -1  # in place of a high watermark
NEVER_LED = -1


class LogHistory(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What has happened to a log. Its two flags stay set until it is in the ISR again."""

    name: str = ""  # of its directory
    led_epoch: int = NEVER_LED  # the last in which it led, unless it has been cut short since
    lost_unsynced: bool = False
    may_be_stale: bool = False  # it may be an older copy, a replacement, or only a part
    synced_offset: int = 0  # it was committed and on disk this far, so no power cut takes that


class _BrokerState(msgspec.Struct):
    start_count: int
    # Without a clean stop, the logs are whole only if the machine has stayed up since.
    stopped_cleanly: bool
    boot_id: str | None
    high_watermarks: list[tuple[bytes, int, int]]  # of every log, after its `LogId`
    histories: list[LogHistory] = []  # in the same order
    lacks_logs: bool = False
    deleting: list[str] = []  # the names of deleted logs that are yet to be removed


class BrokerCheckpoint:
    def __init__(self, storage: Storage, directory: str) -> None:
        self.start_count = 0
        self.may_have_lost_data = True  # until the cluster has been told
        self.histories: dict[LogId, LogHistory] = defaultdict(LogHistory)
        # As the last process left it.
        self.found: _BrokerState | None = None
        self.found_logs: dict[LogId, tuple[int, LogHistory]] = {}
        self.was_doubted = False
        self._disk = storage.disk
        self._health = storage.health
        self._path = f"{directory}/{STATE_FILE}"
        self._doubted_path = self._path + _DOUBTED_SUFFIX
        self._high_watermarks: dict[LogId, tuple[bytes, int, int]] = {}
        self._changes = 0
        self._saved: tuple[object, ...] = ()
        self._saving = trio.Lock()  # two saves would share one temporary file
        self._is_doubted_for_good = False

    # What the last process left

    def load(self) -> None:
        self.was_doubted = not self._disk.exists(self._path)
        path = self._doubted_path if self.was_doubted else self._path
        state = self.found = state_file.load(self._disk, path, _BrokerState)
        self.start_count, self.found_logs = state.start_count if state else 0, {}
        if state:
            histories = state.histories or [LogHistory()] * len(state.high_watermarks)
            for entry, history in zip(state.high_watermarks, histories, strict=True):
                self.found_logs[entry[:2]] = entry[2], history

    @property
    def stopped_cleanly(self) -> bool:
        return self.found is not None and self.found.stopped_cleanly

    @property
    def after_power_loss(self) -> bool:
        """Whether what the last process did not sync may be gone."""
        state, boot_id = self.found, self._disk.boot_id
        if state is None or self.was_doubted:
            return True
        return not (state.stopped_cleanly or (boot_id and boot_id == state.boot_id))

    @property
    def may_lack_logs(self) -> bool:
        """Whether the last process may have been without a log that the broker once had."""
        return self.found is None or self.found.lacks_logs

    def listed_names(self) -> dict[str, bytes]:
        return {history.name: log_id[0] for log_id, (_, history) in self.found_logs.items()}

    def may_have_had(self, log_id: LogId) -> bool:
        """One that was created just before a kill is not listed yet."""
        return log_id in self.found_logs or not self.stopped_cleanly

    def finish_loading(self) -> None:
        self.found, self.found_logs = None, {}
        if self.may_have_lost_data:
            self.doubt()  # so that another restart finds the same

    # What the next process will find

    def note(self, log_id: LogId, high_watermark: int, history: LogHistory) -> None:
        if (entry := (*log_id, high_watermark)) != self._high_watermarks.get(log_id):
            self._high_watermarks[log_id] = entry
            self._changes += 1
        self.note_history(log_id, history)

    def note_history(self, log_id: LogId, history: LogHistory) -> None:
        if history != self.histories.get(log_id):
            self.histories[log_id] = history
            self._changes += 1

    def drop(self, log_id: LogId) -> None:
        self._high_watermarks.pop(log_id, None)
        self.histories.pop(log_id, None)
        self._changes += 1

    def mark_unsaved(self) -> None:
        self._changes += 1

    async def save(
        self, *, stopped_cleanly: bool, lacks_logs: bool = False, deleting: tuple[str, ...] = ()
    ) -> None:
        async with self._saving:
            version = self._changes, stopped_cleanly, lacks_logs, deleting
            if version != self._saved and not self._is_doubted_for_good:
                state = _BrokerState(
                    self.start_count,
                    stopped_cleanly,
                    self._disk.boot_id,
                    list(self._high_watermarks.values()),
                    [self.histories[log_id] for log_id in self._high_watermarks],
                    lacks_logs,
                    list(deleting),
                )
                await self._write(state_file.encode(state))
                self._saved = version
        if self._is_doubted_for_good:
            self.doubt()

    async def _write(self, data: bytes) -> None:
        path = self._doubted_path if self.may_have_lost_data else self._path
        try:
            await state_file.replace(self._disk, path, data)
        except OSError as error:
            if not is_out_of_space(error) or self._disk.read(path) is None:
                raise
            self._health.write_failed(error)
            await state_file.overwrite(self._disk, path, data)

    def clear_doubt(self) -> None:
        """The cluster has heard of any doubt, so the next start need not raise it again."""
        if self.may_have_lost_data and not self._is_doubted_for_good:
            self._disk.rename(self._doubted_path, self._path)
            self.may_have_lost_data = False

    def doubt_for_good(self) -> None:
        """After a failure, nothing that this process could say of its logs would be sure."""
        self._is_doubted_for_good = True
        self.doubt()

    def doubt(self) -> None:
        """Say, in a way that needs no free space, that the logs may have lost data."""
        self.may_have_lost_data = True
        if self._disk.exists(self._path):
            with contextlib.suppress(OSError):
                self._disk.rename(self._path, self._doubted_path)
            self._disk.remove(self._path)  # if there was no room even for that
