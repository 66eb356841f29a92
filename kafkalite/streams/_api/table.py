"""A table: the latest value of each key, and the stream of its changes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from kafkalite.client import BYTES
from kafkalite.streams._api.base import Handle, require_functions
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Layout, Step, reach
from kafkalite.streams._operators import foreign_key, tables
from kafkalite.streams._operators.base import Operator
from kafkalite.streams._operators.joins import EntangledJoin, How, TableTableJoin
from kafkalite.streams._operators.regroup import Regroup, windows_before
from kafkalite.streams._operators.versioned import VersionedTable
from kafkalite.streams._plan.partitioning import local_inputs
from kafkalite.streams._serializers import Known, change_serializer, require_serializers
from kafkalite.streams._windows import Duration, milliseconds

if TYPE_CHECKING:
    from kafkalite.streams._api.grouped import GroupedTable
    from kafkalite.streams._api.stream import Stream
    from kafkalite.streams._app import App

K = TypeVar("K")
V = TypeVar("V")
J = TypeVar("J")
W = TypeVar("W")
R = TypeVar("R")


class GlobalTable(Generic[K, V]):
    """A table that every worker has whole, so that a stream can join it on anything."""

    def __init__(self, app: App, step: Step) -> None:
        self._app, self._step = app, step


class Table(Handle, Generic[K, V]):
    """Its functions never see a deleted row. A result of None deletes the row."""

    def __init__(
        self, app: App, step: Step, key: Known, value: Known, is_windowed: bool = False
    ) -> None:
        super().__init__(app, step, key, value)
        self._is_windowed = is_windowed  # so it is partitioned by only a part of its key

    def filter(self, predicate: Callable[[K, V], object]) -> Table[K, V]:
        require_functions(predicate)
        build = partial(tables.TableFilter, predicate=predicate)
        return self._view("table-filter", build, self._value, uses_old=(0,))

    def map_values(self, function: Callable[[V], R]) -> Table[K, R]:
        require_functions(function)
        return self.transform_values(lambda key, value, timestamp, record: function(value))

    def transform_values(self, function: Callable[[K, V, int, RawRecord | None], R]) -> Table[K, R]:
        """As `map_values`, given the key, the value, the timestamp and the input record."""
        require_functions(function)
        return self._view("table-map-values", partial(tables.View, function=function), None)

    def materialize(self, name: str) -> Table[K, V]:
        """Stores the rows of a filter, a map or a join, so that they can be queried."""
        stored = table_after(self, name, None)
        stored._is_windowed = self._is_windowed
        return stored

    def to_stream(self) -> Stream[K, V]:
        """The table's changes. A deletion has the value None."""
        from kafkalite.streams._api.stream import Stream

        step = self._then("to-stream", Operator)
        return Stream(self._app, step, self._key, self._value, is_rekeyed=self._is_windowed)

    def group_by(
        self,
        function: Callable[[K, V], tuple[J, W]],
        *,
        key: Known = None,
        value: Known = None,
        name: str | None = None,
    ) -> GroupedTable[J, W]:
        """`function` gives a row's group and what it adds there, until the row changes."""
        return regrouped(self, function, key, value, name)

    @overload
    def join(self, other: Table[K, W], joiner: Callable[[V, W], R]) -> Table[K, R]: ...
    @overload
    def join(
        self,
        other: Table[J, W],
        joiner: Callable[[V, W], R],
        *,
        on: Callable[[K, V], J | None],
        eager: bool = False,
        name: str | None = None,
    ) -> Table[K, R]: ...
    def join(self, other: Any, joiner: Any, **options: Any) -> Any:
        """Joins rows of the same key, or each row with the one whose key `on` gives."""
        return self._join("inner", other, joiner, **options)

    @overload
    def left_join(self, other: Table[K, W], joiner: Callable[[V, W | None], R]) -> Table[K, R]: ...
    @overload
    def left_join(
        self,
        other: Table[J, W],
        joiner: Callable[[V, W | None], R],
        *,
        on: Callable[[K, V], J | None],
        eager: bool = False,
        name: str | None = None,
    ) -> Table[K, R]: ...
    def left_join(self, other: Any, joiner: Any, **options: Any) -> Any:
        """As `join`, and a row with no partner is joined with None."""
        return self._join("left", other, joiner, **options)

    def outer_join(
        self, other: Table[K, W], joiner: Callable[[V | None, W | None], R]
    ) -> Table[K, R]:
        """As `left_join`, for the rows of both tables."""
        return self._join("outer", other, joiner)

    def _join(
        self,
        how: How,
        other: Any,
        joiner: Any,
        on: Any = None,
        eager: bool = False,
        name: str | None = None,
    ) -> Table[Any, Any]:
        self._require_own(other, Table)
        require_functions(joiner)
        if on is not None:
            return self._join_on_foreign_key(how, other._by_whole_key(), joiner, on, eager, name)
        if eager:
            raise TypeError("only a join on a foreign key takes `eager`")
        if name is not None:
            raise TypeError("a join on the key stores nothing to name; use materialize(name)")
        left, right = self, other
        if self._is_windowed != other._is_windowed:
            left, right = self._by_whole_key(), other._by_whole_key()
        sides = [left._step, right._step]
        if _feeds(*sides) or _feeds(*reversed(sides)):
            build = partial(EntangledJoin, joiner=joiner, how=how)
            return left._results(left._then("table-table-join", build, inputs=sides, tables=sides))
        uses_old = {"inner": (), "left": (0,), "outer": (0, 1)}[how]
        return left._view(
            "table-table-join",
            partial(TableTableJoin, joiner=joiner, how=how),
            None,
            inputs=sides,
            tables=sides,
            uses_old=uses_old,
        )

    def _results(self, join: Step, name: str | None = None) -> Table[K, Any]:
        layout = Layout(self._key, None)
        step = self._then("table", tables.JoinResults, inputs=[join], name=name, layout=layout)
        return Table(self._app, step, self._key, None, self._is_windowed)

    def _join_on_foreign_key(
        self, how: How, other: Table[Any, Any], joiner: Any, on: Any, eager: bool, name: str | None
    ) -> Table[Any, Any]:
        require_functions(on)
        serializers = self._key, other._key, other._value
        join = foreign_key.ForeignKeyJoin(on, joiner, how == "left", eager, *serializers)

        def named(part: str) -> str | None:
            return name and f"{name}-{part}"

        subscribe = self._then(
            "subscribe", partial(foreign_key.Subscribe, join=join), uses_old=(0,)
        )
        requests = self._repartition(subscribe, other._key, None, name=named("requests"))
        answer = self._then(
            "subscriptions",
            partial(foreign_key.Answer, join=join),
            inputs=[requests, other._step],
            tables=[other._step],
            name=named("subscriptions"),
            layout=Layout(other._key, other._value, queryable=False),
        )
        answers = self._repartition(answer, BYTES, None, name=named("answers"), is_addressed=True)
        resolve = self._then(
            "foreign-key-join",
            partial(foreign_key.Resolve, join=join),
            inputs=[answers],
            tables=[self._step],
        )
        return self._results(resolve, name)

    def _by_whole_key(self) -> Table[K, V]:
        return self.to_stream().to_table() if self._is_windowed else self

    def _view(
        self, kind: str, build: Callable[..., Operator], value: Known, **facts: Any
    ) -> Table[K, Any]:
        step = self._then(kind, build, is_view=True, **facts)
        return Table(self._app, step, self._key, value, self._is_windowed)


