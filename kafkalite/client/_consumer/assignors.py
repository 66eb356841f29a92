"""The ways in which a group's leader may share out partitions.

Members agree on one by name, so any client's implementation of that name may be the one that runs.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kafkalite.client._model import NO_GENERATION, TopicPartition
from kafkalite.client._options import as_partitions, require_choice, require_text, require_type
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.messages.common import by_topic


class MemberSubscription(NamedTuple):
    """A member of a group, as its leader sees it."""

    id: str
    topics: Collection[str]
    instance_id: str | None = None
    owned: Sequence[TopicPartition] = ()
    generation: int = NO_GENERATION  # the one in which it was given `owned`
    user_data: bytes = b""


class Share(NamedTuple):
    """What a group's leader gives to one member."""

    partitions: Sequence[TopicPartition]
    user_data: bytes = b""


Plan = dict[str, list[TopicPartition]]
Assign = Callable[
    [Sequence[MemberSubscription], Sequence[TopicPartition]],
    Mapping[str, Share | Sequence[TopicPartition]],
]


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
    """Balance with few moves, while members go on reading what they keep (KIP-429)."""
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
    return {id_: _not_moving(id_, share, owners) for id_, share in plan.items()}


def _not_moving(
    member_id: str, share: list[TopicPartition], owners: Mapping[TopicPartition, str]
) -> list[TopicPartition]:
    """In a cooperative group, a partition that must move is given to nobody for now.

    Its owner gives it up and joins again, and the second rebalance finds it free.
    """
    return sorted(partition for partition in share if owners.get(partition, member_id) == member_id)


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


@dataclass(frozen=True)
class Assignor:
    """A way to share out partitions. Only the group's leader runs `assign`.

    Every member sends it what `user_data` returns, and has `on_share` called with the answer.
    """

    name: str  # as in JoinGroup
    assign: Assign
    cooperative: bool = False
    user_data: Callable[[], bytes] = bytes
    on_share: Callable[[Share], object] = lambda share: None
    protocol_type: str = PROTOCOL_TYPE  # Another is for a group that shares out other work.

    def __post_init__(self) -> None:
        require_text("an assignor's name", self.name)
        require_text("protocol_type", self.protocol_type)
        require_type(bool, cooperative=self.cooperative)
        for function in self.assign, self.user_data, self.on_share:
            if not callable(function) or inspect.iscoroutinefunction(function):
                raise TypeError(f"an assignor takes plain functions, not {function!r}")


def share_out(
    assignor: Assignor, members: Sequence[MemberSubscription], partitions: Sequence[TopicPartition]
) -> dict[str, Share]:
    """Run an assignor, and see that no two members would read one partition."""
    plan = assignor.assign(_in_order(members), list(partitions))
    shares = {member.id: Share([]) for member in members}
    owners = _owners(_in_order(members)) if assignor.cooperative else {}
    free = set(partitions)
    for member_id, given in plan.items():
        if member_id not in shares:
            raise ValueError(f"{member_id!r} is no member")
        share, user_data = given if isinstance(given, Share) else (given, b"")
        require_type(bytes, user_data=user_data)
        for partition in (share := as_partitions(share)):
            if partition not in free:
                why = "is given out twice" if partition in partitions else "was not on offer"
                raise ValueError(f"{partition} {why}")
            free.remove(partition)
        shares[member_id] = Share(_not_moving(member_id, share, owners), user_data)
    return shares


ASSIGNORS = {
    "range": Assignor("range", assign_range),
    "round-robin": Assignor("roundrobin", assign_round_robin),
    "cooperative-sticky": Assignor("cooperative-sticky", assign_cooperative_sticky, True),
}


def as_assignors(given: str | Assignor | Sequence[str | Assignor]) -> list[Assignor]:
    assignors: dict[str, Assignor] = {}
    for each in [given] if isinstance(given, str | Assignor) else list(given) or [""]:
        if not isinstance(each, Assignor):
            require_text("an assignor", each)
            require_choice("assignors", each, ASSIGNORS)
        assignor = each if isinstance(each, Assignor) else ASSIGNORS[each]
        assignors.setdefault(assignor.name, assignor)
    if len({assignor.protocol_type for assignor in assignors.values()}) > 1:
        raise ValueError("a consumer's assignors must have the same protocol_type")
    return list(assignors.values())
