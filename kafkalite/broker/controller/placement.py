"""Choosing the brokers for new replicas: evenly, and across racks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kafkalite.broker.metadata.model import BrokerInfo

Replicas = tuple[int, ...]


class Load(NamedTuple):
    """How many partitions each broker is the preferred leader of, and how many it holds."""

    leads: Counter[int]
    holds: Counter[int]

    @classmethod
    def of(cls, assignment: Sequence[Replicas]) -> "Load":
        return cls(
            Counter(replicas[0] for replicas in assignment),
            Counter(broker for replicas in assignment for broker in replicas),
        )

    def plus(self, assignment: Sequence[Replicas]) -> "Load":
        more = Load.of(assignment)
        return Load(self.leads + more.leads, self.holds + more.holds)


def place(
    brokers: Sequence[BrokerInfo], count: int, factor: int, in_topic: Load, in_cluster: Load
) -> list[Replicas]:
    """Replicas for `count` more partitions, given where the topic's and everyone's are now."""
    leads, holds = map(Counter, in_topic)
    # Brokers with the least to do come first, so that small topics spread out too.
    ring = sorted(
        (broker.id for broker in brokers),
        key=lambda b: (leads[b], in_cluster.leads[b], in_cluster.holds[b], b),
    )
    leaders = []
    for _ in range(count):
        leaders.append(min(ring, key=leads.__getitem__))
        leads[leaders[-1]] += 1

    holds.update(leaders)
    placed = [add_replicas((leader,), factor, brokers, holds) for leader in leaders]
    _even_out(placed, brokers, holds)
    return _spread_successors(placed)


def add_replicas(
    replicas: Replicas, replication_factor: int, brokers: Sequence[BrokerInfo], holds: Counter[int]
) -> Replicas:
    """Extend one partition's replicas as far as the brokers allow, and count them in `holds`."""
    racks = {broker.id: broker.rack for broker in brokers}
    chosen = list(replicas)
    while len(chosen) < replication_factor and (others := [b for b in racks if b not in chosen]):
        used = Counter(racks.get(broker) for broker in chosen)
        # Among equals, take the next id after the leader's, so that no broker is always last.
        chosen.append(min(others, key=lambda b: (used[racks[b]], holds[b], b < chosen[0], b)))
        holds[chosen[-1]] += 1
    return tuple(chosen)


def _even_out(placed: list[Replicas], brokers: Sequence[BrokerInfo], holds: Counter[int]) -> None:
    """The last partitions had little choice, so move followers within a rack where that helps."""
    racks = {broker.id: broker.rack for broker in brokers}
    moved = True
    while moved:
        moved = False
        for index, replicas in enumerate(placed):
            for follower in replicas[1:]:
                others = (b for b in racks if racks[b] == racks[follower] and b not in replicas)
                idlest = min(others, key=holds.__getitem__, default=follower)
                if holds[idlest] + 1 < holds[follower]:
                    placed[index] = tuple(idlest if b == follower else b for b in replicas)
                    holds[follower] -= 1
                    holds[idlest] += 1
                    moved = True
                    break


def _spread_successors(placed: list[Replicas]) -> list[Replicas]:
    """The second replica takes over from the first, so a failure should not all land on one."""
    succeeds: Counter[tuple[int, int]] = Counter()
    spread = []
    for leader, *followers in placed:
        followers.sort(key=lambda b: (succeeds[leader, b], b < leader, b))
        succeeds.update((leader, successor) for successor in followers[:1])
        spread.append((leader, *followers))
    return spread
