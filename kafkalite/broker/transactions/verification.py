"""Before a transaction's first write to a partition, its leader asks the coordinator (KIP-890).

A write that was delayed until after the marker would open a transaction that nobody is going to
end, and `read_committed` readers would wait behind it for ever.
"""

from collections.abc import Sequence
from typing import NamedTuple

import trio
from msgspec import Struct, field

from kafkalite.broker.coordination.placement import coordinator_of
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions import transaction
from kafkalite.broker.transactions.coordinator import TransactionCoordinator
from kafkalite.broker.transactions.inter_broker import InterBrokerSender
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch
from kafkalite.net.peer import Call, Dialer, Peer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode


class TransactionToVerify(Struct, array_like=True):
    transactional_id: str
    producer: ProducerIdAndEpoch
    partitions: list[PartitionKey]


class VerifyResult(Struct, array_like=True):
    error_code: int
    coordinator_epoch: int = -1
    not_added: list[PartitionKey] = []  # the partitions that are not in the transaction


class VerifyRequest(Struct):
    queries: list[TransactionToVerify] = field(name="claims")


class VerifyResponse(Struct):
    results: list[VerifyResult] = field(name="verdicts")


VERIFY = Call("VerifyTransactions", VerifyRequest, VerifyResponse)


class Verification(NamedTuple):
    """The outcome for one partition. It holds only until the producer's next marker there."""

    producer: ProducerIdAndEpoch
    marker_offset: int
    refusal: ErrorCode = ErrorCode.NONE

    def check(self, partition: Partition, *, knows_abortable: bool) -> None:
        """To be called just before the append. A retriable refusal means "ask again"."""
        producers = partition.log.producers
        producers.check_epoch(*self.producer)
        if self.refusal == ErrorCode.TRANSACTION_ABORTABLE:
            code = self.refusal if knows_abortable else ErrorCode.INVALID_TXN_STATE
            raise ApiError(code, f"{partition} has not been added to the transaction.")
        if self.refusal:
            raise ApiError(self.refusal)
        if producers.state_of(self.producer.id).marker_offset != self.marker_offset:
            raise ApiError(ErrorCode.INVALID_TXN_STATE, "The transaction has just ended.")


class Verifier:
    def __init__(
        self,
        cache: MetadataCache,
        coordinator: TransactionCoordinator,
        dialer: Dialer,
        nursery: trio.Nursery,
    ) -> None:
        self._cache = cache
        self._coordinator = coordinator
        self._sender = InterBrokerSender(cache, dialer, nursery, _call)

    # The leader's side

    async def verify(
        self,
        transactional_id: str,
        producer: ProducerIdAndEpoch,
        partitions: Sequence[Partition],
        wakeup: Wakeup | None = None,
    ) -> dict[Partition, Verification]:
        states = {p: p.log.producers.state_of(producer.id) for p in partitions}
        verifications = {
            p: Verification(producer, state.marker_offset) for p, state in states.items()
        }
        unverified = [
            partition
            for partition, state in states.items()
            if state.transaction_start < 0 or state.epoch != producer.epoch
        ]
        if unverified:
            keys = [partition.key for partition in unverified]
            result = await self._ask(
                TransactionToVerify(transactional_id, producer, keys), wakeup or Wakeup()
            )
            not_added = set(result.not_added)
            for partition in unverified:
                refusal = ErrorCode.from_wire(result.error_code)
                if refusal == ErrorCode.PRODUCER_FENCED:
                    refusal = ErrorCode.INVALID_PRODUCER_EPOCH  # the form that leaders use
                elif not refusal and result.coordinator_epoch < states[partition].coordinator_epoch:
                    refusal = ErrorCode.NOT_COORDINATOR  # it has yet to hear of its successor
                elif partition.key in not_added:
                    refusal = ErrorCode.TRANSACTION_ABORTABLE
                verifications[partition] = verifications[partition]._replace(refusal=refusal)
        return verifications

    async def _ask(self, query: TransactionToVerify, wakeup: Wakeup) -> VerifyResult:
        broker_id = coordinator_of(self._cache, TRANSACTIONS_TOPIC, query.transactional_id)
        if broker_id == self._cache.broker_id:
            return self._check(query)
        result = await self._sender.send(broker_id, query).response(wakeup)
        return result or VerifyResult(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    # The coordinator's side

    def answer(self, request: VerifyRequest) -> VerifyResponse:
        return VerifyResponse([self._check(query) for query in request.queries])

    def _check(self, query: TransactionToVerify) -> VerifyResult:
        try:
            shard = self._coordinator.shard_of(query.transactional_id)
            current = shard.transactions.get(query.transactional_id)
            inside = set(transaction.writable(current, query.producer).partitions)
        except ApiError as error:
            return VerifyResult(error.code)
        return VerifyResult(0, shard.epoch, [key for key in query.partitions if key not in inside])


async def _call(peer: Peer, _number: int, queries: list[TransactionToVerify]) -> list[VerifyResult]:
    return (await peer.call(VERIFY, VerifyRequest(queries))).results
