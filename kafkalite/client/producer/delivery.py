"""How the fate of a batch reaches the application."""

import trio

from kafkalite.client.errors import KafkaError
from kafkalite.client.model import Receipt, TopicPartition


class UnseenFailures:
    """Failed records that the application has not been told of, so that `flush` can tell it."""

    def __init__(self) -> None:
        self.count = 0
        self.error: KafkaError | None = None


class Outcome:
    """Shared by the records of one batch."""

    __slots__ = ("base_offset", "error", "partition", "settled", "unseen")

    def __init__(self, partition: TopicPartition) -> None:
        self.partition = partition
        self.settled = trio.Event()
        self.base_offset = -1
        self.error: KafkaError | None = None
        self.unseen: UnseenFailures | None = None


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
        outcome = self._outcome
        if outcome.error:
            if outcome.unseen and not self._was_seen:
                self._was_seen = True
                outcome.unseen.count -= 1
            raise outcome.error.with_traceback(None)
        offset = outcome.base_offset + self._index if outcome.base_offset >= 0 else -1
        return Receipt(*outcome.partition, offset)
