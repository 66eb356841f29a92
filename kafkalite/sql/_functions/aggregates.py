"""Aggregate functions that count, add up, pick or collect. See `Aggregate` for their steps."""

import functools
import operator
import time
from collections.abc import Callable, Sequence, Sized
from typing import TYPE_CHECKING, Any

from kafkalite.sql._functions.arrays import present
from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._types import ArrayType, DecimalType, SqlType, StructType
from kafkalite.sql._values import numbers
from kafkalite.sql._values.compounds import hashable, unchanged
from kafkalite.sql._values.limits import MAX_ITEMS, check_items
from kafkalite.sql._values.packing import pack

if TYPE_CHECKING:
    from kafkalite.sql._expressions.program import Code

section = Section("Aggregate functions", "aggregate")
Items = list[Any]


@section("COUNT([value ANY]) -> BIGINT")
class Count:
    """How many values are not NULL. `COUNT(*)` counts rows.

    COUNT(x) over 4, NULL, 5 gives 2
    COUNT(*) over 4, NULL, 5 gives 3
    """

    initial, merge, result = int, operator.add, staticmethod(unchanged)

    def __init__(self, call: Binding) -> None:
        pass

    def add(self, count: int, value: Any = True) -> int:
        return count if value is None else count + 1

    def remove(self, count: int, value: Any = True) -> int:
        return count if value is None else count - 1


@section("SUM(value N) -> N")
class Sum:
    """The total, in the type of the values. Use CAST if it may need a wider one.

    SUM(x) over 1.50, NULL, 2.25 gives 3.75
    """

    def __init__(self, call: Binding) -> None:
        exact = isinstance(call.result, DecimalType)
        self.merge: Callable[[Any, Any], Any] = numbers.EXACT.add if exact else operator.add
        self._subtract: Callable[[Any, Any], Any] = (
            numbers.EXACT.subtract if exact else operator.sub
        )
        # The state has no bounds, so a total that was too large is right again once it fits.
        self.result = numbers.fitter(call.result)

    def initial(self) -> Any:
        return self.result(0)

    def add(self, total: Any, value: Any) -> Any:
        return total if value is None else self.merge(total, value)

    def remove(self, total: Any, value: Any) -> Any:
        return total if value is None else self._subtract(total, value)


@section("SUM_LIST(values ARRAY<N>) -> N")
class SumList(Sum):
    """The total of the items of all the arrays.

    SUM_LIST(x) over ARRAY[1, 2], ARRAY[3, NULL] gives 6
    """

    def add(self, total: Any, values: Items | None) -> Any:
        for value in values or ():
            total = super().add(total, value)
        return total

    def remove(self, total: Any, values: Items | None) -> Any:
        return super().remove(total, self.add(0, values))


@section("MAX(value C) -> C")
class Max:
    """The largest value that is not NULL.

    MAX(x) over 4, NULL, 6, 5 gives 6
    """

    result = staticmethod(unchanged)

    def __init__(self, call: Binding) -> None:
        self.merge = self.add

    def initial(self) -> None:
        return None

    def add(self, best: Any, value: Any) -> Any:
        return value if best is None or (value is not None and value > best) else best


@section("MIN(value C) -> C")
class Min(Max):
    """The smallest value that is not NULL.

    MIN(x) over 5, NULL, 4, 6 gives 4
    """

    def add(self, best: Any, value: Any) -> Any:
        return value if best is None or (value is not None and value < best) else best


class _Collection:
    """Only a limit that the user has set leaves values out."""

    def __init__(self, call: Binding, setting: str) -> None:
        self._limit: int | None = call.settings.get(setting)

    def _has_room(self, items: Sized) -> bool:
        if self._limit is not None and len(items) >= self._limit:
            return False
        check_items(len(items) + 1)
        return True


