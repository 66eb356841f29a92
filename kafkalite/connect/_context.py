"""What the runtime offers a connector, as its `context`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

from kafkalite.client import Offset, TopicPartition
from kafkalite.connect._data.records import SinkRecord, SourceRecord
from kafkalite.connect._errors import BadRecord, ConnectError

if TYPE_CHECKING:
    from kafkalite.client.blocking import Consumer

Position = Mapping[str, Any]  # a source's partition or offset: a flat map that JSON can hold

DIRECTORIES_KEY = "file.allowed.directories"


class HasFileno(Protocol):
    def fileno(self) -> int: ...


@dataclass
class Context:
    """`figures` are shown in the task's status: JSON's values, by name."""

    name: str
    task: int = 0
    share: Mapping[str, str] = field(default_factory=dict)  # this task's, from `split`
    is_dry_run: bool = False  # Leave nothing behind in the other system.
    directories: Sequence[Path] | None = None  # None allows every file.
    figures: dict[str, Any] = field(default_factory=dict)

    def allowed_path(self, path: str | os.PathLike[str]) -> Path:
        """The path without symbolic links. Raises `ConnectError` if the worker forbids it."""
        real = Path(os.path.realpath(path))
        if self.directories is None:
            return real
        if any(real.is_relative_to(os.path.realpath(one)) for one in self.directories):
            return real
        allowed = ", ".join(map(str, self.directories)) or "none"
        raise ConnectError(
            f"{os.fspath(path)} is outside the directories that this worker allows ({allowed}). "
            f"Add its directory to {DIRECTORIES_KEY} in the worker's properties."
        )


class TaskContext(Context, ABC):
    @abstractmethod
    def wait(self, seconds: float, readable: int | HasFileno | None = None) -> bool:
        """Sleep, or wait for a socket and return whether it is readable.

        If the task is to stop, this raises `TaskStopped` at once. Let that pass.
        """


class SourceContext(TaskContext):
    is_exactly_once = False

    @abstractmethod
    def offset(self, partition: Position) -> Position | None:
        """The partition's stored offset, if it has one."""

    def reject(self, what: str, cause: Exception | str) -> None:
        """Something that was read can never be a record. Raises `BadRecord` unless tolerated."""
        raise BadRecord(f"{what} is bad: {cause}")

    @abstractmethod
    def flush(self) -> None:
        """Wait until every batch that was yielded is durable, with its offset."""

    @abstractmethod
    def topic_for(self, record: SourceRecord) -> str | None:
        """Where the transforms would send a record, or None if they would drop it."""

    @abstractmethod
    def consumer(self) -> "Consumer | None":
        """A new consumer of committed records, not yet open. A run with no broker has none."""

    @abstractmethod
    def settled_ends(self, topic: str) -> Mapping[TopicPartition, int]:
        """The topic's present end offsets, once a `consumer` can read up to them.

        It flushes, and waits for open transactions, which hide the records after their first.
        """


class SinkContext(TaskContext):
    transforms: Mapping[str, str] = MappingProxyType({})  # their settings, and their predicates'

    @abstractmethod
    def reject(self, record: SinkRecord, cause: Exception | str) -> None:
        """This record can never be written. Call it in `write`, and never for an outage.

        Under `errors.tolerance=all` it becomes a dead letter. Otherwise this raises `BadRecord`.
        """

    @abstractmethod
    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Store offsets now. Each may be an `Offset`, with metadata. Dead letters go first.

        Raises `Fenced` if the group has moved on. Let that pass: the task starts afresh.
        """

    @abstractmethod
    def committed(self, partitions: Iterable[TopicPartition]) -> Mapping[TopicPartition, Offset]:
        """The group's offsets and their metadata, for those partitions that have one."""

    @abstractmethod
    def positions(self) -> Mapping[TopicPartition, int]:
        """How far each partition has been dealt with, by `write` or before it.

        That is past markers, gaps, dead letters and records that transforms dropped.
        """

    @abstractmethod
    def topic_id(self, topic: str) -> str:
        """It tells a topic from a deleted one of the same name."""

    @abstractmethod
    def seek(self, partition: TopicPartition, offset: int) -> None:
        """Read on from this offset."""

    @abstractmethod
    def pause(self, partitions: Iterable[TopicPartition]) -> None:
        """Give `write` no more of these partitions, until they are resumed or assigned anew."""

    @abstractmethod
    def resume(self, partitions: Iterable[TopicPartition]) -> None: ...
