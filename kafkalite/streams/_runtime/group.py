"""What workers tell each other in a rebalance, as the user data of Kafka's group protocol."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from kafkalite.client import MemberSubscription, Share, TopicPartition
from kafkalite.streams._runtime.assignor import Candidate, TaskId, assign

PROTOCOL = "kafkalite-streams-1"


class Shape(msgspec.Struct):
    """As much of a subtopology as workers must agree on to share its tasks."""

    topics: dict[str, int]
    stores: list[str]

    def inputs(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(t, partition) for t, n in self.topics.items() if partition < n]

    @property
    def tasks(self) -> int:
        return max(self.topics.values())


Layout = dict[str, Shape]


class Report(msgspec.Struct):
    """From each worker to the leader. It has the layout, as the leader's own may be outdated."""

    id: str
    host: str
    endpoint: str | None
    revision: int
    layout: Layout
    standbys: int
    progress: list[tuple[TaskId, int]]
    following: list[TaskId]


class Peer(msgspec.Struct):
    member_id: str
    endpoint: str | None
    active: list[TaskId]
    standby: list[TaskId]
    warming: list[TaskId]


class Plan(msgspec.Struct):
    """From the leader to each worker. One that is not among the peers has an outdated layout."""

    peers: dict[str, Peer] = {}


def share_tasks(
    members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> dict[str, Share]:
    reports = {member.id: msgspec.json.decode(member.user_data, type=Report) for member in members}
    newest = max(reports.values(), key=lambda report: report.revision)
    layout, offered = newest.layout, set(partitions)
    counts = Counter(topic for topic, _ in partitions)
    if any(counts[t] != n for shape in layout.values() for t, n in shape.topics.items()):
        return {member.id: Share([], msgspec.json.encode(Plan())) for member in members}
    current = [member for member in members if reports[member.id].layout == layout]
    tasks = [
        TaskId(name, number)
        for name, shape in layout.items()
        for number in range(shape.tasks)
        if offered.issuperset(shape.inputs(number))
    ]
    stateful = {name for name, shape in layout.items() if shape.stores}
    candidates = _candidates(current, reports, layout)
    duties = assign(tasks, stateful, candidates, newest.standbys)
    peers = {
        reports[id_].id: Peer(id_, reports[id_].endpoint, each.active, each.standby, each.warming)
        for id_, each in duties.items()
    }
    plan = msgspec.json.encode(Plan(peers))
    shares = {member.id: Share([], plan) for member in members}
    for id_, each in duties.items():
        inputs = [p for name, number in each.active for p in layout[name].inputs(number)]
        shares[id_] = Share(inputs, plan)
    return shares


def _candidates(
    members: list[MemberSubscription], reports: dict[str, Report], layout: Layout
) -> list[Candidate]:
    readers = {topic: name for name, shape in layout.items() for topic in shape.topics}
    # A member that missed a rebalance may claim what has since gone to another.
    owners = {
        TaskId(readers[topic], number): member.id
        for member in sorted(members, key=lambda member: member.generation)
        for topic, number in member.owned
        if topic in readers
    }
    return [
        Candidate(
            member.id,
            reports[member.id].host,
            {task for task, owner in owners.items() if owner == member.id},
            dict(reports[member.id].progress),
            set(reports[member.id].following),
        )
        for member in members
    ]
