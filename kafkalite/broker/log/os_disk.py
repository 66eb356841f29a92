"""The real file system."""

import contextlib
import ctypes
import fcntl
import functools
import logging
import os
import shutil
import struct
import subprocess
import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import trio

from kafkalite.broker.log.disk import Disk, File, Space
from kafkalite.net.tcp import skip_bytes
from kafkalite.protocol.parts import Buffer
from kafkalite.system.data_directories import hide_from_others
from kafkalite.system.syncing import sync_path

logger = logging.getLogger(__name__)

# macOS gives a process 256 descriptors, and sockets need their share.
_MAX_OPEN_FILES = 128
_MAX_BUFFERS_PER_WRITE = 1024  # IOV_MAX
_PREFETCH_BYTES = 1024 * 1024
_SLOW_UNLINK_BYTES = 64 * 1024
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX = struct.Struct("=I76xqI")  # which of its fields are filled in, and the birth time


class _OsFile:
    """Closes when the last reference goes, so a thread that reads it keeps it open."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.used = True

    def __del__(self) -> None:
        os.close(self._descriptor)

    def read(self, position: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, position)

    def write(self, position: int, buffers: Sequence[Buffer]) -> None:
        while buffers:
            written = os.pwritev(self._descriptor, buffers[:_MAX_BUFFERS_PER_WRITE], position)
            position += written
            buffers = skip_bytes(buffers, written)

    def truncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)

    def forget_cache(self) -> None:
        if sys.platform == "linux":
            os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    async def prefetch(self, position: int, size: int) -> None:
        if not self.is_cached(position + size - 1):
            await trio.to_thread.run_sync(self._read_through, position, position + size)

    def is_cached(self, position: int) -> bool:
        try:
            os.preadv(self._descriptor, [bytearray(1)], position, getattr(os, "RWF_NOWAIT", 0))
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def _read_through(self, start: int, end: int) -> None:
        for position in range(start, end, _PREFETCH_BYTES):
            self.read(position, min(_PREFETCH_BYTES, end - position))


class OsDisk(Disk):
    def __init__(self) -> None:
        self._files: OrderedDict[str, _OsFile] = OrderedDict()  # least recently used first

    @functools.cached_property
    def boot_id(self) -> str | None:
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            if sys.platform == "darwin":
                command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
                return subprocess.check_output(command, text=True).strip()
            with open("/proc/sys/kernel/random/boot_id") as file:
                return file.read().strip()
        return None

    def open(self, path: str) -> File:
        if file := self._files.get(path):
            self._files.move_to_end(path)
            file.used = True
            return file
        if len(self._files) >= _MAX_OPEN_FILES:
            self._files.popitem(last=False)
        file = self._files[path] = _OsFile(os.open(path, os.O_RDWR))
        return file

    def close_idle(self) -> None:
        self._files = OrderedDict(item for item in self._files.items() if item[1].used)
        for file in self._files.values():
            file.used = False

    def create(self, path: str, data: bytes = b"") -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)

    def read(self, path: str) -> bytes | None:
        try:
            with open(path, "rb", buffering=0) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def size(self, path: str) -> int:
        return os.stat(path).st_size

    def modified_ms(self, path: str) -> int:
        return os.stat(path).st_mtime_ns // 1_000_000

    def created_ns(self, path: str) -> int:
        # Python has no call for this. macOS has no statx, and lets a copy set its birth time.
        statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
        if statx and statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found) == 0:
            mask, seconds, nanoseconds = _STATX.unpack_from(found)
            if mask & _STATX_BTIME and seconds:
                return int(seconds * 1_000_000_000 + nanoseconds)
        return os.stat(path).st_ctime_ns

    def space(self, path: str) -> Space:
        usage = shutil.disk_usage(path)
        return Space(usage.total, usage.free)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def names(self, directory: str) -> list[str]:
        return sorted(os.listdir(directory))

    def make_directory(self, path: str) -> None:
        os.makedirs(path, 0o700, exist_ok=True)  # or any user could read records, past the ACLs

    def make_private(self, directory: str) -> None:
        try:
            hide_from_others(directory)
        except PermissionError:
            logger.warning("Any user can read %s. Have its owner run chmod o-rwx on it", directory)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)
        for path in list(self._files):
            if path in (source, target) or path.startswith(source + "/"):
                del self._files[path]

    def remove(self, path: str) -> None:
        self._files.pop(path, None)
        with contextlib.suppress(FileNotFoundError):
            if self.size(path) < _SLOW_UNLINK_BYTES:
                os.unlink(path)
                return
            # The blocks are freed at the last close, so that is the part to leave to a thread.
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.unlink(path)
            finally:
                trio.lowlevel.start_thread_soon(lambda: os.close(descriptor), lambda _: None)

    async def remove_directory(self, path: str) -> None:
        await trio.to_thread.run_sync(shutil.rmtree, path)

    async def sync(self, *paths: str) -> None:
        await trio.to_thread.run_sync(self.sync_now, *paths)

    def sync_now(self, *paths: str) -> None:
        for path in paths:
            sync_path(path)

    @contextlib.contextmanager
    def lock(self, path: str) -> Iterator[None]:
        # Both kinds of fcntl lock conflict with Kafka's own. Only the first also keeps apart two
        # brokers in one process.
        existed = os.path.exists(path)
        with open(path, "ab") as file:
            if sys.platform == "linux":
                whole_file = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
                fcntl.fcntl(file, fcntl.F_OFD_SETLK, whole_file)
            else:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.fstat(file.fileno()).st_nlink:
                raise BlockingIOError  # its holder removed it just now, so it keeps nobody out
            try:
                yield
            finally:
                if not existed:  # a start that is refused leaves the directory as it found it
                    with contextlib.suppress(OSError):
                        os.unlink(path)
