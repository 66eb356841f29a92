"""What can go wrong in an application, and the policies for a bad record."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kafkalite.client import Record

RawRecord: TypeAlias = Record[bytes, bytes]
Stage: TypeAlias = Literal["decode", "process", "encode"]


class StreamsError(Exception):
    """An application cannot start or go on. The message has the reason."""


@dataclass(frozen=True)
class Failure:
    """An exception in a step. `record` is the input as it was read, or None if time set it off."""

    error: Exception
    stage: Stage
    step: str
    record: RawRecord | None

    def __str__(self) -> str:
        what = "a result of a timer or a closed window"
        if (record := self.record) is not None:
            what = f"topic {record.topic}, partition {record.partition}, offset {record.offset}"
        cause = f"{type(self.error).__name__}: {self.error}"
        return f"could not {self.stage} {what}, in step {self.step}: {cause}"


class ProcessingError(StreamsError):
    """A bad record or an exception has stopped the application."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


class Misplaced(StreamsError):
    """A key that a join or a store relies on is not in the partition where murmur2 puts it."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"{topic} was written with another partitioner, and must be repartitioned")
        self.topic = topic


class Fallback(Exception):
    """A function raises this to report `error` to the policy, and yet have `result` used.

    SQL needs it: an expression that fails is logged, and its row goes on with a NULL.
    """

    def __init__(self, result: object, error: Exception) -> None:
        super().__init__(result, error)
        self.result = result
        self.error = error


@dataclass(frozen=True)
class DeadLetter:
    """The policy that sends a bad record to `topic`, as it was read, with the cause in headers."""

    topic: str


ErrorHandler: TypeAlias = Callable[
    [Failure], Iterable[tuple[str, bytes | None, bytes | None]] | None
]
ErrorPolicy: TypeAlias = Literal["fail", "skip"] | DeadLetter | ErrorHandler
