"""The records of `__consumer_offsets`, whose keys and values are Kafka's.

Each key and value starts with an int16 version, and a key's version also says what kind of record
it is. The topic is compacted, so the last record of a key counts, and a null value deletes it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kafkalite.broker.coordination.versions import check_value_version
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.fields import array, blob, int32, int64, message, string
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.records import Header, Record

NO_TIME = -1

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


@message
class GroupMetadataKey:
    group: str = string()


@message
class MemberMetadata:
    member_id: str = string()
    group_instance_id: str | None = string(None, since=3)
    client_id: str = string()
    client_host: str = string()
    rebalance_timeout: int = int32(-1, since=1)
    session_timeout: int = int32()
    subscription: bytes = blob()
    assignment: bytes = blob()


@message
class GroupMetadataValue:
    protocol_type: str = string()
    generation: int = int32()
    protocol: str | None = string(None)
    leader: str | None = string(None)
    current_state_timestamp: int = int64(NO_TIME, since=2)
    members: list[MemberMetadata] = array(MemberMetadata)


_OFFSET_KEY = Codec(OffsetCommitKey, range(2))
_GROUP_KEY = Codec(GroupMetadataKey, range(2, 3))
_OFFSET_VALUE = Codec(OffsetCommitValue, range(5), flexible_since=4)
_GROUP_VALUE = Codec(GroupMetadataValue, range(5), flexible_since=4)


class OffsetEntry(NamedTuple):
    group_id: str
    key: PartitionKey
    value: OffsetCommitValue | None
    topic_id: bytes = NO_ID


class GroupEntry(NamedTuple):
    group_id: str
    value: GroupMetadataValue | None


Entry = OffsetEntry | GroupEntry


def encode(entry: Entry) -> tuple[bytes, bytes | None, Sequence[Header]]:
    """A record's key, value and headers, in the versions that Kafka 3.9 writes."""
    if isinstance(entry, GroupEntry):
        key = _GROUP_KEY.encode_versioned(GroupMetadataKey(entry.group_id), 2)
        return key, _GROUP_VALUE.encode_versioned(entry.value, 3) if entry.value else None, ()
    key = _OFFSET_KEY.encode_versioned(OffsetCommitKey(entry.group_id, *entry.key), 1)
    if entry.value is None:
        return key, None, ()
    version = 3 if entry.value.expire_timestamp == NO_TIME else 1
    return (
        key,
        _OFFSET_VALUE.encode_versioned(entry.value, version),
        ((_TOPIC_ID_HEADER, entry.topic_id),),
    )


def decode(record: Record) -> Entry:
    """Raises `MalformedMessage` for a version that Kafka 3.9 does not read."""
    key, value = record.key or b"", record.value
    if _version(key) in _GROUP_KEY.versions:
        group_id = _GROUP_KEY.decode_versioned(key).group
        check_value_version(value, _GROUP_VALUE)
        return GroupEntry(group_id, None if value is None else _decode_group(value))
    name = _OFFSET_KEY.decode_versioned(key)
    check_value_version(value, _OFFSET_VALUE)
    offset = None if value is None else _OFFSET_VALUE.decode_versioned(value)
    topic_id = dict(record.headers).get(_TOPIC_ID_HEADER) or NO_ID
    return OffsetEntry(name.group, (name.topic, name.partition), offset, topic_id)


def canonical_key(key: bytes) -> bytes:
    """Versions 0 and 1 of an offset's key are one key, spelt in two ways."""
    return b"\0\1" + key[2:] if key[:2] == b"\0\0" else key


def _decode_group(data: bytes) -> GroupMetadataValue:
    value = _GROUP_VALUE.decode_versioned(data)
    for member in value.members if _version(data) == 0 else ():
        member.rebalance_timeout = member.session_timeout
    return value


def _version(data: bytes) -> int:
    return int.from_bytes(data[:2], signed=True)
