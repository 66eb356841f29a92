"""An in-memory disk that keeps, through a power cut, only what a real one must.

A file's unsynced bytes may be dropped, cut short or have holes. A directory keeps its synced names
and any number of the later changes, in order, as a journalling file system does.
"""

import contextlib
import errno
import itertools
import os
import posixpath

import trio

from kafkalite.broker.log.disk import Space


def _is_in(path, directory):
    return directory is not None and f"{path}/".startswith(f"{directory}/")


class SimFile:
    def __init__(self, disk, path):
        self.disk = disk
        self.path = path  # at its creation
        self.data = bytearray()
        self.synced = b""
        self.has_failed = False  # what a sync has failed on stays readable, and is never written
        self.modified_ms = disk.now_ms()
        self.created_ns = disk.files_made = disk.files_made + 1

    def read(self, position, size):
        return bytes(self.data[position : position + size])

    def is_cached(self, position):
        return True

    async def prefetch(self, position, size):
        pass

    def write(self, position, buffers):
        data = b"".join(buffers)
        self.disk.step()
        if (
            self.disk.is_full_at(self.path) and data and (position or not self.data)
        ):  # it needs a new block
            self.data[position:] = data[: self.disk.rng.randrange(len(data))]
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.data[position : position + len(data)] = data
        self.modified_ms = self.disk.now_ms()

    def truncate(self, size):
        self.disk.step()
        self.has_failed = self.has_failed and size > 0
        del self.data[size:]

    def forget_cache(self):
        if self.has_failed:
            self.data, self.has_failed = bytearray(self.synced), False

    def snapshot(self):
        return self.synced if self.has_failed else bytes(self.data)

    def commit(self, snapshot):
        self.synced = snapshot

    def lose_power(self, rng):
        if self.data != self.synced:
            pairs = zip(self.synced, self.data, strict=False)
            safe = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
            if not self.data.startswith(self.synced) and rng.random() < 0.3:
                self.data = bytearray(self.synced)  # the truncation itself was lost
            first, last = sorted(rng.randint(safe, len(self.data)) for _ in range(2))
            fate = rng.choice(["dropped", "torn", "hole", "kept"])
            if fate == "hole":
                self.data[first:last] = bytes(last - first)
            elif fate != "kept":
                del self.data[safe if fate == "dropped" else first :]
        self.synced = bytes(self.data)


class SimDirectory:
    def __init__(self):
        self.entries = {}
        self.history = [{}]  # the synced names, then each later version of them

    def change(self, changes):
        self.entries = {name: node for name, node in (self.entries | changes).items() if node}
        self.history.append(self.entries)

    def snapshot(self):
        return self.entries

    def commit(self, snapshot):
        for index, version in enumerate(self.history):
            if version is snapshot:
                del self.history[:index]
                return

    def lose_power(self, rng):
        self.entries = rng.choice(self.history)
        self.history = [self.entries]
        for node in self.entries.values():
            node.lose_power(rng)


class Killed(BaseException):
    """The process died in the middle of its work on the disk."""


class Kernel:
    """Disks that have the same one are in one machine, and lose power together."""

    def __init__(self, name="machine"):
        self.name = name
        self.boots = 0


