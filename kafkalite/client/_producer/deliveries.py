"""What `send_many` returns. Most callers never look, so no delivery is made until one does."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, overload

from kafkalite.client._producer.delivery import Outcome

D = TypeVar("D")


class Run(NamedTuple):
    """Records of one call that follow each other in one batch."""

    outcome: Outcome
    first: int  # their first index in the batch
    places: Sequence[int]  # their indexes in the call


class Deliveries(Sequence[D]):
    def __init__(self, make: Callable[[Outcome, int], D], runs: list[Run]) -> None:
        self._make = make
        self._runs = runs
        self._count = sum(len(run.places) for run in runs)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[D]:
        return iter(self._all)

    def __repr__(self) -> str:
        return f"<{self._count} deliveries>"

    @overload
    def __getitem__(self, index: int) -> D: ...
    @overload
    def __getitem__(self, index: slice) -> list[D]: ...
    def __getitem__(self, index: int | slice) -> D | list[D]:
        if index == -1 and self._runs:  # Often only the last is wanted, for its offset.
            outcome, first, places = max(self._runs, key=lambda run: run.places[-1])
            return self._make(outcome, first + len(places) - 1)
        return self._all[index]

    @cached_property
    def _all(self) -> list[D]:
        made: list[Any] = [None] * self._count
        for outcome, first, places in self._runs:
            for index, place in enumerate(places, first):
                made[place] = self._make(outcome, index)
        return made
