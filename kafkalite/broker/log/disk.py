"""What the log needs from a file system, so that a simulated one can stand in for it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from kafkalite.protocol.parts import Buffer


class Space(NamedTuple):
    """A file system's, in bytes."""

    total: int
    free: int


class File(Protocol):
    def read(self, position: int, size: int) -> bytes: ...

    def is_cached(self, position: int) -> bool:
        """Where the system cannot say, assume so: most reads are of recent data."""

    async def prefetch(self, position: int, size: int) -> None:
        """Bring a range into memory, so that reading it does not hold up the loop."""

    def write(self, position: int, buffers: Sequence[Buffer]) -> None: ...

    def truncate(self, size: int) -> None: ...

    def forget_cache(self) -> None:
        """Have later reads show what is on the disk, or on its way there."""


class Disk(Protocol):
    """Nothing survives a power cut until it is synced: a file's bytes, or a directory's names."""

    @property
    def boot_id(self) -> str | None:
        """Changes whenever unsynced writes may have been lost. None if the system cannot tell."""

    def open(self, path: str) -> File:
        """Cheap to call for every use. Holding on to the result keeps a descriptor open."""

    def close_idle(self) -> None:
        """Close the files that have not been used since the last call."""

    def create(self, path: str, data: bytes = b"") -> None:
        """Write a whole file, replacing any that is there."""

    def read(self, path: str) -> bytes | None:
        """A whole file, or None if there is none."""

    def size(self, path: str) -> int: ...

    def modified_ms(self, path: str) -> int: ...

    def created_ns(self, path: str) -> int:
        """A time that no copy keeps. Where the system has none, a `chown` changes it too."""

    def space(self, path: str) -> Space: ...

    def exists(self, path: str) -> bool: ...

    def names(self, directory: str) -> list[str]:
        """What a directory holds, sorted."""

    def make_directory(self, path: str) -> None: ...

    def make_private(self, directory: str) -> None:
        """Keep the machine's other users out of one that another program made."""

    def rename(self, source: str, target: str) -> None: ...

    def remove(self, path: str) -> None:
        """Remove a file, if it is there."""

    async def remove_directory(self, path: str) -> None: ...

    async def sync(self, *paths: str) -> None: ...

    def sync_now(self, *paths: str) -> None:
        """`sync`, holding up the whole loop. Only for repairs that nothing may overtake."""

    def lock(self, path: str) -> AbstractContextManager[None]:
        """Raises `BlockingIOError` if someone else holds the lock."""
