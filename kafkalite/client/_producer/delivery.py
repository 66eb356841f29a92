"""How the fate of a batch reaches the application."""

import math
from bisect import bisect_right
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import trio
from msgspec import Struct

from kafkalite.client._errors import KafkaError
from kafkalite.client._model import Receipt, TopicPartition
from kafkalite.client._options import as_timeout

Action = Callable[[], object]
Runner = Callable[[Action], object]  # takes an action to the thread or the loop where it belongs


def run_here(action: Action) -> None:
    action()


def _run_all(actions: list[Action]) -> None:
    for action in actions:
        action()


class UnseenFailures:
    """Failed records that the application has not been told of, so that `flush` can tell it."""

    def __init__(self) -> None:
        self.count = 0
        self.error: KafkaError | None = None

    def __str__(self) -> str:
        records = "1 record" if self.count == 1 else f"{self.count} records"
        return f"{records} may not have been written. The first failure: {self.error}"


@dataclass(eq=False, slots=True)
class Outcome:
    """Shared by the records of one batch. If that is split, it settles when all its parts have."""

    partition: TopicPartition
    settled: trio.Event = field(default_factory=trio.Event)
    base_offset: int = -1
    error: KafkaError | None = None
    unseen: UnseenFailures | None = None
    seen: set[int] = field(default_factory=set)  # the records whose failure has been raised
    parts: tuple["Outcome", ...] = ()
    _watchers: list[tuple[Runner, Action]] = field(default_factory=list)
    _pending: int = 0  # how many parts have yet to settle
    _whole: "Outcome | None" = None
    _start: int = 0  # the index in the whole of this part's first record

    def split(self, starts: list[int]) -> tuple["Outcome", ...]:
        self.parts = tuple(Outcome(self.partition, _whole=self, _start=start) for start in starts)
        self._pending = len(starts)
        return self.parts

    def watch(self, runner: Runner, action: Action) -> None:
        """Have `runner` run `action` once this has settled. One hop serves a whole batch."""
        self._watchers.append((runner, action))
        if self.settled.is_set():
            self._tell_watchers()

    def _tell_watchers(self) -> None:
        watchers, self._watchers = self._watchers, []
        by_runner: dict[Runner, list[Action]] = {}
        for runner, action in watchers:
            by_runner.setdefault(runner, []).append(action)
        for runner, actions in by_runner.items():
            runner(partial(_run_all, actions))

    def settle(self, error: KafkaError | None) -> None:
        self.error = error
        self.settled.set()
        self._tell_watchers()
        if whole := self._whole:
            whole._pending -= 1
            if not whole._pending:
                whole.settle(None)

    def locate(self, index: int) -> tuple["Outcome", int]:
        """The part that a record ended up in, and its index there."""
        if not self.parts:
            return self, index
        part = self.parts[bisect_right(self.parts, index, key=lambda part: part._start) - 1]
        return part.locate(index - part._start)

    def failures(self) -> list[UnseenFailures]:
        own = [self.unseen] if self.unseen else []
        return own + [unseen for part in self.parts for unseen in part.failures()]


class BaseDelivery(Struct, frozen=True, gc=False):
    """All but the waiting. It is a struct, since one is made for every record.

    The collector need not know of it: only a callback puts it in a cycle, and only until it runs.
    """

    _owner: Any  # what its form waits through
    _outcome: Outcome
    _index: int

    def __repr__(self) -> str:
        return f"<Delivery to {self._outcome.partition}>"

    @property
    def done(self) -> bool:
        """Whether the record has been acknowledged or has failed."""
        return self._outcome.settled.is_set()

    def _fate(self) -> Receipt | KafkaError:
        outcome, index = self._outcome.locate(self._index)
        offset = outcome.base_offset + index if outcome.base_offset >= 0 else -1
        return outcome.error or Receipt(*outcome.partition, offset)

    def _result(self, timeout: float | None) -> Receipt:
        if not self._outcome.settled.is_set():
            raise TimeoutError(
                f"A record for {self._outcome.partition} had no acknowledgement after "
                f"{timeout:g} s. It is still being tried."
            )
        if isinstance(fate := self._fate(), Receipt):
            return fate
        outcome, index = self._outcome.locate(self._index)
        if outcome.unseen and index not in outcome.seen:
            outcome.seen.add(index)
            outcome.unseen.count -= 1
        raise fate.with_traceback(None)


class Delivery(BaseDelivery, frozen=True):
    """One record on its way to the cluster."""

    async def wait(self, timeout: float | None = None) -> Receipt:
        """Return once the record is acknowledged, or raise why it was not.

        After `timeout` seconds it raises `TimeoutError`, and the record is still tried.
        """
        seconds, outcome = as_timeout(timeout), self._outcome
        if not self.done:  # A scheduler pass for each record would cost more than sending it.
            self._owner.note_waiter(outcome)
            with trio.move_on_after(seconds) if seconds < math.inf else nullcontext():
                await outcome.settled.wait()
        return self._result(timeout)
