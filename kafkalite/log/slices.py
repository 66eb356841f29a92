"""Going through all of a broker's partitions without keeping the busy ones waiting."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import trio

T = TypeVar("T")

_SLICE = 128  # a glance at each takes about a microsecond


async def visit(items: Iterable[T], glance: Callable[[T], object]) -> list[T]:
    """The items for which `glance` is true. Anything may change between two glances."""
    listed, chosen = list(items), list[T]()
    for start in range(0, len(listed), _SLICE):
        if start:
            await trio.lowlevel.checkpoint()
        chosen += filter(glance, listed[start : start + _SLICE])
    return chosen
