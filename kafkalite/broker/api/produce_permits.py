"""A transactional Produce may write only where its coordinator expects it (KIP-890)."""

import contextlib

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.delayed import Role, drop_if_delayed
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.transaction import Producer
from kafkalite.broker.transactions.verification import Permit
from kafkalite.protocol.batch import BatchHeader, read_header
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.produce import ProduceRequest


async def obtain_permits(context: Context, request: ProduceRequest) -> dict[Partition, Permit]:
    """One question to the coordinator covers the request, which has only one producer."""
    services, producer, partitions = context.services, None, []
    for topic in request.topic_data:
        for data in topic.partition_data:
            with contextlib.suppress(ApiError):  # which the append will meet again
                partition = services.replicas.leader((topic.name, data.index))
                header = read_header(data.records if isinstance(data.records, memoryview) else b"")
                if header.is_transactional:
                    producer = producer or Producer(header.producer_id, header.producer_epoch)
                    partitions.append(partition)
    if producer is None:
        return {}
    id_ = request.transactional_id or ""
    # Sequence numbers are not enough: after an abort, some clients use them again.
    drop_if_delayed(context, Role.LEADER, id_, producer)
    return await services.verifier.verify(id_, producer, partitions)


def check_permit(
    context: Context,
    request: ProduceRequest,
    partition: Partition,
    header: BatchHeader,
    permit: Permit | None,
) -> None:
    if request.transactional_id is None:
        raise ApiError(
            ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            "A transactional batch needs a transactional id.",
        )
    if permit is None:
        raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER)  # as it was when the request came
    if permit.producer != (header.producer_id, header.producer_epoch):
        raise ApiError(
            ErrorCode.INVALID_PRODUCER_ID_MAPPING, "A request may have only one producer's batches."
        )
    try:
        permit.check(partition, knows_abortable=context.version >= 11)
    except ApiError as error:
        if not error.code.retriable:
            raise
        # Every client retries this one, and without asking for metadata first.
        message = f"Cannot confirm the transaction with its coordinator. {error}"
        raise ApiError(ErrorCode.NOT_ENOUGH_REPLICAS, message) from None
