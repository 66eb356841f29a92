"""The record of `__consumer_offsets` that holds a classic group's members and assignment."""

from typing import NamedTuple

from kafkalite.broker.coordination.records import NO_TIME, Encoded, decode_value, version_of
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.fields import array, blob, int32, int64, message, string
from kafkalite.protocol.records import Record

KEY_VERSION = 2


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


_KEY = Codec(GroupMetadataKey, range(KEY_VERSION, KEY_VERSION + 1))
_VALUE = Codec(GroupMetadataValue, range(5), flexible_since=4)


class GroupEntry(NamedTuple):
    group_id: str
    value: GroupMetadataValue | None

    def encode(self) -> Encoded:
        key = _KEY.encode_versioned(GroupMetadataKey(self.group_id), KEY_VERSION)
        return key, _VALUE.encode_versioned(self.value, 3) if self.value else None, ()


def decode_group(record: Record) -> GroupEntry:
    group_id = _KEY.decode_versioned(record.key or b"").group
    if record.value is None:
        return GroupEntry(group_id, None)
    value = decode_value(_VALUE, record.value)
    if version_of(record.value) == 0:
        for member in value.members:
            member.rebalance_timeout = member.session_timeout
    return GroupEntry(group_id, value)
