"""The records of `__consumer_offsets`, whose keys and values are those that Kafka 3.9 writes.

A key's version says what kind of record it is. The topic is compacted, so the last record of a key
counts, and a null value (a tombstone) deletes it.
"""

from kafkalite.broker.coordination.records import version_of
from kafkalite.broker.groups.classic.records import KEY_VERSION, GroupEntry, decode_group
from kafkalite.broker.groups.offsets.records import OffsetEntry, decode_offset
from kafkalite.protocol.records import Record

Entry = OffsetEntry | GroupEntry


def decode(record: Record) -> Entry:
    """Raises `MalformedMessage` for a version that Kafka 3.9 does not read."""
    is_group = version_of(record.key or b"") == KEY_VERSION
    return decode_group(record) if is_group else decode_offset(record)