class SimDisk:
    def __init__(self, rng, now_ms=lambda: 0, kernel=None):
        self.rng = rng
        self.kernel = kernel or Kernel()
        self.now_ms = now_ms
        self.is_full = False
        self.full_directory = None  # with a file system of its own
        self.failed_directory = None  # everything in it gives an I/O error
        self.fail_next_sync = False
        self.steps_until_killed = None
        self.sync_count = self.files_made = 0
        self.sync_delay = 0
        self._root = SimDirectory()
        self._damaged = None, None, b""
        self._locks = set()

    def lose_power(self):
        self._root.lose_power(self.rng)
        self.kernel.boots += 1

    def is_full_at(self, path):
        return self.is_full or _is_in(path, self.full_directory)

    def repair_directory(self, *, loses_unsynced=False, wipe=False):
        """With no reboot."""
        path, self.failed_directory = self.failed_directory, None
        if wipe or not self._exists(path):
            self._root.change({posixpath.basename(path): SimDirectory()})
            self.sync_now("/")
        elif loses_unsynced:
            self._find(path).lose_power(self.rng)

    def wipe(self):
        self._root = SimDirectory()

    def damage_a_batch(self, directory):
        """Flip a bit of some batch: of its offset, its length, or anything that the CRC covers."""
        segments = [file for file in self._segments(directory) if file.data]
        if segments and not self.has_damage():
            file = self.rng.choice(segments)
            start = end = 0
            while end + 12 <= len(file.data) and (not end or self.rng.random() < 0.6):
                start, end = end, end + 12 + int.from_bytes(file.data[end + 8 : end + 12])
            if end <= len(file.data) and end - start >= 61:
                byte = start + self.rng.choice([*range(12), *range(16, min(end - start, 40))])
                file.data[byte] ^= 1 << self.rng.randrange(8)
                file.synced = bytes(file.data)
                self._damaged = directory, file, bytes(file.data[:end])

    def has_damage(self):
        """Whether the damaged bytes are still part of a log."""
        directory, file, start = self._damaged
        if _is_in(directory, self.failed_directory):
            return bool(file)
        return bool(file) and file.data.startswith(start) and file in self._segments(directory)

    def _segments(self, directory):
        return [
            file
            for name, log in (
                self._find(directory).entries if self.exists(directory) else {}
            ).items()
            if name.startswith("events-") and name[-1].isdigit()
            for file_name, file in log.entries.items()
            if file_name.endswith(".log")
        ]

    def step(self):
        """Called before each change, so that a test can kill the process between any two."""
        if self.steps_until_killed is not None:
            if self.steps_until_killed <= 0:
                raise Killed
            self.steps_until_killed -= 1

    def _find(self, path):
        if _is_in(path, self.failed_directory):
            raise OSError(errno.EIO, os.strerror(errno.EIO), path)
        node = self._root
        for name in filter(None, path.split("/")):
            if name not in getattr(node, "entries", ()):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            node = node.entries[name]
        return node

    def _link(self, path, node):
        self.step()
        if node and self.is_full_at(path):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
        self._find(posixpath.dirname(path)).change({posixpath.basename(path): node})

    def exists(self, path):
        return not _is_in(path, self.failed_directory) and self._exists(path)

    def _exists(self, path):
        with contextlib.suppress(FileNotFoundError):
            return bool(self._find(path))
        return False

    @property
    def boot_id(self):
        return f"{self.kernel.name}-boot-{self.kernel.boots}"

    def open(self, path):
        return self._find(path)

    def close_idle(self):
        pass

    def create(self, path, data=b""):
        if not self._exists(path):
            self._link(path, SimFile(self, path))
        self._find(path).truncate(0)
        self._find(path).write(0, [data])

    def read(self, path):
        return bytes(self._find(path).data) if self._exists(path) else None

    def size(self, path):
        return len(self._find(path).data)

    def modified_ms(self, path):
        return self._find(path).modified_ms

    def created_ns(self, path):
        return self._find(path).created_ns

    def space(self, path):
        return Space(2**40, 0 if self.is_full_at(path) else 2**40)

    def names(self, directory):
        if isinstance(node := self._find(directory), SimFile):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), directory)
        return sorted(node.entries)

    def make_directory(self, path):
        if not self._exists(path):
            self.make_directory(posixpath.dirname(path))
            self._link(path, SimDirectory())

    def make_private(self, directory):
        """A simulated machine has no other users."""

    def rename(self, source, target):
        self.step()
        changes = {posixpath.basename(source): None, posixpath.basename(target): self._find(source)}
        self._find(posixpath.dirname(source)).change(changes)

    def remove(self, path):
        if self._exists(path):
            self._link(path, None)

    async def remove_directory(self, path):
        await trio.sleep(self.rng.uniform(0.001, 0.02))
        self.remove(path)

    async def sync(self, *paths):
        for path in paths:
            node = self._find(path)
            snapshot = node.snapshot()
            await trio.sleep(self.sync_delay + self.rng.uniform(0.0005, 0.004))
            self._commit(node, snapshot)

    def sync_now(self, *paths):
        for node in map(self._find, paths):
            self._commit(node, node.snapshot())

    def _commit(self, node, snapshot):
        self.sync_count += 1
        if self.fail_next_sync and isinstance(node, SimFile):
            self.fail_next_sync, node.has_failed = False, True
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        node.commit(snapshot)

    @contextlib.contextmanager
    def lock(self, path):
        if path in self._locks:
            raise BlockingIOError
        self._locks.add(path)
        try:
            yield
        finally:
            self._locks.remove(path)
