"""Rotating the file that a server's output goes to: `server.log` becomes `server.log.1`, and so on.

A server in Python does that itself. For any other, this file is also a program that stands between
the server and its log, and so it imports only from the standard library.
"""

import contextlib
import os
import sys

MAX_BYTES = 16 * 1024 * 1024
OLDER_FILES = 4
PATH_VARIABLE = "_KL_LOG_FILE"  # set by whoever sends a server's output to a file

_STDOUT, _STDERR = 1, 2


def own_log() -> str | None:
    """The file that this process was given for its output. The variable may be an ancestor's."""
    path = os.environ.get(PATH_VARIABLE)
    return path if path and _is_output(path) else None


def rotate_if_full(path: str) -> None:
    """To be called between lines. If it fails, the output goes on where it was."""
    with contextlib.suppress(OSError):
        if (full := os.fstat(_STDERR)).st_size < MAX_BYTES:
            return
        if _is_output(path):  # or else it has been moved already
            names = [path, *(f"{path}.{number}" for number in range(1, OLDER_FILES + 1))]
            for number in reversed(range(OLDER_FILES)):
                with contextlib.suppress(FileNotFoundError):
                    os.replace(names[number], names[number + 1])
        fresh = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, full.st_mode & 0o777)
        for output in _STDOUT, _STDERR:
            os.dup2(fresh, output)
        os.close(fresh)


def _is_output(path: str) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(_STDERR))
    except OSError:
        return False


def _relay(path: str) -> None:
    """It ends when the server does. A full disk costs lines, and never holds the server up."""
    for line in sys.stdin.buffer:
        rotate_if_full(path)
        with contextlib.suppress(OSError):
            os.write(_STDERR, line)


if __name__ == "__main__":
    _relay(sys.argv[1])
