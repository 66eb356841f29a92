from collections import Counter

import pytest

from kafkalite.broker.controller.placement import Load, place
from kafkalite.broker.metadata.model import BrokerInfo

NO_LOAD = Load.of([])


def brokers(*racks):
    return [BrokerInfo(number, 1, {}, rack) for number, rack in enumerate(racks, 1)]


def spread(counter, among):
    counts = [counter[broker.id] for broker in among]
    return max(counts) - min(counts)


@pytest.mark.parametrize("size", range(1, 10))
def test_leaders_and_replicas_are_even(size):
    cluster = brokers(*[None] * size)
    for factor in range(1, min(size, 4) + 1):
        for count in range(1, 25):
            placed = place(cluster, count, factor, NO_LOAD, NO_LOAD)
            assert [len(set(replicas)) for replicas in placed] == [factor] * count
            assert spread(Counter(replicas[0] for replicas in placed), cluster) <= 1
            assert spread(Counter(b for replicas in placed for b in replicas), cluster) <= 1


@pytest.mark.parametrize("racks", ["aabbcc", "aaabbc", "aaab", "abcd"])
def test_replicas_take_as_many_racks_as_they_can(racks):
    for factor in (2, 3):
        for replicas in place(brokers(*racks), 12, factor, NO_LOAD, NO_LOAD):
            assert len({racks[broker - 1] for broker in replicas}) == min(factor, len(set(racks)))


def test_small_topics_and_growth_spread_over_the_cluster():
    cluster, placed = brokers(None, None, None), []
    for _ in range(6):
        placed += place(cluster, 1, 1, NO_LOAD, Load.of(placed))
    assert Counter(placed) == {(1,): 2, (2,): 2, (3,): 2}
    assert place(cluster, 1, 1, Load.of([(1,), (3,)]), NO_LOAD) == [(2,)]


def test_a_brokers_partitions_fail_over_to_different_brokers():
    placed = place(brokers(None, None, None), 12, 3, NO_LOAD, NO_LOAD)
    assert set(Counter(replicas[:2] for replicas in placed).values()) == {2}
