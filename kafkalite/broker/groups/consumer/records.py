"""The records of `__consumer_offsets` that hold a consumer group: its own, and one for each member.

The layout is kafkalite's. Kafka skips these keys, whose versions are far above its own.
"""

from typing import NamedTuple

from kafkalite.broker.coordination.records import Encoded, decode_value
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.fields import (
    INT32,
    STRING,
    array,
    blob,
    int32,
    int64,
    message,
    string,
    uuid,
)
from kafkalite.protocol.records import Record

GROUP_KEY_VERSION = 1000
MEMBER_KEY_VERSION = 1001


@message
class ConsumerGroupKey:
    group: str = string()
    member_id: str = string(since=MEMBER_KEY_VERSION)


@message
class ConsumerGroupValue:
    epoch: int = int32()
    epoch_timestamp: int = int64()


@message
class HeldPartitions:
    topic_id: bytes = uuid()
    since_epoch: int = int32()
    partitions: list[int] = array(INT32)


@message
class ClassicProtocol:
    name: str = string()
    metadata: bytes = blob()


@message
class MemberValue:
    instance_id: str | None = string(None)
    rack_id: str | None = string(None)
    client_id: str = string()
    client_host: str = string()
    rebalance_timeout: int = int32()
    topic_names: list[str] = array(STRING)
    pattern: str | None = string(None)
    matched_topics: list[str] = array(STRING)
    assignor: str | None = string(None)
    epoch: int = int32()
    previous_epoch: int = int32()
    assigned: list[HeldPartitions] = array(HeldPartitions)
    revoking: list[HeldPartitions] = array(HeldPartitions)
    classic_session_timeout: int = int32()
    classic_protocols: list[ClassicProtocol] = array(ClassicProtocol)


_KEY = Codec(ConsumerGroupKey, range(GROUP_KEY_VERSION, MEMBER_KEY_VERSION + 1))
_GROUP = Codec(ConsumerGroupValue, range(1), flexible_since=0)
_MEMBER = Codec(MemberValue, range(1), flexible_since=0)


class ConsumerGroupEntry(NamedTuple):
    group_id: str
    value: ConsumerGroupValue | None

    def encode(self) -> Encoded:
        key = _KEY.encode_versioned(ConsumerGroupKey(self.group_id), GROUP_KEY_VERSION)
        return key, _GROUP.encode_versioned(self.value, 0) if self.value else None, ()


class MemberEntry(NamedTuple):
    group_id: str
    member_id: str
    value: MemberValue | None

    def encode(self) -> Encoded:
        names = ConsumerGroupKey(self.group_id, self.member_id)
        key = _KEY.encode_versioned(names, MEMBER_KEY_VERSION)
        return key, _MEMBER.encode_versioned(self.value, 0) if self.value else None, ()


def decode_consumer_group(record: Record) -> ConsumerGroupEntry:
    key = _KEY.decode_versioned(record.key or b"")
    value = None if record.value is None else decode_value(_GROUP, record.value)
    return ConsumerGroupEntry(key.group, value)


def decode_member(record: Record) -> MemberEntry:
    key = _KEY.decode_versioned(record.key or b"")
    value = None if record.value is None else decode_value(_MEMBER, record.value)
    return MemberEntry(key.group, key.member_id, value)
