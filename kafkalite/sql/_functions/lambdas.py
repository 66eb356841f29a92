"""Functions that apply a lambda to each part of an array or a map.

These are SQL's only loops, and they can be nested, so their time and their results are bounded.
"""

from collections.abc import Callable, Iterable
from typing import Any

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.compounds import map_entries
from kafkalite.sql._values.limits import check_length, timer, weight
from kafkalite.system.java.numbers import quoted

section = Section("Lambdas")
Lambda = Callable[..., Any]


def _collect(function: Lambda, items: Iterable[Any]) -> list[Any]:
    results = []
    total = 0
    with timer:
        for item in timer.each(items):
            results.append(result := function(item))
            if result.__class__ not in (int, float, bool):
                check_length(total := total + weight(result))
    return results


@section("TRANSFORM(array ARRAY<T>, change (T) => U) -> ARRAY<U>", fails=True)
def transform_array(array: list[Any], change: Lambda) -> list[Any]:
    """Changes each item of an array, or each key and value of a map. New keys must all differ.

    TRANSFORM(ARRAY[1, 2], x => x * 10) gives [10,20]
    TRANSFORM(MAP('a' := 1), (k, v) => UCASE(k), (k, v) => v + 1) gives {"A":2}
    """
    return _collect(change, array)


@section("TRANSFORM(map MAP<K, V>, key (K, V) => C, value (K, V) => U) -> MAP<C, U>", fails=True)
def transform_map(map: dict[Any, Any], key: Lambda, value: Lambda) -> dict[Any, Any]:
    changed = {}
    for new_key, new_value in _collect(lambda entry: [key(*entry), value(*entry)], map.items()):
        if new_key in changed:
            raise ValueError(f"two entries would have the key {quoted(new_key)}")
        changed[new_key] = new_value
    return changed


@section("FILTER(array ARRAY<T>, test (T) => BOOLEAN) -> ARRAY<T>", fails=True)
def filter_array(array: list[Any], test: Lambda) -> list[Any]:
    """The items or entries that pass a test.

    FILTER(ARRAY[1, 2, 3], x => x <> 2) gives [1,3]
    FILTER(MAP('a' := 1, 'b' := 2), (k, v) => v > 1) gives {"b":2}
    """
    with timer:
        return [item for item in timer.each(array) if test(item)]


@section("FILTER(map MAP<K, V>, test (K, V) => BOOLEAN) -> MAP<K, V>", fails=True)
def filter_map(map: dict[Any, Any], test: Lambda) -> dict[Any, Any]:
    with timer:
        return {key: value for key, value in timer.each(map.items()) if test(key, value)}


@section("REDUCE(array ARRAY<T>, state U, step (U, T) => U) -> U", nulls=True, fails=True)
def reduce_array(array: list[Any] | None, state: Any, step: Lambda) -> Any:
    """Folds the items or entries into a state. If the first state is NULL, so is the result.

    REDUCE(ARRAY[1, 2, 3], 0, (sum, x) => sum + x) gives 6
    REDUCE(MAP('ab' := 3), 0, (sum, k, v) => sum + LEN(k) * v) gives 6
    """
    if state is None:
        return None
    with timer:
        for item in timer.each(array or ()):
            state = step(state, item)
    check_length(weight(state))
    return state


@section("REDUCE(map MAP<K, V>, state U, step (U, K, V) => U) -> U", nulls=True, fails=True)
def reduce_map(map: dict[Any, Any] | None, state: Any, step: Lambda) -> Any:
    return reduce_array(map_entries(map or {}), state, lambda state, entry: step(state, *entry))
