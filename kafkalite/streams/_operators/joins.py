"""Joins that look the other side up in a table."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any, Literal, TypeAlias

from kafkalite.streams._columns import has_null
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import (
    SKIPPED,
    Found,
    Function,
    Operator,
    Rows,
    TaskContext,
)
from kafkalite.streams._operators.tables import ABSENT, again, look_up_rows

How: TypeAlias = Literal["inner", "left", "outer"]


class StreamTableJoin(Operator):
    def __init__(
        self, step: Step, context: TaskContext, joiner: Function, how: How, on: Function | None
    ) -> None:
        super().__init__(step, context)
        self._joiner, self._is_inner, self._on = joiner, how == "inner", on

    def receive(self, rows: Rows) -> None:
        rows = self.without_nulls(rows, rows.values)
        keys = rows.keys
        if self._on is not None:
            rows, keys = self.apply(rows, self._on, rows.keys, rows.values)
        if not has_null(keys):
            self._join(rows, keys)
        elif self._is_inner:
            self._join(self.without_nulls(rows, keys), [key for key in keys if key is not None])
        else:
            for at, key in enumerate(keys):
                self._join(rows.part(at, at + 1), None if key is None else [key])

    def _join(self, rows: Rows, keys: list[Any] | None) -> None:
        others: list[Any] = [None]
        if keys is not None:
            table = self.context.operators[self.step.tables[0]]
            rows, others = look_up_rows(self, table.values_at, rows, keys)
        if self._is_inner and has_null(others):
            flags = [other is not None for other in others]
            rows, others = rows.where(flags), list(compress(others, flags))
        rows, values = self.apply(rows, self._joiner, rows.values, others)
        self.forward(rows.with_values(values))


class TableTableJoin(Operator):
    def __init__(self, step: Step, context: TaskContext, joiner: Function, how: How) -> None:
        super().__init__(step, context)
        self._joiner = joiner
        self._stands_alone = how != "inner", how == "outer"  # for the left side, and the right

    def port(self, index: int) -> Callable[[Rows], None]:
        return partial(self._receive, index)

    def _others(self, side: int, rows: Rows) -> tuple[Rows, Found]:
        table = self.context.operators[self.step.inputs[1 - side]]
        return look_up_rows(self, lambda keys, _: table.look_up(keys), rows, rows.keys)

    def _receive(self, side: int, rows: Rows) -> None:
        rows, (others, other_times) = self._others(side, rows)
        olds = rows.olds or [None] * len(others)
        # The joiner may change what it is given, so each of its calls has its own row.
        copies = self._others(side, rows)[1][0] if self.step.sends_old else others
        changes, left_out = [], []
        for (key, value, time, origin), old, other, other_copy, other_time in zip(
            rows.each(), olds, others, copies, other_times, strict=True
        ):
            if other is not None:
                time = max(time, other_time)
            elif not self._stands_alone[side] or (value is None and old is None):
                left_out.append((key, None, time, origin))
                continue
            new = self.call(origin, self._join_from, side, value, other)
            if self.step.sends_old:
                old = again(self._join_from, side, old, other_copy)
            changes.append((key, None if new is SKIPPED else new, time, origin, old))
        self.forward(Rows.of(changes))
        for tell in self.copies if left_out else ():
            tell(Rows.of(left_out))

    def _join_from(self, side: int, own: Any, other: Any) -> Any:
        return self._join(other, own) if side else self._join(own, other)

    def _join(self, left: Any, right: Any) -> Any:
        if left is None:
            has_row = right is not None and self._stands_alone[1]
        else:
            has_row = right is not None or self._stands_alone[0]
        return self._joiner(left, right) if has_row else None

    def look_up(self, keys: list[Any], times: list[int] | None = None) -> Found:
        left, right = (self.context.operators[s].look_up(keys, times) for s in self.step.inputs)
        values = [again(self._join, *pair) for pair in zip(left[0], right[0], strict=True)]
        return values, list(map(max, _times_of_rows(left), _times_of_rows(right)))


class EntangledJoin(TableTableJoin):
    """One update may change both sides, so only a store can tell which result it replaces."""

    def _receive(self, side: int, rows: Rows) -> None:
        rows, (others, other_times) = self._others(side, rows)
        pairs = zip(rows.values, others, rows.origins, strict=True)
        values = [self.call(origin, self._join_from, side, *pair) for *pair, origin in pairs]
        values = [ABSENT if value is None or value is SKIPPED else value for value in values]
        times = list(map(max, rows.times, _times_of_rows((others, other_times))))
        self.forward(Rows(rows.keys, values, times, rows.origins))


def _times_of_rows(found: Found) -> list[int]:
    return [-1 if value is None else time for value, time in zip(*found, strict=True)]
