"""Steps that keep nothing."""

from itertools import chain, repeat
from typing import Any

from kafkalite.streams._columns import has_null
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Function, Operator, Rows, TaskContext

MAX_TIMESTAMP = 2**60


def require_timestamp(timestamp: Any) -> int:
    if type(timestamp) is not int or not 0 <= timestamp < MAX_TIMESTAMP:
        raise ValueError(f"a timestamp is an int of milliseconds since 1970, not {timestamp!r}")
    return timestamp


def as_pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"the function must give a key and a value, not {result!r:.100}")
    return result[0], result[1]


class Calling(Operator):
    def __init__(self, step: Step, context: TaskContext, function: Function) -> None:
        super().__init__(step, context)
        self.function = function

    def results(self, rows: Rows) -> tuple[Rows, list[Any]]:
        return self.apply(rows, self.function, rows.keys, rows.values)

    def forward_pairs(self, rows: Rows, pairs: list[Any]) -> None:
        if set(map(type, pairs)) != {tuple} or set(map(len, pairs)) != {2}:
            rows, pairs = self.apply(rows, as_pair, pairs)
        keys, values = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self.forward(Rows(keys, values, rows.times, rows.origins))

    def flatten(self, rows: Rows, groups: list[Any]) -> Rows:
        """A row for each item of each group, with the item as its value."""
        rows, groups = self.apply(rows, list, groups)
        lengths = list(map(len, groups))

        def repeated(column: list[Any]) -> list[Any]:
            return list(chain.from_iterable(map(repeat, column, lengths)))

        items = list(chain.from_iterable(groups))
        self.context.flattened += len(items)
        return Rows(repeated(rows.keys), items, repeated(rows.times), repeated(rows.origins))


class Filter(Calling):
    def receive(self, rows: Rows) -> None:
        rows, verdicts = self.results(rows)
        rows, flags = self.apply(rows, bool, verdicts)
        self.forward(rows if all(flags) else rows.where(flags))


class FilterNulls(Filter):
    def __init__(self, step: Step, context: TaskContext, function: Function) -> None:
        def passes(key: Any, value: Any) -> Any:
            return (key is not None and value is not None) or function(key, value)

        super().__init__(step, context, passes)

    def receive(self, rows: Rows) -> None:
        if has_null(rows.keys) or has_null(rows.values):
            super().receive(rows)
        else:
            self.forward(rows)


class Peek(Calling):
    def receive(self, rows: Rows) -> None:
        self.forward(self.results(rows)[0])


class Map(Calling):
    def receive(self, rows: Rows) -> None:
        self.forward_pairs(*self.results(rows))


class MapValues(Calling):
    def receive(self, rows: Rows) -> None:
        rows, values = self.apply(rows, self.function, rows.values)
        self.forward(rows.with_values(values))


class TransformValues(Calling):
    def receive(self, rows: Rows) -> None:
        columns = rows.keys, rows.values, rows.times, rows.origins
        rows, values = self.apply(rows, self.function, *columns)
        self.forward(rows.with_values(values))


class SelectKey(Calling):
    def receive(self, rows: Rows) -> None:
        rows, keys = self.results(rows)
        self.forward(Rows(keys, rows.values, rows.times, rows.origins))


class WithTimestamp(Calling):
    def receive(self, rows: Rows) -> None:
        rows, times = self.results(rows)
        rows, times = self.apply(rows, require_timestamp, times)
        if self.step.moves_time:
            rows, times = self.apply(rows, self.context.require_plausible, times)
        self.forward(Rows(rows.keys, rows.values, times, rows.origins))


class FlatMap(Calling):
    def receive(self, rows: Rows) -> None:
        rows = self.flatten(*self.results(rows))
        self.forward_pairs(rows, rows.values)


class FlatMapValues(Calling):
    def receive(self, rows: Rows) -> None:
        self.forward(self.flatten(*self.apply(rows, self.function, rows.values)))


class Branch(Calling):
    """Labels each value with the number of its branch, so that a predicate is asked only once."""

    def receive(self, rows: Rows) -> None:
        rows, numbers = self.results(rows)
        self.forward(rows.with_values(list(zip(numbers, rows.values, strict=True))))


class Branched(Operator):
    def __init__(self, step: Step, context: TaskContext, number: int) -> None:
        super().__init__(step, context)
        self._number = number

    def receive(self, rows: Rows) -> None:
        rows = rows.where([number == self._number for number, _ in rows.values])
        self.forward(rows.with_values([value for _, value in rows.values]))
