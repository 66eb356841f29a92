"""The bytes and hashes here were printed by Kafka 3.9.1's own classes."""

from dataclasses import replace

import pytest

from kafkalite.broker.coordination.placement import java_hash
from kafkalite.broker.groups import records
from kafkalite.broker.groups.classic.records import GroupEntry, GroupMetadataValue, MemberMetadata
from kafkalite.broker.groups.offsets.records import OffsetCommitValue, OffsetEntry
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.records import Record

OFFSET_KEYS = [bytes.fromhex(f"000{version} 0001 67 0001 74 00000002") for version in (0, 1)]
GROUP_KEY = bytes.fromhex("0002 0001 67")
OFFSET_VALUES = [
    "0000 000000000000002a 00016d 00000000000003e8",
    "0001 000000000000002a 00016d 00000000000003e8 00000000000007d0",
    "0002 000000000000002a 00016d 00000000000003e8",
    "0003 000000000000002a 00000007 00016d 00000000000003e8",
    "0004 000000000000002a 00000007 026d 00000000000003e8 01050109",  # with an unknown tag
]
GROUP_VALUES = [
    "0000 000163 00000003 000172 000161 00000001"
    "000161 000163 00022f68 0000000a 0000000173 0000000178",
    "0001 000163 00000003 000172 000161 00000001"
    "000161 000163 00022f68 00000014 0000000a 0000000173 0000000178",
    "0002 000163 00000003 000172 000161 00000000000003e8 00000001"
    "000161 000163 00022f68 00000014 0000000a 0000000173 0000000178",
    "0003 000163 00000003 000172 000161 00000000000003e8 00000001"
    "000161 000169 000163 00022f68 00000014 0000000a 0000000173 0000000178",
    "0004 0263 00000003 0272 0261 00000000000003e8 02"
    "0261 0269 0263 032f68 00000014 0000000a 0273 0278 00 00",
]


def offset_at(version):
    value = OffsetCommitValue(42, 7 if version >= 3 else -1, "m", 1000)
    return OffsetEntry(
        "g", ("t", 2), replace(value, expire_timestamp=2000) if version == 1 else value
    )


def group_at(version):
    instance, rebalance_timeout = "i" if version >= 3 else None, 20 if version >= 1 else 10
    member = MemberMetadata("a", instance, "c", "/h", rebalance_timeout, 10, b"s", b"x")
    since = 1000 if version >= 2 else -1
    return GroupEntry("g", GroupMetadataValue("c", 3, "r", "a", since, [member]))


def decode(key, value):
    return records.decode(Record(0, 0, key, bytes.fromhex(value)))


@pytest.mark.parametrize("version", range(5))
def test_every_version_that_kafka_reads_is_read(version):
    for key in OFFSET_KEYS:
        assert decode(key, OFFSET_VALUES[version]) == offset_at(version)
    assert decode(GROUP_KEY, GROUP_VALUES[version]) == group_at(version)


def test_keys_and_values_are_written_as_kafka_writes_them():
    for version in 1, 3:
        expected = OFFSET_KEYS[1], bytes.fromhex(OFFSET_VALUES[version])
        assert offset_at(version).encode()[:2] == expected
    assert group_at(3).encode() == (GROUP_KEY, bytes.fromhex(GROUP_VALUES[3]), ())
    assert OffsetEntry("g", ("t", 2), None).encode() == (OFFSET_KEYS[1], None, ())
    assert GroupEntry("g", None).encode() == (GROUP_KEY, None, ())


@pytest.mark.parametrize(
    ("key", "value"),
    [(b"\0\3\0\1g", "0000"), (GROUP_KEY, "0005"), (OFFSET_KEYS[1], "0003 00"), (None, "0000")],
)
def test_other_records_are_refused(key, value):
    with pytest.raises(MalformedMessage):
        decode(key, value)


@pytest.mark.parametrize(
    ("group_id", "expected"),
    [
        ("", 0),
        ("console-consumer-1", 35782224),
        ("my-group", 1906497762),  # negative
        ("polygenelubricants", 0),  # the least int, which has no magnitude
        ("grup-\u011f\U0001f600", 673476923),  # with a surrogate pair
    ],
)
def test_groups_hash_as_in_java(group_id, expected):
    assert java_hash(group_id) == expected
