"""The records of `__consumer_offsets`. Those of offsets and classic groups are Kafka 3.9's.

A key's version says what kind of record it is. The topic is compacted, so the last record of a key
counts, and a null value (a tombstone) deletes it.
"""

from collections.abc import Callable

from kafkalite.broker.coordination.records import version_of
from kafkalite.broker.groups.classic.records import KEY_VERSION, GroupEntry, decode_group
from kafkalite.broker.groups.consumer import records as consumer
from kafkalite.broker.groups.offsets.records import OffsetEntry, decode_offset
from kafkalite.protocol.records import Record

Entry = OffsetEntry | GroupEntry | consumer.ConsumerGroupEntry | consumer.MemberEntry

_DECODERS: dict[int, Callable[[Record], Entry]] = {
    KEY_VERSION: decode_group,
    consumer.GROUP_KEY_VERSION: consumer.decode_consumer_group,
    consumer.MEMBER_KEY_VERSION: consumer.decode_member,
}


def decode(record: Record) -> Entry:
    """Raises `MalformedMessage` for a version that is not known."""
    return _DECODERS.get(version_of(record.key or b""), decode_offset)(record)
