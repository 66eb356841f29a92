"""Opening a file only if the worker allows it, whatever links lead there."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from kafkalite.connect import ConnectError, Problem
from kafkalite.connect._context import Context

_DIRECTORY = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def open_allowed(context: Context, path: str | Path, flags: int) -> int:
    """The real path is walked with no link followed, so one that is put in later leads nowhere."""
    real = context.allowed_path(path)
    directory = os.open(real.anchor, _DIRECTORY)
    try:
        for name in real.parts[1:-1]:
            directory, parent = os.open(name, _DIRECTORY, dir_fd=directory), directory
            os.close(parent)
        # Opening a named pipe would otherwise wait for its other end.
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(real.name or ".", flags, 0o666, dir_fd=directory)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        os.close(directory)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise ConnectError(f"{path} is not a regular file.")
    return descriptor


def check_file(context: Context, file: str | None, access: int) -> Iterator[Problem]:
    """`access` is `os.R_OK` or `os.W_OK`."""
    if not file:
        if context.directories is not None:
            yield Problem("file", "This setting is required, for a connector that is made by REST.")
        return
    try:
        path = context.allowed_path(file)
    except (ConnectError, ValueError) as error:
        yield Problem("file", str(error))
        return
    is_read = access == os.R_OK
    if not path.exists() and is_read:
        yield Problem("file", f"{path} does not exist. The task will wait for it.", is_warning=True)
    elif not path.parent.is_dir():
        yield Problem("file", f"There is no directory {path.parent}.")
    elif path.exists() and not path.is_file():
        yield Problem("file", f"{path} is not a regular file.")
    elif not os.access(path if path.exists() else path.parent, access):
        yield Problem("file", f"The worker's user may not {'read' if is_read else 'write'} {path}.")
