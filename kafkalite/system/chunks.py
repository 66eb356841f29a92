"""Cutting a sequence into parts of a limited weight."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def chunks(
    items: Iterable[T], weigh: Callable[[T], int], max_weight: int, max_items: int | None = None
) -> Iterator[list[T]]:
    """In order. An item that is over `max_weight` has a list to itself."""
    chunk: list[T] = []
    total = 0
    for item in items:
        weight = weigh(item)
        if chunk and (total + weight > max_weight or len(chunk) == max_items):
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += weight
    if chunk:
        yield chunk
