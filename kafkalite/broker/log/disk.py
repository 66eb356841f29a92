"""What the log needs from a file system, so that a simulated one can stand in for it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from kafkalite.net.network import PinnedFile
from kafkalite.protocol.parts import Buffer


class Space(NamedTuple):
    """A file system's, in bytes."""

    total: int
    free: int


class File(PinnedFile, Protocol):
    def write(self, position: int, buffers: Sequence[Buffer]) -> None: ...

    def truncate(self, size: int) -> None: ...

    def forget_cache(self) -> None:
        """Have later reads show what is on the disk, or on its way there."""


class Disk(ABC):
    """Nothing survives a power cut until it is synced: a file's bytes, or a directory's names."""

    @property
    @abstractmethod
    def boot_id(self) -> str | None:
        """Changes whenever unsynced writes may have been lost. None if the system cannot tell."""

    @abstractmethod
    def open(self, path: str) -> File:
        """Cheap to call for every use. Holding on to the result keeps a descriptor open."""

    @abstractmethod
    def close_idle(self) -> None:
        """Close the files that have not been used since the last call."""

    @abstractmethod
    def create(self, path: str, data: bytes = b"") -> None:
        """Write a whole file, replacing any that is there."""

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """A whole file, or None if there is none."""

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def modified_ms(self, path: str) -> int: ...

    @abstractmethod
    def created_ns(self, path: str) -> int:
        """A time that no copy keeps. Where the system has none, a `chown` changes it too."""

    @abstractmethod
    def space(self, path: str) -> Space: ...

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, directory: str) -> list[str]:
        """What a directory holds, sorted."""

    @abstractmethod
    def make_directory(self, path: str) -> None: ...

    @abstractmethod
    def make_private(self, directory: str) -> None:
        """Keep the machine's other users out of one that another program made."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None: ...

    @abstractmethod
    def remove(self, path: str) -> None:
        """Remove a file, if it is there."""

    @abstractmethod
    async def remove_directory(self, path: str) -> None: ...

    @abstractmethod
    async def sync(self, *paths: str) -> None: ...

    @abstractmethod
    def sync_now(self, *paths: str) -> None:
        """`sync`, holding up the whole loop. Only for repairs that nothing may overtake."""

    @abstractmethod
    def lock(self, path: str) -> AbstractContextManager[None]:
        """Raises `BlockingIOError` if someone else holds the lock."""
