"""One transaction, as both the application and the producer's background task see it."""

import trio

from kafkalite.client._coordinator import ConsumedOffsets
from kafkalite.client._errors import AbortedError, BrokerError, KafkaError, is_rebalance
from kafkalite.client._model import TopicPartition

# Refusals of this transaction rather than of what is in it, so that another may get through.
_ABORTABLE = (
    "INVALID_PRODUCER_EPOCH",
    "INVALID_PRODUCER_ID_MAPPING",
    "INVALID_TXN_STATE",
    "OUT_OF_ORDER_SEQUENCE_NUMBER",
    "TRANSACTION_ABORTABLE",
    "UNKNOWN_PRODUCER_ID",
)


class Transaction:
    def __init__(self) -> None:
        self.partitions: set[TopicPartition] = set()  # those that the coordinator has added
        self.progress: ConsumedOffsets | None = None
        self.is_complete = False  # The application has put in all that it will.
        self.has_begun = False  # The coordinator may have heard of it.
        self.error: KafkaError | None = None  # why it cannot commit
        self.is_committed: bool | None = False  # None from asking for the commit until the answer
        self.decided = trio.Event()
        self.ended = trio.Event()

    def fail(self, cause: KafkaError) -> None:
        """Rule out a commit, unless one has been asked for already."""
        if self.error or self.decided.is_set():
            return
        is_abortable = isinstance(cause, BrokerError) and cause.code in _ABORTABLE
        if cause.retriable or is_abortable or is_rebalance(cause):
            self.error = AbortedError(f"The transaction was aborted: {cause}")
            self.error.__cause__ = cause
        else:
            self.error = cause
