"""Table functions, which turn one row into several."""

import itertools
from typing import Any

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.compounds import unchanged
from kafkalite.sql._values.limits import check_items, check_length, weight

section = Section("Table functions", "table")

section(
    "EXPLODE(array ARRAY<T>) -> rows T",
    doc="A row for each item.\nEXPLODE(ARRAY[4, 5]) gives [4,5]",
)(unchanged)


@section("CUBE_EXPLODE(array ARRAY<T>) -> rows ARRAY<T>", fails=True)
def cube(array: list[Any]) -> list[list[Any]]:
    """A row for each way to put NULL in place of some of the items.

    CUBE_EXPLODE(ARRAY[4, 5]) gives [[null,null],[null,5],[4,null],[4,5]]
    """
    count = 2 ** sum(item is not None for item in array)
    check_items(count)
    check_length(count * weight(array))
    choices = ([None] if item is None else [None, item] for item in array)
    return [list(row) for row in itertools.product(*choices)]
