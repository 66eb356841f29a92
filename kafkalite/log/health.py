"""Whether the disk takes writes, and the reserve that lets a full one recover."""

import contextlib
import logging

from kafkalite.log.disk import Disk
from kafkalite.net.wakeup import Wakeup

logger = logging.getLogger(__name__)

# Deleting a segment first takes a checkpoint, and that takes space. This file is given up for it.
_RESERVE_FILE = "reserve"
_RESERVE_BYTES = 256 * 1024
_FREE_BYTES_TO_RESUME = 2 * 1024 * 1024


class Health:
    def __init__(self, disk: Disk, directory: str) -> None:
        self.write_error: OSError | None = None  # while set, no records are appended
        self.changed = Wakeup()  # set by a failed write, and by damage found in a log
        self._disk = disk
        self._directory = directory
        self._reserve_path = f"{directory}/{_RESERVE_FILE}"

    def write_failed(self, error: OSError) -> None:
        if self.write_error is None:
            logger.error("Cannot write to %s, so refusing records: %s", self._directory, error)
            self.changed.set()
        self.write_error = error
        with contextlib.suppress(OSError):
            self._disk.remove(self._reserve_path)

    def keep_reserve(self) -> None:
        try:
            self._disk.create(self._reserve_path, bytes(_RESERVE_BYTES))
        except OSError as error:
            self.write_failed(error)

    def try_to_resume(self) -> None:
        if self.write_error and self._disk.free_bytes(self._directory) >= _FREE_BYTES_TO_RESUME:
            logger.info("%s has room, so taking records again", self._directory)
            self.write_error = None
            self.keep_reserve()
