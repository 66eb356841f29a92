"""The record of `__consumer_offsets` that holds one committed offset."""

from msgspec import Struct

from kafkalite.broker.coordination.records import NO_TIME, Encoded, decode_value
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.fields import int32, int64, message, string
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.records import Record

# Kafka's value names a topic only by its name, so it would pass for a later topic of that name.
# Kafka ignores the headers of these records.
_TOPIC_ID_HEADER = "topic.id"


@message
class OffsetCommitKey:
    group: str = string()
    topic: str = string()
    partition: int = int32()


@message
class OffsetCommitValue:
    offset: int = int64()
    leader_epoch: int = int32(-1, since=3)
    metadata: str = string()
    commit_timestamp: int = int64()
    expire_timestamp: int = int64(NO_TIME, since=1, until=1)  # if the client chose a retention


_KEY = Codec(OffsetCommitKey, range(2))
_VALUE = Codec(OffsetCommitValue, range(5), flexible_since=4)


class OffsetEntry(Struct, frozen=True, gc=False):
    group_id: str
    key: PartitionKey
    value: OffsetCommitValue | None
    topic_id: bytes = NO_ID

    def encode(self) -> Encoded:
        key = _KEY.encode_versioned(OffsetCommitKey(self.group_id, *self.key), 1)
        if self.value is None:
            return key, None, ()
        version = 3 if self.value.expire_timestamp == NO_TIME else 1
        value = _VALUE.encode_versioned(self.value, version)
        return key, value, ((_TOPIC_ID_HEADER, self.topic_id),)


def decode_offset(record: Record) -> OffsetEntry:
    key = _KEY.decode_versioned(record.key or b"")
    value = None if record.value is None else decode_value(_VALUE, record.value)
    topic_id = dict(record.headers).get(_TOPIC_ID_HEADER) or NO_ID
    return OffsetEntry(key.group, (key.topic, key.partition), value, topic_id)


def canonical_key(key: bytes) -> bytes:
    """Versions 0 and 1 of an offset's key are one key, spelt in two ways."""
    return b"\0\1" + key[2:] if key[:2] == b"\0\0" else key
