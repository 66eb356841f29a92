"""A log's aborted transactions. Their records stay, and readers are told to skip them."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator

import msgspec


class AbortedTransaction(msgspec.Struct, frozen=True, array_like=True, gc=False):
    producer_id: int
    first_offset: int
    marker_offset: int
    # No transaction that ends later began before this, which tells a search where to stop.
    stable_offset: int


class AbortedTransactions:
    """In the order of their markers."""

    __slots__ = ("_aborts",)

    def __init__(self, aborts: Iterable[AbortedTransaction] = ()) -> None:
        self._aborts = list(aborts)

    def add(self, abort: AbortedTransaction) -> None:
        self._aborts.append(abort)

    def has_any_from(self, offset: int) -> bool:
        return bool(self._aborts) and self._aborts[-1].marker_offset >= offset

    def overlapping(self, start: int, end: int) -> Iterator[AbortedTransaction]:
        for position in range(self._position(start), len(self._aborts)):
            abort = self._aborts[position]
            if abort.first_offset < end:
                yield abort
            if abort.stable_offset >= end:
                return

    def before(self, offset: int) -> list[AbortedTransaction]:
        return self._aborts[: self._position(offset)]

    def truncate(self, offset: int) -> None:
        del self._aborts[self._position(offset) :]

    def forget_before(self, offset: int) -> None:
        del self._aborts[: self._position(offset)]

    def forget(self, marker_offsets: Collection[int]) -> None:
        if marker_offsets:
            self._aborts = [a for a in self._aborts if a.marker_offset not in marker_offsets]

    def _position(self, offset: int) -> int:
        return bisect_left(self._aborts, offset, key=lambda abort: abort.marker_offset)
