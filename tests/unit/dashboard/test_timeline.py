from kafkalite.client import MemberInfo
from kafkalite.dashboard.model import Group, Layout, PartitionInfo, TopicInfo
from kafkalite.dashboard.timeline import group_changes, layout_changes


def layout(brokers, placement, topics=1, topic_id=b"a"):
    partitions = {(f"t{n}", 0): placement for n in range(topics)}
    infos = {name: TopicInfo(topic_id, [0]) for name, _ in partitions}
    return Layout("id", brokers[0], dict.fromkeys(brokers), partitions, topics=infos)


def told(changes):
    return [(change.text, change.subjects) for change in changes]


def test_a_failover_of_a_thousand_partitions_is_four_events():
    before = layout([1, 2], PartitionInfo(1, 0, [1, 2], [1, 2]), 1000)
    after = layout([2], PartitionInfo(2, 1, [1, 2], [2]), 1000)
    assert told(layout_changes(before, after)) == [
        ("Broker 1 left the cluster", ""),
        ("Broker 2 is the new controller", ""),
        ("Broker 1 dropped out of the ISR", "t0-0, t1-0 and 998 more"),
        ("Broker 2 replaces 1 as leader", "t0-0, t1-0 and 998 more"),
    ]


def test_losing_and_regaining_a_leader():
    led = layout([2], PartitionInfo(1, 0, [1], [1]))
    leaderless = layout([2], PartitionInfo(None, 1, [1], [1]))
    assert told(layout_changes(led, leaderless)) == [("No replica can lead", "t0-0")]
    assert told(layout_changes(leaderless, led)) == [("Broker 1 elected leader", "t0-0")]


def test_a_topic_created_again_between_two_looks_is_no_election():
    before = layout([1, 2], PartitionInfo(1, 0, [1], [1]))
    after = layout([1, 2], PartitionInfo(2, 0, [2], [2]), topic_id=b"b")
    assert told(layout_changes(before, after)) == [("Topic deleted", "t0"), ("Topic created", "t0")]


def test_a_rebalance_between_two_looks_shows_in_the_members():
    def stable(*ids):
        return Group(
            "g", "Stable", "range", 1, [MemberInfo(id_, None, "", "", []) for id_ in ids], {}
        )

    assert told(group_changes(stable("a"), stable("a"))) == []
    assert told(group_changes(stable("a"), stable("b"))) == [
        ("Group rebalanced, with 1 member", "g")
    ]
