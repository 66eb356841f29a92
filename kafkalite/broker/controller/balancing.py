"""An even spread of replicas and leaders over some brokers, reached with few moves.

Planning again from a plan's result changes nothing.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from kafkalite.client._model import TopicPartition

Assignment = dict[TopicPartition, list[int]]


def spread(
    current: Mapping[TopicPartition, Sequence[int]], racks: Mapping[int, str | None]
) -> Assignment:
    """`racks` has the brokers to use. There must be enough for every partition's replicas."""
    plan = _Plan(current, racks)
    for partition in current:
        plan.leave_other_brokers(partition)
        plan.spread_over_racks(partition)
    while plan.even_out_replicas():
        pass
    topics: defaultdict[str, Assignment] = defaultdict(dict)
    for partition, replicas in plan.replicas.items():
        topics[partition.topic][partition] = replicas
    for topic in topics.values():
        if any(replicas != current[partition] for partition, replicas in topic.items()):
            _even_out_leaders(topic, list(racks))
    _even_out_leaders(plan.replicas, list(racks))
    return plan.replicas


class _Plan:
    def __init__(
        self, current: Mapping[TopicPartition, Sequence[int]], racks: Mapping[int, str | None]
    ) -> None:
        self.replicas = {partition: list(brokers) for partition, brokers in current.items()}
        self._current = current
        self._racks = racks
        self._holds = Counter(b for brokers in current.values() for b in brokers)
        self._of_topic = Counter((p.topic, b) for p, brokers in current.items() for b in brokers)

    def leave_other_brokers(self, partition: TopicPartition) -> None:
        for broker in [b for b in self.replicas[partition] if b not in self._racks]:
            self._move(partition, broker, self._best_for(partition, broker))

    def spread_over_racks(self, partition: TopicPartition) -> None:
        if len(self.replicas[partition]) == len(self._racks):
            return
        for broker in sorted(self.replicas[partition], key=lambda b: -self._holds[b]):
            other = self._best_for(partition, broker)
            if self._sharing(partition, broker, other) < self._sharing(partition, broker, broker):
                self._move(partition, broker, other)

    def even_out_replicas(self) -> bool:
        """Move replicas from the fullest brokers to the emptiest. Returns whether any moved."""
        offers: dict[tuple[int, int], Iterator[TopicPartition]] = {}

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

    def _offers(self, source: int, sink: int) -> Iterator[TopicPartition]:
        """First those that are to be copied anyway, then those that even their topic out most."""
        groups: defaultdict[tuple[bool, str], list[TopicPartition]] = defaultdict(list)
        for partition in self.replicas:
            if self._may_move(partition, source, sink):
                groups[source in self._current[partition], partition.topic].append(partition)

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

    def _may_move(self, partition: TopicPartition, source: int, sink: int) -> bool:
        replicas = self.replicas[partition]
        return (
            source in replicas
            and sink not in replicas
            and self._sharing(partition, source, sink) <= self._sharing(partition, source, source)
        )

    def _best_for(self, partition: TopicPartition, leaving: int) -> int:
        return min(
            (broker for broker in self._racks if broker not in self.replicas[partition]),
            key=lambda broker: (
                self._sharing(partition, leaving, broker),
                self._holds[broker],
                self._of_topic[partition.topic, broker],
            ),
        )

    def _sharing(self, partition: TopicPartition, leaving: int, broker: int) -> int:
        """How many of the partition's other replicas are in this broker's rack."""
        others = (b for b in self.replicas[partition] if b != leaving and b in self._racks)
        return sum(self._racks[other] == self._racks[broker] for other in others)

    def _move(self, partition: TopicPartition, source: int, sink: int) -> None:
        replicas = self.replicas[partition]
        replicas[replicas.index(source)] = sink
        for broker, change in ((source, -1), (sink, 1)):
            self._holds[broker] += change
            self._of_topic[partition.topic, broker] += change


def _even_out_leaders(assignment: Assignment, brokers: list[int]) -> None:
    """Reorders the lists of replicas in place, which copies nothing."""
    leads = Counter(replicas[0] for replicas in assignment.values())
    of_topic = Counter((p.topic, replicas[0]) for p, replicas in assignment.items())
    # The partitions that one broker could hand to another, by topic.
    between: defaultdict[tuple[int, int], dict[str, dict[TopicPartition, None]]] = defaultdict(dict)
    # For each such pair, a heap of those topics. A topic's rank is put right when it is on top.
    ranked: defaultdict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)

    def rank(giver: int, taker: int, topic: str) -> tuple[int, str]:
        return of_topic[topic, taker] - of_topic[topic, giver], topic

    def offer(partition: TopicPartition) -> None:
        leader, *followers = assignment[partition]
        for follower in followers:
            if partition.topic not in (topics := between[leader, follower]):
                heapq.heappush(ranked[leader, follower], rank(leader, follower, partition.topic))
            topics.setdefault(partition.topic, {})[partition] = None

    def best(giver: int, taker: int) -> TopicPartition:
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
            del topics[partition.topic][partition]
            if not topics[partition.topic]:
                del topics[partition.topic]
        replicas.insert(0, replicas.pop(replicas.index(taker)))
        for broker, change in ((giver, -1), (taker, 1)):
            leads[broker] += change
            of_topic[partition.topic, broker] += change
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
