"""Functions of arrays. Positions count from 1."""

from collections.abc import Callable, Iterable
from typing import Any

from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._functions.strings import joined
from kafkalite.sql._types import parts
from kafkalite.sql._values.compounds import hashable
from kafkalite.sql._values.limits import check_items
from kafkalite.sql._values.text import to_text_or_null
from kafkalite.system.java.numbers import quoted

section = Section("Arrays")
Array = list[Any]

section(
    "ARRAY_LENGTH(array ARRAY<T>) -> INTEGER",
    doc="How many items.\nARRAY_LENGTH(ARRAY[4, NULL]) gives 2",
)(len)


@section("ARRAY_CONTAINS(array ARRAY<T>, item T) -> BOOLEAN", nulls=True)
def contains(array: Array | None, item: Any) -> bool:
    """Whether an array holds the item.

    ARRAY_CONTAINS(ARRAY[4, 5], 5) gives true
    """
    return array is not None and item in array


@section("SLICE(array ARRAY<T>, from INTEGER, to INTEGER) -> ARRAY<T>", nulls=True)
def slice(array: Array | None, first: int | None, last: int | None) -> Array | None:
    """The items from one position to another, both included. NULL if those are out of range.

    A NULL position stands for that end of the array.

    SLICE(ARRAY[4, 5, 6, 7], 2, 3) gives [5,6]
    """
    if array is None:
        return None
    start, end = 0 if first is None else first - 1, len(array) if last is None else last
    return array[start:end] if 0 <= start <= end <= len(array) else None


@section("ARRAY_CONCAT(first ARRAY<T>, second ARRAY<T>) -> ARRAY<T>", nulls=True, fails=True)
def concat(first: Array | None, second: Array | None) -> Array | None:
    """One array after the other. If one is NULL, the result is the other.

    ARRAY_CONCAT(ARRAY[4, 5], ARRAY[5]) gives [4,5,5]
    """
    if first is None or second is None:
        return second if first is None else first
    check_items(len(first) + len(second))
    return first + second


@section("ARRAY_REMOVE(array ARRAY<T>, item T) -> ARRAY<T>", nulls=True)
def remove(array: Array | None, item: Any) -> Array | None:
    """Without the items that equal this one, which may be NULL.

    ARRAY_REMOVE(ARRAY[4, NULL, 5], NULL) gives [4,5]
    """
    return array and [each for each in array if each != item]


@section("ARRAY_DISTINCT(array ARRAY<T>) -> ARRAY<T>")
def distinct(array: Iterable[Any]) -> Array:
    """The first of each different item.

    ARRAY_DISTINCT(ARRAY[5, 4, 5]) gives [5,4]
    """
    return list({hashable(item): item for item in array}.values())


@section("ARRAY_UNION(first ARRAY<T>, second ARRAY<T>) -> ARRAY<T>")
def union(first: Array, second: Array) -> Array:
    """The different items that are in either array.

    ARRAY_UNION(ARRAY[4, 5], ARRAY[5, 6]) gives [4,5,6]
    """
    return distinct(first + second)


@section("ARRAY_INTERSECT(first ARRAY<T>, second ARRAY<T>) -> ARRAY<T>")
def intersect(first: Array, second: Array) -> Array:
    """The different items that are in both arrays.

    ARRAY_INTERSECT(ARRAY[4, 5, 5], ARRAY[5, 6]) gives [5]
    """
    wanted = set(map(hashable, second))
    return distinct(item for item in first if hashable(item) in wanted)


@section("ARRAY_EXCEPT(first ARRAY<T>, second ARRAY<T>) -> ARRAY<T>")
def without(first: Array, second: Array) -> Array:
    """The different items of the first array that are not in the second.

    ARRAY_EXCEPT(ARRAY[4, 4, 5], ARRAY[5, 6]) gives [4]
    """
    unwanted = set(map(hashable, second))
    return distinct(item for item in first if hashable(item) not in unwanted)


def present(array: Iterable[Any]) -> Array:
    return [item for item in array if item is not None]


@section("ARRAY_MAX(array ARRAY<C>) -> C")
def largest(array: Array) -> Any:
    """The largest item that is not NULL.

    ARRAY_MAX(ARRAY[4, NULL, 6]) gives 6
    """
    return max(present(array), default=None)


@section("ARRAY_MIN(array ARRAY<C>) -> C")
def smallest(array: Array) -> Any:
    """The smallest item that is not NULL.

    ARRAY_MIN(ARRAY['fig', 'Pear']) gives "Pear"
    """
    return min(present(array), default=None)


@section("ARRAY_SORT(array ARRAY<C>, [direction STRING]) -> ARRAY<C>", fails=True)
def sort(array: Array, direction: str = "ASC") -> Array:
    """Sorted in `'ASC'` or else `'DESC'` order, with NULLs last.

    ARRAY_SORT(ARRAY[4, NULL, 6], 'DESC') gives [6,4,null]
    """
    if direction.upper() not in ("ASC", "ASCENDING", "DESC", "DESCENDING"):
        raise ValueError(f"the direction must be 'ASC' or 'DESC', not {quoted(direction)}")
    items = sorted(present(array), reverse=direction[0] in "dD")
    return items + [None] * (len(array) - len(items))


@section(
    "ARRAY_JOIN(array ARRAY<C>, [delimiter STRING]) -> STRING", nulls=True, by_type=True, fails=True
)
def join(call: Binding) -> Callable[..., str | None]:
    """The items as text, with a comma or another delimiter between them.

    ARRAY_JOIN(ARRAY[4, NULL, 6], '; ') gives "4; null; 6"
    """
    text = to_text_or_null(*parts(call.arguments[0]))

    def join_items(array: Array | None, delimiter: str | None = ",") -> str | None:
        return None if array is None else joined(delimiter or "", [*map(text, array)])

    return join_items


@section("GENERATE_SERIES(start I, end I, [step INTEGER]) -> ARRAY<I>", fails=True)
def series(start: int, end: int, step: int | None = None) -> Array:
    """The numbers from start to end, both included. The step is 1 or -1 unless it is given.

    GENERATE_SERIES(1, 7, 3) gives [1,4,7]
    GENERATE_SERIES(2, 0) gives [2,1,0]
    """
    if step is None:
        step = 1 if end >= start else -1
    if step == 0 or (end - start) * step < 0:
        raise ValueError(f"a step of {step} does not lead from {start} to {end}")
    check_items((end - start) // step + 1)
    return list(range(start, end + (1 if step > 0 else -1), step))
