"""Finds the place to read from, in a file that may have been rotated or truncated.

An offset has Java's `position`, with the file's `inode` and a `checksum` of the bytes just before
that position. With those a file is known again under a new name, or as a copy.
"""

import logging
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kafkalite.connect import ConnectError, Position
from kafkalite.connect._connectors.file.opening import open_allowed
from kafkalite.connect._context import Context

logger = logging.getLogger(__name__)

_TAIL = 1024
_LOOK_BACK = 1024 * 1024


class Cursor:
    """An open file, and the bytes before the place that has been reached in it."""

    def __init__(self, descriptor: int, position: int = 0) -> None:
        self.descriptor = descriptor
        self.inode = os.fstat(descriptor).st_ino
        self.position = position
        self._tail = os.pread(descriptor, min(position, _TAIL), max(0, position - _TAIL))

    def close(self) -> None:
        os.close(self.descriptor)

    @property
    def offset(self) -> Position:
        return {"position": self.position, "inode": self.inode, "checksum": zlib.crc32(self._tail)}

    def peek(self, size: int) -> bytes | None:
        """The next bytes, or None if those before them are no longer what was read."""
        known = len(self._tail)
        data = os.pread(self.descriptor, known + size, self.position - known)
        return data[known:] if data.startswith(self._tail) else None

    def advance(self, data: bytes) -> None:
        self.position += len(data)
        self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]


class Finder:
    def __init__(self, context: Context, file: str) -> None:
        self._context = context
        self._path = path = Path(file)
        # app.log.1, app.log-20270104, app.1.log and app-2027-01-04.log
        stem, suffix, stamp = re.escape(path.stem), re.escape(path.suffix), r"[._-](\d[\dT._-]*)"
        self._rotated = re.compile(f"{stem}(?:{suffix}{stamp}|{stamp}{suffix})")

    def resume(self, offset: Position | None) -> Cursor | None:
        """None while there is no file to read."""
        position = int(offset.get("position", 0)) if offset else 0
        if offset and "checksum" in offset:
            paths = [self._path, *self._siblings()]
            paths.sort(key=lambda path: _inode(path) != offset.get("inode"))
            for path in paths:
                is_same = _inode(path) == offset.get("inode")
                is_telling = is_same or (position and self._may_be_copy(path))
                if is_telling and (cursor := self._open(path, position)):
                    if cursor.offset["checksum"] == offset["checksum"]:
                        return cursor
                    cursor.close()
        elif position and (cursor := self._open(self._path, position)):
            return _at_start_of_line(cursor)
        if (cursor := self._open(self._path)) and position:
            message = "%s no longer holds what was read from it, so it is read from its start."
            logger.warning(message, self._path)
        return cursor

    def successor(self, cursor: Cursor) -> Cursor | None:
        """The file that came after a rotated one, once the writer has gone on to it.

        If the file was only saved anew, as by an editor or rsync, it is the same place in that.
        """
        if _inode(self._path) in (cursor.inode, None):
            return None
        ages = self._rotated_files()
        own = next((path for path in ages if _inode(path) == cursor.inode), None)
        if not own and cursor.position and (same := self._open(self._path, cursor.position)):
            if same.offset["checksum"] == cursor.offset["checksum"]:
                return same
            same.close()
        # Beside app.log.1, an app-2.log is another program's file.
        later = [p for p in ages if own and ages[p] > ages[own] and _form(p) == _form(own)]
        for path in *sorted(later, key=ages.__getitem__), self._path:
            if following := self._open(path):
                if following.inode != cursor.inode and following.peek(1):
                    return following
                following.close()
        return None

    def _may_be_copy(self, path: Path) -> bool:
        """The same bytes are not enough: a sink's app.out.log has them too, and goes on growing."""
        return path.name.startswith(self._path.name) or bool(self._rotated.fullmatch(path.name))

    def _rotated_files(self) -> dict[Path, tuple[int, int]]:
        """Each with what sorts the oldest first."""
        ages = {}
        for path in self._siblings():
            if match := self._rotated.fullmatch(path.name):
                stamp = int(re.sub(r"\D", "", match[1] or match[2]))
                with suppress(FileNotFoundError):
                    # A count rises with age, and a date falls.
                    ages[path] = path.stat().st_mtime_ns, stamp if stamp > 9999 else -stamp
        return ages

    def _siblings(self) -> Iterator[Path]:
        with suppress(FileNotFoundError, PermissionError):
            for path in self._path.parent.iterdir():
                if path.name.startswith(self._path.stem) and path != self._path and path.is_file():
                    yield path

    def _open(self, path: Path, position: int = 0) -> Cursor | None:
        try:
            descriptor = open_allowed(self._context, path, os.O_RDONLY)
        except FileNotFoundError:
            return None
        except (PermissionError, ConnectError):
            if path == self._path:
                raise
            return None
        if os.fstat(descriptor).st_size < position:
            os.close(descriptor)
            return None
        return Cursor(descriptor, position)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _form(path: Path) -> str:
    """What the names of one series of rotated files have in common."""
    return re.sub(r"\d[\dT._-]*", "0", path.name)


def _at_start_of_line(cursor: Cursor) -> Cursor:
    """Java counts characters, so after any that are not ASCII its position falls inside a line."""
    start = max(0, cursor.position - _LOOK_BACK)
    before = os.pread(cursor.descriptor, cursor.position - start, start)
    return Cursor(cursor.descriptor, start + max(map(before.rfind, b"\r\n")) + 1)
