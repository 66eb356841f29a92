"""Plans reassignments: an even spread of replicas and leaders, reached with few moves.

Planning again from a plan's result changes nothing.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Generic, TypeVar

from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS

P = TypeVar("P", bound=tuple[str, int])  # a topic and a partition's index, in the caller's own type


class MissingRacks(Exception):
    """Some of the brokers have a rack, and others have none."""


class TooFewBrokers(Exception):
    """A partition has more replicas than there would be brokers."""


def drop_surplus_replicas(
    current: Mapping[P, Sequence[int]], brokers: Collection[int], *, of_all_topics: bool
) -> dict[P, list[int]]:
    """Drop the replicas that the remaining brokers cannot take.

    The internal topics gained replicas unasked as brokers joined, so they always may lose them.
    """
    kept = {}
    for partition, replicas in current.items():
        surplus = max(len(replicas) - len(brokers), 0)
        may_shrink = of_all_topics or partition[0] in INTERNAL_TOPICS
        dropped = [b for b in replicas if b not in brokers][: surplus if may_shrink else 0]
        kept[partition] = [broker for broker in replicas if broker not in dropped]
    return kept


def plan_reassignment(
    current: Mapping[P, Sequence[int]], racks: Mapping[int, str | None], *, by_rack: bool
) -> dict[P, list[int]]:
    if by_rack and None in racks.values() and any(racks.values()):
        raise MissingRacks("Only some of the brokers have a broker.rack.")
    for (topic, index), replicas in current.items():
        if len(replicas) > len(racks):
            raise TooFewBrokers(
                f"{topic}-{index} has {_count(len(replicas), 'replica')}, and there would be only "
                f"{_count(len(racks), 'broker')}."
            )
    return spread(current, racks if by_rack else dict.fromkeys(racks))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def spread(
    current: Mapping[P, Sequence[int]], racks: Mapping[int, str | None]
) -> dict[P, list[int]]:
    """`racks` has the brokers to use. There must be enough for every partition's replicas."""
    plan = _Plan(current, racks)
    for partition in current:
        plan.leave_other_brokers(partition)
        plan.spread_over_racks(partition)
    while plan.even_out_replicas():
        pass
    topics: defaultdict[str, dict[P, list[int]]] = defaultdict(dict)
    for partition, replicas in plan.replicas.items():
        topics[partition[0]][partition] = replicas
    for topic in topics.values():
        if any(replicas != current[partition] for partition, replicas in topic.items()):
            _even_out_leaders(topic, list(racks))
    _even_out_leaders(plan.replicas, list(racks))
    return plan.replicas


def resize(
    current: Mapping[P, Sequence[int]],
    racks: Mapping[int, str | None],
    in_sync: Mapping[tuple[str, int], Collection[int]],
    factor: int,
) -> dict[P, list[int]]:
    """Bring the partitions that are in `in_sync` to `factor` replicas. The rest count as load."""
    plan = _Plan(current, racks)
    chosen = [partition for partition in current if partition in in_sync]
    for partition in chosen:
        while len(plan.replicas[partition]) < factor:
            plan.add_replica(partition)
        while len(plan.replicas[partition]) > factor:
            plan.drop_replica(partition, in_sync[partition])
    return {partition: plan.replicas[partition] for partition in chosen}