def _feeds(table: Step, other: Step) -> bool:
    """Whether a store that `table` reads its rows from is upstream of `other`, in one task."""
    stores = reach([table], lambda step: step.inputs if step.is_view else [])
    return not set(stores).isdisjoint(reach([other], local_inputs))


def regrouped(
    changes: Handle,
    function: Callable[..., Any],
    key: Known,
    value: Known,
    name: str | None,
) -> GroupedTable[Any, Any]:
    """`changes` must be partitioned by key, but need not be stored."""
    from kafkalite.streams._api.grouped import GroupedTable

    require_functions(function)
    require_serializers(key=key, value=value)
    build = partial(Regroup, function=function, group=key, share=value)
    # Of a window, it stores the key within.
    row_key = next((s.layout.key for s in windows_before(changes._step) if s.layout), changes._key)
    layout = Layout(row_key, None, queryable=False)
    members = changes._then("regroup", build, name=name and f"{name}-members", layout=layout)
    pairs = None if value is None else change_serializer(value)
    step = changes._repartition(members, key, pairs, name=name)
    return GroupedTable(Handle(changes._app, step, key, value))


def table_after(
    changes: Handle, name: str | None, ttl: Duration | None, history: Duration | None = None
) -> Table[Any, Any]:
    build: Callable[..., Operator] = tables.Copy if changes._step.is_view else tables.Table
    if ttl is not None:
        build = partial(tables.ExpiringTable, ttl_ms=milliseconds("ttl", ttl, 1))
    layout = Layout(changes._key, changes._value, shape="" if ttl is None else "with a ttl")
    if history is not None:
        if ttl is not None:
            raise ValueError("a table takes a ttl or a history, not both")
        build = partial(VersionedTable, history_ms=milliseconds("history", history))
        layout = Layout(changes._key, changes._value, shape="versioned", is_versioned=True)
    uses_time = ttl is not None or history is not None
    step = changes._then("table", build, name=name, layout=layout, uses_time=uses_time)
    return Table(changes._app, step, changes._key, changes._value)
