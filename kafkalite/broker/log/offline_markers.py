"""Empty files in the working data directories, which remember things for one that is offline."""

import contextlib
import re
from collections.abc import Iterable

from kafkalite.broker.log.directory import LogDirectory

FAILED = ".failed"  # after the id of a directory that has failed, and cannot record that itself
DELETED = ".deleted"  # after the id of a topic that was deleted while a directory was offline
_ID = re.compile(r"[\w-]{22}", re.ASCII)


def create(directories: Iterable[LogDirectory], marked_id: str, suffix: str) -> None:
    for directory in directories:
        with contextlib.suppress(OSError):
            directory.storage.disk.create(f"{directory.path}/{marked_id}{suffix}")


def find(directories: Iterable[LogDirectory], suffix: str) -> list[tuple[LogDirectory, str]]:
    """Where each marker is, and the id that it names."""
    found = []
    for directory in directories:
        with directory.health.failing_on_error():
            names = directory.storage.disk.names(directory.path)
            ids = [name.removesuffix(suffix) for name in names if name.endswith(suffix)]
            found += [(directory, marked_id) for marked_id in ids if _ID.fullmatch(marked_id)]
    return found


def remove(directory: LogDirectory, marked_id: str, suffix: str) -> None:
    with directory.health.failing_on_error():
        directory.storage.disk.remove(f"{directory.path}/{marked_id}{suffix}")
