"""Before a transaction's first write to a partition, its leader asks the coordinator (KIP-890).

A write that was delayed until after the marker would open a transaction that nobody is going to
end, and `read_committed` readers would wait behind it for ever.
"""

from collections.abc import Sequence
from typing import NamedTuple

import trio
from msgspec import Struct

from kafkalite.broker.coordination.placement import coordinator_of
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions import transaction
from kafkalite.broker.transactions.channel import Channel
from kafkalite.broker.transactions.coordinator import TransactionCoordinator
from kafkalite.broker.transactions.transaction import Producer
from kafkalite.net.peer import Call, Dialer, Peer
from kafkalite.protocol.errors import ApiError, ErrorCode


class Claim(Struct, array_like=True):
    transactional_id: str
    producer: Producer
    partitions: list[PartitionKey]


class Verdict(Struct, array_like=True):
    error_code: int
    coordinator_epoch: int = -1
    outsiders: list[PartitionKey] = []  # the partitions that are not in the transaction


class Verify(Struct):
    claims: list[Claim]


class Verified(Struct):
    verdicts: list[Verdict]


VERIFY = Call("VerifyTransactions", Verify, Verified)


class Permit(NamedTuple):
    """The outcome for one partition. It holds only until the producer's next marker there."""

    producer: Producer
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
        self._channel = Channel(cache, dialer, nursery, _call)

    # The leader's side

    async def verify(
        self, transactional_id: str, producer: Producer, partitions: Sequence[Partition]
    ) -> dict[Partition, Permit]:
        states = {p: p.log.producers.state_of(producer.id) for p in partitions}
        permits = {p: Permit(producer, state.marker_offset) for p, state in states.items()}
        unproven = [
            partition
            for partition, state in states.items()
            if state.transaction_start < 0 or state.epoch != producer.epoch
        ]
        if unproven:
            verdict = await self._ask(Claim(transactional_id, producer, [p.key for p in unproven]))
            outsiders = set(verdict.outsiders)
            for partition in unproven:
                refusal = ErrorCode.from_wire(verdict.error_code)
                if refusal == ErrorCode.PRODUCER_FENCED:
                    refusal = ErrorCode.INVALID_PRODUCER_EPOCH  # the form that leaders use
                elif (
                    not refusal and verdict.coordinator_epoch < states[partition].coordinator_epoch
                ):
                    refusal = ErrorCode.NOT_COORDINATOR  # it has yet to hear of its successor
                elif partition.key in outsiders:
                    refusal = ErrorCode.TRANSACTION_ABORTABLE
                permits[partition] = permits[partition]._replace(refusal=refusal)
        return permits

    async def _ask(self, claim: Claim) -> Verdict:
        broker_id = coordinator_of(self._cache, TRANSACTIONS_TOPIC, claim.transactional_id)
        if broker_id == self._cache.broker_id:
            return self._judge(claim)
        verdict = await self._channel.ask(broker_id, claim)
        return verdict or Verdict(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    # The coordinator's side

    def answer(self, request: Verify) -> Verified:
        return Verified([self._judge(claim) for claim in request.claims])

    def _judge(self, claim: Claim) -> Verdict:
        try:
            shard = self._coordinator.shard_of(claim.transactional_id)
            current = shard.transactions.get(claim.transactional_id)
            inside = transaction.partitions_open_to(current, claim.producer)
        except ApiError as error:
            return Verdict(error.code)
        return Verdict(0, shard.epoch, [key for key in claim.partitions if key not in inside])


async def _call(peer: Peer, _number: int, claims: list[Claim]) -> list[Verdict]:
    return (await peer.call(VERIFY, Verify(claims))).verdicts
