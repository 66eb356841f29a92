"""`Source` and `Sink`, the classes that a connector's author extends."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from kafkalite.client import TopicPartition
from kafkalite.connect._context import Context, Position, SinkContext, SourceContext
from kafkalite.connect._data.records import SinkRecord, SourceRecord
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class SourceBatch:
    """Records, and where reading resumes once they are in Kafka. Either may be left out.

    A batch is never cut by a transaction. `partition` names what was read, such as a table.
    """

    records: Sequence[SourceRecord] = ()
    partition: Position | None = None
    offset: Position | None = None
    _: KW_ONLY
    ends_transaction: bool = True  # heeded under `transaction.boundary=connector`
    is_encoded: bool = False  # Keys and values are bytes, which skip transforms and converters.

    def __post_init__(self) -> None:
        if self.offset is not None and self.partition is None:
            raise ValueError("a SourceBatch with an offset needs a partition too")


class Connector(ABC, Generic[S]):
    """Each task has an instance, on its own thread, between `open` and `close`.

    `check`, `split` and `check_offset` are called on other instances, which are never opened.
    """

    context: Context

    def __init__(self, settings: S, context: Any) -> None:
        self.settings = settings
        self.context = context

    @classmethod
    def settings_class(cls) -> type[Settings]:
        """The `S` of `Source[S]` or `Sink[S]`."""
        for ancestor in cls.__mro__:
            for base in vars(ancestor).get("__orig_bases__", ()):
                for argument in typing.get_args(base):
                    if isinstance(argument, type) and issubclass(argument, Settings):
                        return argument
        return Settings

    def check(self) -> Iterable[Problem]:
        """Try the settings against the other system, when they are submitted. Change nothing."""
        return ()

    def split(self, max_tasks: int) -> Sequence[Mapping[str, str]]:
        """Each task's `context.share`. Its keys must not be those of settings."""
        return [{}]

    def split_interval(self) -> float | None:
        """Seconds after which `split` is called again. Tasks restart if its answer changes."""
        return None

    def open(self) -> None:
        """Connect. `close` is called even if this fails."""

    def close(self) -> None:
        """Let go of everything, whether the task stops or has failed."""

    def interrupt(self) -> None:
        """Called from another thread when the task is to stop, to cut a long call short."""


class Source(Connector[S]):
    """Brings records into Kafka."""

    context: SourceContext

    @abstractmethod
    def read(self) -> Iterable[SourceBatch]:
        """Yield batches, from `context.offset` on, and call `context.wait` while there are none.

        The next is asked for only when there is room, so memory holds a few batches at most.
        """

    def committed(self, partition: Position, offset: Position) -> None:
        """This offset, and every record before it, is now durable.

        It is called on the task's thread: at a `yield`, in `context.wait`, and before `close`.
        """

    def can_resume(self) -> bool:
        """Whether reading goes on exactly from a stored offset, as exactly-once needs."""
        return False

    def check_offset(self, partition: Position, offset: Position | None) -> None:
        """Raise `ValueError` if a user must not store this offset. None resets the partition."""


class Sink(Connector[S]):
    """Takes records out of Kafka. Partitions are Kafka's own, whatever transforms rename."""

    context: SinkContext

    @abstractmethod
    def write(self, records: Sequence[SinkRecord]) -> None:
        """Write or buffer records. Give a bad one to `context.reject`.

        After an `Outage` it is called again with the same records. It must have kept none of
        those, and lost none that it had buffered before.
        """

    def flush(self, offsets: Mapping[TopicPartition, int]) -> Mapping[TopicPartition, int]:
        """Make what was written durable, and return the offsets that may be committed.

        `offsets` are past everything given to `write`. It is called at intervals, and before
        `revoked`. A sink that commits for itself returns nothing.
        """
        return offsets

    def split(self, max_tasks: int) -> Sequence[Mapping[str, str]]:
        return [{}] * max_tasks

    def tick(self) -> None:
        """Called after each `write`, and ten times a second while no record comes."""

    def assigned(self, partitions: Sequence[TopicPartition]) -> None:
        """Called before their first records. It may use `context.committed` and `seek`."""

    def revoked(self, partitions: Sequence[TopicPartition]) -> None:
        """They are about to go, in a rebalance or as the task stops. It may still commit."""

    def lost(self, partitions: Sequence[TopicPartition]) -> None:
        """Another task may have them already. Drop what is buffered, and write no more of it."""
