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
        self._changing: dict[str, trio.Event] = {}
        self._completing: dict[str, trio.Event] = {}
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
                    self._changing.pop(id_).set()
                await self._progress.wait()

    def close(self) -> None:
        self._partition.readers.pop(self._progress, None)
        for event in (*self._changing.values(), *self._completing.values()):
            event.set()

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

    async def wait_until_idle(self, id_: str) -> None:
        while self._is_leading and (id_ in self._changing or id_ in self._completing):
            await (self._changing if id_ in self._changing else self._completing)[id_].wait()

    async def store(self, id_: str, txn: Transaction) -> None:
        """After an error the change may still take effect."""
        if txn is self.current_state(id_):
            return
        changed = self.append(id_, txn)
        with trio.move_on_after(_REPLICATION_TIMEOUT):
            await changed.wait()
        if not self._is_leading:
            raise ApiError(ErrorCode.NOT_COORDINATOR)
        if not changed.is_set():
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    def append(self, id_: str, txn: Transaction | None) -> trio.Event:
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
        self._uncommitted.append((partition.log.end_offset, id_, txn))
        self._changing[id_] = trio.Event()
        return self._changing[id_]

    def _apply(self, id_: str, txn: Transaction | None, nursery: trio.Nursery) -> None:
        self.open.pop(id_, None)
        if id_ in self._completing:
            self._completing.pop(id_).set()
        if txn is None:
            del self.transactions[id_]
            return
        self.transactions[id_] = txn
        if txn.is_open:
            self.open[id_] = txn
        if txn.is_prepared:
            self._completing[id_] = trio.Event()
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
