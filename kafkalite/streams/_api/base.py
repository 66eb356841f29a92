"""What streams and tables share: a place in the graph, and what is known of their serializers."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Self

from kafkalite.streams._graph import Step, require_name
from kafkalite.streams._operators.base import Operator
from kafkalite.streams._operators.choosing import ChoosingSink
from kafkalite.streams._operators.topics import RepartitionSink, Sink
from kafkalite.streams._serializers import Known, require_serializers

if TYPE_CHECKING:
    from kafkalite.streams._app import App


class Handle:
    def __init__(self, app: App, step: Step, key: Known, value: Known) -> None:
        self._app, self._step = app, step
        self._key, self._value = key, value

    def serialized(self, key: Known = None, value: Known = None) -> Self:
        """The same records, with serializers for later steps to store and write them with."""
        require_serializers(key=key, value=value)
        changed = copy(self)
        changed._key, changed._value = key or self._key, value or self._value
        return changed

    def to(
        self,
        topic: str | Callable[[Any, Any], str],
        *,
        key: Known = None,
        value: Known = None,
        partitions: int | None = None,
    ) -> None:
        """Writes to a topic, or to the one that `topic(key, value)` gives for each record.

        `partitions` is for making it, if it does not exist.
        """
        records = self.serialized(key, value)
        if callable(topic):
            require_functions(topic)
            require_partitions(partitions)
            build = partial(ChoosingSink, function=topic)
            self._then("sink", build, key=records._key, value=records._value, partitions=partitions)
        else:
            self._app._add(records._sink(topic, partitions))

    def _sink(self, topic: str, partitions: int | None = None) -> Step:
        require_name("a topic's name", topic)
        require_partitions(partitions)
        self._app.sink_topics[topic] = partitions or self._app.sink_topics.get(topic)
        return Step("sink", Sink, [self._step], topic=topic, key=self._key, value=self._value)

    def _then(self, kind: str, build: Callable[..., Operator], **facts: Any) -> Step:
        facts.setdefault("inputs", [self._step])
        return self._app._add(Step(kind, build, **facts))

    def _calling(self, kind: str, operator: Callable[..., Operator], function: Any) -> Step:
        require_functions(function)
        return self._then(kind, partial(operator, function=function))

    def _repartition(self, after: Step, key: Known, value: Known, **facts: Any) -> Step:
        return self._then(
            "repartition", RepartitionSink, inputs=[after], key=key, value=value, **facts
        )

    def _require_own(self, other: Any, *kinds: type[Any]) -> None:
        if not isinstance(other, kinds):
            names = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"expected a {names}, not {other!r}")
        if other._app is not self._app:
            raise ValueError(f"that belongs to the application {other._app.id}, not {self._app.id}")


def require_functions(*functions: object) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"expected a function, not {function!r}")
        if iscoroutinefunction(function):
            raise TypeError(f"{function!r} is async, which only map_values_async takes")


def require_partitions(count: int | None) -> None:
    if count is not None and (type(count) is not int or count < 1):
        raise ValueError(f"partitions must be a whole number above 0, not {count!r}")
