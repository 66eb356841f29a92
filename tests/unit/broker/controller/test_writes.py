"""A large failover is stored in several multis that are under way together."""

import pytest
from msgspec.structs import replace

from kafkalite.broker.controller.reads import read_states
from kafkalite.broker.controller.writes import Term, Writer
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import Cluster, PartitionState, Topic
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import BadVersion, Set

NAME = "t" * 249  # long paths, so that few partitions fill a multi
COUNT = 2500
FIRST = PartitionState((1, 2), leader=1, leader_epoch=0, isr=(1, 2))
FAILED_OVER = replace(FIRST, leader=2, leader_epoch=1, partition_epoch=0, isr=(2,))


def cluster():
    return Cluster(topics={NAME: Topic(NAME, bytes(16), {}, dict.fromkeys(range(COUNT), FIRST))})


async def store_all(store, state):
    changes = {(NAME, index): state for index in range(COUNT)}
    await Writer(store, Term(1, 1, 0)).store_states(cluster(), changes)


async def stored(store):
    topic = cluster().topics[NAME]
    await read_states(store, [topic])
    return list(topic.partitions.values())


@pytest.fixture
async def store():
    async with EmbeddedZooKeeper().client().connect() as store:
        await store.ensure(znodes.CONTROLLER_EPOCH, b"1")
        await store.ensure(znodes.topic_path(NAME))
        await store_all(store, FIRST)
        yield store


async def test_all_of_them_are_stored_by_the_time_it_returns(store):
    await store_all(store, FAILED_OVER)
    assert set(await stored(store)) == {replace(FAILED_OVER, partition_epoch=1)}
    paths = [znodes.state_path((NAME, index)) for index in range(COUNT)]
    assert len({node.mzxid for node in await store.get_many(paths)}) > 2


async def test_a_replaced_controller_stores_none_of_them(store):
    await store.write(Set(znodes.CONTROLLER_EPOCH, b"2"))
    with pytest.raises(ExceptionGroup) as failure:
        await store_all(store, FAILED_OVER)
    assert failure.group_contains(BadVersion)
    assert {state.leader for state in await stored(store)} == {1}


async def test_the_failure_of_the_last_is_raised(store):
    path = znodes.state_path((NAME, COUNT - 1))
    await store.write(Set(path, (await store.get(path)).data))
    with pytest.RaisesGroup(BadVersion):
        await store_all(store, FAILED_OVER)
    assert (await stored(store))[-1].leader == 1
