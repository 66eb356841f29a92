"""The transaction coordinator: a shard for each partition of `__transaction_state` led here."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

import trio

from kafkalite.broker.coordination.replay import SLICE_RECORDS, read_compacted, restore_each
from kafkalite.broker.coordination.shards import Shards
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions import records, transaction
from kafkalite.broker.transactions.shard import Deliver, TransactionShard
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch, Transaction
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.records import Record

logger = logging.getLogger(__name__)

# A producer's next transaction often comes right after its last. Waiting for that one's markers is
# quicker than the client's back-off after CONCURRENT_TRANSACTIONS.
_MARKERS_WAIT = 0.5
_MAX_ID_BYTES = 2**15 - 1  # as in a request. A broker's call could hold far more to hash


@dataclass(eq=False)
class TransactionCoordinator:
    """A refusal is an `ApiError`. A request that brings a `wakeup` waits for nothing else."""

    _cache: MetadataCache
    _deliver: Deliver
    _allocate_producer_id: Callable[[], Awaitable[int]]
    _now_ms: Callable[[], int]
    _nursery: trio.Nursery

    def __post_init__(self) -> None:
        self.shards = Shards(TRANSACTIONS_TOPIC, self._cache, self._nursery, self._load)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._abort_timed_out)
            nursery.start_soon(self._expire_transactional_ids)

    def shard_of(self, id_: str) -> TransactionShard:
        if not 0 < len(id_.encode()) <= _MAX_ID_BYTES:
            raise ApiError(ErrorCode.INVALID_REQUEST)
        return self.shards.shard_for(id_)

    async def init(
        self, id_: str, claimed: ProducerIdAndEpoch | None, timeout_ms: int
    ) -> ProducerIdAndEpoch:
        # As in Kafka, an empty id is refused before a bad timeout, and that before a wrong broker.
        longest_ms = self._cache.settings[config_keys.TRANSACTION_MAX_TIMEOUT_MS]
        if id_ and not 0 < timeout_ms <= longest_ms:
            raise ApiError(ErrorCode.INVALID_TRANSACTION_TIMEOUT)
        wakeup = Wakeup()
        while True:
            shard, new_id = await self._shard_when_idle(id_, wakeup), None
            if transaction.needs_producer_id(shard.current_state(id_)):
                new_id = await self._allocate_producer_id()
            current = shard.current_state(id_)  # it may have changed during the allocation
            txn = transaction.init(current, claimed, timeout_ms, new_id, self._now_ms())
            was_aborted = txn.is_prepared and txn is not current
            await shard.store(id_, txn, wakeup)
            if not was_aborted:
                return txn.producer

    async def add_partitions(
        self, id_: str, producer: ProducerIdAndEpoch, keys: Iterable[PartitionKey], wakeup: Wakeup
    ) -> None:
        shard = await self._shard_when_idle(id_, wakeup)
        txn = transaction.add_partitions(shard.current_state(id_), producer, keys, self._now_ms())
        await shard.store(id_, txn, wakeup)

    async def end(
        self, id_: str, producer: ProducerIdAndEpoch, commit: bool, wakeup: Wakeup
    ) -> None:
        """It never waits its turn, or it might end the transaction after the one it meant."""
        shard = self.shard_of(id_)
        txn = transaction.end(shard.current_state(id_), producer, commit, self._now_ms())
        await shard.store(id_, txn, wakeup)

    async def _shard_when_idle(self, id_: str, wakeup: Wakeup) -> TransactionShard:
        shard = self.shard_of(id_)
        await shard.wait_until_idle(id_, _MARKERS_WAIT, wakeup)
        return shard

    async def _load(self, partition: Partition) -> TransactionShard:
        transactions: dict[str, Transaction] = {}

        def restore(record: Record) -> None:
            id_, txn = records.decode(record)
            if txn:
                transactions[id_] = txn

        log = partition.log
        await restore_each(log, (await read_compacted(log)).latest.values(), restore)
        return TransactionShard(partition, transactions, self._deliver, self._now_ms)

    # Background tasks. One that cannot write now is done the next time round.

    async def _abort_timed_out(self) -> None:
        while True:
            await trio.sleep(self._cache.settings[config_keys.TRANSACTION_TIMEOUT_CHECK_MS] / 1000)
            now_ms = self._now_ms()
            for shard in self.shards.loaded.values():
                for id_, txn in shard.open.items():
                    if txn.has_timed_out(now_ms):
                        with contextlib.suppress(ApiError):
                            shard.append(id_, transaction.fence(txn, now_ms))
                            logger.info(
                                "Aborting %r after its timeout of %d ms", id_, txn.timeout_ms
                            )

    async def _expire_transactional_ids(self) -> None:
        while True:
            settings = self._cache.settings
            await trio.sleep(settings[config_keys.TRANSACTIONAL_ID_CHECK_MS] / 1000)
            limit_ms = self._now_ms() - settings[config_keys.TRANSACTIONAL_ID_EXPIRATION_MS]
            for shard in list(self.shards.loaded.values()):
                for count, id_ in enumerate(list(shard.transactions), 1):
                    with contextlib.suppress(ApiError):
                        txn = shard.current_state(id_)
                        if txn and not txn.is_open and txn.updated_ms <= limit_ms:
                            shard.append(id_, None)
                    if not count % SLICE_RECORDS:
                        await trio.lowlevel.checkpoint()
