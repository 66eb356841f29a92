"""Descriptions of states that a healthy cluster does not show."""

import pytest

from kafkalite.client import (
    BrokerInfo,
    ConfigInfo,
    GroupInfo,
    MemberInfo,
    PartitionInfo,
    ReplicaAssignment,
    TopicInfo,
    TopicPartition,
)
from kafkalite_cli.consumer_groups import describing
from kafkalite_cli.topics import description as topics

CONFIGS = {"min.insync.replicas": ConfigInfo("2", "DEFAULT_CONFIG", False, False, [])}
TOPIC = TopicInfo(
    "t",
    "id",
    False,
    [
        PartitionInfo(index, leader, 0, [0, 1, 2], isr, [])
        for index, (leader, isr) in enumerate([(0, [0, 1, 2]), (0, [0, 1]), (0, [0]), (None, [1])])
    ],
)


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ([], [0, 1, 2, 3]),
        (["--under-replicated-partitions"], [1, 2, 3]),
        (["--under-min-isr-partitions"], [2, 3]),
        (["--at-min-isr-partitions"], [1]),
        (["--at-min-isr-partitions", "--unavailable-partitions"], [1, 3]),
    ],
)
def test_partition_filters(filters, kept):
    summary = topics.summarise(TOPIC, CONFIGS, {}, filters)
    assert [p["partition"] for p in summary["partitions"]] == kept


def test_a_partition_without_a_leader():
    summary = topics.summarise(TOPIC, CONFIGS, {}, ["--unavailable-partitions"])
    assert list(topics.partition_lines(summary)) == [
        "\tTopic: t\tPartition: 3\tLeader: none\tReplicas: 0,1,2\tIsr: 1"
        "\tElr: N/A\tLastKnownElr: N/A"
    ]


def test_replicas_that_are_being_added_do_not_count():
    moves = {("t", index): ReplicaAssignment([0, 1, 2], [2], [1]) for index in range(3)}
    summary = topics.summarise(TOPIC, CONFIGS, moves, ["--under-replicated-partitions"])
    assert summary["replication_factor"] == 2
    assert [line.partition("Isr: ")[2] for line in topics.partition_lines(summary)] == [
        "0\tAdding Replicas: 2\tRemoving Replicas: 1\tElr: N/A\tLastKnownElr: N/A",
        "1\tElr: N/A\tLastKnownElr: N/A",
    ]


def test_a_group_with_gaps_in_what_is_known():
    first, second, third = (TopicPartition("t", index) for index in range(3))
    members = [
        MemberInfo("busy", "static", "app", "/h", [first, second]),
        MemberInfo("idle", None, "app", "/h", []),
    ]
    group = GroupInfo("g", "Stable", "consumer", "range", BrokerInfo(1, "h", 9, None), members)
    summary = describing.summarise(group, {first: 3, third: 4}, {first: 0}, {first: 10, second: 2})

    def cells(table):
        return [" ".join(line.split()) for line in table.splitlines()]

    assert cells(describing.offsets_table(summary)) == [
        "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID",
        "g t 0 3 10 7 busy /h app",
        "g t 1 - 2 - busy /h app",
        "g t 2 4 - - - - -",
    ]
    assert cells(describing.members_table(summary, with_assignment=True)) == [
        "GROUP CONSUMER-ID GROUP-INSTANCE-ID HOST CLIENT-ID #PARTITIONS ASSIGNMENT",
        "g busy static /h app 2 t(0,1)",
        "g idle /h app 0 -",
    ]
    assert cells(describing.state_table(summary))[1] == "g h:9 (1) range Stable 2"


def test_a_group_without_members_or_offsets():
    group = GroupInfo("g", "Empty", "consumer", "", BrokerInfo(1, "h", 9, None), [])
    summary = describing.summarise(group, {}, {}, {})
    assert describing.offsets_table(summary) is None
    assert describing.members_table(summary, with_assignment=False).split()[-1] == "#PARTITIONS"
    assert describing.state_table(summary).splitlines()[1].split() == [
        "g",
        "h:9",
        "(1)",
        "Empty",
        "0",
    ]
