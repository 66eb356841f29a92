"""A stream: records that each stand for an event."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from kafkalite.streams._api.base import Handle, require_functions, require_partitions
from kafkalite.streams._api.grouped import GroupedStream
from kafkalite.streams._api.table import GlobalTable, Table, table_after
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Layout, Step
from kafkalite.streams._operators import stateless
from kafkalite.streams._operators.asynchronous import AsyncMapValues
from kafkalite.streams._operators.base import Operator
from kafkalite.streams._operators.joins import How, StreamTableJoin
from kafkalite.streams._operators.process import Context, Process
from kafkalite.streams._operators.stream_join import JoinWindow, StreamStreamJoin
from kafkalite.streams._plan.partitioning import roots, upstream
from kafkalite.streams._serializers import (
    Known,
    require_serializers,
    tagged_serializer,
    value_format,
)
from kafkalite.streams._windows import Duration, Windowed, milliseconds

if TYPE_CHECKING:
    from kafkalite.streams._app import App

K = TypeVar("K")
V = TypeVar("V")
J = TypeVar("J")
W = TypeVar("W")
R = TypeVar("R")


class Stream(Handle, Generic[K, V]):
    """Its functions are given null keys and values too, as None."""

    def __init__(
        self, app: App, step: Step, key: Known, value: Known, is_rekeyed: bool = False
    ) -> None:
        super().__init__(app, step, key, value)
        self._is_rekeyed = is_rekeyed  # so a key's records may be in several partitions
        self._repartitions: dict[tuple[Known, Known], Step] = {}

    def filter(self, predicate: Callable[[K, V], object]) -> Stream[K, V]:
        return self._same(self._calling("filter", stateless.Filter, predicate))

    def filter_nulls(self, predicate: Callable[[K | None, V | None], object]) -> Stream[K, V]:
        """As `filter` for the records whose key or value is None. The others pass at no cost.

        SQL guards every table and group with it, where a call for each record would show.
        """
        return self._same(self._calling("filter", stateless.FilterNulls, predicate))

    def peek(self, action: Callable[[K, V], object]) -> Stream[K, V]:
        """Calls `action`, perhaps again after a failure: a transaction cannot undo it."""
        return self._same(self._calling("peek", stateless.Peek, action))

    def map(self, function: Callable[[K, V], tuple[J, R]]) -> Stream[J, R]:
        return self._rekeyed(self._calling("map", stateless.Map, function), None)

    def map_values(self, function: Callable[[V], R]) -> Stream[K, R]:
        return self._revalued(self._calling("map-values", stateless.MapValues, function))

    def transform_values(
        self, function: Callable[[K, V, int, RawRecord | None], R]
    ) -> Stream[K, R]:
        """As `map_values`, given the key, the value, the timestamp and the input record."""
        return self._revalued(
            self._calling("transform-values", stateless.TransformValues, function)
        )

    def flat_map(self, function: Callable[[K, V], Iterable[tuple[J, R]]]) -> Stream[J, R]:
        return self._rekeyed(self._calling("flat-map", stateless.FlatMap, function), None)

    def flat_map_values(self, function: Callable[[V], Iterable[R]]) -> Stream[K, R]:
        return self._revalued(self._calling("flat-map-values", stateless.FlatMapValues, function))

    def select_key(self, function: Callable[[K, V], J]) -> Stream[J, V]:
        return self._rekeyed(
            self._calling("select-key", stateless.SelectKey, function), self._value
        )

    def with_timestamp(self, function: Callable[[K, V], int]) -> Stream[K, V]:
        return self._same(self._calling("with-timestamp", stateless.WithTimestamp, function))

    def map_values_async(
        self,
        function: Callable[[K, V], Awaitable[R]],
        *,
        concurrency: int = 16,
        library: Literal["trio", "asyncio"] = "trio",
    ) -> Stream[K, R]:
        """Runs up to `concurrency` calls at once in each task, and one at a time for a key."""
        if not callable(function):
            raise TypeError(f"expected an async function, not {function!r}")
        if type(concurrency) is not int or concurrency < 1:
            raise ValueError(f"concurrency must be a whole number above 0, not {concurrency!r}")
        if library not in ("trio", "asyncio"):
            raise ValueError(f"library must be 'trio' or 'asyncio', not {library!r}")
        build = partial(
            AsyncMapValues,
            function=function,
            key=self._key,
            concurrency=concurrency,
            library=library,
        )
        return self._revalued(self._then("map-values-async", build))

    def branch(self, *predicates: Callable[[K, V], object]) -> list[Stream[K, V]]:
        """A stream for each predicate and one for the rest. A record takes the first that fits."""
        require_functions(*predicates)

        def choose(key: K, value: V) -> int:
            for number, predicate in enumerate(predicates):
                if predicate(key, value):
                    return number
            return len(predicates)

        branch = self._calling("branch", stateless.Branch, choose)
        return [
            self._same(
                self._then("branched", partial(stateless.Branched, number=n), inputs=[branch])
            )
            for n in range(len(predicates) + 1)
        ]

    def merge(self, *others: Stream[K, V]) -> Stream[K, V]:
        for other in others:
            self._require_own(other, Stream)
        streams = self, *others
        return Stream(
            self._app,
            self._then("merge", Operator, inputs=[stream._step for stream in streams]),
            self._key if all(other._key == self._key for other in others) else None,
            self._value if all(other._value == self._value for other in others) else None,
            any(stream._is_rekeyed for stream in streams),
        )

    def repartition(self, partitions: int | None = None, name: str | None = None) -> Stream[K, V]:
        """Sends the records through an internal topic. Steps that need this do it themselves."""
        require_partitions(partitions)
        step = self._repartition(
            self._step, self._key, self._value, partitions=partitions, name=name
        )
        return Stream(self._app, step, self._key, self._value)

    def process(
        self,
        function: Callable[[K, V, Context[R]], object],
        *,
        on_timer: Callable[[K, Context[R]], object] | None = None,
        state: Known = None,
        name: str | None = None,
    ) -> Stream[K, R]:
        """A custom step, with state and timers for each key. `state` is the state's serializer."""
        require_functions(function, *([] if on_timer is None else [on_timer]))
        require_serializers(state=state)
        keyed = self._by_key()
        build = partial(Process, function=function, on_timer=on_timer)
        layout = Layout(self._key, state)
        step = keyed._then("process", build, name=name, layout=layout, uses_time=bool(on_timer))
        return keyed._revalued(step)

    def to_table(
        self, name: str | None = None, ttl: Duration | None = None, history: Duration | None = None
    ) -> Table[K, V]:
        """The latest value of each key. None deletes the row, and so does the end of its `ttl`.

        With a `history`, the latest is by timestamp, and earlier rows are kept for that long.
        """
        return table_after(self._by_key(), name, ttl, history)

    def group_by_key(self) -> GroupedStream[K, V]:
        return GroupedStream(self._by_key())

    def group_by(
        self, function: Callable[[K, V], J], *, key: Known = None, name: str | None = None
    ) -> GroupedStream[J, V]:
        """`key` is the new key's serializer, and `name` that of the repartition topic."""
        return GroupedStream(self.select_key(function).serialized(key)._by_key(name))

    @overload
    def join(self, other: Table[K, W], joiner: Callable[[V, W], R]) -> Stream[K, R]: ...
    @overload
    def join(
        self,
        other: GlobalTable[J, W],
        joiner: Callable[[V, W], R],
        *,
        on: Callable[[K, V], J | None] | None = None,
    ) -> Stream[K, R]: ...
    @overload
    def join(
        self,
        other: Stream[K, W],
        joiner: Callable[[V, W], R],
        *,
        within: Duration | tuple[Duration, Duration],
        grace: Duration,
        name: str | None = None,
    ) -> Stream[K, R]: ...
    def join(self, other: Any, joiner: Any, **options: Any) -> Any:
        """Joins with a table's present row, or with another stream's records near in time."""
        return self._join("inner", other, joiner, **options)

    @overload
    def left_join(self, other: Table[K, W], joiner: Callable[[V, W | None], R]) -> Stream[K, R]: ...
    @overload
    def left_join(
        self,
        other: GlobalTable[J, W],
        joiner: Callable[[V, W | None], R],
        *,
        on: Callable[[K, V], J | None] | None = None,
    ) -> Stream[K, R]: ...
    @overload
    def left_join(
        self,
        other: Stream[K, W],
        joiner: Callable[[V, W | None], R],
        *,
        within: Duration | tuple[Duration, Duration],
        grace: Duration,
        eager: bool = False,
        name: str | None = None,
    ) -> Stream[K, R]: ...
    def left_join(self, other: Any, joiner: Any, **options: Any) -> Any:
        """As `join`, and a record with no partner is joined with None."""
        return self._join("left", other, joiner, **options)

    def outer_join(
        self,
        other: Stream[K, W],
        joiner: Callable[[V | None, W | None], R],
        *,
        within: Duration | tuple[Duration, Duration],
        grace: Duration,
        eager: bool = False,
        name: str | None = None,
    ) -> Stream[K, R]:
        """As `left_join`, for the records of both streams."""
        self._require_own(other, Stream)
        return self._join(
            "outer", other, joiner, within=within, grace=grace, eager=eager, name=name
        )

    def _join(self, how: How, other: Any, joiner: Any, **options: Any) -> Stream[Any, Any]:
        self._require_own(other, Stream, Table, GlobalTable)
        require_functions(joiner)
        if isinstance(other, Stream):
            return self._join_stream(how, other, joiner, **options)
        is_global = isinstance(other, GlobalTable)
        on = options.pop("on", None) if is_global else None
        if options:
            raise TypeError(f"a join with a {type(other).__name__} takes no {', '.join(options)}")
        require_functions(*([] if on is None else [on]))
        stream = self
        if not is_global:
            place = self._by_key_in_window if other._is_windowed else self._by_key
            stream = place(keeps_nulls=how == "left")
            if _comes_back(stream._step, other._step):
                stream = stream.repartition()
        build = partial(StreamTableJoin, joiner=joiner, how=how, on=on)
        return stream._revalued(stream._then("table-join", build, tables=[other._step]))

    def _join_stream(
        self,
        how: How,
        other: Stream[Any, Any],
        joiner: Any,
        within: Duration | tuple[Duration, Duration] | None = None,
        grace: Duration | None = None,
        eager: bool = False,
        name: str | None = None,
    ) -> Stream[Any, Any]:
        if within is None or grace is None:
            raise TypeError("a join of two streams needs `within` and `grace`")
        before, after = within if isinstance(within, tuple) else (within, within)
        spans = milliseconds("within", before), milliseconds("within", after)
        window = JoinWindow(*spans, milliseconds("grace", grace), eager)
        left = self._by_key(keeps_nulls=how != "inner")
        right = other._by_key(keeps_nulls=how == "outer")
        values = self._value, other._value
        build = partial(StreamStreamJoin, joiner=joiner, how=how, window=window, values=values)
        shape = " and ".join(map(value_format, values))
        layout = Layout(self._key, None, queryable=False, shape=shape)
        inputs = [left._step, right._step]
        return left._revalued(
            self._then(
                "stream-join", build, inputs=inputs, name=name, layout=layout, uses_time=True
            )
        )

    def _by_key(self, name: str | None = None, *, keeps_nulls: bool = False) -> Stream[K, V]:
        """The stream with each key's records in one partition. Steps share a repartition topic."""
        if not self._is_rekeyed:
            return self
        serializers = self._key, self._value
        if (step := self._repartitions.get(serializers)) is None:
            step = self._repartition(self._step, *serializers, name=name, drops_null_keys=True)
            self._repartitions[serializers] = step
        step.drops_null_keys &= not keeps_nulls
        return Stream(self._app, step, *serializers)

    def _by_key_in_window(self, *, keeps_nulls: bool) -> Stream[Any, V]:
        """A table of windows is placed by the key within each, and so must be what meets it."""

        def split(window: Any, value: Any) -> tuple[Any, Any]:
            if window is None:
                return None, [None, value]
            if not isinstance(window, Windowed):
                raise TypeError(f"a table of windows needs Windowed keys, not {window!r:.100}")
            return window.key, [[window.start, window.end], value]

        def join(key: Any, pair: Any) -> tuple[Any, Any]:
            return None if key is None else Windowed(key, *pair[0]), pair[1]

        parts = self.map(split).serialized(value=tagged_serializer(self._value))
        placed = parts._by_key(keeps_nulls=keeps_nulls).map(join)
        return Stream(self._app, placed._step, self._key, self._value, is_rekeyed=True)

    def _same(self, step: Step) -> Stream[K, V]:
        return Stream(self._app, step, self._key, self._value, self._is_rekeyed)

    def _revalued(self, step: Step) -> Stream[K, Any]:
        return Stream(self._app, step, self._key, None, self._is_rekeyed)

    def _rekeyed(self, step: Step, value: Known) -> Stream[Any, Any]:
        return Stream(self._app, step, None, value, is_rekeyed=True)


def _comes_back(stream: Step, table: Step) -> bool:
    """Whether the stream's input feeds the table by way of other tasks. If so, the stream must wait
    for the table in a topic of its own, since its input cannot both wait and go on."""
    topics = [root for root in roots([table]) if root.kind == "repartition"]
    feeding = {step.topic or step for step in upstream(s.inputs[0] for s in topics)}
    return any((root.topic or root) in feeding for root in roots([stream]))
