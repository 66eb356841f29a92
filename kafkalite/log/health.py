"""Whether the disk takes writes."""

import errno
import logging

from kafkalite.log.disk import Disk
from kafkalite.net.wakeup import Wakeup

logger = logging.getLogger(__name__)

_FREE_BYTES_TO_RESUME = 2 * 1024 * 1024


def is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Health:
    def __init__(self, disk: Disk, directory: str) -> None:
        self.write_error: OSError | None = None  # while set, no records are appended
        self.changed = Wakeup()  # set by a failed write, and by damage found in a log
        self._disk = disk
        self._directory = directory

    def write_failed(self, error: OSError) -> None:
        if self.write_error is None:
            logger.error("Cannot write to %s, so refusing records: %s", self._directory, error)
            self.changed.set()
        self.write_error = error

    def try_to_resume(self) -> None:
        if self.write_error and self._disk.free_bytes(self._directory) >= _FREE_BYTES_TO_RESUME:
            logger.info("%s has room, so taking records again", self._directory)
            self.write_error = None
