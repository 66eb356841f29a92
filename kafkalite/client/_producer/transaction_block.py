"""The steps of a `transaction()` block, for every form. Each runs on the loop of its client."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Protocol, Self

from kafkalite.client._coordinator import ConsumedOffsets
from kafkalite.client._lifetime import Caller
from kafkalite.client._model import TopicPartition
from kafkalite.client._producer.transaction import Transaction
from kafkalite.client._producer.transactions import Transactions

if TYPE_CHECKING:
    from kafkalite.client._consumer.transactional import TransactionalReader


class Reader(Caller, Protocol):
    """A consumer in any form."""

    def _reading(self) -> "TransactionalReader": ...


class TransactionBlock:
    """Set `offsets` to commit those for the consumer, rather than all that it has handed over."""

    # With these, setting a misspelt `offsets` is an error.
    __slots__ = (
        "_consumer",
        "_get_transactions",
        "_producer",
        "_reading",
        "_transaction",
        "_transactions",
        "offsets",
    )

    def __init__(
        self, producer: Caller, transactions: Callable[[], Transactions], consumer: Reader | None
    ) -> None:
        self.offsets: Mapping[TopicPartition, int] | None = None
        self._producer = producer
        self._get_transactions = transactions
        self._consumer = consumer

    async def __aenter__(self) -> Self:
        self._reading = self._consumer._reading() if self._consumer else None
        transactions = self._transactions = self._get_transactions()
        if not transactions.in_block.acquire(blocking=False):
            raise RuntimeError("this producer is in a transaction already")
        try:
            self._transaction = Transaction()
            await self._producer._run(partial(transactions.begin, self._transaction))
        except BaseException:
            await self._settle()
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                if self.offsets is not None and not self._consumer:
                    raise ValueError("offsets are a consumer's, so pass one to `transaction()`")
                progress = await self._consumer._run(self._take) if self._consumer else None
                commit = partial(self._transactions.commit, self._transaction, progress)
                await self._producer._run(commit)
        finally:
            await self._settle()

    async def _take(self) -> ConsumedOffsets:
        assert self._consumer
        assert self._reading
        self._consumer._reading()  # This raises if it has closed, which moves its positions back.
        return self._reading.take(self.offsets)

    async def _settle(self) -> None:
        """Abort unless the commit has been asked for, and have the consumer follow the outcome."""
        try:
            await self._producer._clean_up(self._transactions.give_up)
        finally:
            self._transactions.in_block.release()
            if self._consumer and (reading := self._reading):
                transaction = self._transaction
                await self._consumer._clean_up(lambda: reading.settle(transaction.is_committed))
