"""Records grouped by key, and the aggregates of each group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Literal, Self, TypeVar

from kafkalite.streams._api.base import Handle, require_functions
from kafkalite.streams._api.table import Table
from kafkalite.streams._columns import unshared
from kafkalite.streams._graph import Layout
from kafkalite.streams._operators.aggregate import (
    Aggregate,
    Aggregator,
    HoppingAggregate,
    Windowing,
)
from kafkalite.streams._operators.base import Operator
from kafkalite.streams._operators.sessions import SessionAggregate, SlidingAggregate
from kafkalite.streams._serializers import Known, require_serializers
from kafkalite.streams._windows import (
    Duration,
    Hopping,
    Session,
    Sliding,
    Window,
    Windowed,
    milliseconds,
)

K = TypeVar("K")
V = TypeVar("V")
A = TypeVar("A")
G = TypeVar("G")  # the key of a result


class _Aggregating(Generic[G, K, V]):
    def __init__(
        self, records: Handle, window: Window | None = None, windowing: Windowing | None = None
    ) -> None:
        self._records, self._window, self._windowing = records, window, windowing

    def count(self, name: str | None = None) -> Table[G, int]:
        aggregator = Aggregator(
            int, lambda key, value, n: n + 1, lambda key, m, n: m + n, reads_values=False
        )
        return self._table("count", aggregator, name, None)

    def reduce(self, function: Callable[[V, V], V], name: str | None = None) -> Table[G, V]:
        """`function(so_far, value)`, starting from the first value."""
        require_functions(function)
        aggregator = Aggregator(
            None,
            lambda key, value, so_far: function(so_far, value),
            lambda key, a, b: function(a, b),
        )
        return self._table("reduce", aggregator, name, self._records._value)

    def aggregate(
        self,
        initial: Callable[[], A],
        add: Callable[[K, V, A], A],
        *,
        merge: Callable[[K, A, A], A] | None = None,
        name: str | None = None,
        value: Known = None,
    ) -> Table[G, A]:
        """`add` may change the aggregate in place, and must return it. Sessions need `merge`."""
        require_functions(initial, add, *([] if merge is None else [merge]))
        require_serializers(value=value)
        if merge is None and isinstance(self._window, Session):
            raise TypeError("sessions need `merge`, for when a record joins two of them")
        return self._table("aggregate", Aggregator(initial, add, merge), name, value)

    def _table(
        self, kind: str, aggregator: Aggregator, name: str | None, value: Known
    ) -> Table[Any, Any]:
        records, window = self._records, self._window
        build: Callable[..., Operator] = Aggregate
        shape = ""
        if aggregator.reads_values and _overlaps(window):  # One value goes into several aggregates.
            add = aggregator.add
            aggregator = replace(aggregator, add=lambda k, v, so_far: add(k, unshared(v), so_far))
        if self._windowing is not None:
            operator = next(each for kind, each in _OPERATORS if isinstance(window, kind))
            build = partial(operator, window=window, windowing=self._windowing)
            shape = "final results" if self._windowing.is_final else ""
        step = records._then(
            kind,
            partial(build, aggregator=aggregator),
            name=name,
            layout=Layout(records._key, value, window, shape=shape),
            uses_time=window is not None,
            late=self._windowing and self._windowing.late,
        )
        key = records._key if window is None else None
        return Table(records._app, step, key, value, is_windowed=window is not None)


def _overlaps(window: Window | None) -> bool:
    is_hopping = isinstance(window, Hopping) and window.advance_ms < window.size_ms
    return is_hopping or isinstance(window, Sliding)


_OPERATORS: list[tuple[type, Callable[..., Operator]]] = [
    (Hopping, HoppingAggregate),
    (Session, SessionAggregate),
    (Sliding, SlidingAggregate),
]


class WindowedStream(_Aggregating[Windowed[K], K, V]):
    """A stream grouped by key and window."""


class GroupedStream(_Aggregating[K, K, V]):
    def cogroup(self, add: Callable[[K, V, A], A]) -> CogroupedStream[K, A]:
        """Starts an aggregate that several streams add to, each with its own function."""
        return CogroupedStream[K, A]([]).cogroup(self, add)

    def windowed_by(
        self,
        window: Window,
        *,
        emit: Literal["updates", "final"] = "updates",
        late: str | None = None,
        retention: Duration = 0,
    ) -> WindowedStream[K, V]:
        """`late` is a topic for late records. `retention` keeps closed windows for queries."""
        if not isinstance(window, Hopping | Sliding | Session):
            raise TypeError(f"expected a Tumbling, Hopping, Sliding or Session, not {window!r}")
        if emit not in ("updates", "final"):
            raise ValueError(f"emit must be 'updates' or 'final', not {emit!r}")
        sink = None if late is None else self._records._sink(late)
        windowing = Windowing(emit == "final", sink, milliseconds("retention", retention or 0))
        return WindowedStream(self._records, window, windowing)


class _Cogrouping(Generic[G, K, A]):
    def __init__(
        self, parts: list[tuple[Any, Callable[..., A]]], windowed_by: dict[str, Any] | None = None
    ) -> None:
        self._parts, self._windowed_by = parts, windowed_by

    def aggregate(
        self,
        initial: Callable[[], A],
        *,
        merge: Callable[[K, A, A], A] | None = None,
        name: str | None = None,
        value: Known = None,
    ) -> Table[G, A]:
        """It is one aggregate of the merged streams, whose values are marked with their stream."""
        adds, options = [add for _, add in self._parts], self._windowed_by
        keeps_nulls = options is not None and not isinstance(options["window"], Sliding)

        def mark(number: int, value: Any) -> list[Any] | None:
            return [number, value] if keeps_nulls or value is not None else None

        first, *others = (s.map_values(partial(mark, n)) for n, (s, _) in enumerate(self._parts))
        grouped: Any = GroupedStream(first.merge(*others))
        if options is not None:
            grouped = grouped.windowed_by(**options)
        table: Table[G, A] = grouped.aggregate(
            initial, lambda k, v, a: adds[v[0]](k, v[1], a), merge=merge, name=name, value=value
        )
        return table


class WindowedCogroupedStream(_Cogrouping[Windowed[K], K, A]):
    """Several streams, grouped by key and window."""


class CogroupedStream(_Cogrouping[K, K, A]):
    def cogroup(self, other: GroupedStream[K, V], add: Callable[[K, V, A], A]) -> Self:
        require_functions(add)
        if not isinstance(other, GroupedStream):
            raise TypeError(f"expected a GroupedStream, not {other!r}")
        return type(self)([*self._parts, (other._records, add)])

    def windowed_by(
        self,
        window: Window,
        *,
        emit: Literal["updates", "final"] = "updates",
        retention: Duration = 0,
    ) -> WindowedCogroupedStream[K, A]:
        options = {"window": window, "emit": emit, "retention": retention}
        return WindowedCogroupedStream(self._parts, options)


class GroupedTable(Generic[K, V]):
    """A row that changes or is deleted is first subtracted from the group that it was in."""

    def __init__(self, changes: Handle) -> None:
        self._changes = changes

    def count(self, name: str | None = None) -> Table[K, int]:
        return self._table("count", int, lambda k, v, n: n + 1, lambda k, v, n: n - 1, name, None)

    def reduce(
        self, add: Callable[[V, V], V], subtract: Callable[[V, V], V], name: str | None = None
    ) -> Table[K, V]:
        require_functions(add, subtract)
        serializer = self._changes._value

        def add_or_start(key: K, value: V, so_far: V | None) -> V:
            return value if so_far is None else add(so_far, value)

        return self._table(
            "reduce", lambda: None, add_or_start, lambda k, v, a: subtract(a, v), name, serializer
        )

    def aggregate(
        self,
        initial: Callable[[], A],
        add: Callable[[K, V, A], A],
        subtract: Callable[[K, V, A], A],
        *,
        name: str | None = None,
        value: Known = None,
    ) -> Table[K, A]:
        require_functions(initial, add, subtract)
        require_serializers(value=value)
        return self._table("aggregate", initial, add, subtract, name, value)

    def _table(
        self,
        kind: str,
        initial: Callable[[], Any],
        add: Callable[[Any, Any, Any], Any],
        subtract: Callable[[Any, Any, Any], Any],
        name: str | None,
        value: Known,
    ) -> Table[Any, Any]:
        def apply(key: K, change: list[Any], aggregate: Any) -> Any:
            added, subtracted = change
            if subtracted is not None and aggregate is not None:
                aggregate = subtract(key, subtracted, aggregate)
            if added is None:
                return aggregate
            return add(key, added, initial() if aggregate is None else aggregate)

        aggregating: _Aggregating[Any, Any, Any] = _Aggregating(self._changes)
        return aggregating._table(kind, Aggregator(lambda: None, apply), name, value)
