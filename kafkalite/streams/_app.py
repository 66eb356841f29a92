"""An application: its sources, and the graph of steps that grows from them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from kafkalite.client import JSON, TEXT
from kafkalite.streams._api.base import require_functions
from kafkalite.streams._api.stream import Stream
from kafkalite.streams._api.table import GlobalTable, Table
from kafkalite.streams._errors import DeadLetter, ErrorPolicy
from kafkalite.streams._graph import Step, require_name
from kafkalite.streams._operators.topics import Source
from kafkalite.streams._plan import patterns
from kafkalite.streams._plan.planner import plan
from kafkalite.streams._serializers import AnySerializer, require_serializers
from kafkalite.streams._topology import Topology
from kafkalite.streams._windows import Duration, milliseconds

if TYPE_CHECKING:
    import typing_extensions

    K = typing_extensions.TypeVar("K", default=str)
    V = typing_extensions.TypeVar("V", default=Any)
else:  # Python has such defaults only from 3.13 on.
    K, V = TypeVar("K"), TypeVar("V")

_TEXT: AnySerializer[Any] = TEXT


class App:
    """`id` is also the consumer group, and the start of each internal topic's name.

    With `caching`, an aggregate sends one update for each key and commit. After `idle` with no
    input and no lag, stream time goes on by the wall clock, so that the last windows close.
    A timestamp more than `max_ahead` in the future is an error, where it would move stream time.
    """

    def __init__(
        self,
        id: str,
        *,
        on_error: ErrorPolicy = "fail",
        caching: bool = True,
        idle: Duration | None = 10,
        max_ahead: Duration | None = 86_400,
    ) -> None:
        require_name("an application's id", id)
        self.id, self.on_error, self.caching = id, on_error, caching
        self.idle_ms = None if idle is None else milliseconds("idle", idle, 1)
        self.max_ahead_ms = None if max_ahead is None else milliseconds("max_ahead", max_ahead)
        self.sink_topics: dict[str, int | None] = {}
        self._steps: list[Step] = []
        if isinstance(on_error, DeadLetter):
            require_name("a topic's name", on_error.topic)
            self.sink_topics[on_error.topic] = None
        elif on_error not in ("fail", "skip") and not callable(on_error):
            raise ValueError(
                f"on_error must be 'fail', 'skip', a DeadLetter or a function, not {on_error!r}"
            )

    def stream(
        self,
        topics: str | Iterable[str] | re.Pattern[str],
        *,
        key: AnySerializer[K] = _TEXT,
        value: AnySerializer[V] = JSON,
        timestamp: Callable[[K, V], int] | None = None,
        name: str | None = None,
    ) -> Stream[K, V]:
        """`timestamp(key, value)` gives the event's time, if that is not the record's own.

        A pattern's `name` stands for its topics in the names of stores and internal topics.
        """
        if isinstance(topics, re.Pattern):
            if not isinstance(topics.pattern, str):
                raise TypeError("a pattern must be compiled from a str")
            return self._source(name or patterns.name_for(topics), key, value, timestamp, topics)
        if name is not None:
            raise TypeError("only a stream of a pattern takes a name")
        names = [topics] if isinstance(topics, str) else list(dict.fromkeys(topics))
        if not names:
            raise ValueError("a stream needs at least one topic")
        first, *others = (self._source(name, key, value, timestamp) for name in names)
        return first.merge(*others) if others else first

    def table(
        self,
        topic: str,
        *,
        key: AnySerializer[K] = _TEXT,
        value: AnySerializer[V] = JSON,
        timestamp: Callable[[K, V], int] | None = None,
        name: str | None = None,
        ttl: Duration | None = None,
        history: Duration | None = None,
    ) -> Table[K, V]:
        return self._source(topic, key, value, timestamp).to_table(name, ttl, history)

    def global_table(
        self,
        topic: str,
        *,
        key: AnySerializer[K] = _TEXT,
        value: AnySerializer[V] = JSON,
        name: str | None = None,
    ) -> GlobalTable[K, V]:
        step = self.table(topic, key=key, value=value, name=name)._step
        step.is_global = step.inputs[0].is_global = True
        return GlobalTable(self, step)

    def run(self, bootstrap: str | Iterable[str] | None = None, **options: Any) -> None:
        """Runs a worker in this process, until it is interrupted."""
        from kafkalite.streams._runtime.script import run

        run(self, bootstrap, **options)

    @property
    def source_topics(self) -> list[str]:
        return sorted({s.topic for s in self._steps if s.kind == "source" and not s.pattern})

    @property
    def source_patterns(self) -> list[re.Pattern[str]]:
        return list(dict.fromkeys(step.pattern for step in self._steps if step.pattern))

    @property
    def table_patterns(self) -> list[re.Pattern[str]]:
        tables = [step.inputs[0] for step in self._steps if step.kind == "table"]
        moved = [step.inputs[0] for step in tables if step.kind == "repartition"]
        return [step.pattern for step in moved if step.pattern]

    def matching(self, topics: Collection[str], pattern: re.Pattern[str] | None = None) -> set[str]:
        """Those that it would read by this pattern, or by any of its own."""
        return patterns.matching(self.id, [pattern] if pattern else self.source_patterns, topics)

    @property
    def table_topics(self) -> set[str]:
        """The topics that are read as tables, which need every record from the start."""
        tables = [step.inputs[0] for step in self._steps if step.kind == "table"]
        return {step.topic for step in tables if step.kind == "source"}

    def topology(
        self,
        partitions: Mapping[str, int] | None = None,
        rerouted: Collection[str] = (),
        widths: Mapping[str, int] | None = None,
    ) -> Topology:
        """The plan for these numbers of partitions, with `rerouted` topics repartitioned first."""
        counts = {t: 1 if partitions is None else partitions[t] for t in self.source_topics}
        if partitions:
            counts |= {topic: partitions[topic] for topic in self.matching(partitions)}
        return plan(self, self._steps, counts, rerouted, widths or {})

    def _source(
        self,
        topic: str,
        key: Any,
        value: Any,
        timestamp: Any,
        pattern: re.Pattern[str] | None = None,
    ) -> Stream[Any, Any]:
        require_name("a topic's name", topic)
        require_serializers(key=key or "None", value=value or "None")
        require_functions(*([] if timestamp is None else [timestamp]))
        step = Step("source", Source, topic=topic, key=key, value=value, timestamp=timestamp)
        step.pattern = pattern
        return Stream(self, self._add(step), key, value, is_rekeyed=pattern is not None)

    def _add(self, step: Step) -> Step:
        if step.name is not None:
            require_name("a name", step.name)
            is_topic = step.kind == "repartition"
            if any(
                s.name == step.name and (s.kind == "repartition") == is_topic for s in self._steps
            ):
                raise ValueError(f"two steps are named {step.name}")
        self._steps.append(step)
        return step
