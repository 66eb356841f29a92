"""A connection's failed batches, which those pipelined behind them must not overtake."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import MAX_NAME_LENGTH
from kafkalite.broker.replication.partition import Partition
from kafkalite.protocol.batch import HEADER_SIZE, MAGIC, BatchHeader, read_header
from kafkalite.protocol.errors import ApiError, ErrorCode

_MAX_REFUSALS_KEPT = 1000


def remember_refusal(context: Context, key: PartitionKey, batch: memoryview) -> None:
    if len(batch) >= HEADER_SIZE and len(key[0]) <= MAX_NAME_LENGTH:
        remember_failure(context, key, read_header(batch))


def remember_failure(context: Context, key: PartitionKey, header: BatchHeader) -> None:
    refused, sender = context.refused_batches, (header.producer_id, header.producer_epoch)
    is_first = refused.get(key, ())[:2] != sender and len(refused) < _MAX_REFUSALS_KEPT
    if is_first and header.magic == MAGIC and header.producer_id >= 0:
        refused[key] = (*sender, header.base_sequence)


def check_not_overtaking(context: Context, partition: Partition, header: BatchHeader) -> None:
    """Batches that were pipelined behind one that failed are to be retried with it.

    Told that they are out of order, librdkafka starts a new producer epoch and sends again what
    other partitions already hold. And if the log does not know the producer, they would get in.
    """
    refused = context.refused_batches.get(partition.key)
    if (
        refused
        and refused[:2] == (header.producer_id, header.producer_epoch)
        and refused[2] < header.base_sequence
        and partition.log.producers.would_skip(header)
    ):
        raise ApiError(ErrorCode.NOT_ENOUGH_REPLICAS, "An earlier batch must be sent again first.")
    context.refused_batches.pop(partition.key, None)
