"""Whether a data directory takes writes, and whether it can be used at all."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from kafkalite.broker.log.disk import Disk
from kafkalite.net.wakeup import Wakeup

logger = logging.getLogger(__name__)

_FREE_BYTES_TO_RESUME = 2 * 1024 * 1024
_DISK_FAILURES = (errno.EIO, errno.EROFS, errno.ENXIO, errno.ENODEV, errno.ESTALE, errno.ENOTCONN)


def is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Health:
    def __init__(self, disk: Disk, directory: str, changed: Wakeup | None = None) -> None:
        self.write_error: OSError | None = None  # while set, no records are appended
        self.failure: OSError | None = None  # once set, the directory is offline until a restart
        self.failed = trio.Event()
        self.changed = changed or Wakeup()  # set by those errors, and by damage found in a log
        self.on_failure: Callable[[], None] = lambda: None  # runs before any other task can
        self._disk = disk
        self._directory = directory

    def fail(self, error: OSError) -> None:
        if self.failure is None:
            logger.error("The data directory %s is offline: %s", self._directory, error)
            self.failure = self.write_error = error
            self.on_failure()
            self.failed.set()
            self.changed.set()

    def write_failed(self, error: OSError) -> None:
        if error.errno in _DISK_FAILURES:
            self.fail(error)
        elif self.write_error is None:
            logger.error("Cannot write to %s, so refusing records: %s", self._directory, error)
            self.changed.set()
        self.write_error = error

    def note(self, error: OSError) -> bool:
        """Returns whether the error is the disk's, and not one file's or the process's."""
        if is_disks := error.errno in _DISK_FAILURES or is_out_of_space(error):
            self.write_failed(error)
        return is_disks

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.note(error)
            raise

    @contextmanager
    def failing_on_error(self) -> Iterator[None]:
        """For work that the directory is of no use without. An error takes it offline."""
        try:
            yield
        except OSError as error:
            self.fail(error)

    def require_online(self) -> None:
        if self.failure:
            raise OSError(*self.failure.args)

    def try_to_resume(self) -> None:
        if self.failure or not self.write_error:
            return
        with self.failing_on_error():
            if self._disk.space(self._directory).free >= _FREE_BYTES_TO_RESUME:
                logger.info("%s has room, so taking records again", self._directory)
                self.write_error = None
