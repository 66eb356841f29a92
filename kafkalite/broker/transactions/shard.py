"""The transactions of one partition of `__transaction_state`, for one leader epoch.

An id has at most one change in the log above the high watermark. Nothing is answered or acted on
until it is below, since the next coordinator might not have it.
"""

import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import trio

from kafkalite.broker.coordination.shards import append_batch
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions import records, transaction
from kafkalite.broker.transactions.transaction import State, Transaction
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker
from kafkalite.protocol.records import BatchBuilder

logger = logging.getLogger(__name__)

Deliver = Callable[[Marker, Sequence[PartitionKey]], Awaitable[None]]

_REPLICATION_TIMEOUT = 10.0
_RETRY_DELAY = 0.1


@dataclass(eq=False)
class TransactionShard:
    _partition: Partition
    transactions: dict[str, Transaction]  # as of the high watermark
    _deliver: Deliver
    _now_ms: Callable[[], int]

    def __post_init__(self) -> None:
        self.open = {id_: txn for id_, txn in self.transactions.items() if txn.is_open}
        self.epoch = self._partition.state.leader_epoch
        self._leadership = self._partition.leadership
        self._uncommitted: deque[tuple[int, str, Transaction | None]] = deque()
        self._changing: dict[str, int] = {}  # the offset at which each id's change ends
        self._waiters: dict[str, dict[Wakeup, None]] = {}  # for the id's next change
        self._progress = Wakeup()

    async def run(self) -> None:
        partition = self._partition
        partition.readers[self._progress] = None
        async with trio.open_nursery() as nursery:
            for id_, txn in list(self.open.items()):  # what the last coordinator left half done
                self._apply(id_, txn, nursery)
            while self._is_leading:
                while self._uncommitted and self._uncommitted[0][0] <= partition.log.high_watermark:
                    _, id_, changed = self._uncommitted.popleft()
                    self._apply(id_, changed, nursery)
                    del self._changing[id_]
                    for waiter in self._waiters.get(id_, ()):
                        waiter.set()
                await self._progress.wait()

    def close(self) -> None:
        self._partition.readers.pop(self._progress, None)
        for waiters in self._waiters.values():
            for waiter in waiters:
                waiter.set()

    @property
    def _is_leading(self) -> bool:
        return self._partition.leadership is self._leadership

    def current_state(self, id_: str) -> Transaction | None:
        """The state that the next change starts from."""
        if not self._is_leading:
            raise ApiError(ErrorCode.NOT_COORDINATOR)
        if id_ in self._changing:
            raise ApiError(ErrorCode.CONCURRENT_TRANSACTIONS)
        return self.transactions.get(id_)

    async def wait_until_idle(self, id_: str, patience: float, wakeup: Wakeup) -> None:
        def is_busy() -> bool:
            return id_ in self._changing or (id_ in self.open and self.open[id_].is_prepared)

        await self._wait_while(is_busy, id_, patience, wakeup)

    async def store(self, id_: str, txn: Transaction, wakeup: Wakeup) -> None:
        """After an error the change may still take effect."""
        if txn is self.current_state(id_):
            return
        offset = self.append(id_, txn)

        def is_pending() -> bool:
            return self._changing.get(id_) == offset

        await self._wait_while(is_pending, id_, _REPLICATION_TIMEOUT, wakeup)
        if not self._is_leading:
            raise ApiError(ErrorCode.NOT_COORDINATOR)
        if is_pending():
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    async def _wait_while(
        self, condition: Callable[[], bool], id_: str, patience: float, wakeup: Wakeup
    ) -> None:
        if not condition():
            return
        deadline = trio.current_time() + patience
        waiters = self._waiters.setdefault(id_, {})
        waiters[wakeup] = None
        try:
            while self._is_leading and condition() and await wakeup.wait(deadline):
                pass
        finally:
            del waiters[wakeup]
            if not waiters:
                del self._waiters[id_]

    def append(self, id_: str, txn: Transaction | None) -> int:
        """Returns the offset that the high watermark must reach."""
        partition = self._partition
        self.current_state(id_)  # raises unless the id may be changed now
        builder = BatchBuilder()
        builder.append(self._now_ms(), *records.encode(id_, txn))
        # Only adding partitions is refused for size, so what has begun can always end.
        is_growing = txn and txn.state is State.ONGOING
        if is_growing and builder.size > partition.settings[config_keys.MAX_MESSAGE_BYTES]:
            logger.error("%r has too many partitions for max.message.bytes of %s", id_, partition)
            raise ApiError(ErrorCode.UNKNOWN_SERVER_ERROR)
        append_batch(partition, memoryview(builder.build()))
        offset = self._changing[id_] = partition.log.end_offset
        self._uncommitted.append((offset, id_, txn))
        return offset

    def _apply(self, id_: str, txn: Transaction | None, nursery: trio.Nursery) -> None:
        self.open.pop(id_, None)
        if txn is None:
            del self.transactions[id_]
            return
        self.transactions[id_] = txn
        if txn.is_open:
            self.open[id_] = txn
        if txn.is_prepared:
            nursery.start_soon(self._complete, id_, txn)

    async def _complete(self, id_: str, txn: Transaction) -> None:
        """The second phase, which cannot fail but only be delayed."""
        marker = Marker(*txn.producer, txn.state is State.PREPARE_COMMIT, self.epoch)
        await self._deliver(marker, txn.partitions)
        while True:
            try:
                self.append(id_, transaction.complete(txn, self._now_ms()))
                return
            except ApiError:
                await trio.sleep(_RETRY_DELAY)
