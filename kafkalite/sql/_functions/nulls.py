"""Functions that choose among values of any type."""

from typing import Any

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.compounds import unchanged

section = Section("Nulls and keys")


@section("COALESCE(value T...) -> T", nulls=True)
def coalesce(*values: Any) -> Any:
    """The first value that is not NULL.

    COALESCE(NULL, 2, 3) gives 2
    """
    for value in values:
        if value is not None:
            return value
    return None


@section("IFNULL(value T, otherwise T) -> T", nulls=True)
def ifnull(value: Any, otherwise: Any) -> Any:
    """The value, or another if it is NULL.

    IFNULL(NULL, 'unknown') gives "unknown"
    """
    return otherwise if value is None else value


@section("NULLIF(value T, unwanted T) -> T", nulls=True)
def nullif(value: Any, unwanted: Any) -> Any:
    """The value, or NULL if it equals the unwanted one.

    NULLIF('', '') gives null
    """
    return None if value == unwanted else value


section(
    "AS_VALUE(key T) -> T",
    doc="Its argument. Use it to copy a key column into a row's value.\nAS_VALUE(7) gives 7",
)(unchanged)
