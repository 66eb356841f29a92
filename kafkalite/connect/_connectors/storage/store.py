"""What the sinks need of S3 and HDFS."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kafkalite.connect import ConnectError
from kafkalite.connect._connectors.storage.names import Name, Names


class Stamp(NamedTuple):
    """Whose records a file holds, and up to which. Confluent's files have no origin."""

    origin: str | None
    last: int | None


class Store(ABC):
    """Files appear whole or not at all. Methods run on several threads, and raise `Outage`."""

    key = "store.url"  # the setting to blame if it cannot be reached

    def __init__(self, location: str, names: Names) -> None:
        self.location = location
        self.names = names

    @abstractmethod
    def probe(self) -> None:
        """Ask something that changes nothing."""

    @abstractmethod
    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        """Every file at any depth, with the time at which it was written, in milliseconds."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def stamp(self, name: Name, extension: str) -> Stamp | None:
        """None if there is no such file."""

    @abstractmethod
    def create(self, path: str, data: bytes, stamp: Stamp, replace: bool = False) -> bool:
        """False if the file was there already."""

    def claim(self, name: Name) -> bool:
        """Whether `stamp` will know this origin's files even if their names leave it out."""
        return True

    def publish(self, name: Name, contents: Mapping[str, bytes]) -> None:
        """Store one file, by extension, after its companions: those of its keys and headers.

        Doing so twice changes nothing. If a file of other records has the name, as after a topic
        is deleted and made again, this one's name shows its origin.
        """
        extension, *companions = contents
        ours = Stamp(name.origin, name.last)
        for each in [name._replace(origin=""), name] if self.claim(name) else [name]:
            if companions and not self.stamp(each, extension):
                for other in companions:
                    self.create(self.names.path(each, other), contents[other], ours, replace=True)
            path = self.names.path(each, extension)
            if self.create(path, contents[extension], ours) or self.stamp(each, extension) == ours:
                return
        raise ConnectError(
            f"{path} exists with other records in it. Does another connector write this topic to "
            "the same place? Give each its own topics.dir."
        )
