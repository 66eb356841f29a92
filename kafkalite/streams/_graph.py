"""The graph that the API builds, and that is then planned and run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from kafkalite.streams._serializers import Known
from kafkalite.streams._windows import Window

if TYPE_CHECKING:
    from kafkalite.streams._operators.base import Operator, TaskContext

T = TypeVar("T")

INFO_SUFFIX = "-streams-info"


@dataclass(frozen=True)
class Layout:
    """How a step's store is written. State cannot be used under another layout."""

    key: Known
    value: Known
    window: Window | None = None
    queryable: bool = True
    shape: str = ""  # whatever else the stored bytes depend on
    is_versioned: bool = False


@dataclass(eq=False)
class Step:
    kind: str
    build: Callable[[Step, TaskContext], Operator] = field(repr=False)
    inputs: list[Step] = field(default_factory=list, repr=False)  # whose records it is given
    tables: list[Step] = field(default_factory=list, repr=False)  # where it looks keys up
    name: str | None = None
    layout: Layout | None = None
    is_view: bool = False  # a table that has no store, and works its rows out from its inputs'
    is_global: bool = False
    uses_old: tuple[int, ...] = ()  # the inputs whose replaced values it needs
    uses_time: bool = False
    late: Step | None = None  # the sink for records that come after their window closed

    # Of a source, a sink, or either end of a repartition topic:
    topic: str = ""  # A sink that chooses for each record has none.
    pattern: re.Pattern[str] | None = None  # of a source, whose `topic` is then only its name
    key: Known = None
    value: Known = None
    timestamp: Callable[..., int] | None = None
    partitions: int | None = None
    is_addressed: bool = False  # A value's first item is its partition.
    drops_null_keys: bool = False

    # Found by planning:
    id: str = ""
    stem: str = ""  # what an automatic id has before its number
    is_rerouting: bool = False
    is_verbatim: bool = False  # It reroutes a topic that meets no other, with its records as read.
    twin_of: Step | None = None  # It only reads the topic of that repartition, in its own way.
    is_checked: bool = False  # a source whose keys must be where murmur2 puts them
    is_aligned: bool = False  # a checked source that meets other topics
    moves_time: bool = False  # Its timestamps reach a step that has a stream time.
    sends_old: bool = False
    sends_every_update: bool = False
    sends_singly: bool = False
    keeps_replaced: bool = False  # A join may be given records that are older than its rows.
    is_retimed: bool = False  # Its records' timestamps may not be those of its task's inputs.
    awaits_writers: bool = False  # Its stream time stands still while any task upstream has lag.
    is_sorted: bool = False  # a repartition topic that is processed in the order of time
    reports_progress: bool = False
    is_in_cycle: bool = False
    writers: int = 0  # how many tasks write a repartition topic
    has_rival_writers: bool = False  # There are several, or a pattern's next topic may add some.
    matched: tuple[str, ...] = ()  # the topics that its pattern matches

    @property
    def topics(self) -> tuple[str, ...]:
        return self.matched if self.pattern else (self.topic,)

    def reads(self, topic: str) -> bool:
        is_match = self.pattern.fullmatch(topic) if self.pattern else topic == self.topic
        return self.kind == "source" and bool(is_match)

    @property
    def chooses_topic(self) -> bool:
        return self.kind == "sink" and not self.topic


def reach(steps: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """The steps and all that they lead to."""
    found = dict.fromkeys(steps)
    waiting = list(found)
    while waiting:
        for step in neighbours(waiting.pop()):
            if step not in found:
                found[step] = None
                waiting.append(step)
    return list(found)


def is_internal(app_id: str, topic: str) -> bool:
    """By its name alone, since a rerouting or a new version may add one at any time."""
    is_stored = topic.startswith(f"{app_id}-") and topic.endswith(("-changelog", "-repartition"))
    return is_stored or topic in (app_id + INFO_SUFFIX, "__consumer_offsets", "__transaction_state")


def require_name(what: str, name: object) -> None:
    """Names become parts of topics' and files' names."""
    if not isinstance(name, str) or not re.fullmatch(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(
            f"{what} must be 1 to 249 letters, digits, dots, hyphens or underscores, not {name!r}"
        )