@section("COLLECT_LIST(value T) -> ARRAY<T>")
class CollectList(_Collection):
    """All the values, or only the first if you set `ksql.functions.collect_list.limit`.

    COLLECT_LIST(x) over 4, NULL, 4 gives [4,null,4]
    """

    initial, result = list, staticmethod(unchanged)

    def __init__(self, call: Binding) -> None:
        super().__init__(call, "ksql.functions.collect_list.limit")

    def add(self, items: Items, value: Any) -> Items:
        if self._has_room(items):
            items.append(value)
        return items

    def remove(self, items: Items, value: Any) -> Items:
        if value in items:
            del items[-1 - items[::-1].index(value)]
        return items

    def merge(self, first: Items, second: Items) -> Items:
        return functools.reduce(self.add, second, list(first))


@section("COLLECT_SET(value T) -> ARRAY<T>")
class CollectSet(_Collection):
    """All the different values, or only the first if you set `ksql.functions.collect_set.limit`.

    COLLECT_SET(x) over 4, 5, 4 gives [4,5]
    """

    initial = dict

    def __init__(self, call: Binding) -> None:
        super().__init__(call, "ksql.functions.collect_set.limit")

    def add(self, items: dict[bytes, Any], value: Any) -> dict[bytes, Any]:
        if (key := pack(hashable(value))) not in items and self._has_room(items):
            items[key] = value
        return items

    def merge(self, first: dict[bytes, Any], second: dict[bytes, Any]) -> dict[bytes, Any]:
        return functools.reduce(self.add, second.values(), dict(first))

    def result(self, items: dict[bytes, Any]) -> Items:
        return list(items.values())


