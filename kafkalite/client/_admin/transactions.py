"""Looking at transactions and producers from outside, and ending a transaction that hangs."""

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.coordinators import find_all
from kafkalite.client._admin.results import ProducerInfo, TransactionInfo
from kafkalite.client._cluster import Cluster
from kafkalite.client._coordinator import TransactionCoordinator
from kafkalite.client._errors import check, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import TopicIndexes, by_topic
from kafkalite.protocol.messages.describe_producers import (
    DESCRIBE_PRODUCERS,
    DescribeProducersRequest,
    ProducerState,
)
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
    TransactionState,
)
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.list_transactions import LIST_TRANSACTIONS, ListTransactionsRequest
from kafkalite.protocol.messages.write_txn_markers import (
    WRITE_TXN_MARKERS,
    WritableTxnMarker,
    WriteTxnMarkersRequest,
)

_FENCING_TIMEOUT_MS = 1000  # of transactions that the new epoch will never have


async def list_all(cluster: Cluster, longer_than: float | None) -> list[TransactionInfo]:
    """Each broker knows only the ids that it coordinates."""
    await find_all(cluster, "__transaction_state", "list transactions")
    request, oldest = ListTransactionsRequest(), 0
    if longer_than is not None:
        request.duration_filter, oldest = round(min(longer_than * 1000, 2**62)), 1
    found = {}
    for broker, address in list(cluster.brokers.items()):
        listed = await cluster.pool.call(address, LIST_TRANSACTIONS, request, oldest=oldest)
        check(listed.error_code, "list transactions")
        for ids in in_batches(state.transactional_id for state in listed.transaction_states):
            question = DescribeTransactionsRequest(ids)
            described = await cluster.pool.call(address, DESCRIBE_TRANSACTIONS, question)
            for state in described.transaction_states:
                if state.error_code != ErrorCode.TRANSACTIONAL_ID_NOT_FOUND:  # expired meanwhile
                    check(state.error_code, "list transactions")
                    found[state.transactional_id] = _transaction_info(state, broker)
    return sorted(found.values())


async def describe(coordinator: TransactionCoordinator) -> TransactionInfo:
    broker, _ = await coordinator.find()
    request = DescribeTransactionsRequest([coordinator.key])
    (state,) = (await coordinator.call(DESCRIBE_TRANSACTIONS, request)).transaction_states
    coordinator.check(state.error_code, "describe")
    return _transaction_info(state, broker)


async def fence(coordinator: TransactionCoordinator) -> None:
    """A new epoch shuts out the last. The coordinator gives it once any transaction has ended."""
    request = InitProducerIdRequest(coordinator.key, _FENCING_TIMEOUT_MS)
    coordinator.check((await coordinator.call(INIT_PRODUCER_ID, request)).error_code, "fence")


def _transaction_info(state: TransactionState, coordinator: int) -> TransactionInfo:
    return TransactionInfo(
        state.transactional_id,
        state.transaction_state,
        coordinator,
        state.producer_id,
        state.producer_epoch,
        state.transaction_timeout_ms / 1000,
        state.transaction_start_time_ms if state.transaction_start_time_ms >= 0 else None,
        sorted(TopicPartition(t.topic, index) for t in state.topics for index in t.partitions),
    )


async def describe_producers(
    cluster: Cluster, partitions: list[TopicPartition], broker: int | None
) -> dict[TopicPartition, list[ProducerInfo]]:
    by_broker: dict[Address, list[TopicPartition]] = {}
    for partition in partitions:
        by_broker.setdefault(_replica(cluster, partition, broker), []).append(partition)
    found = {}
    for address, held in by_broker.items():
        topics = [TopicIndexes(*topic) for topic in by_topic(held).items()]
        request = DescribeProducersRequest(topics)
        for topic in (await cluster.pool.call(address, DESCRIBE_PRODUCERS, request)).topics:
            for answer in topic.partitions:
                partition = TopicPartition(topic.name, answer.partition_index)
                action = f"describe the producers of {partition}"
                check(answer.error_code, action, answer.error_message)
                found[partition] = sorted(map(_producer_info, answer.active_producers))
    return dict(sorted(found.items()))


def _producer_info(state: ProducerState) -> ProducerInfo:
    return ProducerInfo(
        state.producer_id,
        state.producer_epoch,
        state.coordinator_epoch,
        state.last_sequence,
        state.last_timestamp,
        state.current_txn_start_offset if state.current_txn_start_offset >= 0 else None,
    )


async def refuse_if_live(cluster: Cluster, partition: TopicPartition, producer_id: int) -> None:
    for txn in await list_all(cluster, None):
        if txn.producer_id == producer_id and partition in txn.partitions:
            remedy = (
                f"To abort all of it, wait for its timeout of {txn.timeout:g} s, or start a "
                "producer with its id"
                if txn.state == "Ongoing"
                else "It ends by itself once its partitions can be written to"
            )
            detail = (
                f"It does not hang: its coordinator has it as {txn.state}, and could commit it in "
                f"other partitions. {remedy}"
            )
            action = f"abort the transaction of {txn.id!r} in {partition}"
            raise refusal(ErrorCode.INVALID_TXN_STATE, action, detail)


async def abort(
    cluster: Cluster, partition: TopicPartition, producer: tuple[int, int], coordinator_epoch: int
) -> None:
    topics = [TopicIndexes(partition.topic, [partition.partition])]
    # Until its first marker a producer has no coordinator epoch. 0 fences no real coordinator.
    marker = WritableTxnMarker(*producer, False, topics, max(coordinator_epoch, 0))
    request = WriteTxnMarkersRequest([marker])
    response = await cluster.pool.call(_replica(cluster, partition), WRITE_TXN_MARKERS, request)
    code = response.markers[0].topics[0].partitions[0].error_code
    check(code, f"abort the transaction of producer {producer[0]} in {partition}")


def _replica(cluster: Cluster, partition: TopicPartition, broker: int | None = None) -> Address:
    """That on the given broker, or else the leader."""
    if broker is None:
        return cluster.require_leader(partition, f"reach {partition}")
    action = f"reach {partition} on broker {broker}"
    known = cluster.partition(partition)
    if known and broker not in known.replica_nodes:
        raise refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER, action, "It holds no replica", final=True)
    if broker not in cluster.brokers:
        raise refusal(ErrorCode.BROKER_NOT_AVAILABLE, action)
    return cluster.brokers[broker]
