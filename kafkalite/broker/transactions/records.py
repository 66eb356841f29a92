"""The records of `__transaction_state`, whose keys and values are those that Kafka 3.9 writes.

The last record of an id counts, and a null value deletes it.
"""

import struct

from kafkalite.broker.coordination.records import Encoded, decode_value
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch, State, Transaction
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.fields import INT32, array, int8, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.records import Record

# Kafka keeps this in memory only, so it fences a producer whose retry meets a new coordinator.
# It ignores the headers of these records.
_PREVIOUS_HEADER = "previous.producer"
_PREVIOUS = struct.Struct(">qh")

_STATES = list(State)


@message
class TransactionLogKey:
    transactional_id: str = string()


@message
class TopicPartitions:
    topic: str = string()
    partition_ids: list[int] = array(INT32)


@message
class TransactionLogValue:
    producer_id: int = int64()
    producer_epoch: int = int16()
    timeout_ms: int = int32()
    status: int = int8()
    partitions: list[TopicPartitions] | None = array(TopicPartitions)
    last_update_timestamp_ms: int = int64()
    start_timestamp_ms: int = int64()


_KEY = Codec(TransactionLogKey, range(1))
_VALUE = Codec(TransactionLogValue, range(2), flexible_since=1)


def encode(id_: str, txn: Transaction | None) -> Encoded:
    key = _KEY.encode_versioned(TransactionLogKey(id_), 0)
    if txn is None:
        return key, None, ()
    topics = [TopicPartitions(*item) for item in by_topic(txn.partitions).items()]
    value = TransactionLogValue(
        *txn.producer,
        txn.timeout_ms,
        _STATES.index(txn.state),
        None if txn.state is State.EMPTY else topics,
        txn.updated_ms,
        txn.started_ms,
    )
    headers = [(_PREVIOUS_HEADER, _PREVIOUS.pack(*txn.previous))] if txn.previous else []
    return key, _VALUE.encode_versioned(value, 0), headers


def decode(record: Record) -> tuple[str, Transaction | None]:
    """Raises `MalformedMessage` for what Kafka 3.9 does not write."""
    id_ = _KEY.decode_versioned(record.key or b"").transactional_id
    if record.value is None:
        return id_, None
    value = decode_value(_VALUE, record.value)
    if value.status not in range(len(_STATES)):
        raise MalformedMessage(f"no stored transaction has the state {value.status}")
    header = dict(record.headers).get(_PREVIOUS_HEADER) or b""
    has_previous = len(header) == _PREVIOUS.size
    return id_, Transaction(
        ProducerIdAndEpoch(value.producer_id, value.producer_epoch),
        value.timeout_ms,
        value.last_update_timestamp_ms,
        _STATES[value.status],
        tuple((t.topic, index) for t in value.partitions or () for index in t.partition_ids),
        value.start_timestamp_ms,
        ProducerIdAndEpoch(*_PREVIOUS.unpack(header)) if has_previous else None,
    )
