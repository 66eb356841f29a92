"""The ways in which a group's leader may share out partitions.

Members agree on one by name, so any client's implementation of that name may be the one that runs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from kafkalite.client._model import NO_GENERATION, TopicPartition
from kafkalite.protocol.messages.common import by_topic


class MemberSubscription(NamedTuple):
    id: str
    topics: Collection[str]
    instance_id: str | None = None
    owned: Sequence[TopicPartition] = ()
    generation: int = NO_GENERATION  # the one in which it was given `owned`


Plan = dict[str, list[TopicPartition]]
Assign = Callable[[Sequence[MemberSubscription], Sequence[TopicPartition]], Plan]


def _in_order(members: Sequence[MemberSubscription]) -> list[MemberSubscription]:
    """A static member gets a new member id when it restarts, but should keep its place."""
    return sorted(members, key=lambda m: (m.instance_id is None, m.instance_id or m.id))


def assign_range(
    members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> Plan:
    """Cut each topic into runs, so that topics with equal counts are split in the same way."""
    plan: Plan = {member.id: [] for member in members}
    for topic, indexes in by_topic(sorted(partitions)).items():
        readers = [member for member in _in_order(members) if topic in member.topics]
        start = 0
        for place, member in enumerate(readers):
            share, extra = divmod(len(indexes), len(readers))
            end = start + share + (place < extra)
            plan[member.id] += [TopicPartition(topic, index) for index in indexes[start:end]]
            start = end
    return plan


def assign_round_robin(
    members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> Plan:
    """Deal all partitions like cards, passing over members that do not read the topic."""
    plan: Plan = {member.id: [] for member in members}
    circle = _in_order(members)
    turn = 0
    for partition in sorted(partitions):
        for _ in circle:
            member = circle[turn % len(circle)]
            turn += 1
            if partition.topic in member.topics:
                plan[member.id].append(partition)
                break
    return plan


def assign_cooperative_sticky(
    members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> Plan:
    """Balance with few moves, while members go on reading what they keep (KIP-429).

    A partition that must move is given to nobody for now. Its owner gives it up and joins again,
    and the second rebalance finds it free.
    """
    members = _in_order(members)
    owners = _owners(members)
    readers = {
        topic: [member.id for member in members if topic in member.topics]
        for topic in by_topic(partitions)
    }
    plan: Plan = {member.id: [] for member in members}
    free = []
    for partition in sorted(partitions):
        if (owner := owners.get(partition)) and owner in readers[partition.topic]:
            plan[owner].append(partition)
        elif readers[partition.topic]:
            free.append(partition)
    # Those with the fewest possible readers go first, while there is most room to balance them.
    for partition in sorted(free, key=lambda partition: len(readers[partition.topic])):
        plan[min(readers[partition.topic], key=lambda id_: len(plan[id_]))].append(partition)
    while _move_one(plan, readers):
        pass
    return {
        id_: sorted(partition for partition in share if owners.get(partition, id_) == id_)
        for id_, share in plan.items()
    }


def _owners(members: Sequence[MemberSubscription]) -> dict[TopicPartition, str]:
    """A member that missed a rebalance may claim what has since gone to another."""
    by_age = sorted(members, key=lambda member: member.generation)
    return {partition: member.id for member in by_age for partition in member.owned}


def _move_one(plan: Plan, readers: Mapping[str, list[str]]) -> bool:
    """Move a partition from a busy member to one with at least two fewer, if any can be."""
    idlest = {
        topic: min(ids, key=lambda id_: len(plan[id_])) for topic, ids in readers.items() if ids
    }
    for share in sorted(plan.values(), key=len, reverse=True):
        # From the end, where the partitions are that nobody has yet started on.
        for place in reversed(range(len(share))):
            other = plan[idlest[share[place].topic]]
            if len(other) < len(share) - 1:
                other.append(share.pop(place))
                return True
    return False


class Assignor(NamedTuple):
    protocol: str  # its name in JoinGroup
    assign: Assign
    is_cooperative: bool = False


ASSIGNORS = {
    "range": Assignor("range", assign_range),
    "round-robin": Assignor("roundrobin", assign_round_robin),
    "cooperative-sticky": Assignor("cooperative-sticky", assign_cooperative_sticky, True),
}
