"""The assignors, which give each partition of the subscribed topics to one of its subscribers."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence

from kafkalite.broker.groups.consumer.group import Member, Partition

Topics = Mapping[str, tuple[bytes, int]]  # the id and the partition count, by name
Shares = dict[str, list[Partition]]  # by member id


def assign_ranges(members: Sequence[Member], topics: Topics) -> Shares:
    """Each topic is cut into runs, so topics of one size are split alike, as a join needs."""
    shares: Shares = {member.id: [] for member in members}
    # A static member keeps its place in this order when it restarts under a new id.
    ordered = sorted(members, key=lambda m: (m.instance_id is None, m.instance_id or m.id))
    for subscribers, pool in _pools(ordered, topics):
        for topic_id, count in pool:
            size, extra = divmod(count, len(subscribers))
            start = 0
            for place, member in enumerate(subscribers[:count]):
                end = start + size + (place < extra)
                shares[member.id] += ((topic_id, index) for index in range(start, end))
                start = end
    return shares


def assign_uniformly(members: Sequence[Member], topics: Topics) -> Shares:
    """Members keep their last targets, but for the moves that make their loads even."""
    loads = {member.id: 0 for member in members}
    last_owners = {partition: member.id for member in members for partition in member.target}
    pools: list[tuple[Shares, list[Partition]]] = []
    for subscribers, pool in _pools(members, topics):
        held: Shares = {member.id: [] for member in subscribers}
        free: list[Partition] = []
        # In this order, neighbours are of different topics, so each topic is spread too.
        for index, topic_id in sorted((i, id_) for id_, count in pool for i in range(count)):
            if (owner := last_owners.get((topic_id, index), "")) in held:
                held[owner].append((topic_id, index))
                loads[owner] += 1
            else:
                free.append((topic_id, index))
        pools.append((held, free))

    # Partitions that few members can take are placed first.
    for held, free in sorted(pools, key=lambda pool: len(pool[0])):
        _hand_out(held, free, loads)
    # Each move lowers the sum of the loads' squares, so this ends.
    while sum(_even_out(held, loads) for held, _ in pools):
        pass

    shares: Shares = {member.id: [] for member in members}
    for held, _ in pools:
        for member_id, partitions in held.items():
            shares[member_id] += partitions
    return shares


def _pools(
    members: Sequence[Member], topics: Topics
) -> Iterator[tuple[list[Member], list[tuple[bytes, int]]]]:
    """Topics that have the same subscribers, with those in the order given. Mostly there is one."""
    alike: dict[frozenset[str], list[int]] = {}
    for place, member in enumerate(members):
        alike.setdefault(member.topics, []).append(place)
    kinds_of: dict[str, list[int]] = {name: [] for name in sorted(topics)}
    for kind, subscription in enumerate(alike):
        for name in subscription & kinds_of.keys():
            kinds_of[name].append(kind)
    pools: dict[tuple[int, ...], list[tuple[bytes, int]]] = {}
    for name, kinds in kinds_of.items():
        pools.setdefault(tuple(kinds), []).append(topics[name])
    places = list(alike.values())
    for shared, pool in pools.items():
        yield [members[i] for i in sorted(i for kind in shared for i in places[kind])], pool


def _hand_out(held: Shares, free: list[Partition], loads: dict[str, int]) -> None:
    lightest = sorted((loads[member_id], member_id) for member_id in held)
    for partition in free:
        taker = lightest[0][1]
        held[taker].append(partition)
        loads[taker] += 1
        heapq.heapreplace(lightest, (loads[taker], taker))


def _even_out(held: Shares, loads: dict[str, int]) -> int:
    """Move partitions from the most loaded members to the least. Returns how many moved."""
    lightest = sorted((loads[member_id], member_id) for member_id in held)
    heaviest = sorted((-loads[member_id], member_id) for member_id in held if held[member_id])
    moves = 0
    while heaviest and loads[giver := heaviest[0][1]] > loads[taker := lightest[0][1]] + 1:
        held[taker].append(held[giver].pop())
        loads[giver] -= 1
        loads[taker] += 1
        moves += 1
        heapq.heapreplace(lightest, (loads[taker], taker))
        heapq.heappop(heaviest)
        if held[giver]:
            heapq.heappush(heaviest, (-loads[giver], giver))
    return moves


ASSIGNORS: dict[str, Callable[[Sequence[Member], Topics], Shares]] = {
    "uniform": assign_uniformly,
    "range": assign_ranges,
}
