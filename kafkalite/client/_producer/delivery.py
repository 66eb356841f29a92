"""How the fate of a batch reaches the application."""

from bisect import bisect_right
from dataclasses import dataclass, field

import trio

from kafkalite.client._errors import KafkaError
from kafkalite.client._model import Receipt, TopicPartition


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
    parts: tuple["Outcome", ...] = ()
    _pending: int = 0  # how many parts have yet to settle
    _whole: "Outcome | None" = None
    _start: int = 0  # the index in the whole of this part's first record

    def split(self, starts: list[int]) -> tuple["Outcome", ...]:
        self.parts = tuple(Outcome(self.partition, _whole=self, _start=start) for start in starts)
        self._pending = len(starts)
        return self.parts

    def settle(self, error: KafkaError | None) -> None:
        self.error = error
        self.settled.set()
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


class Delivery:
    """One record on its way to the cluster."""

    __slots__ = ("_index", "_outcome", "_was_seen")

    def __init__(self, outcome: Outcome, index: int) -> None:
        self._outcome = outcome
        self._index = index
        self._was_seen = False

    @property
    def done(self) -> bool:
        """Whether the record has been acknowledged or has failed."""
        return self._outcome.settled.is_set()

    async def wait(self) -> Receipt:
        """Return once the record is acknowledged, or raise why it was not."""
        if not self.done:  # A scheduler pass for each record would cost more than sending it.
            await self._outcome.settled.wait()
        return self._result()

    def _result(self) -> Receipt:
        outcome, index = self._outcome, self._index
        if outcome.parts:
            outcome, index = outcome.locate(index)
        if outcome.error:
            if outcome.unseen and not self._was_seen:
                self._was_seen = True
                outcome.unseen.count -= 1
            raise outcome.error.with_traceback(None)
        offset = outcome.base_offset + index if outcome.base_offset >= 0 else -1
        return Receipt(*outcome.partition, offset)
