"""The expected lines are what Kafka 3.9.1's tools print for such records."""

import pytest

from kafkalite import client
from kafkalite.broker.groups.classic.records import GroupEntry, GroupMetadataValue, MemberMetadata
from kafkalite.broker.groups.offsets.records import OffsetCommitValue, OffsetEntry
from kafkalite.protocol import consumer_protocol
from kafkalite.protocol.records import Record, build_batch
from kafkalite_cli.console_consumer.deserializers import Undecodable
from kafkalite_cli.console_consumer.formatters import FORMATTERS
from tests.support.in_process import Shell

SUBSCRIPTION = consumer_protocol.ConsumerProtocolSubscription(["t"])
MEMBER = MemberMetadata(
    "m", None, "app", "/h", 9, 6, consumer_protocol.encode_subscription(SUBSCRIPTION), b"?"
)
ENTRIES = [
    GroupEntry("g", GroupMetadataValue("consumer", 1, "range", "m", 7, [MEMBER])),
    OffsetEntry("g", ("t", 2), OffsetCommitValue(5, -1, "", 1700)),
    OffsetEntry("g", ("t", 2), None),
]
PAIRS = [entry.encode()[:2] for entry in ENTRIES]
KEY = '"data":{"group":"g","topic":"t","partition":2}}'
VALUE = '"data":{"offset":5,"leaderEpoch":-1,"metadata":"","commitTimestamp":1700}}'


def formatted(name, pairs):
    show = FORMATTERS[name]({})
    records = [client.Record("t", 0, 0, 0, *pair, (), "CreateTime") for pair in pairs]
    return show(records).decode().splitlines()


def test_a_segment_is_decoded(tmp_path):
    records = [Record(n, 0, *pair) for n, pair in enumerate([*PAIRS, (b"other", b"")])]
    (tmp_path / "0.log").write_bytes(build_batch(records))
    line = f"kl-dump-log --files {tmp_path} --offsets-decoder --skip-record-metadata"
    group, commit, deletion, other = Shell().lines(line)[3:]
    assert '"clientHost":"/h","rebalanceTimeout":9,"sessionTimeout":6,' in group
    assert '"subscription":{"topics":["t"],"userData":null,' in group
    assert '"assignment":"Pw=="' in group
    assert commit == '| key: {"type":"1",' + KEY + ' payload: {"version":"3",' + VALUE
    assert deletion.endswith(" payload: <DELETE>")
    assert other.startswith("| key: Error at offset 3, skipping.")


def test_commits_are_formatted_and_other_entries_left_out():
    assert formatted("OffsetsMessageFormatter", PAIRS) == [
        '{"key":{"version":1,' + KEY + ',"value":{"version":3,' + VALUE + "}",
        '{"key":{"version":1,' + KEY + ',"value":null}',
    ]
    assert formatted("GroupMetadataManager$OffsetsMessageFormatter", PAIRS) == [
        "[g,t,2]::OffsetAndMetadata(offset=5, leaderEpoch=Optional.empty, metadata=, "
        "commitTimestamp=1700, expireTimestamp=None)",
        "[g,t,2]::NULL",
    ]


def test_another_topics_record_is_undecodable():
    with pytest.raises(Undecodable):
        formatted("OffsetsMessageFormatter", [(None, b"hello")])
