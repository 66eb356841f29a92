"""Appends each record's value to a file, as a line.

While lines are not yet synced, an empty `.NAME.writing` lies beside the file. If that is found with
half a line at the file's end, a crash cut the line short, and its record will be written again.
"""

import fcntl
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter

from kafkalite.client import TopicPartition
from kafkalite.connect import ConnectError, DataError, Problem, Settings, Sink, SinkRecord, setting
from kafkalite.connect._connectors.file.opening import check_file, open_allowed
from kafkalite.connect._data.text import java_text
from kafkalite.system.syncing import sync_descriptor, sync_path

_CHUNK = 64 * 1024
_VALUE = attrgetter("value")


class FileSinkSettings(Settings):
    file: str | None = setting(default=None, doc="The file to append to, or else standard output.")


class FileSink(Sink[FileSinkSettings]):
    _descriptor: int | None = None
    _is_synced = True
    _sync_failure: OSError | None = None

    def check(self) -> Iterator[Problem]:
        return check_file(self.context, self.settings.file, os.W_OK)

    def open(self) -> None:
        for problem in self.check():
            raise ConnectError(str(problem))
        if file := self.settings.file:
            self._path = self.context.allowed_path(file)
            self._marker = self._path.with_name(f".{self._path.name}.writing")
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
            self._descriptor = open_allowed(self.context, self._path, flags)
            sync_path(self._path.parent)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def write(self, records: Sequence[SinkRecord]) -> None:
        data = self._lines(records)
        if not self.settings.file:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        descriptor = self._current(self.settings.file)
        with _locked(descriptor):  # against the connector's other tasks
            size = self._mend(descriptor)
            self._mark()
            try:
                view = memoryview(data)
                while view:
                    view = view[os.write(descriptor, view) :]
            except OSError:
                os.ftruncate(descriptor, size)
                raise

    def flush(self, offsets: Mapping[TopicPartition, int]) -> Mapping[TopicPartition, int]:
        if self._sync_failure:  # A second sync would pass, though the lines are lost.
            raise self._sync_failure
        if self._descriptor is not None and not self._is_synced:
            with _locked(self._descriptor):
                self._mend(self._descriptor)
                try:
                    sync_descriptor(self._descriptor)
                except OSError as error:
                    self._sync_failure = error
                    raise
                with suppress(FileNotFoundError, PermissionError):
                    self._marker.unlink()
            self._is_synced = True
        return offsets

    def _lines(self, records: Sequence[SinkRecord]) -> bytes:
        with suppress(TypeError, UnicodeError):
            return "\n".join([*map(_VALUE, records), ""]).encode()
        lines = []
        for record in records:
            value = record.value
            try:
                is_raw = isinstance(value, bytes)
                lines.append(value if is_raw else java_text(value, record.value_schema).encode())
            except (DataError, UnicodeError) as error:
                self.context.reject(record, error)
        return b"\n".join([*lines, b""])

    def _current(self, file: str) -> int:
        """The file is opened anew if it has been rotated or deleted."""
        assert self._descriptor is not None
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(file), os.fstat(self._descriptor)):
                return self._descriptor
        self.flush({})
        self.close()
        self.open()
        return self._descriptor

    def _mark(self) -> None:
        self._is_synced = False
        with suppress(FileExistsError, PermissionError):
            os.close(open_allowed(self.context, self._marker, os.O_CREAT | os.O_EXCL))
            sync_path(self._path.parent)

    def _mend(self, descriptor: int) -> int:
        """Make the file end with a whole line, and return its size."""
        size = end = os.fstat(descriptor).st_size
        if not size or os.pread(descriptor, 1, size - 1) == b"\n":
            return size
        if not self._marker.exists():  # The text is somebody else's.
            size += os.write(descriptor, b"\n")
            sync_descriptor(descriptor)
            return size
        while end:
            start = max(0, end - _CHUNK)
            end = start + os.pread(descriptor, end - start, start).rfind(b"\n") + 1
            if end > start:
                break
        os.ftruncate(descriptor, end)
        return end


@contextmanager
def _locked(descriptor: int) -> Iterator[None]:
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
