"""What goes into one decision about a group, and what comes out of it.

An event is a function of a `Step` and a group. It changes the group, and leaves replies and
records in the step for the shard to carry out. It refuses a request by raising `ApiError`.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from kafkalite.broker.coordination.records import Encoded
from kafkalite.broker.metadata.model import Topic
from kafkalite.broker.metadata.settings import Settings
from kafkalite.protocol.errors import ErrorCode

T = TypeVar("T")

# Stands for a request that is answered later. Events keep it and hand it back, but never call it.
Waiter: TypeAlias = Callable[[T], None]


class LogEntry(Protocol):
    """A record for `__consumer_offsets`, before it is encoded."""

    @property
    def value(self) -> object | None:
        """None in a tombstone."""

    def encode(self) -> Encoded: ...


class Write(NamedTuple):
    entries: Sequence[LogEntry]
    # The event that follows when the entries are committed, or the wait for that has ended. After
    # an error they may still be committed.
    then: Callable[["Step", ErrorCode], None] | None = None
    is_atomic: bool = True  # if not, it may take several batches
    producer: tuple[int, int] | None = None  # the id and epoch, if it is part of a transaction


class Succession(NamedTuple):
    """A group of the other protocol takes this one's place, if the entries can be appended."""

    group: Any  # of a protocol that this module does not know
    entries: Sequence[LogEntry]
    then: Callable[["Step"], None]  # its first event, which follows at once


@dataclass(slots=True)
class Step:
    settings: Settings
    topics: Mapping[str, Topic]
    topic_names: Mapping[bytes, str]  # by id
    metadata_version: int  # while it stays the same, so do the topics
    deleted_topics: Mapping[bytes, str | None]  # their names, by id
    rng: random.Random
    now: float  # for deadlines
    now_ms: int  # the wall clock, for what is stored

    replies: list[tuple[Waiter[Any], Any]] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    log_lines: list[str] = field(default_factory=list)  # each follows the group's name
    succession: Succession | None = None

    def reply(self, waiter: Waiter[T], response: T) -> None:
        self.replies.append((waiter, response))

    def after(self, delay_ms: int) -> float:
        return self.now + delay_ms / 1000