@section("HISTOGRAM(value STRING) -> MAP<STRING, BIGINT>")
class Histogram:
    """How often each value occurs.

    HISTOGRAM(x) over 'a', 'b', 'a' gives {"a":2,"b":1}
    """

    initial, result = dict, staticmethod(unchanged)

    def __init__(self, call: Binding) -> None:
        pass

    def add(self, counts: dict[str, int], value: str | None, more: int = 1) -> dict[str, int]:
        if value is None:
            return counts
        if value not in counts:
            check_items(len(counts) + 1)
        counts[value] = counts.get(value, 0) + more
        if counts[value] <= 0:
            del counts[value]
        return counts

    def remove(self, counts: dict[str, int], value: str | None) -> dict[str, int]:
        return self.add(counts, value, -1)

    def merge(self, first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
        counts = dict(first)
        for value, more in second.items():
            self.add(counts, value, more)
        return counts


@section("ATTR(value T) -> T")
class Attribute:
    """The value that all the rows share, or NULL if they differ.

    ATTR(x) over 'a', 'a' gives "a"
    ATTR(x) over 'a', 'b' gives null
    """

    initial = list

    def __init__(self, call: Binding) -> None:
        pass

    def add(self, counts: Items, value: Any, more: int = 1) -> Items:
        total = more + sum(count for each, count in counts if each == value)
        others = [entry for entry in counts if entry[0] != value]
        return [*others, [value, total]] if total > 0 else others

    def remove(self, counts: Items, value: Any) -> Items:
        return self.add(counts, value, -1)

    def merge(self, first: Items, second: Items) -> Items:
        for value, count in second:
            first = self.add(first, value, count)
        return first

    def result(self, counts: Items) -> Any:
        return counts[0][0] if len(counts) == 1 else None


def _check_count(count: int) -> int:
    if not 0 < count <= MAX_ITEMS:
        raise ValueError(f"the number of values must be from 1 to {MAX_ITEMS:,}")
    return count


@section("TOPKDISTINCT(value C, k literal INTEGER) -> ARRAY<C>")
class TopDistinct:
    """The k largest different values, largest first.

    TOPKDISTINCT(x, 2) over 6, 4, 6, 5 gives [6,5]
    """

    initial, result = list, staticmethod(unchanged)

    def __init__(self, call: Binding, k: int) -> None:
        self._k = _check_count(k)

    def add(self, top: Items, value: Any) -> Items:
        return self.merge(top, [value])

    def merge(self, first: Items, second: Items) -> Items:
        return sorted(set(present(first + second)), reverse=True)[: self._k]


def _top_type(arguments: Sequence["Code"]) -> SqlType:
    value, *others, _ = (argument.type for argument in arguments)
    fields = (("sort_col", value), *((f"col{n}", type) for n, type in enumerate(others)))
    return ArrayType(StructType(fields) if others else value)


@section("TOPK(value C, [other ANY...], k literal INTEGER) -> ARRAY<C>", result=_top_type)
class Top:
    """The k largest values, largest first. With other columns, each item is a struct of them all.

    TOPK(x, 2) over 6, 4, 6, 5 gives [6,6]
    TOPK(x, -x, 1) over 4, 5 gives [{"sort_col":5,"col0":-5}]
    """

    initial = list

    def __init__(self, call: Binding, k: int) -> None:
        self._k = _check_count(k)
        self._names = ["sort_col", *(f"col{n}" for n in range(len(call.arguments) - 2))]

    def add(self, top: Items, *row: Any) -> Items:
        if row[0] is None or (len(top) == self._k and row[0] <= top[-1][0]):
            return top
        return self.merge(top, [list(row)])

    def merge(self, first: Items, second: Items) -> Items:
        return sorted(first + second, key=operator.itemgetter(0), reverse=True)[: self._k]

    def result(self, top: Items) -> Items:
        if len(self._names) == 1:
            return [value for (value,) in top]
        return [dict(zip(self._names, row, strict=True)) for row in top]


def _by_offset(name: str) -> Callable[[Any], Any]:
    return section(
        f"{name}(value T, [ignore_nulls literal BOOLEAN]) -> T",
        f"{name}(value T, n literal INTEGER, [ignore_nulls literal BOOLEAN]) -> ARRAY<T>",
    )


class _ByOffset:
    """Each value is kept with the time of its arrival, which orders those of merging sessions."""

    initial = list

    def __init__(self, call: Binding, n: int | None = None, ignore_nulls: bool = True) -> None:
        self._is_array, self._ignore_nulls = n is not None, ignore_nulls
        self._n = 1 if n is None else _check_count(n)
        self._last_arrival = 0

    def _arrive(self, value: Any) -> Items:
        self._last_arrival = max(time.time_ns(), self._last_arrival + 1)
        return [self._last_arrival, value]

    def _in_order(self, first: Items, second: Items) -> Items:
        return (
            sorted(first + second, key=operator.itemgetter(0))
            if first and second
            else first + second
        )

    def result(self, kept: Items) -> Any:
        if self._is_array:
            return [value for _, value in kept]
        return kept[0][1] if kept else None


@_by_offset("EARLIEST_BY_OFFSET")
class Earliest(_ByOffset):
    """The first value to arrive, or the first n. NULLs are ignored unless that is turned off.

    EARLIEST_BY_OFFSET(x) over NULL, 4, 5 gives 4
    EARLIEST_BY_OFFSET(x, 2, FALSE) over NULL, 4, 5 gives [null,4]
    """

    def add(self, kept: Items, value: Any) -> Items:
        if len(kept) == self._n or (value is None and self._ignore_nulls):
            return kept
        return [*kept, self._arrive(value)]

    def merge(self, first: Items, second: Items) -> Items:
        return self._in_order(first, second)[: self._n]


@_by_offset("LATEST_BY_OFFSET")
class Latest(_ByOffset):
    """The last value to arrive, or the last n. NULLs are ignored unless that is turned off.

    LATEST_BY_OFFSET(x) over 4, 5, NULL gives 5
    LATEST_BY_OFFSET(x, 2) over 4, 5, 6 gives [5,6]
    """

    def add(self, kept: Items, value: Any) -> Items:
        if value is None and self._ignore_nulls:
            return kept
        return [*kept, self._arrive(value)][-self._n :]

    def merge(self, first: Items, second: Items) -> Items:
        return self._in_order(first, second)[-self._n :]