class _Plan(Generic[P]):
    def __init__(self, current: Mapping[P, Sequence[int]], racks: Mapping[int, str | None]) -> None:
        self.replicas = {partition: list(brokers) for partition, brokers in current.items()}
        self._current = current
        self._racks = racks
        self._holds = Counter(b for brokers in current.values() for b in brokers)
        self._of_topic = Counter((p[0], b) for p, brokers in current.items() for b in brokers)

    def leave_other_brokers(self, partition: P) -> None:
        for broker in [b for b in self.replicas[partition] if b not in self._racks]:
            self._move(partition, broker, self._best_for(partition, broker))

    def spread_over_racks(self, partition: P) -> None:
        if len(self.replicas[partition]) == len(self._racks):
            return
        for broker in sorted(self.replicas[partition], key=lambda b: -self._holds[b]):
            other = self._best_for(partition, broker)
            if self._sharing(partition, broker, other) < self._sharing(partition, broker, broker):
                self._move(partition, broker, other)

    def add_replica(self, partition: P) -> None:
        broker = self._best_for(partition, None)
        self.replicas[partition].append(broker)
        self._note(partition, broker, 1)

    def drop_replica(self, partition: P, in_sync: Collection[int]) -> None:
        """One that is out of sync if there is any, and the preferred leader last."""
        replicas = self.replicas[partition]

        def dispensability(broker: int) -> tuple[bool, bool, int, int]:
            if broker not in in_sync or broker not in self._racks:
                return True, True, 0, 0
            sharing = self._sharing(partition, broker, broker)
            return False, broker != replicas[0], sharing, self._holds[broker]

        replicas.remove(broker := max(replicas, key=dispensability))
        self._note(partition, broker, -1)

    def even_out_replicas(self) -> bool:
        """Move replicas from the fullest brokers to the emptiest. Returns whether any moved."""
        offers: dict[tuple[int, int], Iterator[P]] = {}

        def move_one() -> bool:
            by_load = sorted(self._racks, key=self._holds.__getitem__)
            for source in reversed(by_load):
                for sink in (b for b in by_load if self._holds[b] + 1 < self._holds[source]):
                    if (source, sink) not in offers:
                        offers[source, sink] = self._offers(source, sink)
                    if partition := next(offers[source, sink], None):
                        self._move(partition, source, sink)
                        return True
            return False

        moved = False
        while move_one():
            moved = True
        return moved

    def _offers(self, source: int, sink: int) -> Iterator[P]:
        """First those that are to be copied anyway, then those that even their topic out most."""
        groups: defaultdict[tuple[bool, str], list[P]] = defaultdict(list)
        for partition in self.replicas:
            if self._may_move(partition, source, sink):
                groups[source in self._current[partition], partition[0]].append(partition)

        def rank(was_there: bool, topic: str) -> tuple[bool, int, str]:
            return was_there, self._of_topic[topic, sink] - self._of_topic[topic, source], topic

        heap = sorted(rank(*group) for group in groups)
        while heap:
            was_there, _, topic = heap[0]
            if not (group := groups[was_there, topic]):
                heapq.heappop(heap)
            elif heap[0] != rank(was_there, topic):  # moves have been made since
                heapq.heapreplace(heap, rank(was_there, topic))
            elif self._may_move(partition := group.pop(), source, sink):
                yield partition

    def _may_move(self, partition: P, source: int, sink: int) -> bool:
        replicas = self.replicas[partition]
        return (
            source in replicas
            and sink not in replicas
            and self._sharing(partition, source, sink) <= self._sharing(partition, source, source)
        )

    def _best_for(self, partition: P, leaving: int | None) -> int:
        return min(
            (broker for broker in self._racks if broker not in self.replicas[partition]),
            key=lambda broker: (
                self._sharing(partition, leaving, broker),
                self._holds[broker],
                self._of_topic[partition[0], broker],
            ),
        )

    def _sharing(self, partition: P, leaving: int | None, broker: int) -> int:
        """How many of the partition's other replicas are in this broker's rack."""
        others = (b for b in self.replicas[partition] if b != leaving and b in self._racks)
        return sum(self._racks[other] == self._racks[broker] for other in others)

    def _move(self, partition: P, source: int, sink: int) -> None:
        replicas = self.replicas[partition]
        replicas[replicas.index(source)] = sink
        self._note(partition, source, -1)
        self._note(partition, sink, 1)

    def _note(self, partition: P, broker: int, change: int) -> None:
        self._holds[broker] += change
        self._of_topic[partition[0], broker] += change


def _even_out_leaders(assignment: dict[P, list[int]], brokers: list[int]) -> None:
    """Reorders the lists of replicas in place, which copies nothing."""
    leads = Counter(replicas[0] for replicas in assignment.values())
    of_topic = Counter((p[0], replicas[0]) for p, replicas in assignment.items())
    # The partitions that one broker could hand to another, by topic.
    between: defaultdict[tuple[int, int], dict[str, dict[P, None]]] = defaultdict(dict)
    # For each such pair, a heap of those topics. A topic's rank is put right when it is on top.
    ranked: defaultdict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)

    def rank(giver: int, taker: int, topic: str) -> tuple[int, str]:
        return of_topic[topic, taker] - of_topic[topic, giver], topic

    def offer(partition: P) -> None:
        leader, *followers = assignment[partition]
        for follower in followers:
            if partition[0] not in (topics := between[leader, follower]):
                heapq.heappush(ranked[leader, follower], rank(leader, follower, partition[0]))
            topics.setdefault(partition[0], {})[partition] = None

    def best(giver: int, taker: int) -> P:
        """One of the topic that the handover evens out most."""
        heap, topics = ranked[giver, taker], between[giver, taker]
        while True:
            _, topic = heap[0]
            if topic not in topics:
                heapq.heappop(heap)
            elif heap[0] != rank(giver, taker, topic):
                heapq.heapreplace(heap, rank(giver, taker, topic))
            else:
                return next(reversed(topics[topic]))

    def hand_over(giver: int, taker: int) -> None:
        partition = best(giver, taker)
        replicas = assignment[partition]
        for follower in replicas[1:]:
            topics = between[giver, follower]
            del topics[partition[0]][partition]
            if not topics[partition[0]]:
                del topics[partition[0]]
        replicas.insert(0, replicas.pop(replicas.index(taker)))
        for broker, change in ((giver, -1), (taker, 1)):
            leads[broker] += change
            of_topic[partition[0], broker] += change
        offer(partition)

    def find_chain() -> list[int]:
        """A busy broker may share no partition with an idle one, and need others in between."""
        for busy in sorted(brokers, key=lambda b: -leads[b]):
            chains = [[busy]]
            unreached = sorted((b for b in brokers if b != busy), key=leads.__getitem__)
            for chain in chains:
                for broker in [b for b in unreached if between[chain[-1], b]]:
                    if leads[broker] + 1 < leads[busy]:
                        return [*chain, broker]
                    unreached.remove(broker)
                    chains.append([*chain, broker])
        return []

    for partition in assignment:
        offer(partition)
    while chain := find_chain():
        for giver, taker in pairwise(chain):
            hand_over(giver, taker)
